package protocol

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const transactionsTopic = "__transaction_state"

type activeProducer = kmsg.DescribeProducersResponseTopicPartitionActiveProducer

func (c *client) describeProducers(name string, partition int32) kmsg.DescribeProducersResponseTopicPartition {
	c.Helper()
	req := &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: name, Partitions: []int32{partition}}}}
	return only(c, only(c, call(c, req).Topics).Partitions)
}

// mark sends an abort marker as a coordinator or an operator would.
func (p *transactor) mark(version int16, name string, partition, coordinatorEpoch int32, transactionVersion int8) int16 {
	p.Helper()
	resp := call(p.client, &kmsg.WriteTxnMarkersRequest{Version: version, Markers: []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: p.id, ProducerEpoch: p.epoch, CoordinatorEpoch: coordinatorEpoch, TransactionVersion: transactionVersion,
		Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: name, Partitions: []int32{partition}}},
	}}})
	return only(p.client, only(p.client, only(p.client, resp.Markers).Topics).Partitions).ErrorCode
}

func TestDescribeTransactionsAndProducers(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, p, start := c.newTopic(1), c.newTransactor(), time.Now()
		want := kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: p.name, State: "Empty", TimeoutMillis: forever, StartTimestamp: -1, ProducerID: p.id}
		equal(c, "a new id", p.describe(), want)
		equal(c, "producers of an empty partition", c.describeProducers(topic.name, 0), kmsg.DescribeProducersResponseTopicPartition{})

		c.fill(topic, 0, "plain")
		b := newBatch("a", "b")
		c.wantStoredAt("a write", c.onlyProduced(call(c, p.writeRequest(newerProduce, topic, 0, b))), 1)
		got := p.describe()
		c.wantRecent("start", got.StartTimestamp, start)
		want.State, want.StartTimestamp = "Ongoing", got.StartTimestamp
		want.Topics = []kmsg.DescribeTransactionsResponseTransactionStateTopic{{Topic: topic.name, Partitions: []int32{0}}}
		equal(c, "an open transaction", got, want)
		equal(c, "its producer", only(c, c.describeProducers(topic.name, 0).ActiveProducers),
			activeProducer{ProducerID: p.id, LastSequence: 1, LastTimestamp: b.MaxTimestamp, CoordinatorEpoch: -1, CurrentTxnStartOffset: 1})

		p.finish(true)
		want.State, want.ProducerEpoch, want.Topics = "CompleteCommit", 1, nil
		equal(c, "a committed transaction", p.describe(), want)
		after := only(c, c.describeProducers(topic.name, 0).ActiveProducers)
		equal(c, "its producer", after, activeProducer{ProducerID: p.id, ProducerEpoch: 1, LastSequence: -1, LastTimestamp: after.LastTimestamp, CurrentTxnStartOffset: -1})

		c.wantCode("an empty id", (&transactor{client: c}).describe().ErrorCode, kerr.InvalidRequest)
		c.wantCode("an unknown partition", c.describeProducers(topic.name, 1).ErrorCode, kerr.UnknownTopicOrPartition)
		c.wantCode("an unknown topic", c.describeProducers(freshName(), 0).ErrorCode, kerr.UnknownTopicOrPartition)
		c.wantCode("an illegal name", c.describeProducers("a b", 0).ErrorCode, kerr.InvalidTopicException)
	})
}

func TestListTransactionsFiltersAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		idle, open := c.newTransactor(), c.newTransactor()
		open.begin(c.newTopic(1), "a")
		c.eventually("all partitions have loaded", func() bool { return call(c, kmsg.NewPtrListTransactionsRequest()).ErrorCode == 0 })
		type request = kmsg.ListTransactionsRequest
		c.eachVersion(kmsg.ListTransactions, func(c *client, version int16) {
			list := func(filter func(*request)) *kmsg.ListTransactionsResponse {
				req := &request{Version: version, DurationFilterMillis: -1, ProducerIDFilters: []int64{idle.id, open.id}}
				filter(req)
				return call(c, req)
			}
			states := func(filter func(*request)) (states []string) {
				for _, listed := range list(filter).TransactionStates {
					states = append(states, listed.TransactionState)
				}
				return slices.Sorted(slices.Values(states))
			}
			both := []string{"Empty", "Ongoing"}
			equal(c, "by producer", states(func(*request) {}), both)
			equal(c, "by state", list(func(r *request) { r.StateFilters = []string{"Ongoing", "Dead", "empty"} }), &kmsg.ListTransactionsResponse{
				Version: version, UnknownStateFilters: []string{"empty"},
				TransactionStates: []kmsg.ListTransactionsResponseTransactionState{{TransactionalID: open.name, ProducerID: open.id, TransactionState: "Ongoing"}},
			})
			// An id that never began a transaction counts as having begun one long ago.
			equal(c, "by duration", states(func(r *request) { r.DurationFilterMillis = forever }), since(version, 1, both[:1], both))
			if version >= 2 {
				equal(c, "by pattern", states(func(r *request) { r.TransactionalIDPattern = new("t|." + open.name[1:]) }), both[1:])
				equal(c, "by part of an id", states(func(r *request) { r.TransactionalIDPattern = new(open.name[1:]) }), nil)
				c.wantCode("a bad pattern", list(func(r *request) { r.TransactionalIDPattern = new("(") }).ErrorCode, kerr.InvalidRegularExpression)
			}
		})
	})
}

func TestAnOperatorCanAbortAHangingTransaction(t *testing.T) {
	standard.runAlone(t, func(c *client) {
		const verification = "transaction.partition.verification.enable"
		c.unsetAfterTest(verification)
		c.setConfig(allBrokers(), verification, "false")
		c.eachVersion(kmsg.WriteTxnMarkers, func(c *client, version int16) {
			topic, p := c.newTopic(1), c.newTransactor().successor()
			c.wantStoredAt("a write that no coordinator knows", p.write(olderProduce, topic, 0, "a"), 0)
			p.wantState("Empty", 1)

			c.wantCode("an unknown partition", p.mark(version, topic.name, 1, 0, 0), kerr.UnknownTopicOrPartition)
			c.wantCode("an older epoch", p.with(p.id, 0).mark(version, topic.name, 0, 0, 0), kerr.InvalidProducerEpoch)
			hanging := only(c, c.describeProducers(topic.name, 0).ActiveProducers)
			equal(c, "its first offset", hanging.CurrentTxnStartOffset, 0)
			c.wantCode("the abort", p.mark(version, topic.name, 0, hanging.CoordinatorEpoch, 0), nil)
			got := c.readCommitted(topic.fetchFrom(0, 0))
			equal(c, "last stable offset", got.LastStableOffset, 2)
			equal(c, "aborted", got.AbortedTransactions, []abortedTransaction{{ProducerID: p.id}})
		})
	})
}

func TestALateMarkerCannotEndTheNextTransaction(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, m := c.newTopic(1), c.newCommitter()
		for name, partition := range map[string]int32{topic.name: 0, offsetsTopic: offsetsPartition(m.group)} {
			p := c.newTransactor()
			begin := func() {
				p.begin(topic, "a")
				c.mustSucceed("TxnOffsetCommit", p.sendOffset(newerTxnCommit, m, topic, int64(p.epoch)))
			}
			begin()
			p.finish(false)
			c.wantCode("the marker again", p.mark(2, name, partition, 0, 2), nil)
			c.wantCode("from an earlier coordinator", p.mark(2, name, partition, -1, 2), kerr.TransactionCoordinatorFenced)
			begin()
			c.wantCode("during the next transaction", p.mark(2, name, partition, 0, 2), kerr.InvalidProducerEpoch)
			p.finish(true)
			equal(c, "committed offset", c.committedOffset(m.group, topic), 1)
		}
	})
}

func TestTransactionStateIsStoredInKafkasFormat(t *testing.T) {
	standard.run(t, func(c *client) {
		written, p := c.newTopic(1), c.newTransactor()
		p.begin(written, "a")
		started := p.describe().StartTimestamp
		p.finish(true)

		var values []kmsg.TxnMetadataValue
		key := (&kmsg.TxnMetadataKey{TransactionalID: p.name}).AppendTo(nil)
		for _, encoded := range c.valuesUnder(transactionsTopic, offsetsPartition(p.name), key) {
			var value kmsg.TxnMetadataValue
			c.must(value.ReadFrom(encoded))
			value.LastUpdateTimestamp = 0
			values = append(values, value)
		}
		stage := func(state kmsg.TransactionState, epoch, version int16, started int64, topics ...kmsg.TxnMetadataValueTopic) kmsg.TxnMetadataValue {
			return kmsg.TxnMetadataValue{
				Version: 1, ProducerID: p.id, ProducerEpoch: epoch, TimeoutMillis: forever, State: state, Topics: topics, StartTimestamp: started,
				PreviousProducerID: p.id, NextProducerID: -1, NextProducerEpoch: -1, ClientTransactionVersion: version,
			}
		}
		added := kmsg.TxnMetadataValueTopic{Topic: written.name, Partitions: []int32{0}}
		equal(c, "records", values, []kmsg.TxnMetadataValue{
			stage(kmsg.TransactionStateEmpty, 0, 0, -1),
			stage(kmsg.TransactionStateOngoing, 0, 2, started, added),
			stage(kmsg.TransactionStatePrepareCommit, 1, 2, started, added),
			stage(kmsg.TransactionStateCompleteCommit, 1, 2, started),
		})

		described := c.describeTopic(transactionsTopic)
		equal(c, "internal, with 50 partitions", described.IsInternal && len(described.Partitions) == 50, true)
		for key, want := range map[string]string{
			"cleanup.policy": "compact", "compression.type": "uncompressed", "min.insync.replicas": "1",
			"segment.bytes": "104857600", "unclean.leader.election.enable": "false",
		} {
			equal(c, key, c.config(topic{name: transactionsTopic}.resource(), key), setting{want, fromTopic})
		}
	})
}
