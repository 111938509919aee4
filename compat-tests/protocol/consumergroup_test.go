package protocol

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAConsumerJoinsStaysAndLeavesAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		orders := c.newTopic(3)
		c.eachVersion(kmsg.ConsumerGroupHeartbeat, func(c *client, version int16) {
			// Before v1 the broker names the member.
			m := c.newConsumer(c.newGroup(), since(version, 1, "a", ""), orders)
			beat := func(req *groupBeat) *kmsg.ConsumerGroupHeartbeatResponse {
				req.Version = version
				return m.beatWith(req)
			}
			equal(c, "interval", beat(m.fullBeat()).HeartbeatIntervalMillis, 5000)
			equal(c, "length of the id", len(m.id), since(version, 1, 1, 22))
			m.want(2, orders, 3)
			equal(c, "unchanged assignment", beat(m.bareBeat(2)).Assignment, nil)
			equal(c, "assignment for a full request", beat(m.fullBeat()).Assignment != nil, true)
			equal(c, "leave", *beat(m.bareBeat(-1)), kmsg.ConsumerGroupHeartbeatResponse{Version: version, MemberID: &m.id, MemberEpoch: -1})
			c.wantListed(m.group, "consumer", "Empty")
		})
	})
}

func TestBadConsumerHeartbeatsAreRefused(t *testing.T) {
	standard.run(t, func(c *client) {
		m := c.newConsumer(c.newGroup(), "a", c.newTopic(1))
		for name, test := range map[string]struct {
			change func(*groupBeat)
			want   *kerr.Error
		}{
			"no group id":          {func(r *groupBeat) { r.Group = " " }, kerr.InvalidRequest},
			"no member id":         {func(r *groupBeat) { r.MemberID = "" }, kerr.InvalidRequest},
			"empty instance id":    {func(r *groupBeat) { r.InstanceID = new("") }, kerr.InvalidRequest},
			"empty rack":           {func(r *groupBeat) { r.RackID = new("") }, kerr.InvalidRequest},
			"no rebalance timeout": {func(r *groupBeat) { r.RebalanceTimeoutMillis = -1 }, kerr.InvalidRequest},
			"null partitions":      {func(r *groupBeat) { r.Topics = nil }, kerr.InvalidRequest},
			"some partitions":      {func(r *groupBeat) { r.Topics = ownedTopics{{}} }, kerr.InvalidRequest},
			"no subscription":      {func(r *groupBeat) { r.SubscribedTopicNames = nil }, kerr.InvalidRequest},
			"pause of a dynamic":   {func(r *groupBeat) { r.MemberEpoch = -2 }, kerr.InvalidRequest},
			"epoch -3":             {func(r *groupBeat) { r.MemberEpoch = -3 }, kerr.InvalidRequest},
			"unknown assignor":     {func(r *groupBeat) { r.ServerAssignor = new("sticky") }, kerr.UnsupportedAssignor},
			"bad pattern":          {func(r *groupBeat) { r.SubscribedTopicRegex = new("a)(b") }, kerr.InvalidRegularExpression},
			"lookahead":            {func(r *groupBeat) { r.SubscribedTopicRegex = new("(?!a).*") }, kerr.InvalidRegularExpression},
			"unknown group":        {func(r *groupBeat) { r.MemberEpoch = 1 }, kerr.GroupIDNotFound},
			"leave of no group":    {func(r *groupBeat) { r.MemberEpoch = -1 }, kerr.GroupIDNotFound},
		} {
			req := m.fullBeat()
			test.change(req)
			c.wantCode(name, call(c, req).ErrorCode, test.want)
		}
		c.wantCode("describing the group", c.describeConsumerGroup(m.group).ErrorCode, kerr.GroupIDNotFound)
		c.wantCode("describing no group", c.describeConsumerGroup("").ErrorCode, kerr.InvalidGroupID)
	})
}

func TestAPartitionMovesOnlyAfterItsOwnerGaveItUp(t *testing.T) {
	standard.run(t, func(c *client) {
		orders, group := c.newTopic(4), c.newPromptGroup()
		a, b := c.newConsumer(group, "a", orders).beat(), c.newConsumer(group, "b", orders).beat()
		b.want(3, orders, 0)
		a.beatWith(a.bareBeat(2))
		a.want(2, orders, 2)
		a.beatWith(a.bareBeat(2))
		b.beat().want(3, orders, 0)
		c.wantListed(group, "consumer", "Reconciling")
		a.beat().want(3, orders, 2)
		b.beat().want(3, orders, 2)
		equal(c, "partitions", slices.Sorted(slices.Values(append(a.partitions(orders), b.partitions(orders)...))), []int32{0, 1, 2, 3})
		c.wantListed(group, "consumer", "Stable")
		a.beatWith(a.bareBeat(-1))
		c.wantListed(group, "consumer", "Assigning")
		b.beat().want(4, orders, 4)
	})
}

func TestAConsumersEpochFencesIt(t *testing.T) {
	standard.run(t, func(c *client) {
		orders := c.newTopic(4)
		a, b := c.consumerPair(orders)
		code := func(epoch int32, owned ownedTopics) int16 {
			req := a.bareBeat(epoch)
			req.Topics = owned
			return call(c, req).ErrorCode
		}
		c.wantCode("a later epoch", code(4, a.owned), kerr.FencedMemberEpoch)
		c.wantCode("an old epoch", code(1, a.owned), kerr.FencedMemberEpoch)
		c.wantCode("the previous epoch, owning another's", code(2, b.owned), kerr.FencedMemberEpoch)
		c.wantCode("the previous epoch, not saying", code(2, nil), kerr.FencedMemberEpoch)
		c.wantCode("the previous epoch, owning its own", code(2, a.owned), nil)
		c.wantCode("a stranger", call(c, c.newConsumer(a.group, "x").bareBeat(3)).ErrorCode, kerr.UnknownMemberID)
		a.epoch, a.owned = 0, ownedTopics{}
		a.beat().want(3, orders, 2)
	})
}

func TestAConsumerThatDoesNotRevokeInTimeIsRemoved(t *testing.T) {
	standard.run(t, func(c *client) {
		orders, group := c.newTopic(2), c.newPromptGroup()
		a := c.newConsumer(group, "a", orders)
		join := a.fullBeat()
		join.RebalanceTimeoutMillis = 100
		a.beatWith(join)
		b := c.newConsumer(group, "b", orders).beat()
		a.beatWith(a.bareBeat(2))
		c.eventually("b has both partitions", func() bool { return len(b.beat().partitions(orders)) == 2 })
		c.wantCode("a", call(c, a.bareBeat(2)).ErrorCode, kerr.UnknownMemberID)
	})
}

func TestAStaticConsumerKeepsItsPartitionsOverARestart(t *testing.T) {
	standard.run(t, func(c *client) {
		orders, group := c.newTopic(2), c.newPromptGroup()
		old, next := c.newConsumer(group, "old", orders), c.newConsumer(group, "next", orders)
		old.instance, next.instance = new("i"), new("i")
		old.beat()
		c.wantCode("joining too early", call(c, next.fullBeat()).ErrorCode, kerr.UnreleasedInstanceID)
		c.wantCode("posing as it", call(c, next.bareBeat(2)).ErrorCode, kerr.FencedInstanceID)
		old.beatWith(old.bareBeat(-2))
		equal(c, "epoch meanwhile", only(c, c.describeConsumerGroup(group).Members).MemberEpoch, -2)
		next.beat().want(2, orders, 2)
		c.wantCode("its former self", call(c, old.bareBeat(2)).ErrorCode, kerr.FencedInstanceID)

		leave := &kmsg.LeaveGroupRequest{Version: 5, Group: group, Members: []kmsg.LeaveGroupRequestMember{{InstanceID: new("i")}}}
		c.wantCode("removal by a tool", only(c, call(c, leave).Members).ErrorCode, nil)
		c.wantCode("the removed", call(c, next.bareBeat(2)).ErrorCode, kerr.UnknownMemberID)
	})
}

func TestAConsumerGroupFollowsItsTopics(t *testing.T) {
	standard.run(t, func(c *client) {
		name := freshName()
		m := c.newConsumer(c.newPromptGroup(), "a", topic{name: name}).beat()
		orders := c.newTopicNamed(name, 1)
		await := func(what string, count int) {
			c.eventually(what, func() bool { return len(m.beat().partitions(orders)) == count })
		}
		await("the new topic is assigned", 1)
		c.mustSucceed("CreatePartitions", only(c, call(c, createPartitionsRequest(3, orders, 3)).Topics).ErrorCode)
		await("its new partitions are assigned", 3)
		c.deleteTopic(orders)
		await("the deleted topic is revoked", 0)
	})
}

func TestAPatternMatchesWholeTopicNames(t *testing.T) {
	standard.run(t, func(c *client) {
		stem := freshName()
		matched, named := c.newTopicNamed(stem+"-ab", 2), c.newTopic(1)
		c.newTopicNamed(stem+"-abc", 1)
		c.newTopicNamed("x"+stem+"-a", 1)
		m := c.newConsumer(c.newPromptGroup(), "a", named)
		join := m.fullBeat()
		join.SubscribedTopicRegex = new(stem + "-(a|ab)")
		m.beatWith(join)
		c.eventually("the matching topic is assigned", func() bool { return len(m.beat().partitions(matched)) == 2 })
		equal(c, "topics", len(m.owned), 2)
		drop := m.fullBeat()
		drop.SubscribedTopicRegex = new("")
		m.beatWith(drop)
		equal(c, "topic that is left", only(c, m.owned).TopicID, named.id)
	})
}

func TestTheRangeAssignorGivesAMemberTheSamePartitionsOfEachTopic(t *testing.T) {
	standard.run(t, func(c *client) {
		left, right, group := c.newTopic(3), c.newTopic(3), c.newPromptGroup()
		a, b := c.newConsumer(group, "a", left, right), c.newConsumer(group, "b", left, right)
		join := a.fullBeat()
		join.ServerAssignor = new("range")
		a.beatWith(join)
		b.beat()
		a.beat().beat()
		b.beat()
		equal(c, "assignor", c.describeConsumerGroup(group).AssignorName, "range")
		equal(c, "partitions", [][]int32{a.partitions(left), a.partitions(right), b.partitions(left), b.partitions(right)}, [][]int32{{0, 1}, {0, 1}, {2}, {2}})
	})
}
