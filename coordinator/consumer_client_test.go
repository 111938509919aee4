package coordinator

import (
	"bytes"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/assign"
	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard/shardtest"
	"github.com/klamm-broker/klamm/wire"
)

// The defaults of consumer and share groups.
const (
	memberSession      = 45 * time.Second
	assignmentInterval = time.Second
)

// beater plays a member of the consumer group "g". It sends all fields each time.
type beater struct {
	r     *rig
	req   kmsg.ConsumerGroupHeartbeatRequest
	owned assign.Set // what it reports
	told  assign.Set // its latest assignment

	mayDescribe func(topic string) bool
}

func (r *rig) beater(id string, topics ...string) *beater {
	return &beater{r: r, req: kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: "g", MemberID: id, RebalanceTimeoutMillis: int32(rebalanceTimeout.Milliseconds()),
		SubscribedTopicNames: append([]string{}, topics...),
	}}
}

func (b *beater) send(epoch int32) *kmsg.ConsumerGroupHeartbeatResponse {
	req := b.req
	req.MemberEpoch, req.Topics = epoch, []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	for _, t := range record.ByTopic(b.owned) {
		req.Topics = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: t.ID, Partitions: t.Indexes})
	}
	return b.r.ConsumerGroupHeartbeat(b.r.t.Context(), Client{ID: "app", Host: "/127.0.0.1", MayDescribe: b.mayDescribe}, &req)
}

// hear takes new partitions at once, and gives none up.
func (b *beater) hear(resp *kmsg.ConsumerGroupHeartbeatResponse) {
	b.req.MemberEpoch, b.told = resp.MemberEpoch, nil
	for _, t := range resp.Assignment.Topics {
		for _, index := range t.Partitions {
			b.told = append(b.told, metadata.PartitionID{TopicID: t.TopicID, Index: index})
		}
	}
	b.owned = union(b.owned, b.told)
}

func union(a, b assign.Set) assign.Set {
	return slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(a, b)), assign.Compare))
}

// cling is a heartbeat after which the member does not revoke.
func (b *beater) cling() *beater {
	b.r.t.Helper()
	resp := b.send(b.req.MemberEpoch)
	wantCode(b.r.t, resp.ErrorCode, nil)
	b.hear(resp)
	return b
}

func (b *beater) beat() *beater {
	b.r.t.Helper()
	b.cling()
	b.owned = b.told
	return b
}

func (b *beater) wantOwns(count int) {
	b.r.t.Helper()
	wantEqual(b.r.t, len(b.owned), count)
}

func (b *beater) wantRefused(want *kerr.Error) {
	b.r.t.Helper()
	wantCode(b.r.t, b.send(b.req.MemberEpoch).ErrorCode, want)
}

func (r *rig) describeConsumers() kmsg.ConsumerGroupDescribeResponseGroup {
	return r.ConsumerGroupDescribe(r.t.Context(), &kmsg.ConsumerGroupDescribeRequest{Version: 1, Groups: []string{"g"}}).Groups[0]
}

// wantListed checks the type and state of each group.
func (r *rig) wantListed(want ...string) {
	r.t.Helper()
	var got []string
	for _, g := range r.ListGroups(r.t.Context(), &kmsg.ListGroupsRequest{Version: 5}).Groups {
		got = append(got, g.GroupType+" "+g.GroupState)
	}
	wantEqual(r.t, got, want)
}

// failOver reloads the groups from another log.
func (r *rig) failOver(batches []wire.Batch, faults shardtest.Faults) {
	r.t.Helper()
	r.moveTo(self + 1)
	r.logs[0] = shardtest.Log{}
	for _, b := range batches {
		if err := r.logs[0].Append(b); err != nil {
			r.t.Fatal(err)
		}
	}
	r.logs[0].SetFaults(faults)
	r.reload()
}

func (r *rig) storedRecords() (records []wire.Record) {
	r.t.Helper()
	for _, b := range r.logs[0].Batches() {
		for stored, err := range b.Records() {
			if err != nil {
				r.t.Fatal(err)
			}
			records = append(records, stored)
		}
	}
	return records
}

// compacted returns the last record of each key, each in a batch.
func (r *rig) compacted(keepTombstones bool) (batches []wire.Batch) {
	seen := make(map[string]bool)
	for _, stored := range slices.Backward(r.storedRecords()) {
		if !seen[string(stored.Key)] && (stored.Value != nil || keepTombstones) {
			var b wire.BatchBuilder
			b.Add(stored.Timestamp, stored.Key, stored.Value)
			batches = append(batches, bytes.Clone(b.Build()))
		}
		seen[string(stored.Key)] = true
	}
	slices.Reverse(batches)
	return batches
}
