package protocol

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAStaticMemberThatUpgradesItsGroupKeepsTheEpoch(t *testing.T) {
	standard.run(t, func(c *client) {
		orders, group := c.newTopic(2), c.newPromptGroup()
		old := c.newMember(group, "old").static().leadAlone(orders, nil)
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
		leader := c.newMember(group, "old").leadAlone(orders, []byte{1})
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
		equal(c, "assignor", c.describeConsumerGroup(group).AssignorName, "range")
		m := first.described()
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

func TestAStaticMemberThatTurnsItsGroupClassicIsNotAssigned(t *testing.T) {
	standard.run(t, func(c *client) {
		group := c.newPromptGroup()
		successor := c.newMember(group, "one").static().subscribed(c.newTopic(1).name)
		join := successor.joinRequest(9)
		first := c.newConsumer(group, "a", c.newTopic(1))
		beat := first.fullBeat()
		beat.InstanceID = join.InstanceID
		first.beatWith(beat)
		resp := call(c, join)
		c.mustSucceed("JoinGroup", resp.ErrorCode)
		equal(c, "generation", resp.Generation, 0)
	})
}

func TestADowngradeKeepsTheGroupsEpochAndShowsTargets(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, other, group := c.newTopic(2), c.newTopic(1), c.newPromptGroup()
		old := c.newMember(group, "old").leadAlone(topic, nil)
		a := c.newConsumer(group, "a", topic).beat()
		c.newConsumer(group, "b", other).beat()
		c.newConsumer(group, "c", other).beat()
		epoch := c.describeConsumerGroup(group).Epoch
		call(c, &kmsg.LeaveGroupRequest{Version: 5, Group: group, Members: []kmsg.LeaveGroupRequestMember{{MemberID: "b"}, {MemberID: "c"}}})
		equal(c, "the epoch after two left together", c.describeConsumerGroup(group).Epoch, epoch+1)
		c.mustSucceed("leaving", call(c, a.bareBeat(-1)).ErrorCode)

		var shown kmsg.ConsumerMemberAssignment
		c.must(shown.ReadFrom(only(c, c.describeGroup(5, group).Members).MemberAssignment))
		equal(c, "partitions that the classic member is shown with", len(only(c, shown.Topics).Partitions), 1)
		equal(c, "the next generation", old.join().Generation, epoch+2)
	})
}
