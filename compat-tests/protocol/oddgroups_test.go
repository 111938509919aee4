package protocol

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAMemberIsShownWithWhatItHasYetToGiveUp(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, group := c.newTopic(2), c.newPromptGroup()
		a := c.newConsumer(group, "a", topic).beat()
		c.newConsumer(group, "b", topic).beat()
		equal(c, "partitions that it is told to keep", len(a.beat().partitions(topic)), 1)
		equal(c, "partitions that it is shown with", len(only(c, a.described().Assignment.TopicPartitions).Partitions), 2)
	})
}

func TestAProtocolWithoutANameIsNull(t *testing.T) {
	standard.run(t, func(c *client) {
		resp := call(c, c.newMember(c.newGroup(), "a", "").static().joinRequest(9))
		c.mustSucceed("JoinGroup", resp.ErrorCode)
		equal(c, "protocol", resp.Protocol, nil)
	})
}

func TestAGroupSettingWithoutABrokerSettingHasItsDefaultAsSynonym(t *testing.T) {
	standard.run(t, func(c *client) {
		const key = "share.auto.offset.reset"
		req := describeConfigsRequest(4, groupResource(freshName()), key)
		req.IncludeSynonyms = true
		described := only(c, only(c, call(c, req).Resources).Configs)
		equal(c, "synonyms", synonyms(described), []synonym{{key, "latest", fromDefault}})
	})
}

func TestALeaveAndANewPartitionTakeAnEpochEach(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(2)
		a, b := c.consumerPair(topic)
		before := c.describeConsumerGroup(a.group).Epoch
		c.mustSucceed("leaving", call(c, b.bareBeat(-1)).ErrorCode)
		c.mustSucceed("CreatePartitions", only(c, call(c, createPartitionsRequest(3, topic, 3)).Topics).ErrorCode)
		c.waitForPartitions(topic.name, 3)
		c.eventually("the new partition is assigned", func() bool { return len(a.beat().partitions(topic)) == 3 })
		equal(c, "the group's epoch", c.describeConsumerGroup(a.group).Epoch, before+2)
	})
}

func TestAMemberMayLeaveAConsumerGroupTwiceInOneRequest(t *testing.T) {
	standard.run(t, func(c *client) {
		group := c.newPromptGroup()
		c.newConsumer(group, "a", c.newTopic(1)).beat()
		resp := call(c, &kmsg.LeaveGroupRequest{Version: 5, Group: group, Members: []kmsg.LeaveGroupRequestMember{{MemberID: "a"}, {MemberID: "a"}}})
		equal(c, "answers", len(resp.Members), 2)
		for _, m := range resp.Members {
			c.mustSucceed("leaving", m.ErrorCode)
		}
	})
}

func TestABadPatternIsTheLastFaultToBeNamed(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, group := c.newTopic(1), c.newPromptGroup()
		a := c.newConsumer(group, "a", topic)
		a.instance = new("one")
		withBadPattern := func(req *groupBeat) int16 {
			req.SubscribedTopicRegex = new("(")
			return call(c, req).ErrorCode
		}
		c.wantCode("no group", withBadPattern(a.bareBeat(1)), kerr.GroupIDNotFound)
		join := a.fullBeat()
		a.beat()
		join.MemberID = "b"
		c.wantCode("an instance id in use", withBadPattern(join), kerr.UnreleasedInstanceID)
		c.wantCode("a wrong epoch", withBadPattern(a.bareBeat(a.epoch+1)), kerr.FencedMemberEpoch)
		c.wantCode("no other fault", withBadPattern(a.bareBeat(a.epoch)), kerr.InvalidRegularExpression)
		c.mustSucceed("leaving", withBadPattern(a.bareBeat(-1)))
	})
}
