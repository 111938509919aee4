package protocol

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type produced = kmsg.ProduceResponseTopicPartition

func produceRequest(version int16, to topic, partition int32, records []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: version, Acks: -1, TimeoutMillis: forever, Topics: []kmsg.ProduceRequestTopic{{
		Topic: to.name, TopicID: to.id,
		Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: records}},
	}}}
}

func (c *client) onlyProduced(resp *kmsg.ProduceResponse) produced {
	c.Helper()
	return only(c, only(c, resp.Topics).Partitions)
}

// produceBytes sends records to partition 0.
func (c *client) produceBytes(version int16, to topic, records []byte) produced {
	c.Helper()
	return c.onlyProduced(call(c, produceRequest(version, to, 0, records)))
}

// produce sends b to partition 0.
func (c *client) produce(to topic, b *batch) produced {
	c.Helper()
	return c.produceBytes(newest(kmsg.Produce), to, b.encode())
}

// fill appends one batch of values, for a test that needs data.
func (c *client) fill(to topic, partition int32, values ...string) {
	c.Helper()
	resp := call(c, produceRequest(newest(kmsg.Produce), to, partition, newBatch(values...).encode()))
	c.mustSucceed("Produce", c.onlyProduced(resp).ErrorCode)
}

func (c *client) wantStoredAt(what string, got produced, offset int64) {
	c.Helper()
	c.wantCode(what, got.ErrorCode, nil)
	equal(c, what+": base offset", got.BaseOffset, offset)
}

func (c *client) wantRefused(what string, got produced, want *kerr.Error) {
	c.Helper()
	c.wantCode(what, got.ErrorCode, want)
	equal(c, what+": base offset", got.BaseOffset, -1)
}

func TestProduceAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		c.eachVersion(kmsg.Produce, func(c *client, version int16) {
			topic := c.newTopic(1)
			req := produceRequest(version, topic, 0, newBatch("a", "b", "c").encode())
			// These are advertised only because librdkafka would otherwise not compress.
			if version < 3 {
				c.write(c.frame(req))
				c.wantClosed()
				return
			}
			want := kmsg.NewProduceResponseTopicPartition()
			want.LogStartOffset = since[int64](version, 5, 0, -1)
			equal(c, "answer", call(c, req).Topics, []kmsg.ProduceResponseTopic{{
				Topic:      since(version, 13, "", topic.name),
				TopicID:    since(version, 13, topic.id, [16]byte{}),
				Partitions: []produced{want},
			}})
			c.wantStoredAt("second batch", c.produceBytes(version, topic, newBatch("d", "e").encode()), 3)
			equal(c, "log", c.values(c.read(topic, 0, 0)), []string{"a", "b", "c", "d", "e"})
			equal(c, "end offset", c.offsetAt(topic, latest), 5)
		})
	})
}

func TestProduceRefusesUnknownAcks(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		for _, acks := range []int16{2, -2} {
			req := produceRequest(9, topic, 0, newBatch("a").encode())
			req.Acks = acks
			c.wantRefused("Produce", c.onlyProduced(call(c, req)), kerr.InvalidRequiredAcks)
		}
		equal(c, "end offset", c.offsetAt(topic, latest), 0)
	})
}

func (c *client) produceWithoutAcks(to topic, records []byte) {
	c.Helper()
	req := produceRequest(9, to, 0, records)
	req.Acks = 0
	c.write(c.frame(req))
}

func TestProduceWithoutAcksIsStoredAndNotAnswered(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		c.produceWithoutAcks(topic, newBatch("a").encode())
		fetched := c.onlyFetched(call(c, waitingFetch(topic.fetchFrom(0, 0))))
		equal(c, "log", c.values(fetched.RecordBatches), []string{"a"})
	})
}

func TestProduceWithoutAcksSurvivesAnImmediateClose(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, producer := c.newTopic(1), c.another()
		for range 100 {
			producer.produceWithoutAcks(topic, newBatch("a").encode())
		}
		c.must(producer.conn.Close())
		c.eventually("all records are stored", func() bool { return c.offsetAt(topic, latest) == 100 })
	})
}

func TestFailedProduceWithoutAcksClosesTheConnection(t *testing.T) {
	standard.run(t, func(c *client) {
		c.subtest("unknown topic", func(c *client) {
			c.produceWithoutAcks(unknownTopic(), newBatch("a").encode())
			c.wantClosed()
		})
		c.subtest("bad batch", func(c *client) {
			c.produceWithoutAcks(c.newTopic(1), newBatch().encode())
			c.wantClosed()
		})
	})
}

func TestProduceAnswersEachPartitionByItself(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(2)
		req := produceRequest(9, topic, 0, newBatch("a").encode())
		req.Topics[0].Partitions = append(req.Topics[0].Partitions,
			kmsg.ProduceRequestTopicPartition{Partition: 1, Records: newBatch().encode()},
			kmsg.ProduceRequestTopicPartition{Partition: 2, Records: newBatch("c").encode()},
			kmsg.ProduceRequestTopicPartition{Partition: -1, Records: newBatch("d").encode()})
		got := map[int32]produced{}
		for _, p := range only(c, call(c, req).Topics).Partitions {
			got[p.Partition] = p
		}
		equal(c, "partitions answered", len(got), 4)
		c.wantStoredAt("good partition", got[0], 0)
		c.wantRefused("bad batch", got[1], kerr.InvalidRecord)
		c.wantRefused("partition beyond the last", got[2], kerr.UnknownTopicOrPartition)
		c.wantRefused("negative partition", got[-1], kerr.UnknownTopicOrPartition)
	})
}

func TestProduceNeverCreatesATopic(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := unknownTopic()
		c.wantRefused("by name", c.produceBytes(12, topic, newBatch("a").encode()), kerr.UnknownTopicOrPartition)
		c.wantRefused("by id", c.produceBytes(13, topic, newBatch("a").encode()), kerr.UnknownTopicID)
		c.wantNoTopic(topic.name)
	})
}

func TestProduceToTheOffsetsTopicIsRefused(t *testing.T) {
	standard.run(t, func(c *client) {
		c.newGroup()
		c.wantRefused("Produce", c.produceBytes(9, topic{name: offsetsTopic}, newBatch("a").encode()), kerr.InvalidTopicException)
	})
}

func TestMinInSyncReplicasIsCappedAtTheReplicaCount(t *testing.T) {
	standard.run(t, func(c *client) {
		c.wantStoredAt("Produce", c.produce(c.newTopic(1, "min.insync.replicas=2"), newBatch("a")), 0)
	})
}

func TestProduceSizeLimits(t *testing.T) {
	standard.run(t, func(c *client) {
		small := c.newTopic(1, "max.message.bytes=1000")
		c.wantStoredAt("at max.message.bytes", c.produce(small, batchOfSize(1000)), 0)
		c.wantRefused("one byte more", c.produce(small, batchOfSize(1001)), kerr.MessageTooLarge)
		c.wantStoredAt("small once compressed", c.produce(small, batchOfSize(5000).compressed(gzip)), 1)

		unpacked := c.newTopic(1, "max.message.bytes=1000", "compression.type=uncompressed")
		c.wantRefused("large once unpacked", c.produce(unpacked, batchOfSize(5000).compressed(gzip)), kerr.MessageTooLarge)

		plain := c.newTopic(1)
		c.wantStoredAt("at the default limit", c.produce(plain, batchOfSize(1048588)), 0)
		c.wantRefused("above the default limit", c.produce(plain, batchOfSize(1048589)), kerr.MessageTooLarge)

		segmented := c.newTopic(1, "max.message.bytes=2000000", "segment.bytes=1048576")
		c.wantRefused("above segment.bytes", c.produce(segmented, batchOfSize(1048577)), kerr.RecordListTooLarge)
	})
}

func TestRecordsComeBackByteForByte(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		b := newBatch("", "", strings.Repeat("\x00\xff", 100_000))
		b.records[0].Key, b.records[0].Value = nil, nil
		b.records[1].Key = []byte{}
		b.records[2].Headers = []kmsg.Header{{Key: "h", Value: []byte("1")}, {Key: "h"}, {Key: "", Value: []byte{}}}
		b.PartitionLeaderEpoch = 99
		c.wantStoredAt("Produce", c.produce(topic, b), 0)

		b.PartitionLeaderEpoch = 0 // The broker writes the real one.
		equal(c, "fetched batch", c.read(topic, 0, 0), b.encode())
	})
}
