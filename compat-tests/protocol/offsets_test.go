package protocol

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type committed = kmsg.OffsetFetchResponseGroupTopicPartition

func notCommitted(partition int32) committed {
	return committed{Partition: partition, Offset: -1, LeaderEpoch: -1, Metadata: new("")}
}

// newCommitter commits to a new group without being a member of it.
func (c *client) newCommitter() *member {
	c.Helper()
	return c.newMember(c.newGroup(), "outsider")
}

// commitRequest commits to partition 0, with epoch 0 and the metadata "note".
func (m *member) commitRequest(version int16, to topic, offset int64) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{
		Version: version, Group: m.group, Generation: m.generation, MemberID: m.id, InstanceID: m.instance, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{
			Topic: to.name, TopicID: to.id,
			Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, Metadata: new("note")}},
		}},
	}
}

func (c *client) commitCode(req *kmsg.OffsetCommitRequest) int16 {
	c.Helper()
	return only(c, only(c, call(c, req).Topics).Partitions).ErrorCode
}

func (m *member) commit(to topic, offset int64) int16 {
	m.Helper()
	return m.commitCode(m.commitRequest(9, to, offset))
}

// fetchOffsets hides that v8 moved the topics into a list of groups. Nil topics ask for all.
func (c *client) fetchOffsets(version int16, group string, topics []kmsg.OffsetFetchRequestGroupTopic) []kmsg.OffsetFetchResponseGroupTopic {
	c.Helper()
	req := &kmsg.OffsetFetchRequest{
		Version: version, Group: group, RequireStable: true,
		Groups: []kmsg.OffsetFetchRequestGroup{{Group: group, MemberEpoch: -1, Topics: topics}},
	}
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.OffsetFetchRequestTopic{Topic: topic.Topic, Partitions: topic.Partitions})
	}
	resp := call(c, req)
	if version >= 8 {
		got := only(c, resp.Groups)
		c.mustSucceed("OffsetFetch", got.ErrorCode)
		equal(c, "group", got.Group, group)
		return got.Topics
	}
	c.mustSucceed("OffsetFetch", resp.ErrorCode)
	answer := make([]kmsg.OffsetFetchResponseGroupTopic, len(resp.Topics))
	for i, topic := range resp.Topics {
		answer[i].Topic = topic.Topic
		for _, p := range topic.Partitions {
			answer[i].Partitions = append(answer[i].Partitions, committed(p))
		}
	}
	return answer
}

func (t topic) offsetsOf(partitions ...int32) []kmsg.OffsetFetchRequestGroupTopic {
	return []kmsg.OffsetFetchRequestGroupTopic{{Topic: t.name, TopicID: t.id, Partitions: partitions}}
}

// committed asks about partition 0.
func (c *client) committed(version int16, group string, of topic) committed {
	c.Helper()
	return only(c, only(c, c.fetchOffsets(version, group, of.offsetsOf(0))).Partitions)
}

func (c *client) committedOffset(group string, of topic) int64 {
	c.Helper()
	got := c.committed(9, group, of)
	c.mustSucceed("OffsetFetch", got.ErrorCode)
	return got.Offset
}

func TestOffsetCommitAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		c.eachVersion(kmsg.OffsetCommit, func(c *client, version int16) {
			m := c.newCommitter()
			m.generation = 5
			c.wantCode("a generation of an unknown group", c.commitCode(m.commitRequest(version, topic, 1)),
				since(version, 9, kerr.GroupIDNotFound, kerr.IllegalGeneration))

			m.generation = -1
			equal(c, "answer", call(c, m.commitRequest(version, topic, 1000)).Topics, []kmsg.OffsetCommitResponseTopic{{
				Topic: since(version, 10, "", topic.name), TopicID: since(version, 10, topic.id, [16]byte{}),
				Partitions: []kmsg.OffsetCommitResponseTopicPartition{{}},
			}})
			equal(c, "committed", c.committed(9, m.group, topic),
				committed{Offset: 1000, LeaderEpoch: since[int32](version, 6, 0, -1), Metadata: new("note")})

			c.wantCode("unknown topic", c.commitCode(m.commitRequest(version, unknownTopic(), 1)),
				since(version, 10, kerr.UnknownTopicID, kerr.UnknownTopicOrPartition))
		})
	})
}

func TestOffsetFetchAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, m, unknownGroup := c.newTopic(2), c.newCommitter(), c.newGroup()
		c.mustSucceed("OffsetCommit", m.commit(topic, 7))
		c.eachVersion(kmsg.OffsetFetch, func(c *client, version int16) {
			answer := func(partitions ...committed) []kmsg.OffsetFetchResponseGroupTopic {
				return []kmsg.OffsetFetchResponseGroupTopic{{
					Topic: since(version, 10, "", topic.name), TopicID: since(version, 10, topic.id, [16]byte{}), Partitions: partitions,
				}}
			}
			stored := committed{Offset: 7, LeaderEpoch: since[int32](version, 5, 0, -1), Metadata: new("note")}
			equal(c, "named partitions", c.fetchOffsets(version, m.group, topic.offsetsOf(0, 1, 9)), answer(stored, notCommitted(1), notCommitted(9)))
			equal(c, "unknown group", c.fetchOffsets(version, unknownGroup, topic.offsetsOf(0)), answer(notCommitted(0)))
			if version >= 2 {
				equal(c, "all partitions", c.fetchOffsets(version, m.group, nil), answer(stored))
				equal(c, "all partitions of an unknown group", c.fetchOffsets(version, unknownGroup, nil), nil)
			}
			missing := notCommitted(0)
			missing.ErrorCode = since(version, 10, kerr.UnknownTopicID.Code, 0)
			equal(c, "unknown topic", c.committed(version, m.group, unknownTopic()), missing)
		})
	})
}

func TestOffsetFetchAnswersSeveralGroups(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, req, want := c.newTopic(1), &kmsg.OffsetFetchRequest{Version: 8}, map[string]int64{}
		for offset := range int64(3) {
			m := c.newCommitter()
			c.mustSucceed("OffsetCommit", m.commit(topic, offset))
			req.Groups, want[m.group] = append(req.Groups, kmsg.OffsetFetchRequestGroup{Group: m.group}), offset
		}
		got := map[string]int64{}
		for _, group := range call(c, req).Groups {
			got[group.Group] = only(c, only(c, group.Topics).Partitions).Offset
		}
		equal(c, "offsets", got, want)
	})
}

func TestOffsetCommitAnswersEachPartitionByItself(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, m := c.newTopic(3), c.newCommitter()
		longest := strings.Repeat("m", 4096)
		req := m.commitRequest(9, topic, 0)
		req.Topics[0].Partitions = []kmsg.OffsetCommitRequestTopicPartition{
			{Partition: 0, Offset: 5, Metadata: &longest},
			{Partition: 1, Offset: 6, Metadata: new(longest + "m")},
			{Partition: 2, Offset: 7},
			{Partition: 3, Offset: 8},
		}
		codes := map[int32]int16{}
		for _, p := range only(c, call(c, req).Topics).Partitions {
			codes[p.Partition] = p.ErrorCode
		}
		equal(c, "codes", codes, map[int32]int16{0: 0, 1: kerr.OffsetMetadataTooLarge.Code, 2: 0, 3: kerr.UnknownTopicOrPartition.Code})
		equal(c, "committed", only(c, c.fetchOffsets(9, m.group, topic.offsetsOf(0, 1, 2, 3))).Partitions, []committed{
			{Partition: 0, Offset: 5, Metadata: &longest}, notCommitted(1), {Partition: 2, Offset: 7, Metadata: new("")}, notCommitted(3),
		})
	})
}

func TestTheLastCommitWins(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, m := c.newTopic(1), c.newCommitter()
		for _, offset := range []int64{10, 5, -7} {
			c.wantCode("OffsetCommit", m.commit(topic, offset), nil)
			equal(c, "offset", c.committedOffset(m.group, topic), offset)
		}
	})
}

func TestOnlyCurrentMembersCommitToALiveGroup(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, m := c.newTopic(1), c.newMember(c.newGroup(), "m")
		outsider := c.newMember(m.group, "outsider")
		m.join()
		c.wantCode("before the sync", m.commit(topic, 1), kerr.RebalanceInProgress)
		c.mustSucceed("SyncGroup", m.sync(m).ErrorCode)
		c.wantCode("stable", m.commit(topic, 2), nil)
		c.wantCode("no member", outsider.commit(topic, 3), kerr.UnknownMemberID)
		c.wantCode("unknown member", m.with(func(m *member) { m.id = "made-up" }).commit(topic, 4), kerr.UnknownMemberID)
		c.wantCode("wrong generation", m.with(func(m *member) { m.generation++ }).commit(topic, 5), kerr.IllegalGeneration)
		equal(c, "offset", c.committedOffset(m.group, topic), 2)

		newcomer := c.newMember(m.group, "newcomer")
		joined := newcomer.beginJoin()
		m.waitForRebalance()
		c.wantCode("while joins are gathered", m.commit(topic, 6), nil)

		c.wantCode("LeaveGroup", m.leave(), nil)
		joined()
		c.wantCode("LeaveGroup", newcomer.leave(), nil)
		c.wantCode("no member, once the group is empty", outsider.commit(topic, 7), nil)
	})
}

func TestDeletingATopicDeletesItsOffsets(t *testing.T) {
	standard.run(t, func(c *client) {
		doomed, kept, m := c.newTopic(1), c.newTopic(1), c.newCommitter()
		c.mustSucceed("OffsetCommit", m.commit(doomed, 5))
		c.mustSucceed("OffsetCommit", m.commit(kept, 6))
		c.deleteTopic(doomed)
		again := c.newTopicNamed(doomed.name, 1)
		c.eventually("the offset is gone", func() bool { return c.committedOffset(m.group, again) == -1 })
		equal(c, "the other topic's offset", c.committedOffset(m.group, kept), 6)
	})
}

func TestOffsetExpiresAfterTheRetentionThatItsCommitNamed(t *testing.T) {
	tuned.run(t, func(c *client) {
		topic, lasting, brief := c.newTopic(1), c.newCommitter(), c.newCommitter()
		c.mustSucceed("retention -1", c.commitCode(lasting.commitRequest(4, topic, 5)))
		req := brief.commitRequest(4, topic, 6)
		req.RetentionTimeMillis = 100
		c.mustSucceed("retention 100", c.commitCode(req))
		c.eventually("the offset has expired", func() bool { return c.committedOffset(brief.group, topic) == -1 })
		c.eventually("the group without offsets is gone", func() bool { return c.describeGroup(5, brief.group).State == "Dead" })
		equal(c, "the offset with the default retention", c.committedOffset(lasting.group, topic), 5)
	})
}
