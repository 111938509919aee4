package protocol

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type epochEnd = kmsg.OffsetForLeaderEpochResponseTopicPartition

func (c *client) epochEnd(version int16, of topic, current, epoch int32) epochEnd {
	c.Helper()
	resp := call(c, &kmsg.OffsetForLeaderEpochRequest{Version: version, ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
		Topic:      of.name,
		Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: current, LeaderEpoch: epoch}},
	}}})
	equal(c, "topic", only(c, resp.Topics).Topic, of.name)
	return only(c, resp.Topics[0].Partitions)
}

func TestOffsetForLeaderEpochAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, empty := c.newTopic(1), c.newTopic(1)
		c.fill(topic, 0, "a", "b", "c")
		c.eachVersion(kmsg.OffsetForLeaderEpoch, func(c *client, version int16) {
			equal(c, "current epoch", c.epochEnd(version, topic, 0, 0), epochEnd{EndOffset: 3})
			equal(c, "empty log", c.epochEnd(version, empty, 0, 0), epochEnd{})
			equal(c, "later epoch", c.epochEnd(version, topic, 0, 1), epochEnd{LeaderEpoch: -1, EndOffset: -1})
			equal(c, "no epoch", c.epochEnd(version, topic, 0, -1), epochEnd{LeaderEpoch: -1, EndOffset: -1})
			equal(c, "unknown topic", c.epochEnd(version, unknownTopic(), 0, 0),
				epochEnd{ErrorCode: kerr.UnknownTopicOrPartition.Code, LeaderEpoch: -1, EndOffset: -1})
		})
	})
}

func TestCurrentLeaderEpochIsChecked(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		// The epoch of a new partition is 0, and -1 means none, so -2 stands in for an older one.
		for epoch, want := range map[int32]*kerr.Error{-2: kerr.FencedLeaderEpoch, -1: nil, 0: nil, 1: kerr.UnknownLeaderEpoch} {
			from := topic.fetchFrom(0, 0)
			from.Partitions[0].CurrentLeaderEpoch = epoch
			if epoch >= -1 { // Fetch takes every negative epoch for none.
				c.wantCode("Fetch", c.fetch(12, from).ErrorCode, want)
			}

			list := listOffsetsRequest(7, topic, 0, latest)
			list.Topics[0].Partitions[0].CurrentLeaderEpoch = epoch
			c.wantCode("ListOffsets", c.onlyListed(call(c, list)).ErrorCode, want)

			c.wantCode("OffsetForLeaderEpoch", c.epochEnd(4, topic, epoch, 0).ErrorCode, want)
		}
	})
}

func TestFetchBeyondTheEndOfAnEpochReportsTheDivergence(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		c.fill(topic, 0, "a", "b", "c")
		from := topic.fetchFrom(0, 9)
		from.Partitions[0].LastFetchedEpoch = 0
		got := c.onlyFetched(call(c, waitingFetch(from)))
		c.wantCode("Fetch", got.ErrorCode, nil)
		equal(c, "records", got.RecordBatches, nil)
		equal(c, "high watermark", got.HighWatermark, 3)
		equal(c, "divergence", got.DivergingEpoch, kmsg.FetchResponseTopicPartitionDivergingEpoch{Epoch: 0, EndOffset: 3})

		from.Partitions[0].FetchOffset = 3
		equal(c, "divergence at the end", c.fetch(12, from).DivergingEpoch.EndOffset, -1)
		from.Partitions[0].LastFetchedEpoch = 1
		c.wantCode("an epoch that never was", c.fetch(12, from).ErrorCode, kerr.OffsetOutOfRange)
	})
}
