package protocol

import (
	"bytes"
	"math"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	offsetsTopic      = "__consumer_offsets"
	offsetsPartitions = 50
)

// offsetsPartition applies Java's String.hashCode to a group id.
func offsetsPartition(group string) int32 {
	var hash int32
	for _, unit := range utf16.Encode([]rune(group)) {
		hash = 31*hash + int32(unit)
	}
	if hash == math.MinInt32 {
		return 0
	}
	return max(hash, -hash) % offsetsPartitions
}

// valuesUnder returns the values of a partition's records with that key, oldest first. A tombstone's is nil.
func (c *client) valuesUnder(name string, partition int32, key []byte) (values [][]byte) {
	c.Helper()
	for _, b := range c.decodeBatches(c.read(topic{name: name}, partition, 0)) {
		for _, record := range b.records {
			if bytes.Equal(record.Key, key) {
				values = append(values, record.Value)
			}
		}
	}
	return values
}

// lastValue returns the newest value under key in the group's partition of the offsets topic.
func (c *client) lastValue(group string, key []byte) []byte {
	c.Helper()
	// The tuned profile has fewer partitions, but a number that divides the default.
	partition := offsetsPartition(group) % int32(len(c.describeTopic(offsetsTopic).Partitions))
	values := c.valuesUnder(offsetsTopic, partition, key)
	if len(values) == 0 {
		c.Fatalf("no record has the key %q", key)
	}
	return values[len(values)-1]
}

func (c *client) wantRecent(what string, timestamp int64, since time.Time) {
	c.Helper()
	if now := time.Now().UnixMilli(); timestamp < since.UnixMilli() || timestamp > now {
		c.Errorf("%s is %d, want from %d to %d", what, timestamp, since.UnixMilli(), now)
	}
}

func TestOffsetsTopicIsInternalAndCompacted(t *testing.T) {
	standard.run(t, func(c *client) {
		c.newGroup()
		got := c.describeTopic(offsetsTopic)
		equal(c, "internal", got.IsInternal, true)
		equal(c, "partitions", len(got.Partitions), offsetsPartitions)
		for key, want := range map[string]string{"cleanup.policy": "compact", "segment.bytes": "104857600", "compression.type": "producer"} {
			equal(c, key, c.config(topic{name: offsetsTopic}.resource(), key), setting{want, fromTopic})
		}
	})
}

func TestCommitsAreStoredInKafkasFormat(t *testing.T) {
	standard.run(t, func(c *client) {
		// Java hashes UTF-16 code units, which differ here from both bytes and code points.
		topic, m, began := c.newTopic(1), c.newMember(freshName()+"é😀", "m"), time.Now()
		c.waitForCoordinator(m.group)
		c.mustSucceed("OffsetCommit", m.commit(topic, 42))

		key := (&kmsg.OffsetCommitKey{Version: 1, Group: m.group, Topic: topic.name}).AppendTo(nil)
		var got kmsg.OffsetCommitValue
		c.must(got.ReadFrom(c.lastValue(m.group, key)))
		c.wantRecent("commit time", got.CommitTimestamp, began)
		equal(c, "value", got, kmsg.OffsetCommitValue{
			Version: 4, Offset: 42, Metadata: "note", CommitTimestamp: got.CommitTimestamp, TopicID: topic.id,
		})

		c.deleteOffset(m.group, topic)
		equal(c, "a tombstone follows OffsetDelete", c.lastValue(m.group, key) == nil, true)
	})
}

func TestGroupsAreStoredInKafkasFormat(t *testing.T) {
	standard.run(t, func(c *client) {
		m, began := c.newMember(c.newGroup(), "m").static(), time.Now()
		m.sessionTimeout = forever + 1
		key := (&kmsg.GroupMetadataKey{Version: 2, Group: m.group}).AppendTo(nil)
		wantStored := func(want kmsg.GroupMetadataValue) {
			c.Helper()
			var got kmsg.GroupMetadataValue
			c.must(got.ReadFrom(c.lastValue(m.group, key)))
			c.wantRecent("time of the state", got.CurrentStateTimestamp, began)
			want.Version, want.ProtocolType, want.CurrentStateTimestamp = 3, m.protocolType, got.CurrentStateTimestamp
			equal(c, "value", got, want)
		}

		c.stabilize(m)
		wantStored(kmsg.GroupMetadataValue{Generation: 1, Protocol: new("range"), Leader: &m.id, Members: []kmsg.GroupMetadataValueMember{{
			MemberID: m.id, InstanceID: m.instance, ClientID: clientID, ClientHost: "/127.0.0.1",
			RebalanceTimeoutMillis: m.rebalanceTimeout, SessionTimeoutMillis: m.sessionTimeout,
			Subscription: m.metadata("range"), Assignment: m.assignment(),
		}}})
		c.wantCode("LeaveGroup", m.leave(), nil)
		wantStored(kmsg.GroupMetadataValue{Generation: 2})
		c.wantCode("DeleteGroups", c.deleteGroup(2, m.group), nil)
		equal(c, "a tombstone follows DeleteGroups", c.lastValue(m.group, key) == nil, true)
	})
}
