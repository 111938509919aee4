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

// lastValue returns the newest value under key in the group's partition of the offsets topic.
// It is nil for a tombstone.
func (c *client) lastValue(group string, key []byte) (value []byte) {
	c.Helper()
	found := false
	for _, b := range c.decodeBatches(c.read(topic{name: offsetsTopic}, offsetsPartition(group), 0)) {
		for _, record := range b.records {
			if bytes.Equal(record.Key, key) {
				value, found = record.Value, true
			}
		}
	}
	if !found {
		c.Fatalf("no record has the key %q", key)
	}
	return value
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
