package protocol

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type abortedTransaction = kmsg.FetchResponseTopicPartitionAbortedTransaction

func TestAMarkerTakesOneOffsetAndIsFetched(t *testing.T) {
	standard.run(t, func(c *client) {
		for commit, kind := range map[bool]byte{true: 1, false: 0} {
			topic, p := c.newTopic(1), c.newTransactor()
			p.begin(topic, "a", "b", "c")
			p.finish(commit)
			equal(c, "end offset", c.offsetAt(topic, latest), 4)

			marker := only(c, c.decodeBatches(c.readCommitted(topic.fetchFrom(0, 3)).RecordBatches))
			equal(c, "attributes", marker.Attributes, controlBit|transactionalBit)
			equal(c, "offset, producer, epoch and sequence",
				[]int64{marker.FirstOffset, marker.ProducerID, int64(marker.ProducerEpoch), int64(marker.FirstSequence)}, []int64{3, p.id, 1, -1})
			equal(c, "key", only(c, marker.records).Key, []byte{0, 0, 0, kind})
			equal(c, "value", only(c, marker.records).Value, make([]byte, 6))
		}
	})
}

func TestAnOpenTransactionHoldsBackCommittedReads(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, p, now := c.newTopic(1), c.newTransactor(), time.Now().UnixMilli()
		c.wantStoredAt("in the transaction", c.onlyProduced(call(c, p.writeRequest(newerProduce, topic, 0, batchAt(now)))), 0)
		c.wantStoredAt("outside it", c.produce(topic, batchAt(now+1)), 1)
		committedAt := func(timestamp int64) int64 {
			req := listOffsetsRequest(newest(kmsg.ListOffsets), topic, 0, timestamp)
			req.IsolationLevel = 1
			return c.onlyListed(call(c, req)).Offset
		}

		got := c.readCommitted(topic.fetchFrom(0, 0))
		equal(c, "bytes, last stable offset and high watermark", []int64{int64(len(got.RecordBatches)), got.LastStableOffset, got.HighWatermark}, []int64{0, 0, 2})
		equal(c, "latest, committed", committedAt(latest), 0)
		equal(c, "latest, uncommitted", c.offsetAt(topic, latest), 2)
		equal(c, "by time, committed", committedAt(now+1), -1)
		equal(c, "by time, uncommitted", c.offsetAt(topic, now+1), 1)

		reader, waiting := c.another(), waitingFetch(topic.fetchFrom(0, 0))
		waiting.IsolationLevel = 1
		answer := send(reader, waiting)
		reader.wantNoAnswerYet()
		p.finish(true)
		equal(c, "batches after the commit", len(c.decodeBatches(c.onlyFetched(answer()).RecordBatches)), 3)
		equal(c, "by time, after the commit", committedAt(now+1), 1)
	})
}

func TestAbortedRecordsAreReturnedAndListedOnlyForCommittedReads(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, p := c.newTopic(1), c.newTransactor()
		p.begin(topic, "a", "b", "c")
		p.finish(false)

		got := c.readCommitted(topic.fetchFrom(0, 1))
		equal(c, "batches", len(c.decodeBatches(got.RecordBatches)), 2)
		equal(c, "aborted", got.AbortedTransactions, []abortedTransaction{{ProducerID: p.id}})

		plain := c.fetch(12, topic.fetchFrom(0, 1))
		equal(c, "uncommitted records", plain.RecordBatches, got.RecordBatches)
		equal(c, "their aborted list is null", plain.AbortedTransactions == nil, true)
	})
}

func TestAnAbortedTransactionIsListedInEverySegmentThatItSpans(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, p := c.newTopic(1, "segment.bytes=1048576"), c.newTransactor()
		segment := strings.Repeat("x", 600_000)
		c.fill(topic, 0, segment)
		for sequence := range int32(3) {
			c.wantStoredAt("a write", p.write(newerProduce, topic, sequence, segment), int64(sequence)+1)
		}
		c.fill(topic, 0, segment)
		p.finish(false)
		for offset := int64(1); offset <= 5; offset++ {
			equal(c, "aborted", c.readCommitted(topic.fetchFrom(0, offset)).AbortedTransactions, []abortedTransaction{{ProducerID: p.id, FirstOffset: 1}})
		}
	})
}
