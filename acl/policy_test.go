package acl

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
)

const (
	read, write, describe, all = kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe, kmsg.ACLOperationAll
	topic                      = kmsg.ACLResourceTypeTopic
)

func ann() Client { return Client{"User:ann", netip.MustParseAddr("10.1.2.3")} }

type rule metadata.ACL

func allow(op kmsg.ACLOperation, name string) rule {
	return rule{topic, kmsg.ACLResourcePatternTypeLiteral, name, "User:ann", "*", op, kmsg.ACLPermissionTypeAllow}
}

func deny(op kmsg.ACLOperation, name string) rule {
	r := allow(op, name)
	r.Permission = kmsg.ACLPermissionTypeDeny
	return r
}

func (r rule) prefixed() rule           { r.Pattern = kmsg.ACLResourcePatternTypePrefixed; return r }
func (r rule) to(principal string) rule { r.Principal = principal; return r }
func (r rule) from(host string) rule    { r.Host = host; return r }

func policyOf(settings config.Authorizer, rules ...rule) *Policy {
	acls := make([]metadata.ACL, len(rules))
	for i, r := range rules {
		acls[i] = metadata.ACL(r)
	}
	return NewPolicy(settings, slices.Values(acls))
}

func TestWhoMayDescribeATopic(t *testing.T) {
	open, super := config.Authorizer{AllowIfNoACL: true}, config.Authorizer{SuperUsers: []string{"User:ann"}}
	for name, c := range map[string]struct {
		settings config.Authorizer
		rules    []rule
		want     bool
	}{
		"no rules":                     {},
		"no rules, open":               {settings: open, want: true},
		"open, but another's rule":     {settings: open, rules: []rule{deny(write, "or").prefixed().to("User:bob")}},
		"open, and rules elsewhere":    {settings: open, rules: []rule{deny(all, "order")}, want: true},
		"super user, denied":           {settings: super, rules: []rule{deny(all, "*")}, want: true},
		"literal":                      {rules: []rule{allow(describe, "orders")}, want: true},
		"a literal is no prefix":       {rules: []rule{allow(describe, "order")}},
		"prefix":                       {rules: []rule{allow(describe, "x").prefixed(), allow(describe, "ord").prefixed()}, want: true},
		"the whole name as prefix":     {rules: []rule{allow(describe, "orders").prefixed()}, want: true},
		"a longer prefix":              {rules: []rule{allow(describe, "orders-").prefixed()}},
		"wildcard, for everyone":       {rules: []rule{allow(all, "*").to("User:*")}, want: true},
		"a prefix is no wildcard":      {rules: []rule{allow(all, "*").prefixed()}},
		"another letter case":          {rules: []rule{allow(all, "*").to("User:Ann")}},
		"implied":                      {rules: []rule{allow(read, "orders")}, want: true},
		"Create implies nothing":       {rules: []rule{allow(kmsg.ACLOperationCreate, "orders")}},
		"a denial implies nothing":     {rules: []rule{allow(read, "orders"), deny(read, "orders")}, want: true},
		"a broad denial comes first":   {rules: []rule{allow(describe, "orders"), deny(all, "*").to("User:*")}},
		"a denial at some other place": {rules: []rule{allow(describe, "orders"), deny(all, "*").from("10.1.2.4")}, want: true},
	} {
		if got := policyOf(c.settings, c.rules...).Allows(ann(), describe, topic, "orders"); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestHosts(t *testing.T) {
	for client, hosts := range map[string]map[string]bool{
		"10.1.2.3":    {"*": true, "10.1.2.3": true, "10.9.9.9/8": true, "0.0.0.0/0": true, "10.1.3.0/24": false, "::/0": false, "::ffff:10.1.2.3": false, "": false},
		"2001:db8::a": {"2001:db8:0:0:0:0:0:a": true, "2001:db8::/32": true, "2001:db8::a": false, "2001:DB8:0:0:0:0:0:A": false, "0.0.0.0/0": false},
		"fe80::1":     {"fe80:0:0:0:0:0:0:1%2": true},
	} {
		for host, want := range hosts {
			c := Client{"User:ann", netip.MustParseAddr(client)}
			if got := policyOf(config.Authorizer{}, allow(read, "*").from(host)).Allows(c, read, topic, "orders"); got != want {
				t.Errorf("a rule for %q and a client at %s: got %v", host, client, got)
			}
		}
	}
}

func TestWritingToSomeTopic(t *testing.T) {
	for want, sets := range map[bool][][]rule{
		true: {
			{allow(write, "a")}, {allow(all, "a").prefixed().to("User:*")},
			{allow(write, "a").prefixed(), deny(write, "a"), deny(write, "ab").prefixed()},
			{allow(write, "*"), deny(write, "h").prefixed(), deny(write, "*").prefixed()},
		},
		false: {
			{}, {allow(read, "*")}, {allow(write, "a").from("10.0.0.1")}, {allow(write, "a"), deny(all, "a")},
			{allow(write, "ab").prefixed(), deny(write, "a").prefixed()}, {allow(write, "*"), deny(write, "*").to("User:*")},
		},
	} {
		for _, rules := range sets {
			if got := policyOf(config.Authorizer{}, rules...).AllowsSome(ann(), write, topic); got != want {
				t.Errorf("%v: got %v", rules, got)
			}
		}
	}
}

func TestAuthorizedOperationsAreThoseThatTheResourceSupports(t *testing.T) {
	p := policyOf(config.Authorizer{}, allow(all, "a"), deny(write, "a"), allow(kmsg.ACLOperationAlterConfigs, "b"))
	for name, want := range map[string]int32{
		"a": Operations(topic) &^ (1 << write), "b": 1<<kmsg.ACLOperationAlterConfigs | 1<<kmsg.ACLOperationDescribeConfigs, "c": 0,
	} {
		if got := p.Operations(ann(), topic, name); got != want {
			t.Errorf("%s: got %b, want %b", name, got, want)
		}
	}
}

// manyRules gives each of that many teams a topic and a prefix.
func manyRules(teams int) *Policy {
	rules := []rule{allow(write, "team-7.").prefixed()}
	for i := range teams {
		user := fmt.Sprint("User:", i)
		rules = append(rules, allow(read, fmt.Sprint("team-", i, ".")).prefixed().to(user), deny(all, fmt.Sprint("team-", i, ".orders")).to(user), allow(describe, "*").to(user))
	}
	return policyOf(config.Authorizer{}, rules...)
}

func TestDecisionsAllocateNothing(t *testing.T) {
	p, c := manyRules(1000), ann()
	if n := testing.AllocsPerRun(10, func() {
		if !p.Allows(c, write, topic, "team-7.orders") || !p.AllowsSome(c, write, topic) || p.Operations(c, topic, "team-8.orders") != 0 {
			t.Error("a wrong decision")
		}
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkAllows(b *testing.B) {
	for _, teams := range []int{10, 30_000} {
		b.Run(fmt.Sprint(3*teams, " rules"), func(b *testing.B) {
			p, c := manyRules(teams), ann()
			for b.Loop() {
				p.Allows(c, write, topic, "team-7.orders")
			}
		})
	}
}
