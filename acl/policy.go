// Package acl decides what a client may do, as Kafka's StandardAuthorizer does.
// It is a part of the broker; to embed one, use package server.
//
// A Policy is an immutable index of ACLs. A decision allocates nothing, and costs a
// few map look-ups and one more for each length of prefix in use.
package acl

import (
	"iter"
	"net/netip"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
)

const (
	wildcard = "*"
	everyone = "User:*"
)

// Client is who asks, and from where. Host has no zone, and is not IPv4 in IPv6.
type Client struct {
	Principal string
	Host      netip.Addr
}

// Policy is the decisions that follow from an authorizer's settings and a set of ACLs.
type Policy struct {
	superUsers   map[string]bool
	allowIfNoACL bool
	types        map[kmsg.ACLResourceType]*index
}

// index holds the ACLs of one type of resource.
type index struct {
	literal, prefixed map[string]grants // the wildcard is a literal
	prefixLengths     []int             // ascending
	// allowances are the Allow rules by principal, for questions that name no resource.
	allowances map[string][]allowance
}

// grants are the rules of one name or prefix, by principal.
type grants map[string][]grant

type grant struct {
	hosts      hosts
	operations operations // as written, with nothing implied
	deny       bool
}

type allowance struct {
	grant
	name     string
	prefixed bool
}

// NewPolicy indexes acls.
func NewPolicy(settings config.Authorizer, acls iter.Seq[metadata.ACL]) *Policy {
	p := &Policy{superUsers: map[string]bool{}, allowIfNoACL: settings.AllowIfNoACL, types: map[kmsg.ACLResourceType]*index{}}
	for _, principal := range settings.SuperUsers {
		p.superUsers[principal] = true
	}
	for a := range acls {
		if p.types[a.ResourceType] == nil {
			p.types[a.ResourceType] = &index{literal: map[string]grants{}, prefixed: map[string]grants{}, allowances: map[string][]allowance{}}
		}
		p.types[a.ResourceType].add(a)
	}
	return p
}

func (x *index) add(a metadata.ACL) {
	byName, prefixed := x.literal, a.Pattern == kmsg.ACLResourcePatternTypePrefixed
	if prefixed {
		byName = x.prefixed
		if at, found := slices.BinarySearch(x.prefixLengths, len(a.Name)); !found {
			x.prefixLengths = slices.Insert(x.prefixLengths, at, len(a.Name))
		}
	}
	if byName[a.Name] == nil {
		byName[a.Name] = grants{}
	}
	g := grant{hosts: parseHosts(a.Host), operations: written(a.Operation), deny: a.Permission != kmsg.ACLPermissionTypeAllow}
	byName[a.Name][a.Principal] = append(byName[a.Name][a.Principal], g)
	if !g.deny {
		x.allowances[a.Principal] = append(x.allowances[a.Principal], allowance{g, a.Name, prefixed})
	}
}

// Allows reports whether a client may do an operation on a resource.
func (p *Policy) Allows(c Client, op kmsg.ACLOperation, resource kmsg.ACLResourceType, name string) bool {
	return p.permitted(c, resource, name).has(op)
}

// Operations returns those of the operations that a resource supports which a
// client may do, as the bit set of an "authorized operations" field.
func (p *Policy) Operations(c Client, resource kmsg.ACLResourceType, name string) int32 {
	return int32(p.permitted(c, resource, name)) & Operations(resource)
}

func (p *Policy) permitted(c Client, resource kmsg.ACLResourceType, name string) operations {
	if p.superUsers[c.Principal] {
		return allOperations
	}
	var v verdict
	if x := p.types[resource]; x != nil {
		v.add(c, x.literal[name])
		x.addPatterns(&v, c, name)
	}
	if !v.covered && p.allowIfNoACL {
		return allOperations
	}
	return v.allowed.withImplied() &^ v.denied
}

// addPatterns weighs the wildcard, and the prefixes of name.
func (x *index) addPatterns(v *verdict, c Client, name string) {
	v.add(c, x.literal[wildcard])
	for _, length := range x.prefixLengths {
		if length > len(name) {
			break
		}
		v.add(c, x.prefixed[name[:length]])
	}
}

// AllowsSome reports whether a client may do an operation on at least one
// resource of a type, whether that exists or not. It may look at each ACL that
// allows the client something.
func (p *Policy) AllowsSome(c Client, op kmsg.ACLOperation, resource kmsg.ACLResourceType) bool {
	// Kafka finds super users, and the default for resources without ACLs, by asking about this name.
	if p.Allows(c, op, resource, "hardcode") {
		return true
	}
	x := p.types[resource]
	if x == nil {
		return false
	}
	usable := func(a allowance) bool {
		return a.operations.has(op) && a.hosts.contain(c.Host) && !x.overrules(c, op, a)
	}
	return slices.ContainsFunc(x.allowances[c.Principal], usable) || slices.ContainsFunc(x.allowances[everyone], usable)
}

// overrules reports whether one Deny rule covers all that a allows.
func (x *index) overrules(c Client, op kmsg.ACLOperation, a allowance) bool {
	var v verdict
	switch {
	case a.prefixed:
		x.addPatterns(&v, c, a.name)
	case a.name == wildcard:
		v.add(c, x.literal[wildcard])
	default:
		v.add(c, x.literal[a.name])
		x.addPatterns(&v, c, a.name)
	}
	return v.denied.has(op)
}

// verdict sums up the rules that cover a resource.
type verdict struct {
	covered         bool // by any rule, whoever it is for
	allowed, denied operations
}

func (v *verdict) add(c Client, rules grants) {
	if rules == nil {
		return
	}
	v.covered = true
	for _, principal := range [...]string{c.Principal, everyone} {
		for _, g := range rules[principal] {
			switch {
			case !g.hosts.contain(c.Host):
			case g.deny:
				v.denied |= g.operations
			default:
				v.allowed |= g.operations
			}
		}
	}
}
