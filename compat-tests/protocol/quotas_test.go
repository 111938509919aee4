package protocol

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type (
	quotaOp        = kmsg.AlterClientQuotasRequestEntryOp
	quotaComponent = kmsg.DescribeClientQuotasRequestComponent
)

const produceRate = "producer_byte_rate"

// quotaEntry takes an entity such as "user=a client-id", where a bare type is the default.
func quotaEntry(entity string, ops ...quotaOp) kmsg.AlterClientQuotasRequestEntry {
	entry := kmsg.AlterClientQuotasRequestEntry{Ops: ops}
	for part := range strings.FieldsSeq(entity) {
		kind, name := splitConfig(part)
		entry.Entity = append(entry.Entity, kmsg.AlterClientQuotasRequestEntryEntity{Type: kind, Name: name})
	}
	return entry
}

func (c *client) alterQuota(version int16, entity string, ops ...quotaOp) int16 {
	c.Helper()
	req := &kmsg.AlterClientQuotasRequest{Version: version, Entries: []kmsg.AlterClientQuotasRequestEntry{quotaEntry(entity, ops...)}}
	return only(c, call(c, req).Entries).ErrorCode
}

func exactly(kind, name string) quotaComponent { return quotaComponent{EntityType: kind, Match: &name} }

// quotas returns the values of each matching entity, which is named as for quotaEntry.
func (c *client) quotas(version int16, strict bool, components ...quotaComponent) map[string]map[string]float64 {
	c.Helper()
	resp := call(c, &kmsg.DescribeClientQuotasRequest{Version: version, Strict: strict, Components: components})
	c.mustSucceed("DescribeClientQuotas", resp.ErrorCode)
	found := map[string]map[string]float64{}
	for _, entry := range resp.Entries {
		var parts []string
		for _, part := range entry.Entity {
			parts = append(parts, strings.TrimSuffix(part.Type+"="+text(part.Name), "="+null))
		}
		slices.Sort(parts)
		values := map[string]float64{}
		for _, v := range entry.Values {
			values[v.Key] = v.Value
		}
		found[strings.Join(parts, " ")] = values
	}
	return found
}

func (c *client) waitForQuotas(version int16, user string, want map[string]float64) {
	c.Helper()
	c.eventually(fmt.Sprint("the quotas ", want), func() bool {
		return maps.Equal(c.quotas(version, true, exactly("user", user))["user="+user], want)
	})
}

func TestQuotasAreSetAndRemovedAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		c.eachVersion(kmsg.AlterClientQuotas, func(c *client, version int16) {
			user := freshName()
			alter := func(ops ...quotaOp) {
				c.Helper()
				c.mustSucceed("AlterClientQuotas", c.alterQuota(version, "user="+user, ops...))
			}
			trial := &kmsg.AlterClientQuotasRequest{Version: version, ValidateOnly: true}
			trial.Entries = append(trial.Entries, quotaEntry("user="+user, quotaOp{Key: "consumer_byte_rate", Value: 1}))
			c.mustSucceed("a trial", only(c, call(c, trial).Entries).ErrorCode)

			alter(quotaOp{Key: produceRate, Value: 1000}, quotaOp{Key: "request_percentage", Value: 12.5})
			c.waitForQuotas(version, user, map[string]float64{produceRate: 1000, "request_percentage": 12.5})
			alter(quotaOp{Key: produceRate, Remove: true}, quotaOp{Key: "colour", Remove: true})
			c.waitForQuotas(version, user, map[string]float64{"request_percentage": 12.5})
			alter(quotaOp{Key: "request_percentage", Remove: true})
			c.waitForQuotas(version, user, nil)
			equal(c, "entities without quotas", len(c.quotas(version, false, exactly("user", user))), 0)
		})
	})
}

func TestQuotaFiltersMatchByPart(t *testing.T) {
	standard.run(t, func(c *client) {
		name := freshName()
		user, rate := "user="+name, quotaOp{Key: produceRate, Value: 5}
		for _, entity := range []string{"client-id=a " + user, "client-id " + user, user} {
			c.mustSucceed(entity, c.alterQuota(1, entity, rate))
		}
		c.waitForQuotas(1, name, map[string]float64{produceRate: 5})
		matches := func(strict bool, others ...quotaComponent) []string {
			return slices.Sorted(maps.Keys(c.quotas(1, strict, append(others, exactly("user", name))...)))
		}
		equal(c, "the user", matches(false), []string{"client-id " + user, "client-id=a " + user, user})
		equal(c, "the user alone", matches(true), []string{user})
		equal(c, "one client", matches(true, exactly("client-id", "a")), []string{"client-id=a " + user})
		equal(c, "the default client", matches(true, quotaComponent{EntityType: "client-id", MatchType: 1}), []string{"client-id " + user})
		equal(c, "any client", matches(false, quotaComponent{EntityType: "client-id", MatchType: 2}), []string{"client-id " + user, "client-id=a " + user})
	})
}

func TestBadQuotaIsRefused(t *testing.T) {
	standard.run(t, func(c *client) {
		const address, connections = "ip=192.0.2.1", "connection_creation_rate"
		name := freshName()
		user, good := "user="+name, quotaOp{Key: produceRate, Value: 1}
		for _, entity := range []string{"", "user=", "group=a", address + " " + user} {
			c.wantCode("the entity "+entity, c.alterQuota(1, entity, good), kerr.InvalidRequest)
		}
		for _, op := range []quotaOp{
			good, {Key: "colour", Value: 1}, {Key: connections, Value: 1}, {Key: "request_percentage"},
			{Key: "consumer_byte_rate", Value: -1}, {Key: "consumer_byte_rate", Value: 1.5}, {Key: "consumer_byte_rate", Value: 1e19},
		} {
			c.wantCode(fmt.Sprint(op), c.alterQuota(1, user, good, op), kerr.InvalidRequest)
		}
		c.wantCode("bytes for an address", c.alterQuota(1, address, good), kerr.InvalidRequest)
		c.wantCode("too many connections", c.alterQuota(1, address, quotaOp{Key: connections, Value: 1 << 31}), kerr.InvalidRequest)
		c.wantCode("connections", c.alterQuota(1, address, quotaOp{Key: connections, Value: 100}), nil)
		c.eventually("the address has a quota", func() bool { return len(c.quotas(1, true, exactly("ip", "192.0.2.1"))) == 1 })
		equal(c, "what the refused changes left", c.quotas(1, false, exactly("user", name)), nil)

		twice := []kmsg.AlterClientQuotasRequestEntry{quotaEntry(user + " client-id"), quotaEntry("client-id " + user)}
		c.wantCode("one entity twice", only(c, call(c, &kmsg.AlterClientQuotasRequest{Entries: twice}).Entries).ErrorCode, kerr.InvalidRequest)
	})
}

func TestBadQuotaFilterIsRefused(t *testing.T) {
	standard.run(t, func(c *client) {
		code := func(components ...quotaComponent) int16 {
			return call(c, &kmsg.DescribeClientQuotasRequest{Components: components}).ErrorCode
		}
		c.wantCode("an unknown type", code(exactly("group", "a")), kerr.UnsupportedVersion)
		for what, components := range map[string][]quotaComponent{
			"no type":               {exactly("", "a")},
			"one type twice":        {exactly("user", "a"), exactly("user", "b")},
			"an address and a user": {exactly("ip", "a"), exactly("user", "b")},
			"no name":               {{EntityType: "user"}},
			"a named default":       {{EntityType: "user", MatchType: 1, Match: new("a")}},
			"an unknown match":      {{EntityType: "user", MatchType: 3}},
		} {
			c.wantCode(what, code(components...), kerr.InvalidRequest)
		}
	})
}
