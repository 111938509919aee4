package protocol

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAddPartitionsToTxnAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		internal := topic{name: offsetsTopic}
		topic := c.newTopic(3)
		c.newGroup() // so that the offsets topic exists
		c.eachVersion(kmsg.AddPartitionsToTxn, func(c *client, version int16) {
			p := c.newTransactor().successor()
			add := func(p *transactor) int16 { return p.addCodes(version, false, topic, 0)[0] }
			fenced := since(version, 2, kerr.ProducerFenced, kerr.InvalidProducerEpoch)
			c.wantCode("another producer id", add(p.with(p.id+1, 1)), kerr.InvalidProducerIDMapping)
			c.wantCode("an older epoch", add(p.with(p.id, 0)), fenced)
			c.wantCode("a future epoch", add(p.with(p.id, 2)), fenced)
			c.wantCode("an unknown id", add(c.unknownTransactor().with(p.id, 1)), kerr.InvalidProducerIDMapping)
			c.wantCode("an empty id", add(&transactor{client: c}), kerr.InvalidRequest)
			equal(c, "beside an unknown partition", p.addCodes(version, false, topic, 0, 3),
				map[int32]int16{0: kerr.OperationNotAttempted.Code, 3: kerr.UnknownTopicOrPartition.Code})
			if version < 4 {
				c.wantCode("an internal topic", p.addCodes(version, false, internal, 0)[0], kerr.TopicAuthorizationFailed)
			}
			p.wantState("Empty", 1)

			equal(c, "two partitions", p.addCodes(version, false, topic, 0, 2), map[int32]int16{0: 0, 2: 0})
			c.wantCode("one of them again", add(p), nil)
			p.wantState("Ongoing", 1)
			if version >= 4 {
				equal(c, "verified", p.addCodes(version, true, topic, 0, 1), map[int32]int16{0: 0, 1: kerr.TransactionAbortable.Code})
			}
		})
	})
}

// Tests that expect TRANSACTION_ABORTABLE or its older stand-in run alone: Kafka verifies
// concurrent writes together, and picks between the two by the version of just one of them.
func TestAFirstTransactionalWriteIsVerifiedOrAddsItsPartition(t *testing.T) {
	standard.runAlone(t, func(c *client) {
		c.eachVersion(kmsg.Produce, func(c *client, version int16) {
			if version < 3 {
				return
			}
			topic, p := c.newTopic(1), c.newTransactor()
			c.wantRefused("another producer id", p.with(p.id+1<<40, 0).write(version, topic, 0, "a"), kerr.InvalidProducerIDMapping)
			if version < newerProduce {
				c.wantRefused("not added", p.write(version, topic, 0, "a"), since(version, 11, kerr.TransactionAbortable, kerr.InvalidTxnState))
				p.wantState("Empty", 0)
				p.add(topic)
			} else {
				c.wantRefused("not from sequence 0", p.write(version, topic, 1, "a"), kerr.OutOfOrderSequenceNumber)
			}
			c.wantStoredAt("the first write", p.write(version, topic, 0, "a"), 0)
			c.wantStoredAt("the second", p.write(version, topic, 1, "b"), 1)
			c.wantStoredAt("the first again", p.write(version, topic, 0, "a"), 0)
			equal(c, "partitions", p.describe().Topics, []kmsg.DescribeTransactionsResponseTransactionStateTopic{{Topic: topic.name, Partitions: []int32{0}}})
		})
	})
}

func TestWritesThatDoNotFitATransactionAreRefused(t *testing.T) {
	standard.runAlone(t, func(c *client) {
		topic, p := c.newTopic(1), c.newTransactor()
		p.add(topic)
		nameless := p.writeRequest(olderProduce, topic, 0, newBatch("a"))
		nameless.TransactionID = nil
		c.wantRefused("without a transactional id", c.onlyProduced(call(c, nameless)), kerr.TransactionalIDAuthorizationFailed)

		c.wantStoredAt("in the transaction", p.write(olderProduce, topic, 0, "a"), 0)
		c.wantRefused("a plain batch", c.produce(topic, newBatch("b").from(p.id, p.epoch, 1)), kerr.InvalidTxnState)

		c.mustSucceed("EndTxn", p.end(olderEndTxn, false).ErrorCode)
		c.wantRefused("after the marker", p.write(olderProduce, topic, 1, "b"), kerr.TransactionAbortable)
		equal(c, "last stable offset", c.readCommitted(topic.fetchFrom(0, 0)).LastStableOffset, 2)
	})
}

func TestTheCoordinatorsRefusalComesBeforeTheBatchs(t *testing.T) {
	standard.runAlone(t, func(c *client) {
		topic, p := c.newTopic(1), c.newTransactor()
		b := newBatch("a")
		b.FirstOffset = 5
		c.wantRefused("a bad batch outside the transaction", c.onlyProduced(call(c, p.writeRequest(9, topic, 0, b))), kerr.InvalidTxnState)
		p.add(topic)
		c.wantRefused("a bad batch inside it", c.onlyProduced(call(c, p.writeRequest(9, topic, 0, b))), kerr.InvalidRecord)
	})
}

func TestPipelinedTransactionalWritesKeepTheirOrder(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, p := c.newTopic(1), c.newTransactor()
		var answers []func() *kmsg.ProduceResponse
		for sequence := range int32(5) {
			answers = append(answers, send(c, p.writeRequest(newerProduce, topic, sequence, newBatch("a"))))
		}
		for offset, answer := range answers {
			c.wantStoredAt("a pipelined write", c.onlyProduced(answer()), int64(offset))
		}
	})
}

func TestEndTxnInTheOlderProtocolKeepsTheEpoch(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		c.eachVersion(kmsg.EndTxn, func(c *client, version int16) {
			if version > olderEndTxn {
				return
			}
			p := c.newTransactor()
			c.wantCode("a commit of nothing", p.end(version, true).ErrorCode, kerr.InvalidTxnState)
			c.wantCode("an abort of nothing", p.end(version, false).ErrorCode, kerr.InvalidTxnState)
			for commit, state := range map[bool]string{true: "CompleteCommit", false: "CompleteAbort"} {
				p.add(topic)
				c.wantCode("another producer id", p.with(p.id+1, 0).end(version, commit).ErrorCode, kerr.InvalidProducerIDMapping)
				c.wantCode("another epoch", p.with(p.id, 1).end(version, commit).ErrorCode, since(version, 2, kerr.ProducerFenced, kerr.InvalidProducerEpoch))
				c.wantCode("the decision", p.end(version, commit).ErrorCode, nil)
				c.wantCode("the same again", p.end(version, commit).ErrorCode, nil)
				c.wantCode("the opposite", p.end(version, !commit).ErrorCode, kerr.InvalidTxnState)
				p.wantState(state, 0)
			}
		})
	})
}

func TestEndTxnInTheNewerProtocolRaisesTheEpoch(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, p := c.newTopic(1), c.newTransactor()
		raised := func() *kmsg.EndTxnResponse {
			return &kmsg.EndTxnResponse{Version: newerEndTxn, ProducerID: p.id, ProducerEpoch: p.epoch + 1}
		}
		refused := func(err *kerr.Error) *kmsg.EndTxnResponse {
			return &kmsg.EndTxnResponse{Version: newerEndTxn, ErrorCode: err.Code, ProducerID: -1, ProducerEpoch: -1}
		}
		for _, commit := range []bool{true, false} {
			equal(c, "a commit of nothing", p.end(newerEndTxn, true), refused(kerr.InvalidTxnState))
			equal(c, "an abort of nothing", p.end(newerEndTxn, false), raised())
			p.epoch++

			p.begin(topic, "a")
			equal(c, "a late decision", p.with(p.id, p.epoch-1).end(newerEndTxn, false), refused(kerr.ProducerFenced))
			equal(c, "another producer id", p.with(p.id+1, p.epoch).end(newerEndTxn, commit), refused(kerr.InvalidProducerIDMapping))
			equal(c, "the decision", p.end(newerEndTxn, commit), raised())
			equal(c, "the same again", p.end(newerEndTxn, commit), raised())
			equal(c, "the opposite", p.end(newerEndTxn, !commit), refused(kerr.InvalidTxnState))
			c.wantRefused("a late write", p.write(newerProduce, topic, 1, "b"), kerr.InvalidProducerEpoch)
			p.epoch++
		}
		p.wantState("CompleteAbort", 4)
	})
}

func TestATransactionOutlivesOneOfItsTopics(t *testing.T) {
	standard.run(t, func(c *client) {
		kept, deleted, p := c.newTopic(1), c.newTopic(1), c.newTransactor()
		p.begin(kept, "a")
		p.begin(deleted, "b")
		c.deleteTopic(deleted)
		p.finish(true)
		equal(c, "last stable offset", c.readCommitted(kept.fetchFrom(0, 0)).LastStableOffset, 2)
	})
}

func TestOneRequestCannotWriteForTwoTransactionalProducers(t *testing.T) {
	standard.run(t, func(c *client) {
		first, second, p := c.newTopic(1), c.newTopic(1), c.newTransactor()
		req := p.writeRequest(newerProduce, first, 0, newBatch("a"))
		req.Topics = append(req.Topics, p.with(p.id+1, 0).writeRequest(newerProduce, second, 0, newBatch("b")).Topics...)
		answers := call(c, req).Topics
		equal(c, "topics answered", len(answers), 2)
		for _, answer := range answers {
			c.wantRefused("a write", only(c, answer.Partitions), kerr.InvalidProducerIDMapping)
		}
		p.wantState("Empty", 0)
	})
}
