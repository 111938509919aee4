package protocol

import (
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func initProducerIDRequest(version int16) *kmsg.InitProducerIDRequest {
	return &kmsg.InitProducerIDRequest{Version: version, ProducerID: -1, ProducerEpoch: -1}
}

func (c *client) initProducerID(req *kmsg.InitProducerIDRequest) (resp *kmsg.InitProducerIDResponse) {
	c.Helper()
	c.eventually("the broker has producer ids", func() bool {
		resp = call(c, req)
		return resp.ErrorCode != kerr.CoordinatorLoadInProgress.Code
	})
	return resp
}

func (c *client) newProducerID() int64 {
	c.Helper()
	resp := c.initProducerID(initProducerIDRequest(4))
	c.mustSucceed("InitProducerId", resp.ErrorCode)
	return resp.ProducerID
}

func TestInitProducerIDGivesANewIDAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		given := map[int64]bool{}
		c.eachVersion(kmsg.InitProducerID, func(c *client, version int16) {
			req := initProducerIDRequest(version)
			for _, req.TransactionTimeoutMillis = range []int32{-1, 0, math.MaxInt32} {
				resp := c.initProducerID(req)
				c.mustSucceed("InitProducerId", resp.ErrorCode)
				if resp.ProducerID < 0 || given[resp.ProducerID] || resp.ProducerEpoch != 0 {
					c.Errorf("got id %d at epoch %d, want a new id at epoch 0", resp.ProducerID, resp.ProducerEpoch)
				}
				given[resp.ProducerID] = true
				// Without a transactional id, naming the old id does not keep it.
				req.ProducerID, req.ProducerEpoch = resp.ProducerID, resp.ProducerEpoch
			}
		})
	})
}

func TestInitProducerIDRefusesHalfAnIdentity(t *testing.T) {
	standard.run(t, func(c *client) {
		for name, spoil := range map[string]func(*kmsg.InitProducerIDRequest){
			"empty transactional id": func(req *kmsg.InitProducerIDRequest) { req.TransactionalID = new("") },
			"id without epoch":       func(req *kmsg.InitProducerIDRequest) { req.ProducerID = 1 },
			"epoch without id":       func(req *kmsg.InitProducerIDRequest) { req.ProducerEpoch = 1 },
		} {
			req := initProducerIDRequest(4)
			req.TransactionTimeoutMillis = 1000
			spoil(req)
			resp := call(c, req)
			c.wantCode(name, resp.ErrorCode, kerr.InvalidRequest)
			equal(c, name+": id", resp.ProducerID, -1)
			equal(c, name+": epoch", resp.ProducerEpoch, -1)
		}
	})
}

func TestResentBatchIsStoredOnce(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		c.fill(topic, 0, "a")
		b := newBatch("b", "c").from(c.newProducerID(), 0, 0)
		c.wantStoredAt("first", c.produce(topic, b), 1)
		c.wantStoredAt("resent", c.another().produce(topic, b), 1)
		equal(c, "log", c.values(c.read(topic, 0, 0)), []string{"a", "b", "c"})
	})
}

func TestOnlyTheLastFiveBatchesAreRemembered(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, id := c.newTopic(1), c.newProducerID()
		for i := range int32(6) {
			c.wantStoredAt("new batch", c.produce(topic, newBatch("a").from(id, 0, i)), int64(i))
		}
		for i := int32(1); i < 6; i++ {
			c.wantStoredAt("recent batch", c.produce(topic, newBatch("a").from(id, 0, i)), int64(i))
		}
		c.wantRefused("forgotten batch", c.produce(topic, newBatch("a").from(id, 0, 0)), kerr.OutOfOrderSequenceNumber)
	})
}

func TestSequencesMustFollowOn(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, id := c.newTopic(1), c.newProducerID()
		c.wantStoredAt("first", c.produce(topic, newBatch("a", "b").from(id, 0, 0)), 0)
		for name, b := range map[string]*batch{
			"gap":                       newBatch("c").from(id, 0, 3),
			"overlap":                   newBatch("b", "c").from(id, 0, 1),
			"same start, another count": newBatch("a").from(id, 0, 0),
		} {
			c.wantRefused(name, c.produce(topic, b), kerr.OutOfOrderSequenceNumber)
		}
		c.wantStoredAt("next", c.produce(topic, newBatch("c").from(id, 0, 2)), 2)
		c.wantStoredAt("another producer", c.produce(topic, newBatch("d").from(c.newProducerID(), 0, 0)), 3)
		c.wantStoredAt("another partition", c.produce(c.newTopic(1), newBatch("e").from(id, 0, 0)), 0)
	})
}

func TestProducerMayRaiseItsOwnEpoch(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, id := c.newTopic(1), c.newProducerID()
		c.wantStoredAt("epoch 0", c.produce(topic, newBatch("a").from(id, 0, 0)), 0)
		c.wantStoredAt("epoch 1 at sequence 0", c.produce(topic, newBatch("b").from(id, 1, 0)), 1)
		c.wantRefused("epoch 2 at sequence 1", c.produce(topic, newBatch("c").from(id, 2, 1)), kerr.OutOfOrderSequenceNumber)
		c.wantRefused("epoch 0 again", c.produce(topic, newBatch("d").from(id, 0, 1)), kerr.InvalidProducerEpoch)
		c.wantRefused("resent from epoch 0", c.produce(topic, newBatch("a").from(id, 0, 0)), kerr.InvalidProducerEpoch)
	})
}

func TestUnknownProducerMayStartAtAnySequence(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		c.wantStoredAt("never-written partition", c.produce(topic, newBatch("a").from(c.newProducerID(), 0, 7)), 0)
		c.wantStoredAt("partition with records", c.produce(topic, newBatch("b").from(c.newProducerID(), 0, 7)), 1)

		c.mustSucceed("DeleteRecords", c.deleteRecords(2, topic, -1).ErrorCode)
		c.wantStoredAt("emptied partition", c.produce(topic, newBatch("c").from(c.newProducerID(), 0, 7)), 2)
	})
}

func TestSequencesWrapAround(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, id := c.newTopic(1), c.newProducerID()
		c.fill(topic, 0, "a")
		across := newBatch("b", "c", "d").from(id, 0, math.MaxInt32-1)
		c.wantStoredAt("across the limit", c.produce(topic, across), 1)
		c.wantStoredAt("resent", c.produce(topic, across), 1)
		c.wantStoredAt("after the limit", c.produce(topic, newBatch("e").from(id, 0, 1)), 4)
	})
}

func TestProducerStateOutlivesDeletedRecords(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		b := newBatch("a", "b").from(c.newProducerID(), 0, 0)
		c.wantStoredAt("first", c.produce(topic, b), 0)
		c.mustSucceed("DeleteRecords", c.deleteRecords(2, topic, -1).ErrorCode)
		c.wantStoredAt("resent", c.produce(topic, b), 0)
		equal(c, "end offset", c.offsetAt(topic, latest), 2)
	})
}

func TestExpiredProducerMayGoOnAtAnySequence(t *testing.T) {
	tuned.runAlone(t, func(c *client) {
		const expiration = "producer.id.expiration.ms"
		c.unsetAfterTest(expiration)
		c.setConfig(allBrokers(), expiration, "500")
		topic, id := c.newTopic(1), c.newProducerID()
		c.wantStoredAt("first", c.produce(topic, newBatch("a").from(id, 0, 0)), 0)
		c.eventually("the producer is forgotten", func() bool {
			got := c.produce(topic, newBatch("b").from(id, 0, 7))
			c.wantCode("Produce", got.ErrorCode, nil, kerr.OutOfOrderSequenceNumber)
			return got.BaseOffset == 1
		})
	})
}

func TestAProducerWithoutAnEpochMayGoOnAtAnySequence(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, id := c.newTopic(1), c.newProducerID()
		c.wantRefused("epoch -2", c.produce(topic, newBatch("a").from(id, -2, 0)), kerr.InvalidProducerEpoch)
		c.wantStoredAt("no epoch", c.produce(topic, newBatch("a").from(id, -1, 0)), 0)
		c.wantStoredAt("a gap", c.produce(topic, newBatch("b").from(id, -1, 5)), 1)
		c.wantStoredAt("the first epoch", c.produce(topic, newBatch("c").from(id, 0, 9)), 2)
	})
}
