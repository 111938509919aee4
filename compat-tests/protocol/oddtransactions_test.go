package protocol

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAProducerOneEpochAheadAbortsTheOpenTransaction(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, p := c.newTopic(1), c.newTransactor()
		ahead := p.with(p.id, p.epoch+1)
		ahead.wantInitRefused("with no transaction", 5, kerr.ProducerFenced)
		p.begin(topic, "a")
		ahead.wantInit("with one open", 5, p.epoch+2)
		equal(c, "the open transaction's start", only(c, c.describeProducers(topic.name, 0).ActiveProducers).CurrentTxnStartOffset, -1)
	})
}

func TestMarkersWithImpossibleEpochs(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, p := c.newTopic(1), c.newTransactor()
		c.wantCode("epoch -2", p.with(p.id, -2).mark(1, topic.name, 0, 0, 0), kerr.InvalidProducerEpoch)
		c.wantCode("no epoch, and no such partition", p.with(p.id, -1).mark(1, topic.name, 1, 0, 0), kerr.UnknownTopicOrPartition)

		resp := call(c, &kmsg.WriteTxnMarkersRequest{Version: 1, Markers: []kmsg.WriteTxnMarkersRequestMarker{{
			ProducerID: p.id, ProducerEpoch: -1, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: topic.name, Partitions: []int32{0, 1}}},
		}}})
		answers := only(c, only(c, resp.Markers).Topics).Partitions
		equal(c, "partitions", len(answers), 2)
		for _, answer := range answers {
			c.wantCode("no epoch", answer.ErrorCode, kerr.UnknownServerError)
		}

		c.mustSucceed("epoch 1", p.with(p.id, 1).mark(1, topic.name, 0, 0, 0))
		c.wantCode("old epochs of both producer and coordinator", p.mark(1, topic.name, 0, -2, 0), kerr.InvalidProducerEpoch)
	})
}

func TestAShareGroupTakesNoOffsetsFromATransaction(t *testing.T) {
	tuned.run(t, func(c *client) {
		s, p := c.newSharer(), c.newTransactor()
		c.mustSucceed("AddOffsetsToTxn", p.addOffsets(3, s.group))
		for _, version := range []int16{2, 5, 6} {
			c.wantCode("TxnOffsetCommit", p.sendOffset(version, &member{group: s.group, generation: -1}, s.topic, 1), kerr.GroupIDNotFound)
		}
	})
}

func TestARefusedMarkerStillBeginsASegment(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, p := c.newTopic(1, "retention.ms=-1"), c.newTransactor()
		old := newBatch("a")
		old.FirstTimestamp, old.MaxTimestamp = 1, 1
		c.wantStoredAt("an old batch", c.produce(topic, old), 0)
		c.wantCode("a marker of today", p.with(p.id, -2).mark(1, topic.name, 0, 0, 0), kerr.InvalidProducerEpoch)
		c.wantStoredAt("another", c.produce(topic, old), 1)
		equal(c, "one fetch", c.values(c.fetch(12, topic.fetchFrom(0, 0)).RecordBatches), []string{"a"})
	})
}
