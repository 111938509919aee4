package guard

import (
	"net/netip"

	"github.com/klamm-broker/klamm/acl"
	"github.com/klamm-broker/klamm/internal/metadata"
)

func concerns(rule metadata.ACL, principal string) bool {
	return rule.Principal == principal || rule.Principal == "User:*"
}

// NamesHosts reports whether any ACL of the principal is for some hosts only.
func (a *Authorizer) NamesHosts(principal string) bool {
	if a == nil {
		return false
	}
	for rule := range a.image().ACLs().All() {
		if rule.Host != "*" && concerns(rule, principal) {
			return true
		}
	}
	return false
}

// Favours reports whether the principal may do anything from one host that it may not do from the other.
func (a *Authorizer) Favours(principal string, host, other netip.Addr) bool {
	policy := a.policy()
	for rule := range a.image().ACLs().All() {
		if !concerns(rule, principal) {
			continue
		}
		// The second name stands for all that only a prefix or the wildcard covers.
		for _, name := range []string{rule.Name, rule.Name + "\x00"} {
			here := policy.Operations(acl.Client{Principal: principal, Host: host}, rule.ResourceType, nameOf(rule.ResourceType, name))
			there := policy.Operations(acl.Client{Principal: principal, Host: other}, rule.ResourceType, nameOf(rule.ResourceType, name))
			if here&^there != 0 {
				return true
			}
		}
	}
	return false
}
