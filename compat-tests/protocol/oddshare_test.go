package protocol

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestShareRecordsReturnInTheRangesThatTheyFirstWentOutIn(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer()
		s.put("a", "b")
		s.wantHeld(held{0, 1, 1})
		s.put("c")
		s.put("d")
		s.wantHeld(held{2, 3, 1})
		s.ack(acks(0, 3, ackRelease))
		s.wantHeldWith(func(r *kmsg.ShareFetchRequest) { r.BatchSize = 1 }, held{0, 1, 2}, held{2, 3, 2})
	})
}

func TestShareAcknowledgementsThatAreRepeatedCountOnce(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer()
		s.put("a", "b", "c", "d")
		s.wantHeld(held{0, 3, 1})
		ack := s.ackRequest(acks(0, 1, ackAccept))
		ack.Topics = append(ack.Topics, ack.Topics...)
		c.wantCode("ShareAcknowledge", s.ackCode(ack), nil)
		fetch := s.fetchRequest(acks(2, 3, ackAccept))
		fetch.Topics = append(fetch.Topics, fetch.Topics...)
		equal(c, "acquired records", s.heldIn(call(s.client, fetch)), nil)
		equal(c, "records finished", s.finished(), 4)
	})
}

func TestShareAcknowledgeAnswersAnEmptyEntryBesideAnotherOrToRefuseIt(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer()
		s.put("a")
		s.wantHeld(held{0, 0, 1})
		equal(c, "topics for an empty entry", len(call(s.client, s.ackRequest()).Topics), 0)

		req := s.ackRequest(acks(0, 0, ackAccept))
		req.Topics = append(req.Topics, kmsg.ShareAcknowledgeRequestTopic{
			TopicID: c.newTopic(1).id, Partitions: make([]kmsg.ShareAcknowledgeRequestTopicPartition, 1),
		})
		topics := call(s.client, req).Topics
		equal(c, "topics beside an acknowledgement", len(topics), 2)
		for _, answered := range topics {
			c.wantCode("either entry", only(c, answered.Partitions).ErrorCode, nil)
		}

		req = s.ackRequest()
		req.Topics[0].Partitions[0].Partition = 7
		c.wantCode("unknown partition", s.ackCode(req), kerr.UnknownTopicOrPartition)
		s.topic = unknownTopic()
		s.wantAckRefused("unknown topic", kerr.UnknownTopicID)
		s.wantAckRefused("unknown topic, and backwards", kerr.UnknownTopicID, acks(1, 0, ackAccept))
	})
}

func TestShareRequestsWithAnEmptyGroupIDFindNoSession(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.unplacedSharer()
		s.group, s.epoch = "", 1
		c.wantCode("ShareFetch", call(s.client, s.fetchRequest()).ErrorCode, kerr.ShareSessionNotFound)
		c.wantCode("ShareAcknowledge", call(s.client, s.ackRequest()).ErrorCode, kerr.ShareSessionNotFound)
	})
}

func TestShareFetchOfANegativeNumberOfRecordsAnswersItsPartitionsWithNone(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer()
		s.put("a")
		s.wantHeld(held{0, 0, 1})
		s.put("b")
		other := s.colleague()
		req := other.fetchRequest()
		req.MaxRecords = -2
		equal(c, "acquired ranges", len(other.onlyShared(call(other.client, req)).AcquiredRecords), 0)
	})
}

func TestShareFetchThatOpensASessionAfterItsGroupWasDeletedIsServed(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer()
		s.put("a")
		s.wantHeld(held{0, 0, 1})
		c.wantCode("DeleteGroups", c.deleteGroup(2, s.group), nil)
		s.epoch = 0
		s.wantNothing()
	})
}

func TestShareGroupOffsetsAnswerARepeatedEntryOnce(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer()
		equal(c, "positions", len(s.positions(1, s.topic.name, s.topic.name)), 1)
		req := s.forgetRequest(s.topic.name)
		req.Topics = append(req.Topics, req.Topics...)
		c.wantCode("deleting", only(c, call(c, req).Topics).ErrorCode, nil)
		equal(c, "refusals", len(call(c, req).Topics), 2)
	})
}

func TestClosingAShareSessionReleasesOnlyItsOwnPartitions(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer()
		s.put("a", "b")
		s.wantHeld(held{0, 1, 1})
		s.epoch = 0
		without := s.fetchRequest()
		without.Topics = nil
		c.mustSucceed("opening a session without it", call(s.client, without).ErrorCode)
		s.closeSession()
		s.wantNothing()
		s.ack(acks(0, 0, ackAccept))
		s.closeSession()
		s.wantHeld(held{1, 1, 2})
	})
}

func TestAShareGroupsRecordsStayInViewAfterItsSessionCloses(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer()
		s.put("a")
		s.wantHeld(held{0, 0, 1})
		s.closeSession()
		without := s.fetchRequest()
		without.Topics = nil
		c.mustSucceed("opening a session without it", call(s.client, without).ErrorCode)
		s.wantAckRefused("a record that has returned", kerr.InvalidRecordState, acks(0, 0, ackAccept))
	})
}

func TestSettingAnOffsetInAMissingPartitionMakesAShareGroupWithoutTopics(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.unplacedSharer()
		c.mustSucceed("AlterShareGroupOffsets", call(c, s.moveRequest(s.topic.name, 7, 0)).ErrorCode)
		c.wantListed(s.group, "share", "Empty")
		c.wantCode("deleting its offsets", only(c, call(c, s.forgetRequest(s.topic.name)).Topics).ErrorCode, kerr.UnknownTopicOrPartition)
	})
}

func TestAShareFetchWithoutABatchSizeGivesEachBatchARange(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer()
		s.put("a")
		s.wantHeld(held{0, 0, 1})
		s.put("b")
		s.put("c")
		req := s.waitingRequest()
		req.BatchSize = 0
		empty := func(h held) bool { return h == held{1, 0, 1} } // Kafka begins with it.
		equal(c, "acquired ranges", slices.DeleteFunc(s.heldIn(call(s.client, req)), empty), []held{{1, 1, 1}, {2, 2, 1}})
	})
}

func TestAShareGroupThatIsSetBeforeOffsetZeroReadsFromTheLogsStart(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.unplacedSharer()
		s.put("a", "b")
		s.moveTo(-2)
		s.wantHeld(held{0, 1, 1})
	})
}

func TestAShareStateBatchThatBeginsBelowZeroIsCutAtTheStart(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.unplacedSharer()
		c.wantCode("initialize", s.initializeState(1, 0), nil)
		resp := call(c, &kmsg.WriteShareGroupStateRequest{GroupID: s.group, Topics: []kmsg.WriteShareGroupStateRequestTopic{{
			TopicID: s.topic.id, Partitions: []kmsg.WriteShareGroupStateRequestTopicPartition{{
				StateEpoch: 1, StateBatches: []writtenSpan{{FirstOffset: -1, LastOffset: 3, DeliveryCount: 2}},
			}},
		}}})
		c.wantCode("write", only(c, only(c, resp.Topics).Partitions).ErrorCode, nil)
		equal(c, "spans", s.readState(0).StateBatches, []storedSpan{{LastOffset: 3, DeliveryCount: 2}})
	})
}

func TestSettingAShareGroupsOffsetsTakesNoEpoch(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer()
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
