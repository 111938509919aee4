package coordinator

import (
	"context"
	"log/slog"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/incident"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/internal/shard/shardtest"
)

const (
	self             = 1
	sessionTimeout   = 10 * time.Second
	rebalanceTimeout = time.Minute
	retention        = 24 * time.Hour
	checkInterval    = 10 * time.Minute
)

var (
	offsetsID = [16]byte{1}
	ordersID  = [16]byte{2}
	usersID   = [16]byte{3}
)

// rig is a coordinator beside the topics "orders" and "users", of 4 partitions each.
type rig struct {
	*Coordinator
	t      testing.TB
	logs   []shardtest.Log
	image  *metadata.Image
	config config.Broker
	epoch  int32
	blamed []incident.Kind

	onStateBegin  func([]metadata.PartitionID) error
	onStateDelete func(topicID [16]byte) error
}

func newRig(t testing.TB, partitions int) *rig {
	r := &rig{t: t, logs: make([]shardtest.Log, partitions), image: metadata.Empty(), config: config.Broker{
		GroupMinSessionTimeout:        6 * time.Second,
		GroupMaxSessionTimeout:        30 * time.Minute,
		GroupMaxSize:                  math.MaxInt32,
		ConsumerAssignors:             []string{"uniform", "range"},
		ConsumerGroupMaxSize:          math.MaxInt32,
		ShareGroupMaxSize:             200,
		UpgradeGroups:                 true,
		DowngradeGroups:               true,
		OffsetMetadataMaxBytes:        4096,
		OffsetsRetention:              retention,
		OffsetsRetentionCheckInterval: checkInterval,
		OffsetsCommitTimeout:          5 * time.Second,
	}}
	r.Coordinator = New(Options{
		NodeID: self,
		Open:   func(id metadata.PartitionID, _ int32) (shard.Log, error) { return &r.logs[id.Index], nil },
		Logger: strictLogger(t),

		Rebalanced:       func(cause incident.Rebalance) { r.blamed = append(r.blamed, cause.Kind) },
		BeginShareState:  func(_ context.Context, _ string, ids []metadata.PartitionID) error { return r.onStateBegin(ids) },
		DeleteShareState: func(_ context.Context, _ string, id [16]byte) error { return r.onStateDelete(id) },
	})
	t.Cleanup(r.Close)
	r.apply(metadata.FeatureRecord{Name: metadata.GroupVersion, Level: 1})
	r.createTopic("orders", ordersID, 4)
	r.createTopic("users", usersID, 4)
	r.createTopic(metadata.OffsetsTopic, offsetsID, partitions)
	return r
}

// failOnError turns the log line of a recovered panic into a failed test.
type failOnError struct{ t testing.TB }

func (f failOnError) Write(line []byte) (int, error) {
	f.t.Errorf("%s", line)
	return len(line), nil
}

func strictLogger(t testing.TB) *slog.Logger {
	return slog.New(slog.NewTextHandler(failOnError{t}, &slog.HandlerOptions{Level: slog.LevelError}))
}

// run tests a coordinator that has all groups in one partition, on a fake clock.
func run(t *testing.T, test func(t *testing.T, r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newRig(t, 1)) })
}

// apply also publishes changes to r.config.
func (r *rig) apply(records ...metadata.Record) {
	r.t.Helper()
	im, err := r.image.Apply(r.image.Index()+1, records)
	if err != nil {
		r.t.Fatal(err)
	}
	r.image = im
	r.Apply(im, new(r.config))
}

func partitionRecord(topic [16]byte, index int, leader, epoch int32) metadata.Record {
	return metadata.PartitionRecord{
		ID:        metadata.PartitionID{TopicID: topic, Index: int32(index)},
		Partition: metadata.Partition{Leader: leader, LeaderEpoch: epoch, Replicas: []int32{leader}, ISR: []int32{leader}},
	}
}

func (r *rig) createTopic(name string, id [16]byte, partitions int) {
	records := []metadata.Record{metadata.TopicRecord{Name: name, ID: id}}
	for i := range partitions {
		records = append(records, partitionRecord(id, i, self, 0))
	}
	r.apply(records...)
}

// moveTo gives partition 0 of the offsets topic to a broker.
func (r *rig) moveTo(broker int32) {
	synctest.Wait()
	r.epoch++
	r.apply(partitionRecord(offsetsID, 0, broker, r.epoch))
	synctest.Wait()
}

func (r *rig) reload() { r.moveTo(self) }

// pass lets time go by, and the work that it causes finish.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// begin starts a call, and lets it get as far as it can.
func begin[T any](call func() T) <-chan T {
	answer := make(chan T, 1)
	go func() { answer <- call() }()
	synctest.Wait()
	return answer
}

func wantWaiting[T any](t testing.TB, answer <-chan T) {
	t.Helper()
	synctest.Wait()
	if len(answer) > 0 {
		t.Fatalf("answered early: %+v", <-answer)
	}
}

func wantCode(t testing.TB, got int16, want *kerr.Error) {
	t.Helper()
	if kerr.TypedErrorForCode(got) != want {
		t.Fatalf("got error %d (%v), want %v", got, kerr.ErrorForCode(got), want)
	}
}

func wantEqual[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreTypes(kmsg.Tags{}), cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func (r *rig) describe(group string) kmsg.DescribeGroupsResponseGroup {
	return r.DescribeGroups(r.t.Context(), &kmsg.DescribeGroupsRequest{Version: 5, Groups: []string{group}}).Groups[0]
}

func (r *rig) wantGroup(group, state string, members int) {
	r.t.Helper()
	synctest.Wait()
	if d := r.describe(group); d.State != state || len(d.Members) != members {
		r.t.Fatalf("group %q is %q with %d members (error %d), want %q with %d", group, d.State, len(d.Members), d.ErrorCode, state, members)
	}
}

// commitRequest commits one offset from outside the group.
func commitRequest(version int16, group, topic string, partition int32, offset int64) *kmsg.OffsetCommitRequest {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Version, req.Group = version, group
	req.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: partition, Offset: offset, LeaderEpoch: -1}}}}
	return req
}

// commit returns the code of the request's first partition.
func (r *rig) commit(req *kmsg.OffsetCommitRequest) int16 {
	return r.OffsetCommit(r.t.Context(), req).Topics[0].Partitions[0].ErrorCode
}

func (r *rig) mustCommit(group, topic string, partition int32, offset int64) {
	r.t.Helper()
	wantCode(r.t, r.commit(commitRequest(8, group, topic, partition, offset)), nil)
}

func fetchRequest(version int16, group, topic string, partitions ...int32) *kmsg.OffsetFetchRequest {
	return &kmsg.OffsetFetchRequest{Version: version, Group: group, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: partitions}}}
}

func (r *rig) wantOffset(group, topic string, partition int32, want int64) {
	r.t.Helper()
	resp := r.OffsetFetch(r.t.Context(), fetchRequest(7, group, topic, partition))
	wantCode(r.t, resp.ErrorCode, nil)
	wantEqual(r.t, resp.Topics[0].Partitions[0].Offset, want)
}
