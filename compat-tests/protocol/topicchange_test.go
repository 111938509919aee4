package protocol

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// createPartitionsRequest takes the replicas of each new partition, or none to leave them to the broker.
func createPartitionsRequest(version int16, of topic, count int32, replicas ...[]int32) *kmsg.CreatePartitionsRequest {
	entry := kmsg.CreatePartitionsRequestTopic{Topic: of.name, Count: count}
	for _, brokers := range replicas {
		entry.Assignment = append(entry.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: brokers})
	}
	return &kmsg.CreatePartitionsRequest{Version: version, TimeoutMillis: forever, Topics: []kmsg.CreatePartitionsRequestTopic{entry}}
}

func TestCreatePartitionsAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		c.eachVersion(kmsg.CreatePartitions, func(c *client, version int16) {
			topic := c.newTopic(1)
			c.fill(topic, 0, "a")
			for _, req := range []*kmsg.CreatePartitionsRequest{
				createPartitionsRequest(version, topic, 2),
				createPartitionsRequest(version, topic, 3, []int32{nodeID}),
			} {
				equal(c, "answer", call(c, req).Topics, []kmsg.CreatePartitionsResponseTopic{{Topic: topic.name}})
				c.waitForPartitions(topic.name, req.Topics[0].Count)
			}
			c.fill(topic, 2, "b")
			equal(c, "old partition", c.values(c.read(topic, 0, 0)), []string{"a"})
		})
	})
}

func TestCreatePartitionsChangesNothingWhenRefusedOrValidating(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(2)
		repeated, validating := createPartitionsRequest(3, topic, 3), createPartitionsRequest(3, topic, 3)
		repeated.Topics = append(repeated.Topics, repeated.Topics[0])
		validating.ValidateOnly = true
		for name, test := range map[string]struct {
			req  *kmsg.CreatePartitionsRequest
			want *kerr.Error
		}{
			"same count":           {createPartitionsRequest(3, topic, 2), kerr.InvalidPartitions},
			"lower count":          {createPartitionsRequest(3, topic, 1), kerr.InvalidPartitions},
			"unknown topic":        {createPartitionsRequest(3, unknownTopic(), 2), kerr.UnknownTopicOrPartition},
			"too few assignments":  {createPartitionsRequest(3, topic, 4, []int32{1}), kerr.InvalidReplicaAssignment},
			"too many assignments": {createPartitionsRequest(3, topic, 3, []int32{1}, []int32{1}), kerr.InvalidReplicaAssignment},
			"unknown broker":       {createPartitionsRequest(3, topic, 3, []int32{9}), kerr.InvalidReplicaAssignment},
			"repeated topic":       {repeated, kerr.InvalidRequest},
			"validate only":        {validating, nil},
		} {
			c.wantCode(name, only(c, call(c, test.req).Topics).ErrorCode, test.want)
		}
		c.catchUp()
		c.waitForPartitions(topic.name, 2)
	})
}

type deletion = kmsg.DeleteTopicsRequestTopic

func (c *client) deleteTopics(version int16, topics ...deletion) []kmsg.DeleteTopicsResponseTopic {
	c.Helper()
	req := &kmsg.DeleteTopicsRequest{Version: version, TimeoutMillis: forever, Topics: topics}
	for _, topic := range topics {
		req.TopicNames = append(req.TopicNames, text(topic.Topic))
	}
	return call(c, req).Topics
}

func (c *client) deleteTopic(t topic) {
	c.Helper()
	c.mustSucceed("DeleteTopics", only(c, c.deleteTopics(6, deletion{Topic: &t.name})).ErrorCode)
	c.wantNoTopic(t.name)
}

func TestDeleteTopicsAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		c.eachVersion(kmsg.DeleteTopics, func(c *client, version int16) {
			topic := c.newTopic(1)
			equal(c, "answer", c.deleteTopics(version, deletion{Topic: &topic.name}), []kmsg.DeleteTopicsResponseTopic{{
				Topic: &topic.name, TopicID: since(version, 6, topic.id, [16]byte{}),
			}})
			c.wantNoTopic(topic.name)
			again := only(c, c.deleteTopics(version, deletion{Topic: &topic.name}))
			c.wantCode("the same again", again.ErrorCode, kerr.UnknownTopicOrPartition)
		})
	})
}

func TestDeleteTopicsTakesANameOrAnID(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		byName, byID := deletion{Topic: &topic.name}, deletion{TopicID: topic.id}
		for name, entries := range map[string][]deletion{
			"name and id":        {{Topic: &topic.name, TopicID: topic.id}},
			"neither":            {{}},
			"name twice":         {byName, byName},
			"id twice":           {byID, byID},
			"by name, and by id": {byName, byID},
		} {
			c.wantCode(name, only(c, c.deleteTopics(6, entries...)).ErrorCode, kerr.InvalidRequest)
		}
		equal(c, "by id", c.deleteTopics(6, byID), []kmsg.DeleteTopicsResponseTopic{{Topic: &topic.name, TopicID: topic.id}})
		c.wantCode("unknown id", only(c, c.deleteTopics(6, byID)).ErrorCode, kerr.UnknownTopicID)
	})
}

func TestRecreatedTopicKeepsNothingOfTheOldOne(t *testing.T) {
	standard.run(t, func(c *client) {
		old := c.newTopic(2, "retention.ms=123456")
		b := newBatch("old").from(c.newProducerID(), 0, 0)
		c.wantStoredAt("Produce", c.produce(old, b), 0)
		c.deleteTopic(old)

		fresh := c.newTopicNamed(old.name, 1)
		equal(c, "source of retention.ms", c.config(fresh.resource(), "retention.ms").Source, fromDefault)
		c.wantRefused("Produce to the old id", c.produce(old, newBatch("a")), kerr.UnknownTopicID)
		c.wantFetchError("Fetch from the old id", c.fetch(13, old.fetchFrom(0, 0)), kerr.UnknownTopicID)
		b.records[0].Value = []byte("new")
		c.wantStoredAt("the same sequence", c.produce(fresh, b), 0)
		equal(c, "log", c.values(c.read(fresh, 0, 0)), []string{"new"})
	})
}
