package protocol

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type topic struct {
	name string
	id   [16]byte
}

func unknownTopic() topic { return topic{freshName(), freshID()} }

// topicSpec takes configs as key=value.
func topicSpec(name string, partitions int32, configs ...string) kmsg.CreateTopicsRequestTopic {
	spec := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: 1}
	for _, config := range configs {
		key, value := splitConfig(config)
		spec.Configs = append(spec.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: value})
	}
	return spec
}

func createTopicsRequest(version int16, specs ...kmsg.CreateTopicsRequestTopic) *kmsg.CreateTopicsRequest {
	return &kmsg.CreateTopicsRequest{Version: version, TimeoutMillis: forever, Topics: specs}
}

func (c *client) createTopic(spec kmsg.CreateTopicsRequestTopic) kmsg.CreateTopicsResponseTopic {
	c.Helper()
	return only(c, call(c, createTopicsRequest(7, spec)).Topics)
}

// newTopic creates a topic with a fresh name, and waits until it serves.
func (c *client) newTopic(partitions int32, configs ...string) topic {
	c.Helper()
	return c.newTopicNamed(freshName(), partitions, configs...)
}

func (c *client) newTopicNamed(name string, partitions int32, configs ...string) topic {
	c.Helper()
	created := c.createTopic(topicSpec(name, partitions, configs...))
	c.mustSucceed("CreateTopics", created.ErrorCode)
	c.waitForPartitions(name, partitions)
	return topic{name, created.TopicID}
}

// waitForPartitions waits until count partitions serve, and checks that there are no more.
func (c *client) waitForPartitions(name string, count int32) {
	c.Helper()
	for partition := range count {
		c.eventually("the partition has a leader", func() bool {
			return c.onlyListed(call(c, listOffsetsRequest(7, topic{name: name}, partition, latest))).ErrorCode == 0
		})
	}
	c.finishChanges() // Kafka's coordinators learn of a partition after its log does.
	equal(c, "partitions", len(c.describeTopic(name).Partitions), int(count))
}

// finishChanges returns once all parts of the broker have acted on each change that it has begun to show.
// It makes another change and waits to see that, since a broker takes them in order.
func (c *client) finishChanges() {
	c.Helper()
	const key, value = "consumer.heartbeat.interval.ms", "6000"
	of := groupResource(freshName())
	c.mustSucceed("IncrementalAlterConfigs", c.editConfigs(of, set(key+"="+value)))
	c.waitForConfig(of, key, setting{value, fromGroup})
}

// catchUp returns once the broker has acted on every earlier change to the cluster's metadata.
func (c *client) catchUp() {
	c.Helper()
	c.finishChanges() // After this it shows them, but may have taken them in one step with this one.
	c.finishChanges()
}

func (c *client) wantNoTopic(name string) {
	c.Helper()
	c.catchUp()
	c.wantCode("Metadata of "+name, c.describeTopic(name).ErrorCode, kerr.UnknownTopicOrPartition)
}

func TestCreateTopicsAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		c.eachVersion(kmsg.CreateTopics, func(c *client, version int16) {
			name := freshName()
			req := createTopicsRequest(version, topicSpec(name, 2, "retention.ms=123456"))
			got := only(c, call(c, req).Topics)
			c.mustSucceed("CreateTopics", got.ErrorCode)
			c.waitForPartitions(name, 2)
			equal(c, "retention.ms", c.config(topic{name: name}.resource(), "retention.ms"), setting{"123456", fromTopic})
			equal(c, "number of configs", len(got.Configs), since(version, 5, len(topicConfigs), 0))
			got.Configs = nil
			equal(c, "answer", got, kmsg.CreateTopicsResponseTopic{
				Topic:             name,
				TopicID:           since(version, 7, c.describeTopic(name).TopicID, [16]byte{}),
				NumPartitions:     since[int32](version, 5, 2, -1),
				ReplicationFactor: since[int16](version, 5, 1, -1),
			})
			c.wantCode("the same again", only(c, call(c, req).Topics).ErrorCode, kerr.TopicAlreadyExists)
		})
	})
}

func TestCreateTopicsReportsTheDefaultsThatItUsed(t *testing.T) {
	tuned.run(t, func(c *client) {
		spec := topicSpec(freshName(), -1, "cleanup.policy=compact")
		spec.ReplicationFactor = -1
		got := c.createTopic(spec)
		c.mustSucceed("CreateTopics", got.ErrorCode)
		equal(c, "partitions", got.NumPartitions, tunedPartitions)
		equal(c, "replication factor", got.ReplicationFactor, 1)
		c.waitForPartitions(spec.Topic, tunedPartitions)

		reported := map[string]setting{}
		for _, config := range got.Configs {
			reported[config.Name] = setting{text(config.Value), kmsg.ConfigSource(config.Source)}
		}
		equal(c, "cleanup.policy", reported["cleanup.policy"], setting{"compact", fromTopic})
		equal(c, "retention.ms", reported["retention.ms"], setting{"360000000", fromFile})
		equal(c, "segment.bytes", reported["segment.bytes"], setting{"1073741824", fromDefault})
	})
}

func TestTopicNames(t *testing.T) {
	standard.run(t, func(c *client) {
		padded := func(length int) string { return (freshName() + strings.Repeat("x", length))[:length] }
		for _, name := range []string{"", ".", "..", "a/b", "a b", "é", "a\x00", padded(250)} {
			c.wantCode("name "+name, c.createTopic(topicSpec(name, 1)).ErrorCode, kerr.InvalidTopicException)
		}
		c.wantCode("the metadata log's name", c.createTopic(topicSpec("__cluster_metadata", 1)).ErrorCode, kerr.InvalidRequest)

		stem := freshName()
		for _, name := range []string{padded(249), stem + ".b", stem + "-b", "__" + stem} {
			c.fill(c.newTopicNamed(name, 1), 0, "a")
		}
		c.wantCode("underscore in place of a dot", c.createTopic(topicSpec(stem+"_b", 1)).ErrorCode, kerr.InvalidTopicException)
	})
}

func TestCreateTopicsRefusesARepeatedName(t *testing.T) {
	standard.run(t, func(c *client) {
		twice, once := topicSpec(freshName(), 1), topicSpec(freshName(), 1)
		resp := call(c, createTopicsRequest(7, twice, once, twice))
		equal(c, "entries", len(resp.Topics), 2)
		for _, got := range resp.Topics {
			c.wantCode("CreateTopics", got.ErrorCode, map[string]*kerr.Error{twice.Topic: kerr.InvalidRequest}[got.Topic])
		}
		c.wantNoTopic(twice.Topic)
		c.waitForPartitions(once.Topic, 1)
	})
}

func TestCreateTopicsChecksCountsAndAssignments(t *testing.T) {
	standard.run(t, func(c *client) {
		type assignment = map[int32][]int32
		name := freshName()
		create := func(partitions int32, factor int16, replicas assignment) int16 {
			spec := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: factor}
			for partition, brokers := range replicas {
				spec.ReplicaAssignment = append(spec.ReplicaAssignment,
					kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: partition, Replicas: brokers})
			}
			return c.createTopic(spec).ErrorCode
		}
		c.wantCode("0 partitions", create(0, 1, nil), kerr.InvalidPartitions)
		c.wantCode("-2 partitions", create(-2, 1, nil), kerr.InvalidPartitions)
		c.wantCode("a million partitions", create(1_000_000, 1, nil), kerr.PolicyViolation)
		c.wantCode("factor 0", create(1, 0, nil), kerr.InvalidReplicationFactor)
		c.wantCode("factor -2", create(1, -2, nil), kerr.InvalidReplicationFactor)
		c.wantCode("factor 2", create(1, 2, nil), kerr.InvalidReplicationFactor)
		c.wantCode("assignment and count", create(1, -1, assignment{0: {1}}), kerr.InvalidRequest)
		c.wantCode("assignment and factor", create(-1, 1, assignment{0: {1}}), kerr.InvalidRequest)
		for what, replicas := range map[string]assignment{
			"unknown broker":     {0: {9}},
			"repeated broker":    {0: {1, 1}},
			"no broker":          {0: {}},
			"no partition 0":     {1: {1}},
			"gap in the numbers": {0: {1}, 2: {1}},
		} {
			c.wantCode(what, create(-1, -1, replicas), kerr.InvalidReplicaAssignment)
		}
		c.mustSucceed("good assignment", create(-1, -1, assignment{0: {1}, 1: {1}}))
		c.waitForPartitions(name, 2)
	})
}

func TestCreateTopicsChecksConfigs(t *testing.T) {
	standard.run(t, func(c *client) {
		name := freshName()
		for _, config := range append(badTopicConfigs(), "retention.ms") {
			c.wantCode(config, c.createTopic(topicSpec(name, 1, config)).ErrorCode, kerr.InvalidConfig)
		}
		c.wantNoTopic(name)
	})
}

func TestCreateTopicsCanOnlyValidate(t *testing.T) {
	standard.run(t, func(c *client) {
		name := freshName()
		req := createTopicsRequest(7, topicSpec(name, 4))
		req.ValidateOnly = true
		got := only(c, call(c, req).Topics)
		c.wantCode("valid", got.ErrorCode, nil)
		equal(c, "partitions", got.NumPartitions, 4)
		req.Topics[0].ReplicationFactor = 2
		c.wantCode("invalid", only(c, call(c, req).Topics).ErrorCode, kerr.InvalidReplicationFactor)
		c.wantNoTopic(name)
	})
}
