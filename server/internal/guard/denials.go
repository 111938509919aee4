package guard

import (
	"net/netip"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/acl"
	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/incident"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/trouble"
)

// NoteDenialsIn has each denial noted in book. It must precede the first request.
func (a *Authorizer) NoteDenialsIn(book *trouble.Book) {
	if a != nil {
		a.trouble = book
	}
}

// Review drops the denials that the present ACLs would not repeat, and marks those that
// come from a Deny rule.
func (a *Authorizer) Review(entries []incident.Entry) (standing []incident.Entry) {
	lenient := sync.OnceValue(a.lenientPolicy)
	for _, e := range entries {
		if e.Kind == incident.Denied {
			client := acl.Client{Principal: e.Client.Principal}
			client.Host, _ = netip.ParseAddr(e.Client.Host) // It was an Addr.
			if a.policy().Allows(client, e.Operation, e.Resource, e.Name) ||
				e.Operation == kmsg.ACLOperationIdempotentWrite && a.policy().AllowsSome(client, Write, Topic) {
				continue
			}
			e.ByDenyRule = !lenient().Allows(client, e.Operation, e.Resource, e.Name)
		}
		standing = append(standing, e)
	}
	return standing
}

// lenientPolicy allows all that no Deny rule forbids.
func (a *Authorizer) lenientPolicy() *acl.Policy {
	rules := slices.Collect(a.image().ACLs().All())
	for _, resource := range []kmsg.ACLResourceType{Topic, Group, Cluster, TransactionalID, kmsg.ACLResourceTypeUser} {
		rules = append(rules, metadata.ACL{
			ResourceType: resource, Name: "*", Pattern: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:*", Host: "*", Operation: kmsg.ACLOperationAll, Permission: kmsg.ACLPermissionTypeAllow,
		})
	}
	return acl.NewPolicy(config.Authorizer{}, slices.Values(rules))
}
