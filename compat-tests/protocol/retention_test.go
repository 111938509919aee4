package protocol

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type trimmed = kmsg.DeleteRecordsResponseTopicPartition

// deleteRecords moves the start of partition 0.
func (c *client) deleteRecords(version int16, of topic, before int64) trimmed {
	c.Helper()
	resp := call(c, &kmsg.DeleteRecordsRequest{Version: version, TimeoutMillis: forever, Topics: []kmsg.DeleteRecordsRequestTopic{{
		Topic: of.name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: before}},
	}}})
	equal(c, "topic", only(c, resp.Topics).Topic, of.name)
	return only(c, resp.Topics[0].Partitions)
}

func notTrimmed(err *kerr.Error) trimmed { return trimmed{LowWatermark: -1, ErrorCode: err.Code} }

func TestDeleteRecordsAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		c.eachVersion(kmsg.DeleteRecords, func(c *client, version int16) {
			topic := c.newTopic(1)
			equal(c, "empty log", c.deleteRecords(version, topic, -1), trimmed{})
			c.fill(topic, 0, "a", "b", "c")
			equal(c, "inside a batch", c.deleteRecords(version, topic, 2), trimmed{LowWatermark: 2})
			equal(c, "below the start", c.deleteRecords(version, topic, 1), trimmed{LowWatermark: 2})
			equal(c, "above the end", c.deleteRecords(version, topic, 4), notTrimmed(kerr.OffsetOutOfRange))
			equal(c, "at -2", c.deleteRecords(version, topic, -2), notTrimmed(kerr.OffsetOutOfRange))
			equal(c, "earliest", c.offsetAt(topic, earliest), 2)
			equal(c, "at -1", c.deleteRecords(version, topic, -1), trimmed{LowWatermark: 3})

			next := c.produce(topic, newBatch("d"))
			c.wantStoredAt("the next batch", next, 3)
			equal(c, "log start", next.LogStartOffset, 3)
			equal(c, "unknown topic", c.deleteRecords(version, unknownTopic(), 0), notTrimmed(kerr.UnknownTopicOrPartition))
		})
	})
}

func TestDeleteRecordsNeedsTheDeletePolicy(t *testing.T) {
	standard.run(t, func(c *client) {
		for policy, want := range map[string]trimmed{
			"compact":        notTrimmed(kerr.PolicyViolation),
			"compact,delete": {LowWatermark: 1},
		} {
			topic := c.newTopic(1, "cleanup.policy="+policy)
			c.fill(topic, 0, "a")
			equal(c, policy, c.deleteRecords(2, topic, 1), want)
		}
	})
}

// waitForLogStart waits until retention has moved the start that far, and checks that it goes no further.
func (c *client) waitForLogStart(of topic, want int64) {
	c.Helper()
	c.eventually(fmt.Sprint("the log starts at ", want), func() bool { return c.offsetAt(of, earliest) >= want })
	// Each of these goes in a check of its own, so the second check ran over all logs from start to end.
	witness := c.newTopic(1, "retention.ms=1")
	for offset := range int64(3) {
		c.wantStoredAt("Produce", c.produce(witness, batchAt(hoursAgo(1))), offset)
		c.eventually("retention is checked again", func() bool { return c.offsetAt(witness, earliest) > offset })
	}
	equal(c, "log start", c.offsetAt(of, earliest), want)
}

func hoursAgo(hours int64) int64 { return time.Now().UnixMilli() - hours*time.Hour.Milliseconds() }

func TestRetentionByTimeEmptiesEvenTheActiveSegment(t *testing.T) {
	tuned.run(t, func(c *client) {
		kept := []topic{
			c.newTopic(1, "retention.ms=-1"),
			c.newTopic(1, "retention.ms=3600000", "cleanup.policy=compact"),
		}
		expiring := c.newTopic(1, "retention.ms=3600000")
		for _, topic := range append(kept, expiring) {
			c.wantStoredAt("Produce", c.produce(topic, batchAt(hoursAgo(200), hoursAgo(200))), 0)
		}
		c.waitForLogStart(expiring, 2)
		c.wantFetchError("expired offset", c.fetch(12, expiring.fetchFrom(0, 0)), kerr.OffsetOutOfRange)
		c.wantStoredAt("the next batch", c.produce(expiring, newBatch("a")), 2)
		for _, topic := range kept {
			equal(c, "start of a log without retention", c.offsetAt(topic, earliest), 0)
		}
	})
}

func TestRetentionByTimeStopsAtTheFirstLiveSegment(t *testing.T) {
	tuned.run(t, func(c *client) {
		// A segment rolls when a batch is more than segment.ms newer than its first one.
		topic := c.newTopic(1, "retention.ms=-1", "segment.ms=3600000")
		for offset, age := range []int64{30, 20, 0, 30} {
			c.wantStoredAt("Produce", c.produce(topic, batchAt(hoursAgo(age))), int64(offset))
		}
		c.setConfig(topic.resource(), "retention.ms", "36000000")
		c.waitForLogStart(topic, 2)
	})
}

func TestRetentionBySizeKeepsAtLeastTheLimit(t *testing.T) {
	tuned.run(t, func(c *client) {
		// Ten batches fill a segment.
		topic := c.newTopic(1, "segment.bytes=1048576", "retention.bytes=1600000")
		for offset := range int64(35) {
			c.wantStoredAt("Produce", c.produce(topic, batchOfSize(100_000)), offset)
		}
		c.waitForLogStart(topic, 10)
		c.setConfig(topic.resource(), "retention.bytes", "1500000")
		c.waitForLogStart(topic, 20)
	})
}
