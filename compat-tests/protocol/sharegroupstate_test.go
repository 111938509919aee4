package protocol

import (
	"encoding/hex"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type (
	writtenSpan = kmsg.WriteShareGroupStateRequestTopicPartitionStateBatch
	storedSpan  = kmsg.ReadShareGroupStateResponseTopicPartitionStateBatch
)

func (s *sharer) initializeState(stateEpoch int32, start int64) int16 {
	s.Helper()
	resp := call(s.client, &kmsg.InitializeShareGroupStateRequest{GroupID: s.group, Topics: []kmsg.InitializeShareGroupStateRequestTopic{{
		TopicID: s.topic.id, Partitions: []kmsg.InitializeShareGroupStateRequestTopicPartition{{StateEpoch: stateEpoch, StartOffset: start}},
	}}})
	return only(s.client, only(s.client, resp.Topics).Partitions).ErrorCode
}

func (s *sharer) readState(leaderEpoch int32) kmsg.ReadShareGroupStateResponseTopicPartition {
	s.Helper()
	resp := call(s.client, &kmsg.ReadShareGroupStateRequest{GroupID: s.group, Topics: []kmsg.ReadShareGroupStateRequestTopic{{
		TopicID: s.topic.id, Partitions: []kmsg.ReadShareGroupStateRequestTopicPartition{{LeaderEpoch: leaderEpoch}},
	}}})
	return only(s.client, only(s.client, resp.Topics).Partitions)
}

// writeState starts at 11, and has 12 and 13 accepted after one delivery.
func (s *sharer) writeState(version int16, stateEpoch, leaderEpoch int32) int16 {
	s.Helper()
	resp := call(s.client, &kmsg.WriteShareGroupStateRequest{Version: version, GroupID: s.group, Topics: []kmsg.WriteShareGroupStateRequestTopic{{
		TopicID: s.topic.id, Partitions: []kmsg.WriteShareGroupStateRequestTopicPartition{{
			StateEpoch: stateEpoch, LeaderEpoch: leaderEpoch, StartOffset: 11, DeliveryCompleteCount: 2,
			StateBatches: []writtenSpan{{FirstOffset: 12, LastOffset: 13, DeliveryState: 2, DeliveryCount: 1}},
		}},
	}}})
	return only(s.client, only(s.client, resp.Topics).Partitions).ErrorCode
}

func (s *sharer) deleteState() int16 {
	s.Helper()
	resp := call(s.client, &kmsg.DeleteShareGroupStateRequest{GroupID: s.group, Topics: []kmsg.DeleteShareGroupStateRequestTopic{{
		TopicID: s.topic.id, Partitions: []kmsg.DeleteShareGroupStateRequestTopicPartition{{}},
	}}})
	return only(s.client, only(s.client, resp.Topics).Partitions).ErrorCode
}

func TestShareStateIsFencedByBothEpochsAtEveryVersion(t *testing.T) {
	tuned.run(t, func(c *client) {
		c.eachVersion(kmsg.WriteShareGroupState, func(c *client, version int16) {
			s := c.unplacedSharer()
			c.wantCode("read before initializing", s.readState(0).ErrorCode, kerr.InvalidRequest)
			c.wantCode("write before initializing", s.writeState(version, 0, 0), kerr.InvalidRequest)
			c.wantCode("initialize", s.initializeState(3, 10), nil)
			c.wantCode("initialize in an old state epoch", s.initializeState(2, 0), kerr.FencedStateEpoch)
			c.wantCode("read", s.readState(5).ErrorCode, nil)
			c.wantCode("read in an old leader epoch", s.readState(4).ErrorCode, kerr.FencedLeaderEpoch)
			c.wantCode("write in an old leader epoch", s.writeState(version, 3, 4), kerr.FencedLeaderEpoch)
			c.wantCode("write in an old state epoch", s.writeState(version, 2, 5), kerr.FencedStateEpoch)
			c.wantCode("write", s.writeState(version, 3, 5), nil)

			state := s.readState(5)
			equal(c, "start", state.StartOffset, 11)
			equal(c, "spans", state.StateBatches, []storedSpan{{FirstOffset: 12, LastOffset: 13, DeliveryState: 2, DeliveryCount: 1}})
			summary := s.summary(version)
			equal(c, "summary", []int64{int64(summary.StateEpoch), int64(summary.LeaderEpoch), summary.StartOffset, int64(summary.DeliveryCompleteCount)},
				[]int64{3, 5, 11, since[int64](version, 1, 2, -1)})

			c.wantCode("delete", s.deleteState(), nil)
			c.wantCode("delete again", s.deleteState(), nil)
			c.wantCode("read after deleting", s.readState(5).ErrorCode, kerr.InvalidRequest)
		})
	})
}

func TestFindCoordinatorChecksShareKeys(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.unplacedSharer()
		find := func(version int16, key string) int16 {
			return only(c, call(c, &kmsg.FindCoordinatorRequest{Version: version, CoordinatorType: 2, CoordinatorKeys: []string{key}}).Coordinators).ErrorCode
		}
		c.wantCode("a colon in the group id", find(6, shareKey("a:b", s.topic)), nil)
		c.wantCode("v5", find(5, shareKey(s.group, s.topic)), kerr.InvalidRequest)
		for _, key := range []string{s.group, "group:topic:0", shareKey("", s.topic), shareKey(s.group, s.topic) + "x"} {
			c.wantCode(key, find(6, key), kerr.InvalidRequest)
		}
	})
}

// stateRecords returns the values under one type of the sharer's key, in hexadecimal.
func (s *sharer) stateRecords(kind int16) (values []string) {
	s.Helper()
	const states = "__share_group_state"
	key := slices.Concat(kbin.AppendString(kbin.AppendInt16(nil, kind), s.group), s.topic.id[:], make([]byte, 4))
	for _, p := range s.describeTopic(states).Partitions {
		for _, value := range s.valuesUnder(states, p.Partition, key) {
			values = append(values, hex.EncodeToString(value))
		}
	}
	return values
}

func TestShareStateIsStoredInKafkasRecords(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.unplacedSharer()
		c.wantCode("initialize", s.initializeState(3, 10), nil)
		c.wantCode("write", s.writeState(1, 3, 0), nil)
		snapshot := only(c, s.stateRecords(0))
		const timestamps = 2 * 16
		equal(c, "snapshot without its timestamps", snapshot[:44]+snapshot[44+timestamps:],
			"0000"+"00000000"+"00000003"+"00000000"+"000000000000000a"+"01"+"01000400000000")
		equal(c, "update", only(c, s.stateRecords(1)),
			"0000"+"00000000"+"00000000"+"000000000000000b"+"02"+"000000000000000c"+"000000000000000d"+"02"+"0001"+"00"+"01000400000002")

		c.deleteTopic(s.topic)
		c.eventually("the deleted topic's state has a tombstone", func() bool { return slices.Contains(s.stateRecords(0), "") })
	})
}
