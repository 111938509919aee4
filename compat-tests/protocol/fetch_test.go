package protocol

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type fetched = kmsg.FetchResponseTopicPartition

// fetchFrom returns an entry of a fetch request, with one partition and no byte limit.
func (t topic) fetchFrom(partition int32, offset int64) kmsg.FetchRequestTopic {
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.PartitionMaxBytes = partition, offset, math.MaxInt32
	return kmsg.FetchRequestTopic{Topic: t.name, TopicID: t.id, Partitions: []kmsg.FetchRequestTopicPartition{p}}
}

// fetchRequest does not wait, and asks for no session.
func fetchRequest(version int16, topics ...kmsg.FetchRequestTopic) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.Topics = version, topics
	return req
}

// waitingFetch is answered only when there is a reason.
func waitingFetch(topics ...kmsg.FetchRequestTopic) *kmsg.FetchRequest {
	req := fetchRequest(newest(kmsg.Fetch), topics...)
	req.MinBytes, req.MaxWaitMillis = 1, forever
	return req
}

func (c *client) onlyFetched(resp *kmsg.FetchResponse) fetched {
	c.Helper()
	c.mustSucceed("Fetch", resp.ErrorCode)
	p := only(c, only(c, resp.Topics).Partitions)
	if p.RecordBatches == nil {
		c.Error("the records are null, which librdkafka rejects")
	}
	return p
}

func (c *client) fetch(version int16, from kmsg.FetchRequestTopic) fetched {
	c.Helper()
	return c.onlyFetched(call(c, fetchRequest(version, from)))
}

// read returns the batches from offset on, at least to the end of their segment.
func (c *client) read(from topic, partition int32, offset int64) []byte {
	c.Helper()
	p := c.fetch(12, from.fetchFrom(partition, offset))
	c.mustSucceed("Fetch", p.ErrorCode)
	return p.RecordBatches
}

// valuesByPartition decodes an answer about one topic, in which no partition may fail.
func (c *client) valuesByPartition(resp *kmsg.FetchResponse) map[int32][]string {
	c.Helper()
	c.mustSucceed("Fetch", resp.ErrorCode)
	values := map[int32][]string{}
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			c.wantCode("partition", p.ErrorCode, nil)
			values[p.Partition] = c.values(p.RecordBatches)
		}
	}
	return values
}

func (c *client) wantFetchError(what string, got fetched, want *kerr.Error) {
	c.Helper()
	c.wantCode(what, got.ErrorCode, want)
	equal(c, what+": high watermark, last stable offset, log start",
		[]int64{got.HighWatermark, got.LastStableOffset, got.LogStartOffset}, []int64{-1, -1, -1})
	equal(c, what+": records", got.RecordBatches, nil)
}

func TestFetchAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		c.fill(topic, 0, "a")
		c.fill(topic, 0, "b", "c")
		c.fill(topic, 0, "d")
		c.mustSucceed("DeleteRecords", c.deleteRecords(2, topic, 1).ErrorCode)
		c.eachVersion(kmsg.Fetch, func(c *client, version int16) {
			resp := call(c, fetchRequest(version, topic.fetchFrom(0, 2)))
			got := c.onlyFetched(resp)
			equal(c, "records, from the start of the offset's batch", c.values(got.RecordBatches), []string{"b", "c", "d"})
			equal(c, "session id", resp.SessionID, 0)

			want := kmsg.NewFetchResponseTopicPartition()
			want.HighWatermark, want.LastStableOffset, want.RecordBatches = 4, 4, got.RecordBatches
			want.LogStartOffset = since[int64](version, 5, 1, -1)
			equal(c, "answer", resp.Topics, []kmsg.FetchResponseTopic{{
				Topic:      since(version, 13, "", topic.name),
				TopicID:    since(version, 13, topic.id, [16]byte{}),
				Partitions: []fetched{want},
			}})

			want.RecordBatches = nil
			equal(c, "answer at the log end", c.fetch(version, topic.fetchFrom(0, 4)), want)

			unknown := since(version, 13, kerr.UnknownTopicID, kerr.UnknownTopicOrPartition)
			c.wantFetchError("unknown topic", c.fetch(version, unknownTopic().fetchFrom(0, 0)), unknown)
			c.wantFetchError("unknown partition", c.fetch(version, topic.fetchFrom(1, 0)), kerr.UnknownTopicOrPartition)
		})
	})
}

func TestAbortedListIsNullUnlessReadingCommitted(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		c.fill(topic, 0, "a")
		req := fetchRequest(12, topic.fetchFrom(0, 0))
		for req.IsolationLevel = range int8(2) {
			got := c.onlyFetched(call(c, req))
			equal(c, "records", c.values(got.RecordBatches), []string{"a"})
			equal(c, "the aborted list is null", got.AbortedTransactions == nil, req.IsolationLevel == 0)
			equal(c, "aborted transactions", got.AbortedTransactions, nil)
		}
	})
}

func TestFetchOutOfRangeFailsAtOnce(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		c.fill(topic, 0, "a", "b", "c")
		c.mustSucceed("DeleteRecords", c.deleteRecords(2, topic, 1).ErrorCode)
		for _, offset := range []int64{-1, 0, 4, math.MaxInt64} {
			got := c.onlyFetched(call(c, waitingFetch(topic.fetchFrom(0, offset))))
			c.wantFetchError(fmt.Sprint("offset ", offset), got, kerr.OffsetOutOfRange)
		}
	})
}

func TestFetchByteLimits(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(3)
		for partition := range int32(2) {
			c.fill(topic, partition+1, "a")
			c.fill(topic, partition+1, "b")
		}
		size := int32(len(newBatch("a").encode()))
		for name, test := range map[string]struct {
			total, each int32
			want        map[int32][]string
		}{
			"both limits 1":        {1, 1, map[int32][]string{0: nil, 1: {"a"}, 2: nil}},
			"both limits 0":        {0, 0, map[int32][]string{0: nil, 1: {"a"}, 2: nil}},
			"partition limit 1":    {math.MaxInt32, 1, map[int32][]string{0: nil, 1: {"a"}, 2: nil}},
			"a batch each":         {math.MaxInt32, 2*size - 1, map[int32][]string{0: nil, 1: {"a"}, 2: {"a"}}},
			"three batches in all": {3 * size, math.MaxInt32, map[int32][]string{0: nil, 1: {"a", "b"}, 2: {"a"}}},
		} {
			req := fetchRequest(12, topic.fetchFrom(0, 0), topic.fetchFrom(1, 0), topic.fetchFrom(2, 0))
			req.MaxBytes = test.total
			for _, entry := range req.Topics {
				entry.Partitions[0].PartitionMaxBytes = test.each
			}
			equal(c, name, c.valuesByPartition(call(c, req)), test.want)
		}
	})
}

func TestAdjacentPartitionsShareATopicEntry(t *testing.T) {
	standard.run(t, func(c *client) {
		a, b := c.newTopic(3), c.newTopic(1)
		resp := call(c, fetchRequest(12, a.fetchFrom(2, 0), a.fetchFrom(0, 0), a.fetchFrom(1, 0), b.fetchFrom(0, 0)))
		var layout []string
		for _, topic := range resp.Topics {
			layout = append(layout, topic.Topic)
			for _, p := range topic.Partitions {
				layout = append(layout, fmt.Sprint(p.Partition))
			}
		}
		equal(c, "layout", layout, []string{a.name, "2", "0", "1", b.name, "0"})
	})
}

func TestFetchWaitsOnlyIfAskedForBothBytesAndTime(t *testing.T) {
	standard.run(t, func(c *client) {
		req := waitingFetch(c.newTopic(1).fetchFrom(0, 0))
		for _, limits := range [][2]int32{{0, forever}, {1, 0}, {1, 200}} {
			req.MinBytes, req.MaxWaitMillis = limits[0], limits[1]
			began := time.Now()
			equal(c, "records", c.valuesByPartition(call(c, req)), map[int32][]string{0: nil})
			// Timers count in whole milliseconds.
			if waited := time.Since(began).Milliseconds(); req.MinBytes > 0 && waited < int64(req.MaxWaitMillis)-2 {
				c.Errorf("answered after %d ms, want %d", waited, req.MaxWaitMillis)
			}
		}
		equal(c, "answer about no partitions", call(c, waitingFetch()).Topics, nil)
	})
}

func TestAppendWakesEveryWaitingFetch(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(2)
		var answers []func() *kmsg.FetchResponse
		for range 3 {
			consumer := c.another()
			answers = append(answers, send(consumer, waitingFetch(topic.fetchFrom(0, 0), topic.fetchFrom(1, 0))))
			consumer.wantNoAnswerYet()
		}
		c.fill(topic, 1, "a")
		for _, answer := range answers {
			equal(c, "records", c.valuesByPartition(answer()), map[int32][]string{0: nil, 1: {"a"}})
		}
	})
}

func TestFetchWaitsForMinBytesAcrossPartitions(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, producer := c.newTopic(2), c.another()
		req := waitingFetch(topic.fetchFrom(0, 0), topic.fetchFrom(1, 0))
		req.MinBytes = 2 * int32(len(newBatch("a").encode()))
		answer := send(c, req)
		producer.fill(topic, 0, "a")
		c.wantNoAnswerYet()
		producer.fill(topic, 1, "b")
		equal(c, "records", c.valuesByPartition(answer()), map[int32][]string{0: {"a"}, 1: {"b"}})
	})
}

func TestDeletingATopicWakesItsWaitingFetch(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		answer := send(c, waitingFetch(topic.fetchFrom(0, 0)))
		c.wantNoAnswerYet()
		c.another().deleteTopic(topic)
		c.wantCode("Fetch", c.onlyFetched(answer()).ErrorCode,
			kerr.UnknownTopicOrPartition, kerr.UnknownTopicID, kerr.NotLeaderForPartition)
	})
}

func TestFetchReadsALargeLogAcrossSegments(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1, "segment.bytes=1048576")
		var want []string
		for i := range 40 {
			want = append(want, fmt.Sprintf("%0*d", 100_000+i, i))
			c.fill(topic, 0, want[i])
		}
		for offset := 0; offset < len(want); {
			from := topic.fetchFrom(0, int64(offset))
			from.Partitions[0].PartitionMaxBytes = 750_000
			got := c.values(c.fetch(newest(kmsg.Fetch), from).RecordBatches)
			if len(got) == 0 || len(got) > 7 {
				c.Fatalf("got %d records at offset %d, want from 1 to 7", len(got), offset)
			}
			equal(c, "records", got, want[offset:offset+len(got)])
			offset += len(got)
		}
	})
}
