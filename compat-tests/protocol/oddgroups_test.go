package protocol

import (
	"strings"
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
		for _, m := range c.describeConsumerGroup(group).Members {
			if m.MemberID == a.id {
				equal(c, "partitions that it is shown with", len(only(c, m.Assignment.TopicPartitions).Partitions), 2)
			}
		}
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

func TestAProtocolWithoutANameIsNull(t *testing.T) {
	standard.run(t, func(c *client) {
		resp := call(c, c.newMember(c.newGroup(), "a", "").static().joinRequest(9))
		c.mustSucceed("JoinGroup", resp.ErrorCode)
		equal(c, "protocol", resp.Protocol, nil)
	})
}

func TestSettingAShareGroupsOffsetsTakesNoEpoch(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.unplacedSharer()
		c.mustSucceed("AlterShareGroupOffsets", call(c, s.moveRequest(s.topic.name, 0, 0)).ErrorCode)
		equal(c, "the first member's epoch", call(c, shareGroupBeat(s.group, s.id, 0, s.topic.name)).MemberEpoch, 2)
	})
}

func TestShareRequestsWithoutAGroup(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.unplacedSharer()
		type wanted = kmsg.ReadShareGroupStateSummaryRequestTopic
		twice := make([]kmsg.ReadShareGroupStateSummaryRequestTopicPartition, 2)
		summary := &kmsg.ReadShareGroupStateSummaryRequest{GroupID: s.group, Topics: []wanted{{TopicID: freshID(), Partitions: twice}}}
		var unknown kmsg.ReadShareGroupStateSummaryResponseTopicPartition
		c.eventually("that key's coordinator has loaded", func() bool {
			unknown = only(c, only(c, call(c, summary).Topics).Partitions)
			return unknown.ErrorCode != kerr.CoordinatorLoadInProgress.Code && unknown.ErrorCode != kerr.NotCoordinator.Code
		})
		c.wantCode("an unknown topic", unknown.ErrorCode, kerr.UnknownTopicOrPartition)
		equal(c, "its start", unknown.StartOffset, 0)

		summary.GroupID, s.group = "", ""
		equal(c, "topics in the summary", len(call(c, summary).Topics), 0)
		c.wantCode("DeleteShareGroupOffsets", call(c, s.forgetRequest(s.topic.name)).ErrorCode, kerr.InvalidGroupID)
	})
}

func TestAGroupSettingWithoutABrokerSettingHasItsDefaultAsSynonym(t *testing.T) {
	standard.run(t, func(c *client) {
		const key = "share.auto.offset.reset"
		req := describeConfigsRequest(4, groupResource(freshName()), key)
		req.IncludeSynonyms = true
		described := only(c, only(c, call(c, req).Resources).Configs)
		equal(c, "synonyms", synonyms(described), []synonym{{key, "latest", kmsg.ConfigSourceDefaultConfig}})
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

func TestAShareSessionsFirstAnswerHasItsEmptyPartitions(t *testing.T) {
	tuned.run(t, func(c *client) {
		p := c.newSharer().openEmpty()
		equal(c, "leader hint", [2]int32{p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch}, [2]int32{})
	})
}

func TestOnlyAReadRaisesAShareStatesLeaderEpoch(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.unplacedSharer()
		c.mustSucceed("InitializeShareGroupState", s.initializeState(1, 0))
		c.mustSucceed("WriteShareGroupState", s.writeState(1, 1, 5))
		equal(c, "leader epoch", s.summary(1).LeaderEpoch, 0)
	})
}

func TestAShareSessionRemembersADeletedTopic(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer()
		s.openEmpty()
		c.deleteTopic(s.topic)
		req := s.fetchRequest()
		req.Topics = nil
		c.wantCode("a deleted topic", only(c, only(c, call(s.client, req).Topics).Partitions).ErrorCode, kerr.UnknownTopicOrPartition)
	})
}

func TestSettingNoOffsetsMakesNoShareGroup(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.unplacedSharer()
		c.mustSucceed("AlterShareGroupOffsets", call(c, s.moveRequest(freshName(), 0, 0)).ErrorCode)
		described := call(c, &kmsg.ShareGroupDescribeRequest{Version: 1, GroupIDs: []string{s.group}})
		c.wantCode("ShareGroupDescribe", only(c, described.Groups).ErrorCode, kerr.GroupIDNotFound)
	})
}

func TestAShareFetchOfNoBytesAcquiresNothing(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer()
		s.put("a")
		req := s.fetchRequest()
		req.MaxBytes = 0
		equal(c, "topics", len(call(s.client, req).Topics), 0)
	})
}

// wantFromTheStart has a member read the topic's two partitions, of which only the second holds records.
func (s *sharer) wantFromTheStart() {
	s.Helper()
	s.fill(s.topic, 1, "a", "b")
	s.joinShareGroup(s.group, s.id, s.topic, 2)
	s.wantHeldWith(func(req *kmsg.ShareFetchRequest) { req.Topics[0].Partitions[0].Partition = 1 }, held{0, 1, 1})
}

func TestAShareGroupReadsAnAddedPartitionFromItsStart(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.unplacedSharer()
		s.put("before the group")
		s.enrol()
		s.openEmpty()
		c.mustSucceed("CreatePartitions", only(c, call(c, createPartitionsRequest(3, s.topic, 2)).Topics).ErrorCode)
		c.waitForPartitions(s.topic.name, 2)
		s.wantFromTheStart()
	})
}

func TestAShareGroupReadsFromTheStartWhereItsOffsetsWereNotSet(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.unplacedSharer()
		s.topic = c.newTopic(2)
		s.put("passed over")
		s.moveTo(1)
		s.wantFromTheStart()
		equal(c, "the start that was set", s.summary(1).StartOffset, 1)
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

func TestADowngradeKeepsTheGroupsEpochAndShowsTargets(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, other, group := c.newTopic(2), c.newTopic(1), c.newPromptGroup()
		old := c.leadAlone(group, topic, nil)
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

func TestALogIsMovedOnlyIfItsTopicsNameLeavesRoom(t *testing.T) {
	standard.run(t, func(c *client) {
		for length, want := range map[int]*kerr.Error{213: kerr.LogDirNotFound, 214: kerr.InvalidTopicException} {
			topics := []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: strings.Repeat("n", length), Partitions: []int32{0}}}
			resp := call(c, &kmsg.AlterReplicaLogDirsRequest{Version: 2, Dirs: []kmsg.AlterReplicaLogDirsRequestDir{{Dir: "/none", Topics: topics}}})
			c.wantCode("AlterReplicaLogDirs", only(c, only(c, resp.Topics).Partitions).ErrorCode, want)
		}
	})
}
