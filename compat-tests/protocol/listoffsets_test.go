package protocol

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The timestamps that have a special meaning.
const (
	latest = -1 - iota
	earliest
	greatestTimestamp
	earliestLocal
	latestTiered
	earliestPendingUpload
)

type listed = kmsg.ListOffsetsResponseTopicPartition

func notListed(err *kerr.Error) listed {
	answer := listed{Offset: -1, Timestamp: -1, LeaderEpoch: -1}
	if err != nil {
		answer.ErrorCode = err.Code
	}
	return answer
}

func listOffsetsRequest(version int16, of topic, partition int32, timestamp int64) *kmsg.ListOffsetsRequest {
	return &kmsg.ListOffsetsRequest{Version: version, ReplicaID: -1, TimeoutMillis: forever, Topics: []kmsg.ListOffsetsRequestTopic{{
		Topic:      of.name,
		Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: partition, CurrentLeaderEpoch: -1, Timestamp: timestamp}},
	}}}
}

func (c *client) onlyListed(resp *kmsg.ListOffsetsResponse) listed {
	c.Helper()
	return only(c, only(c, resp.Topics).Partitions)
}

// listOffset asks about partition 0.
func (c *client) listOffset(version int16, of topic, timestamp int64) listed {
	c.Helper()
	return c.onlyListed(call(c, listOffsetsRequest(version, of, 0, timestamp)))
}

func (c *client) offsetAt(of topic, timestamp int64) int64 {
	c.Helper()
	got := c.listOffset(newest(kmsg.ListOffsets), of, timestamp)
	c.mustSucceed("ListOffsets", got.ErrorCode)
	return got.Offset
}

func TestListOffsetsOfEveryKindAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, empty, base := c.newTopic(1), c.newTopic(1), time.Now().UnixMilli()
		c.wantStoredAt("Produce", c.produce(topic, batchAt(base+100, base+300, base+200)), 0)
		none, start := notListed(nil), listed{Offset: 0, Timestamp: -1}
		c.eachVersion(kmsg.ListOffsets, func(c *client, version int16) {
			for name, test := range map[string]struct {
				timestamp     int64
				since         int16
				filled, empty listed
			}{
				"latest":                  {latest, 0, listed{Offset: 3, Timestamp: -1}, start},
				"earliest":                {earliest, 0, start, start},
				"greatest timestamp":      {greatestTimestamp, 7, listed{Offset: 1, Timestamp: base + 300}, none},
				"earliest local":          {earliestLocal, 8, start, start},
				"latest tiered":           {latestTiered, 9, none, none},
				"earliest pending upload": {earliestPendingUpload, 11, none, none},
				"unknown kind":            {-99, 99, none, none},
				"time 0":                  {0, 0, listed{Offset: 0, Timestamp: base + 100}, none},
				"between records":         {base + 150, 0, listed{Offset: 1, Timestamp: base + 300}, none},
				"time of a later record":  {base + 200, 0, listed{Offset: 1, Timestamp: base + 300}, none},
				"exact time":              {base + 300, 0, listed{Offset: 1, Timestamp: base + 300}, none},
				"after all records":       {base + 301, 0, none, none},
			} {
				expect := func(want listed) listed {
					want.LeaderEpoch = since(version, 4, want.LeaderEpoch, -1)
					return since(version, test.since, want, notListed(kerr.UnsupportedVersion))
				}
				equal(c, name, c.listOffset(version, topic, test.timestamp), expect(test.filled))
				equal(c, name+" of an empty log", c.listOffset(version, empty, test.timestamp), expect(test.empty))
			}
			equal(c, "unknown topic", c.listOffset(version, unknownTopic(), latest), notListed(kerr.UnknownTopicOrPartition))
		})
	})
}

func TestListOffsetsRefusesARepeatedPartition(t *testing.T) {
	standard.run(t, func(c *client) {
		req := listOffsetsRequest(7, c.newTopic(1), 0, latest)
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, req.Topics[0].Partitions[0])
		equal(c, "answer", c.onlyListed(call(c, req)), notListed(kerr.InvalidRequest))
	})
}

func TestListOffsetsSkipsDeletedRecords(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, base := c.newTopic(1), time.Now().UnixMilli()
		c.wantStoredAt("Produce", c.produce(topic, batchAt(base+100, base+300, base+200)), 0)
		c.mustSucceed("DeleteRecords", c.deleteRecords(2, topic, 1).ErrorCode)
		equal(c, "time 0", c.listOffset(11, topic, 0), listed{Offset: 1, Timestamp: base + 300})
		equal(c, "earliest", c.offsetAt(topic, earliest), 1)
		equal(c, "earliest local", c.offsetAt(topic, earliestLocal), 1)
	})
}

func TestListOffsetsLooksInsideCompressedBatches(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, now := c.newTopic(1), time.Now().UnixMilli()
		for codec := range codecCount {
			base, offset := now+1000*int64(codec), 4*int64(codec)
			c.wantStoredAt("Produce", c.produce(topic, batchAt(base, base+20, base+30, base+30).compressed(codec)), offset)
			equal(c, codec.String(), c.listOffset(7, topic, base+10), listed{Offset: offset + 1, Timestamp: base + 20})
			equal(c, "first of the greatest", c.listOffset(7, topic, greatestTimestamp), listed{Offset: offset + 2, Timestamp: base + 30})
		}
	})
}

func TestListOffsetsFindsTheFirstMatchAcrossSegments(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, base := c.newTopic(1, "segment.bytes=1048576"), time.Now().UnixMilli()
		var times []int64
		for i := range int64(60) {
			b := batchOfSize(50_000)
			b.FirstTimestamp = base + i*10 - i%7*25 // rising, with many steps back
			b.MaxTimestamp = b.FirstTimestamp
			c.wantStoredAt("Produce", c.produce(topic, b), i)
			times = append(times, b.FirstTimestamp)
		}
		for target := base - 100; target < base+600; target += 13 {
			want := slices.IndexFunc(times, func(t int64) bool { return t >= target })
			equal(c, fmt.Sprint("offset at time ", target-base), c.offsetAt(topic, target), int64(want))
		}
		equal(c, "greatest timestamp", c.offsetAt(topic, greatestTimestamp), int64(slices.Index(times, slices.Max(times))))
	})
}
