package protocol

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAStaticMemberThatUpgradesItsGroupKeepsTheEpoch(t *testing.T) {
	standard.run(t, func(c *client) {
		orders, group := c.newTopic(2), c.newPromptGroup()
		old := c.newMember(group, "old").static().subscribed(orders.name)
		old.join()
		assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: orders.name, Partitions: []int32{0, 1}}}}
		req := old.syncRequest(3, old)
		req.GroupAssignment[0].MemberAssignment = assignment.AppendTo(nil)
		c.mustSucceed("SyncGroup", call(c, req).ErrorCode)

		successor := c.newConsumer(group, "fresh", orders)
		successor.instance = old.instance
		successor.beat().want(old.generation, orders, 2)
	})
}

func TestAnEmptyInstanceIDOutlastsAnUpgrade(t *testing.T) {
	standard.run(t, func(c *client) {
		orders, group := c.newTopic(1), c.newPromptGroup()
		old := c.newMember(group, "old").subscribed(orders.name)
		old.instance = new("")
		old.join()
		c.newConsumer(group, "fresh", orders).beat()
		c.wantCode("another member as that instance", old.with(func(m *member) { m.id = "other" }).heartbeat(), kerr.FencedInstanceID)
	})
}

func TestAnUpgradeThatFailsTurnsBackAWaitingJoin(t *testing.T) {
	standard.run(t, func(c *client) {
		orders, group := c.newTopic(2), c.newPromptGroup()
		leader := c.leadAlone(group, orders, []byte{1})
		joiner := c.newMember(group, "joiner").subscribed(orders.name)
		answer := send(joiner.client, joiner.joinRequest(3))
		leader.waitForRebalance()
		c.wantCode("the upgrade", call(c, c.newConsumer(group, "fresh", orders).fullBeat()).ErrorCode, kerr.GroupIDNotFound)
		c.wantCode("the join", answer().ErrorCode, kerr.RebalanceInProgress)
	})
}

func TestAClassicJoinKeepsWhatItDoesNotSay(t *testing.T) {
	standard.run(t, func(c *client) {
		orders, group := c.newTopic(1), c.newPromptGroup()
		c.newConsumer(group, "other", orders).beat()
		first := c.newConsumer(group, "first", orders)
		first.instance = new("one")
		beat := first.fullBeat()
		beat.RackID, beat.ServerAssignor = new("rack"), new("range")
		first.beatWith(beat)

		again := c.newMember(group, "again").subscribed(orders.name)
		again.id = first.id
		again.join()
		described := c.describeConsumerGroup(group)
		equal(c, "assignor", described.AssignorName, "range")
		m := described.Members[slices.IndexFunc(described.Members, func(m kmsg.ConsumerGroupDescribeResponseGroupMember) bool { return m.MemberID == first.id })]
		equal(c, "instance id", m.InstanceID, first.instance)
		equal(c, "rack", m.RackID, beat.RackID)
	})
}

func TestAnUpgradeStraightAfterADowngradeCountsTargetsAsHeld(t *testing.T) {
	standard.run(t, func(c *client) {
		orders, group := c.newTopic(2), c.newPromptGroup()
		first := c.newConsumer(group, "first", orders).beat()
		c.newMember(group, "old").subscribed(orders.name).join()
		first.topics, first.owned = []string{}, ownedTopics{}
		first.beat()
		first.beatWith(first.bareBeat(-1))
		equal(c, "partitions of the next member", len(c.newConsumer(group, "next", orders).beat().partitions(orders)), 0)
	})
}
