package protocol

import (
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

const (
	ackGap int8 = iota
	ackAccept
	ackRelease
	ackReject
	ackRenew
)

type (
	shareAck     = kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch
	shareFetched = kmsg.ShareFetchResponseTopicPartition
)

// held is a run of acquired records.
type held struct {
	First, Last int64
	Deliveries  int16
}

func acks(first, last int64, types ...int8) shareAck {
	return shareAck{FirstOffset: first, LastOffset: last, AcknowledgeTypes: types}
}

// sharer is a share consumer of one topic's partition 0, with a connection of its own.
type sharer struct {
	*client
	group, id string
	topic     topic
	version   int16
	epoch     int32 // of its next request
}

func shareKey(group string, of topic) string {
	return fmt.Sprintf("%s:%s:0", group, base64.RawURLEncoding.EncodeToString(of.id[:]))
}

// unplacedSharer has a fresh topic, and a fresh group with these settings and no state.
func (c *client) unplacedSharer(configs ...string) *sharer {
	c.Helper()
	s := &sharer{client: c.another(), group: c.newGroup(), id: freshName(), topic: c.newTopic(1), version: 2}
	for _, config := range configs {
		c.mustSucceed("setting "+config, c.editConfigs(groupResource(s.group), set(config)))
		c.catchUp()
	}
	c.eventually("the share coordinator is ready", func() bool {
		find := &kmsg.FindCoordinatorRequest{Version: 6, CoordinatorType: 2, CoordinatorKeys: []string{shareKey(s.group, s.topic)}}
		return only(c, call(c, find).Coordinators).ErrorCode == 0 && s.summary(1).ErrorCode == 0
	})
	return s
}

// newSharer's group starts at offset 0.
func (c *client) newSharer(configs ...string) *sharer {
	c.Helper()
	s := c.unplacedSharer(configs...)
	s.moveTo(0)
	return s
}

// colleague is another member of the same group.
func (s *sharer) colleague() *sharer {
	return &sharer{client: s.another(), group: s.group, id: freshName(), topic: s.topic, version: s.version}
}

func (s *sharer) put(values ...string) {
	s.Helper()
	s.mustSucceed("Produce", s.produce(s.topic, newBatch(values...)).ErrorCode)
}

func shareGroupBeat(group, id string, epoch int32, topics ...string) *kmsg.ShareGroupHeartbeatRequest {
	return &kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: group, MemberID: id, MemberEpoch: epoch, SubscribedTopicNames: topics}
}

// joinShareGroup returns the member's epoch once it has that many partitions of a topic.
func (c *client) joinShareGroup(group, id string, of topic, count int) (epoch int32) {
	c.Helper()
	complete := func(t kmsg.ShareGroupHeartbeatResponseAssignmentTopicPartition) bool {
		return t.TopicID == of.id && len(t.Partitions) == count
	}
	c.eventually(id+" has its partitions", func() bool {
		resp := call(c, shareGroupBeat(group, id, epoch, of.name))
		c.mustSucceed("ShareGroupHeartbeat", resp.ErrorCode)
		epoch = resp.MemberEpoch
		return resp.Assignment != nil && slices.ContainsFunc(resp.Assignment.TopicPartitions, complete)
	})
	return epoch
}

// enrol joins the group, and returns once the partition is assigned.
func (s *sharer) enrol() {
	s.Helper()
	s.joinShareGroup(s.group, s.id, s.topic, 1)
}

func (s *sharer) nextEpoch() int32 {
	s.epoch++
	return s.epoch - 1
}

// fetchRequest does not wait.
func (s *sharer) fetchRequest(list ...shareAck) *kmsg.ShareFetchRequest {
	var partition kmsg.ShareFetchRequestTopicPartition
	for _, a := range list {
		partition.AcknowledgementBatches = append(partition.AcknowledgementBatches, kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch(a))
	}
	return &kmsg.ShareFetchRequest{
		Version: s.version, GroupID: &s.group, MemberID: &s.id, ShareSessionEpoch: s.nextEpoch(),
		MinBytes: 1, MaxBytes: 1 << 20, MaxRecords: 500, BatchSize: 500,
		Topics: []kmsg.ShareFetchRequestTopic{{TopicID: s.topic.id, Partitions: []kmsg.ShareFetchRequestTopicPartition{partition}}},
	}
}

func (s *sharer) waitingRequest(list ...shareAck) *kmsg.ShareFetchRequest {
	req := s.fetchRequest(list...)
	req.MaxWaitMillis = forever
	return req
}

func (s *sharer) onlyShared(resp *kmsg.ShareFetchResponse) shareFetched {
	s.Helper()
	s.mustSucceed("ShareFetch", resp.ErrorCode)
	return only(s.client, only(s.client, resp.Topics).Partitions)
}

func (s *sharer) heldIn(resp *kmsg.ShareFetchResponse) (runs []held) {
	s.Helper()
	s.mustSucceed("ShareFetch", resp.ErrorCode)
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			s.mustSucceed("ShareFetch of a partition", p.ErrorCode)
			s.mustSucceed("acknowledgement in a ShareFetch", p.AcknowledgeErrorCode)
			for _, a := range p.AcquiredRecords {
				runs = append(runs, held{a.FirstOffset, a.LastOffset, a.DeliveryCount})
			}
		}
	}
	return runs
}

// wantHeld fetches until records come, since Kafka may answer a long poll with none.
func (s *sharer) wantHeld(want ...held) shareFetched {
	s.Helper()
	return s.wantHeldWith(func(*kmsg.ShareFetchRequest) {}, want...)
}

func (s *sharer) wantHeldWith(change func(*kmsg.ShareFetchRequest), want ...held) shareFetched {
	s.Helper()
	var resp *kmsg.ShareFetchResponse
	s.eventually("records are acquired", func() bool {
		req := s.fetchRequest()
		req.MaxWaitMillis = 500
		change(req)
		resp = call(s.client, req)
		return len(s.heldIn(resp)) > 0
	})
	equal(s.client, "acquired records", s.heldIn(resp), want)
	return s.onlyShared(resp)
}

// openEmpty opens a session on a partition with nothing to deliver, and returns the answer about that.
// Kafka leaves out a partition that it has not loaded by the end of the wait.
func (s *sharer) openEmpty() shareFetched {
	s.Helper()
	var resp *kmsg.ShareFetchResponse
	s.eventually("the partition has loaded", func() bool {
		s.epoch = 0
		req := s.fetchRequest()
		req.MaxWaitMillis = int32(quiet.Milliseconds())
		resp = call(s.client, req)
		equal(s.client, "acquired records", s.heldIn(resp), nil)
		return len(resp.Topics) > 0 || s.cluster.Kind != broker.Kafka
	})
	return s.onlyShared(resp)
}

func (s *sharer) wantNothing() {
	s.Helper()
	req := s.fetchRequest()
	req.MaxWaitMillis = int32(quiet.Milliseconds())
	equal(s.client, "acquired records", s.heldIn(call(s.client, req)), nil)
}

func (s *sharer) ackRequest(list ...shareAck) *kmsg.ShareAcknowledgeRequest {
	return &kmsg.ShareAcknowledgeRequest{
		Version: s.version, GroupID: &s.group, MemberID: &s.id, ShareSessionEpoch: s.nextEpoch(),
		Topics: []kmsg.ShareAcknowledgeRequestTopic{{
			TopicID: s.topic.id, Partitions: []kmsg.ShareAcknowledgeRequestTopicPartition{{AcknowledgementBatches: list}},
		}},
	}
}

func (s *sharer) ackCode(req *kmsg.ShareAcknowledgeRequest) int16 {
	s.Helper()
	resp := call(s.client, req)
	s.mustSucceed("ShareAcknowledge", resp.ErrorCode)
	return only(s.client, only(s.client, resp.Topics).Partitions).ErrorCode
}

func (s *sharer) ack(list ...shareAck) {
	s.Helper()
	s.mustSucceed("acknowledgement", s.ackCode(s.ackRequest(list...)))
}

func (s *sharer) wantAckRefused(what string, want *kerr.Error, list ...shareAck) {
	s.Helper()
	s.wantCode(what, s.ackCode(s.ackRequest(list...)), want)
}

func (s *sharer) closeSession() {
	s.Helper()
	req := s.ackRequest()
	req.ShareSessionEpoch, req.Topics, s.epoch = -1, nil, 0
	s.mustSucceed("closing the session", call(s.client, req).ErrorCode)
}

func (s *sharer) moveRequest(name string, partition int32, offset int64) *kmsg.AlterShareGroupOffsetsRequest {
	return &kmsg.AlterShareGroupOffsetsRequest{GroupID: s.group, Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{{
		Topic: name, Partitions: []kmsg.AlterShareGroupOffsetsRequestTopicPartition{{Partition: partition, StartOffset: offset}},
	}}}
}

func (s *sharer) moveTo(offset int64) {
	s.Helper()
	resp := call(s.client, s.moveRequest(s.topic.name, 0, offset))
	s.mustSucceed("AlterShareGroupOffsets", resp.ErrorCode)
	s.mustSucceed("AlterShareGroupOffsets of a partition", only(s.client, only(s.client, resp.Topics).Partitions).ErrorCode)
}

func (s *sharer) summary(version int16) kmsg.ReadShareGroupStateSummaryResponseTopicPartition {
	s.Helper()
	resp := call(s.client, &kmsg.ReadShareGroupStateSummaryRequest{Version: version, GroupID: s.group, Topics: []kmsg.ReadShareGroupStateSummaryRequestTopic{{
		TopicID: s.topic.id, Partitions: []kmsg.ReadShareGroupStateSummaryRequestTopicPartition{{}},
	}}})
	return only(s.client, only(s.client, resp.Topics).Partitions)
}

// finished counts the records whose outcome is stored. Kafka stores a start one write late.
func (s *sharer) finished() int64 {
	s.Helper()
	summary := s.summary(1)
	return summary.StartOffset + int64(summary.DeliveryCompleteCount)
}
