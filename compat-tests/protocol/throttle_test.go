package protocol

import (
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A client may use ten seconds of its quota at once, so these bytes overdraw a quota of
// throttledRate by two seconds.
const (
	throttledRate  = 10_000
	overdraftBytes = 12 * throttledRate
)

// withQuota opens a connection under a client id of its own, which has one quota.
// A throttle holds up only its own connection, so another one escapes the wait.
func (c *client) withQuota(key string, value float64) *client {
	c.Helper()
	limited := c.another()
	limited.clientID = freshName()
	c.mustSucceed("AlterClientQuotas", c.alterQuota(1, "client-id="+limited.clientID, quotaOp{Key: key, Value: value}))
	c.catchUp()
	return limited
}

func (c *client) wantThrottle(what string, millis, least, most int32) {
	c.Helper()
	if millis < least || millis > most {
		c.Errorf("%s: the throttle time is %d ms, want %d to %d", what, millis, least, most)
	}
}

// wantHeldUntil checks that the connection's next request is not served before a time.
func (c *client) wantHeldUntil(earliest time.Time) {
	c.Helper()
	call(c, apiVersionsRequest(2))
	if early := time.Until(earliest); early > 50*time.Millisecond {
		c.Errorf("a throttled connection was served %v early", early)
	}
}

func TestAProducerOverItsQuotaIsAnsweredAtOnceAndThenHeld(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, producer := c.newTopic(1), c.withQuota(produceRate, throttledRate)
		sent := time.Now()
		resp := call(producer, produceRequest(newest(kmsg.Produce), topic, 0, batchOfSize(overdraftBytes).encode()))
		c.mustSucceed("Produce", c.onlyProduced(resp).ErrorCode)
		producer.wantThrottle("Produce", resp.ThrottleMillis, 1900, 2100)
		other := call(c, produceRequest(newest(kmsg.Produce), topic, 0, batchOfSize(overdraftBytes).encode()))
		equal(c, "another client's throttle time", other.ThrottleMillis, 0)
		producer.wantHeldUntil(sent.Add(1900 * time.Millisecond))

		// An answer that waited for this throttle to end would outlast the test's patience.
		resp = call(producer, produceRequest(3, topic, 0, batchOfSize(90*throttledRate).encode()))
		producer.wantThrottle("Produce v3", resp.ThrottleMillis, 40_000, 100_000)
	})
}

func TestAProducerWithoutAcksIsHeldToo(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, producer := c.newTopic(1), c.withQuota(produceRate, throttledRate)
		req, sent := produceRequest(newest(kmsg.Produce), topic, 0, batchOfSize(overdraftBytes).encode()), time.Now()
		req.Acks = 0
		producer.write(producer.frame(req))
		producer.wantHeldUntil(sent.Add(1900 * time.Millisecond))
	})
}

func TestAThrottledFetchIsEmpty(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, consumer := c.newTopic(1), c.withQuota("consumer_byte_rate", throttledRate)
		for offset := range int64(3) {
			c.wantStoredAt("Produce", c.produce(topic, batchOfSize(9*throttledRate)), offset)
		}
		fetch := func(by *client, offset int64, session, epoch int32) *kmsg.FetchResponse {
			req := fetchRequest(newest(kmsg.Fetch), topic.fetchFrom(0, offset))
			req.SessionID, req.SessionEpoch = session, epoch
			req.Topics[0].Partitions[0].PartitionMaxBytes = 9 * throttledRate
			return call(by, req)
		}
		first := fetch(consumer, 0, 0, 0)
		equal(c, "batches within the burst", len(c.decodeBatches(c.onlyFetched(first).RecordBatches)), 1)
		equal(c, "the first throttle time", first.ThrottleMillis, 0)

		incremental := fetch(consumer, 1, first.SessionID, 1)
		consumer.wantThrottle("an incremental Fetch", incremental.ThrottleMillis, 1000, 10_100)
		equal(c, "error, topics and session", []int32{int32(incremental.ErrorCode), int32(len(incremental.Topics)), incremental.SessionID}, []int32{0, 0, first.SessionID})

		full := fetch(consumer.another(), 1, 0, 0)
		consumer.wantThrottle("a full Fetch", full.ThrottleMillis, 1000, 10_100)
		equal(c, "error, topics and session", []int32{int32(full.ErrorCode), int32(len(full.Topics)), full.SessionID}, []int32{0, 0, 0})
	})
}

func TestRequestTimeIsThrottledForAtMostAWindow(t *testing.T) {
	standard.run(t, func(c *client) {
		busy := c.withQuota("request_percentage", 0.00001)
		var throttle int32
		var sent time.Time
		c.eventually("a throttle", func() bool {
			sent = time.Now()
			throttle = call(busy, &kmsg.ListGroupsRequest{Version: 4}).ThrottleMillis
			return throttle > 0
		})
		busy.wantThrottle("ListGroups", throttle, 1, 1000)
		busy.wantHeldUntil(sent.Add(time.Duration(throttle) * time.Millisecond))
	})
}

func TestPartitionChangesOverTheQuotaAreRefusedByVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		// The burst is 1.1 partitions, and each one more takes 10 s to pay for.
		admin, old := c.withQuota("controller_mutation_rate", 0.1), c.newTopic(1)
		first, second := freshName(), freshName()
		created := call(admin, createTopicsRequest(7, topicSpec(first, 10), topicSpec(second, 1), topicSpec(old.name, 1)))
		codes := map[string]int16{}
		for _, topic := range created.Topics {
			codes[topic.Topic] = topic.ErrorCode
		}
		equal(c, "codes", codes, map[string]int16{first: 0, second: kerr.ThrottlingQuotaExceeded.Code, old.name: kerr.TopicAlreadyExists.Code})
		admin.wantThrottle("CreateTopics", created.ThrottleMillis, 60_000, 89_001)
		c.wantNoTopic(second)

		for _, refusing := range []bool{true, false} {
			version := func(firstStrict int16) int16 {
				return map[bool]int16{true: firstStrict, false: firstStrict - 1}[refusing]
			}
			check := func(api string, code int16, throttle int32) {
				equal(c, api+" is refused", kerr.ErrorForCode(code) != nil, refusing)
				equal(c, api+" is refused for the quota", code == kerr.ThrottlingQuotaExceeded.Code, refusing)
				admin.wantThrottle(api, throttle, 1000, math.MaxInt32)
			}
			made := call(admin.another(), createTopicsRequest(version(6), topicSpec(second, 1)))
			check("CreateTopics", only(c, made.Topics).ErrorCode, made.ThrottleMillis)
			grown := call(admin.another(), createPartitionsRequest(version(3), old, 2))
			check("CreatePartitions", only(c, grown.Topics).ErrorCode, grown.ThrottleMillis)
			deleted := call(admin.another(), &kmsg.DeleteTopicsRequest{Version: version(5), TimeoutMillis: forever, TopicNames: []string{old.name}})
			check("DeleteTopics", only(c, deleted.Topics).ErrorCode, deleted.ThrottleMillis)
		}
	})
}
