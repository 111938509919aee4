package protocol

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAddOffsetsToTxnAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		c.eachVersion(kmsg.AddOffsetsToTxn, func(c *client, version int16) {
			group, p := c.newGroup(), c.newTransactor()
			c.wantCode("another producer id", p.with(p.id+1, 0).addOffsets(version, group), kerr.InvalidProducerIDMapping)
			c.wantCode("another epoch", p.with(p.id, 1).addOffsets(version, group), since(version, 2, kerr.ProducerFenced, kerr.InvalidProducerEpoch))
			c.wantCode("AddOffsetsToTxn", p.addOffsets(version, group), nil)
			equal(c, "partitions", p.describe().Topics,
				[]kmsg.DescribeTransactionsResponseTransactionStateTopic{{Topic: offsetsTopic, Partitions: []int32{offsetsPartition(group)}}})
		})
	})
}

func TestTxnOffsetCommitAtEveryVersion(t *testing.T) {
	standard.runAlone(t, func(c *client) {
		topic := c.newTopic(1)
		c.eachVersion(kmsg.TxnOffsetCommit, func(c *client, version int16) {
			m, p := c.newCommitter(), c.newTransactor()
			c.wantCode("another producer id", p.with(p.id+1<<40, 0).sendOffset(version, m, topic, 1), kerr.InvalidProducerIDMapping)
			c.wantCode("another epoch", p.with(p.id, 1).sendOffset(version, m, topic, 1), kerr.InvalidProducerEpoch)
			c.wantCode("an unknown topic", p.sendOffset(version, m, unknownTopic(), 1), since(version, 6, kerr.UnknownTopicID, kerr.UnknownTopicOrPartition))
			c.wantCode("an empty group id", p.sendOffset(version, &member{generation: -1}, topic, 1), kerr.InvalidGroupID)
			if version < newerTxnCommit {
				c.wantCode("not added", p.sendOffset(version, m, topic, 1), since(version, 4, kerr.TransactionAbortable, kerr.InvalidTxnState))
				c.mustSucceed("AddOffsetsToTxn", p.addOffsets(3, m.group))
			}
			if version >= 3 {
				c.wantCode("a generation of an unknown group", p.sendOffset(version, m.with(func(m *member) { m.generation = 5 }), topic, 1),
					since(version, 6, kerr.GroupIDNotFound, kerr.IllegalGeneration))
			}
			long := p.offsetRequest(version, m, topic, 1)
			long.Topics[0].Partitions[0].Metadata = new(strings.Repeat("x", 4097))
			c.wantCode("long metadata", only(c, only(c, call(c, long).Topics).Partitions).ErrorCode, kerr.OffsetMetadataTooLarge)

			equal(c, "answer", call(c, p.offsetRequest(version, m, topic, 1000)).Topics, []kmsg.TxnOffsetCommitResponseTopic{{
				Topic: since(version, 6, "", topic.name), TopicID: since(version, 6, topic.id, [16]byte{}),
				Partitions: []kmsg.TxnOffsetCommitResponseTopicPartition{{}},
			}})
			c.mustSucceed("EndTxn", p.end(since[int16](version, newerTxnCommit, newerEndTxn, olderEndTxn), true).ErrorCode)
			equal(c, "committed", c.committed(9, m.group, topic), committed{Offset: 1000, LeaderEpoch: since[int32](version, 2, 0, -1), Metadata: new("note")})
			c.wantCode("after the marker", p.sendOffset(version, m, topic, 1),
				since(version, newerTxnCommit, kerr.InvalidProducerEpoch, since(version, 4, kerr.TransactionAbortable, kerr.InvalidTxnState)))
		})
	})
}

func TestAPendingOffsetIsUnstableUntilItsTransactionEnds(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, m, p := c.newTopic(2), c.newCommitter(), c.newTransactor()
		unstable := notCommitted(0)
		unstable.ErrorCode = kerr.UnstableOffsetCommit.Code
		for commit, want := range map[bool]int64{true: 20, false: 10} {
			c.mustSucceed("OffsetCommit", m.commit(topic, 10))
			c.mustSucceed("TxnOffsetCommit", p.sendOffset(newerTxnCommit, m, topic, 20))
			for version := int16(7); version <= newest(kmsg.OffsetFetch); version++ {
				equal(c, "named", only(c, c.fetchOffsets(version, m.group, topic.offsetsOf(0, 1))).Partitions, []committed{unstable, notCommitted(1)})
				equal(c, "all", only(c, c.fetchOffsets(version, m.group, nil)).Partitions, []committed{unstable})
			}
			equal(c, "without require_stable", c.committed(6, m.group, topic).Offset, 10)
			p.finish(commit)
			equal(c, "afterwards", c.committedOffset(m.group, topic), want)
		}
	})
}

func TestTheOffsetWrittenLastWinsWhicheverTakesEffectFirst(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, m, p, q := c.newTopic(1), c.newCommitter(), c.newTransactor(), c.newTransactor()
		c.mustSucceed("TxnOffsetCommit", p.sendOffset(newerTxnCommit, m, topic, 1))
		c.mustSucceed("OffsetCommit", m.commit(topic, 2))
		p.finish(true)
		equal(c, "after a plain commit", c.committedOffset(m.group, topic), 2)

		c.mustSucceed("TxnOffsetCommit", p.sendOffset(newerTxnCommit, m, topic, 3))
		c.mustSucceed("TxnOffsetCommit", q.sendOffset(newerTxnCommit, m, topic, 4))
		q.finish(true)
		p.finish(true)
		equal(c, "after another transaction", c.committedOffset(m.group, topic), 4)

		c.mustSucceed("TxnOffsetCommit", p.sendOffset(newerTxnCommit, m, topic, 5))
		c.mustSucceed("DeleteGroups", c.deleteGroup(2, m.group))
		p.finish(true)
		equal(c, "after the group's deletion", c.committedOffset(m.group, topic), -1)
	})
}

func TestTxnOffsetCommitChecksTheMemberThatItNames(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, m, p := c.newTopic(1), c.stableMember(), c.newTransactor()
		commitAs := func(change func(*member)) int16 { return p.sendOffset(newerTxnCommit, m.with(change), topic, 1) }
		c.wantCode("an old generation", commitAs(func(m *member) { m.generation-- }), kerr.IllegalGeneration)
		c.wantCode("no generation", commitAs(func(m *member) { m.generation = -1 }), kerr.IllegalGeneration)
		c.wantCode("an unknown member", commitAs(func(m *member) { m.id = "stranger" }), kerr.UnknownMemberID)
		c.wantCode("no member", commitAs(func(m *member) { m.id, m.generation = "", -1 }), nil)
		c.wantCode("the member", commitAs(func(*member) {}), nil)

		m.join()
		c.wantCode("before the assignment", commitAs(func(*member) {}), nil)
	})
}
