package metadata

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// ACLFilter picks ACLs to describe or delete. A nil text matches any.
type ACLFilter kmsg.DeleteACLsRequestFilter

// Matches compares texts as they are: only the pattern type MATCH also finds the
// wildcards and prefixes that cover a resource's name.
func (f *ACLFilter) Matches(a ACL) bool {
	return (f.ResourceType == kmsg.ACLResourceTypeAny || f.ResourceType == a.ResourceType) &&
		(f.Operation == kmsg.ACLOperationAny || f.Operation == a.Operation) &&
		(f.PermissionType == kmsg.ACLPermissionTypeAny || f.PermissionType == a.Permission) &&
		isOrAny(f.Principal, a.Principal) && isOrAny(f.Host, a.Host) && f.matchesName(a)
}

func (f *ACLFilter) matchesName(a ACL) bool {
	switch {
	case f.ResourcePatternType == kmsg.ACLResourcePatternTypeAny, f.ResourcePatternType == a.Pattern:
		return isOrAny(f.ResourceName, a.Name)
	case f.ResourcePatternType != kmsg.ACLResourcePatternTypeMatch:
		return false
	case a.Pattern == kmsg.ACLResourcePatternTypePrefixed:
		return f.ResourceName == nil || strings.HasPrefix(*f.ResourceName, a.Name)
	}
	return a.Name == "*" || isOrAny(f.ResourceName, a.Name)
}

func isOrAny(wanted *string, actual string) bool { return wanted == nil || *wanted == actual }
