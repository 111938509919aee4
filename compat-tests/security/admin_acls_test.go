package security

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func adminTopicACL(pattern kmsg.ACLResourcePatternType, name string) aclRule {
	return aclRule{
		ResourceType: kmsg.ACLResourceTypeTopic, ResourcePatternType: pattern, ResourceName: name,
		Principal: "User:x", Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
	}
}

func (s adminSession) createACLs(acls ...aclRule) (codes []int16) {
	s.Helper()
	for _, r := range adminCall(s, &kmsg.CreateACLsRequest{Creations: acls}).Results {
		codes = append(codes, r.ErrorCode)
	}
	return codes
}

// describeACLs gives each resource as its name, with the number of its ACLs.
func (s adminSession) describeACLs(f aclFilter) (found []string) {
	s.Helper()
	resp := adminCall(s, &kmsg.DescribeACLsRequest{
		ResourceType: f.ResourceType, ResourcePatternType: f.ResourcePatternType, ResourceName: f.ResourceName,
		Principal: f.Principal, Host: f.Host, Operation: f.Operation, PermissionType: f.PermissionType,
	})
	s.wantCode("DescribeAcls", resp.ErrorCode, nil)
	for _, r := range resp.Resources {
		found = append(found, fmt.Sprint(r.ResourceName, ":", len(r.ACLs)))
	}
	slices.Sort(found)
	return found
}

func (s adminSession) deleteACLs(filters ...aclFilter) []kmsg.DeleteACLsResponseResult {
	s.Helper()
	return adminCall(s, &kmsg.DeleteACLsRequest{Filters: filters}).Results
}

func (s adminSession) deleteAllACLs() {
	s.Helper()
	s.deleteACLs(aclAnyFilter())
	s.await("no ACL is left", func() bool { return s.describeACLs(aclAnyFilter()) == nil })
}

func adminCheckACLFilters(s adminSession) {
	const literal, prefixed = kmsg.ACLResourcePatternTypeLiteral, kmsg.ACLResourcePatternTypePrefixed
	defer s.deleteAllACLs()
	denial, group := adminTopicACL(literal, "orders"), adminTopicACL(literal, "group")
	denial.Principal, denial.Host, denial.Operation, denial.PermissionType = "User:*", "10.0.0.0/8", kmsg.ACLOperationAll, kmsg.ACLPermissionTypeDeny
	group.ResourceType = kmsg.ACLResourceTypeGroup
	acls := []aclRule{
		adminTopicACL(literal, "orders"), adminTopicACL(literal, "orders"), denial, group,
		adminTopicACL(literal, "*"), adminTopicACL(prefixed, "ord"), adminTopicACL(prefixed, "orders-eu"),
	}
	adminEqual(s, "codes", s.createACLs(acls...), make([]int16, len(acls)))
	s.await("all are described, each once", func() bool {
		return slices.Equal(s.describeACLs(aclAnyFilter()), []string{"*:1", "group:1", "ord:1", "orders-eu:1", "orders:2"})
	})
	for what, test := range map[string]struct {
		narrow func(*aclFilter)
		want   []string
	}{
		"a name":          {func(f *aclFilter) { f.ResourceName = new("orders") }, []string{"orders:2"}},
		"what covers it":  {func(f *aclFilter) { f.ResourceName, f.ResourcePatternType = new("orders"), 2 }, []string{"*:1", "ord:1", "orders:2"}},
		"prefixes":        {func(f *aclFilter) { f.ResourcePatternType = prefixed }, []string{"ord:1", "orders-eu:1"}},
		"a type":          {func(f *aclFilter) { f.ResourceType = group.ResourceType }, []string{"group:1"}},
		"the wildcard":    {func(f *aclFilter) { f.Principal = new("User:*") }, []string{"orders:1"}},
		"one it includes": {func(f *aclFilter) { f.Principal = new("User:y") }, nil},
		"a host in range": {func(f *aclFilter) { f.Host = new("10.0.0.1") }, nil},
		"an operation":    {func(f *aclFilter) { f.Operation = kmsg.ACLOperationAll }, []string{"orders:1"}},
		"denials":         {func(f *aclFilter) { f.PermissionType = kmsg.ACLPermissionTypeDeny }, []string{"orders:1"}},
		"an unknown type": {func(f *aclFilter) { f.ResourceType = 99 }, nil},
	} {
		filter := aclAnyFilter()
		test.narrow(&filter)
		adminEqual(s, what, s.describeACLs(filter), test.want)
	}

	denials, unknown := aclAnyFilter(), aclAnyFilter()
	denials.PermissionType, unknown.Operation = kmsg.ACLPermissionTypeDeny, 99
	results := s.deleteACLs(denials, unknown, denials)
	s.wantCode("an unknown operation", results[1].ErrorCode, kerr.InvalidRequest)
	for _, i := range []int{0, 2} {
		adminEqual(s, "a deletion", results[i], kmsg.DeleteACLsResponseResult{MatchingACLs: []kmsg.DeleteACLsResponseResultMatchingACL{{
			ResourceType: denial.ResourceType, ResourceName: "orders", ResourcePatternType: literal,
			Principal: denial.Principal, Host: denial.Host, Operation: denial.Operation, PermissionType: denial.PermissionType,
		}}})
	}
	s.await("only the denial is gone", func() bool { return slices.Contains(s.describeACLs(aclAnyFilter()), "orders:1") })
}

func adminCheckBadACLs(s adminSession) {
	defer s.deleteAllACLs()
	good := adminTopicACL(kmsg.ACLResourcePatternTypeLiteral, "t")
	beside := func(spoil func(*aclRule)) []int16 {
		bad := good
		spoil(&bad)
		return s.createACLs(bad, good)
	}
	for what, spoil := range map[string]func(*aclRule){
		"no name":              func(a *aclRule) { a.ResourceName = "" },
		"another cluster":      func(a *aclRule) { a.ResourceType = kmsg.ACLResourceTypeCluster },
		"a bare principal":     func(a *aclRule) { a.Principal = "x" },
		"no host":              func(a *aclRule) { a.Host = "" },
		"a bad range":          func(a *aclRule) { a.Host = "10.0.0.0/33" },
		"an unknown type":      func(a *aclRule) { a.ResourceType = 8 },
		"an unknown pattern":   func(a *aclRule) { a.ResourcePatternType = 5 },
		"an unknown operation": func(a *aclRule) { a.Operation = 16 },
	} {
		adminEqual(s, what, beside(spoil), []int16{kerr.InvalidRequest.Code, 0})
	}
	adminEqual(s, "a filter", beside(func(a *aclRule) { a.Operation = kmsg.ACLOperationAny }), []int16{-1, -1})
	adminEqual(s, "the last operation", beside(func(a *aclRule) { a.Operation = 15 }), []int16{0, 0})
	s.await("the good ones exist", func() bool { return slices.Equal(s.describeACLs(aclAnyFilter()), []string{"t:2"}) })
}
