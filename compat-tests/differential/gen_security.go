package differential

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	hour         = 3_600_000
	quotaAddress = "127.0.0.9"
)

var userNames = []string{mark + "u", mark + "v"}

var securityGenerators = []registration{
	on(func(w *world, req *kmsg.SASLHandshakeRequest) {
		req.Mechanism = pick(w, "PLAIN", "PLAIN", "SCRAM-SHA-256", "NONE")
	}),
	on(func(w *world, req *kmsg.SASLAuthenticateRequest) {
		req.SASLAuthBytes = []byte(pick(w, plainLogin, plainLogin+"?", "nonsense"))
	}),

	on(func(w *world, req *kmsg.CreateACLsRequest) {
		for range 1 + w.IntN(2) {
			*add(&req.Creations) = w.acl()
		}
	}),
	on(func(w *world, req *kmsg.DescribeACLsRequest) {
		f := w.aclFilter()
		req.ResourceType, req.ResourceName, req.ResourcePatternType = f.ResourceType, f.ResourceName, f.ResourcePatternType
		req.Principal, req.Host, req.Operation, req.PermissionType = f.Principal, f.Host, f.Operation, f.PermissionType
	}),
	on(func(w *world, req *kmsg.DeleteACLsRequest) {
		for range mostly(w, 1, 2) {
			*add(&req.Filters) = w.aclFilter()
		}
	}),

	on((*world).alterQuotas),
	on(func(w *world, req *kmsg.DescribeClientQuotasRequest) {
		req.Strict = w.chance(40)
		for _, kind := range w.entityTypes()[w.IntN(2):] {
			c := add(&req.Components)
			if c.EntityType, c.MatchType = kind, pick[kmsg.QuotasMatchType](w, 0, 0, 1, 2); c.MatchType == 0 {
				c.Match = new(pick(w, userNames...))
			}
		}
	}),

	on(func(w *world, req *kmsg.AlterUserSCRAMCredentialsRequest) {
		for _, name := range some(w, 2, userNames...) {
			if w.chance(30) {
				d := add(&req.Deletions)
				d.Name, d.Mechanism = name, pick[int8](w, 1, 2)
				continue
			}
			u := add(&req.Upsertions)
			u.Name, u.Mechanism, u.Iterations = name, pick[int8](w, 1, 2), pick[int32](w, 4096, 8192, 16384)
			u.Salt, u.SaltedPassword = []byte("salt"), bytes.Repeat([]byte("p"), 32*int(u.Mechanism))
		}
	}),
	on(func(w *world, req *kmsg.DescribeUserSCRAMCredentialsRequest) {
		for _, name := range some(w, 2, userNames...)[w.IntN(2):] {
			add(&req.Users).Name = name
		}
	}),

	on(func(w *world, req *kmsg.CreateDelegationTokenRequest) {
		req.MaxLifetimeMillis = pick[int64](w, -1, 0, 2*hour, 1000*hour)
		if w.chance(40) {
			req.OwnerPrincipalType, req.OwnerPrincipalName = new("User"), new(pick(w, userNames...))
		}
		if w.chance(50) {
			r := add(&req.Renewers)
			r.PrincipalType, r.PrincipalName = "User", pick(w, userNames...)
		}
	}),
	on(func(w *world, req *kmsg.RenewDelegationTokenRequest) {
		req.HMAC, req.RenewTimeMillis = w.token(), pick[int64](w, -1, hour, 1000*hour)
	}),
	on(func(w *world, req *kmsg.ExpireDelegationTokenRequest) {
		req.HMAC, req.ExpiryPeriodMillis = w.token(), pick[int64](w, -1, hour, 1000*hour)
	}),
	on(func(w *world, req *kmsg.DescribeDelegationTokenRequest) {
		if w.chance(50) {
			o := add(&req.Owners)
			o.PrincipalType, o.PrincipalName = "User", pick(w, userNames...)
		}
	}),
}

func (w *world) token() []byte {
	if len(w.tokens) == 0 {
		return []byte("no token")
	}
	return pick(w, w.tokens...)
}

func (w *world) acl() kmsg.CreateACLsRequestCreation {
	return kmsg.CreateACLsRequestCreation{
		ResourceType:        mostly[kmsg.ACLResourceType](w, 2, 3, 4, 5, 6, 7),
		ResourceName:        pick(w, mark, topicNames[0], topicNames[1]),
		ResourcePatternType: pick[kmsg.ACLResourcePatternType](w, 3, 3, 4),
		Principal:           mostly(w, "User:"+pick(w, userNames...), "User:*", "nobody"),
		Host:                mostly(w, "*", "127.0.0.1"),
		Operation:           mostly[kmsg.ACLOperation](w, 3, 2, 4, 8, 13),
		PermissionType:      mostly[kmsg.ACLPermissionType](w, 3, 2),
	}
}

// aclFilter leaves each part open by chance.
func (w *world) aclFilter() kmsg.DeleteACLsRequestFilter {
	a := w.acl()
	return kmsg.DeleteACLsRequestFilter{
		ResourceType: pick(w, a.ResourceType, 1), ResourceName: pick(w, &a.ResourceName, &a.ResourceName, nil),
		ResourcePatternType: pick(w, a.ResourcePatternType, 1, 2), Principal: pick(w, &a.Principal, nil), Host: pick(w, &a.Host, nil),
		Operation: pick(w, a.Operation, 1), PermissionType: pick(w, a.PermissionType, 1),
	}
}

func (w *world) entityTypes() []string {
	return mostly(w, some(w, 2, "user", "client-id"), []string{"ip"}, []string{"user", "ip"}, []string{"other"})
}

func (w *world) alterQuotas(req *kmsg.AlterClientQuotasRequest) {
	req.ValidateOnly = w.chance(15)
	for range mostly(w, 1, 2) {
		entry := add(&req.Entries)
		for i, kind := range w.entityTypes() {
			e := add(&entry.Entity)
			if e.Type = kind; kind == "ip" {
				e.Name, req.ValidateOnly = new(quotaAddress), true
			} else if i == 0 || w.chance(70) {
				e.Name = new(pick(w, userNames...))
			}
		}
		for _, name := range some(w, 2, "producer_byte_rate", "consumer_byte_rate", "request_percentage", mostly(w, "controller_mutation_rate", "connection_creation_rate")) {
			op := add(&entry.Ops)
			op.Key, op.Value, op.Remove = name, mostly(w, 1e6, 0, -1, 1.5, 1e30), w.chance(25)
		}
	}
}
