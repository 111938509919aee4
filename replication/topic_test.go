package replication_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/log"
	"github.com/klamm-broker/klamm/replication"
	"github.com/klamm-broker/klamm/wire"
)

// topic is one partition of a topic, as clients and operators use it.
type topic struct {
	*cluster
	name string
	id   metadata.PartitionID
}

// withTopic runs a test on four brokers, of which 1 leads a topic that 2 and 3 follow,
// with min.insync.replicas=2.
func withTopic(t *testing.T, test func(*testing.T, *topic)) {
	withCluster(t, 4, nil, func(t *testing.T, c *cluster) {
		test(t, c.create("t", settings{"min.insync.replicas": "2"}, 1, 2, 3))
	})
}

func (c *cluster) create(name string, configs settings, replicas ...int32) *topic {
	c.t.Helper()
	return c.createWide(name, 1, configs, replicas...)
}

func (c *cluster) createWide(name string, partitions int32, configs settings, replicas ...int32) *topic {
	c.t.Helper()
	spec := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1}
	for index := range partitions {
		spec.ReplicaAssignment = append(spec.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: index, Replicas: replicas})
	}
	for key, value := range configs {
		spec.Configs = append(spec.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	created := c.do(&kmsg.CreateTopicsRequest{TimeoutMillis: 1000, Topics: []kmsg.CreateTopicsRequestTopic{spec}}).(*kmsg.CreateTopicsResponse).Topics[0]
	must.OK(c.t, kerr.ErrorForCode(created.ErrorCode))
	return &topic{cluster: c, name: name, id: metadata.PartitionID{TopicID: created.TopicID}}
}

func (tp *topic) partition(index int32) *topic {
	return &topic{cluster: tp.cluster, name: tp.name, id: metadata.PartitionID{TopicID: tp.id.TopicID, Index: index}}
}

func (tp *topic) delete() {
	tp.t.Helper()
	resp := tp.do(&kmsg.DeleteTopicsRequest{TimeoutMillis: 1000, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: tp.id.TopicID}}})
	must.OK(tp.t, kerr.ErrorForCode(resp.(*kmsg.DeleteTopicsResponse).Topics[0].ErrorCode))
}

func (tp *topic) state() *metadata.Partition {
	_, state := tp.current().Partition(tp.id)
	return state
}

func (tp *topic) reassign(replicas ...int32) {
	tp.t.Helper()
	resp := tp.do(&kmsg.AlterPartitionAssignmentsRequest{
		TimeoutMillis: 1000, AllowReplicationFactorChange: true,
		Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{
			Topic: tp.name, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: tp.id.Index, Replicas: replicas}},
		}},
	})
	must.OK(tp.t, kerr.ErrorForCode(resp.(*kmsg.AlterPartitionAssignmentsResponse).Topics[0].Partitions[0].ErrorCode))
}

// elect makes an in-sync replica the preferred one, and then the leader.
func (tp *topic) elect(id int32) {
	tp.t.Helper()
	tp.reassign(append([]int32{id}, slices.DeleteFunc(slices.Clone(tp.state().Replicas), func(r int32) bool { return r == id })...)...)
	tp.election(0)
	tp.wantLeader(id)
}

func (tp *topic) electUncleanly() { tp.election(1) }

func (tp *topic) election(kind int8) {
	tp.do(&kmsg.ElectLeadersRequest{ElectionType: kind, TimeoutMillis: 1000, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: tp.name, Partitions: []int32{tp.id.Index}}}})
}

func (tp *topic) on(id int32) *replication.Partition {
	tp.t.Helper()
	p, err := tp.brokers[id].manager.Partition(tp.id)
	must.OK(tp.t, err)
	return p
}

func (tp *topic) log(id int32) *log.Log {
	cfg := tp.node.Broker(nil, nil).Topic(tp.current().TopicByID(tp.id.TopicID).Configs)
	return tp.brokers[id].store.Log(log.ID{Topic: tp.name, TopicID: tp.id.TopicID, Partition: tp.id.Index}, cfg)
}

func (tp *topic) bounds(id int32) log.Bounds {
	tp.t.Helper()
	bounds, err := tp.log(id).Bounds()
	must.OK(tp.t, err)
	return bounds
}

func batchOf(values ...string) wire.Batch {
	var b wire.BatchBuilder
	for _, value := range values {
		b.Add(time.Now().UnixMilli(), []byte("key"), []byte(value))
	}
	return b.Build()
}

func idempotent(sequence int32, value string) wire.Batch {
	var b wire.BatchBuilder
	b.SetProducer(7, 0, sequence, false)
	b.Add(time.Now().UnixMilli(), nil, []byte(value))
	return b.Build()
}

// outcome is the result of something that may still be waiting.
type outcome struct {
	t      *testing.T
	offset int64
	result chan error
}

var errWaiting = errors.New("still waiting")

func newOutcome(t *testing.T) *outcome { return &outcome{t: t, result: make(chan error, 1)} }

func (o *outcome) done(err error) {
	select {
	case o.result <- err:
	default:
		o.t.Errorf("a wait completed twice, the second time with %v", err)
	}
}

// want takes no time, so it proves that no timer was needed.
func (o *outcome) want(want error) {
	o.t.Helper()
	synctest.Wait()
	got := errWaiting
	select {
	case got = <-o.result:
		o.result <- got
	default:
	}
	wantError(o.t, got, want)
}

const produceTimeout = 5 * time.Minute

// send produces with acks=all to a broker.
func (tp *topic) send(id int32, b wire.Batch) *outcome {
	tp.t.Helper()
	o, p := newOutcome(tp.t), tp.on(id)
	appended, err := p.Append(b, true)
	o.offset = appended.BaseOffset
	if err != nil || appended.Committed {
		o.done(err)
	} else {
		p.AwaitCommit(appended, produceTimeout, o.done)
	}
	synctest.Wait()
	return o
}

// produce has the leader commit each value as a batch.
func (tp *topic) produce(values ...string) {
	tp.t.Helper()
	for _, value := range values {
		tp.send(tp.state().Leader, batchOf(value)).want(nil)
	}
}

// write produces with acks=1.
func (tp *topic) write(id int32, values ...string) {
	tp.t.Helper()
	for _, value := range values {
		_, err := tp.on(id).Append(batchOf(value), false)
		must.OK(tp.t, err)
	}
	synctest.Wait()
}

func consumer() replication.FetchOptions {
	return replication.FetchOptions{ReplicaID: -1, ReplicaEpoch: -1, MinBytes: 1, MaxBytes: 1 << 20}
}

func (tp *topic) asFollower(id int32) replication.FetchOptions {
	return replication.FetchOptions{ReplicaID: id, ReplicaEpoch: tp.brokers[id].epoch, MinBytes: 1, MaxBytes: 1 << 20}
}

func (tp *topic) at(offset int64) replication.FetchTarget {
	return replication.FetchTarget{
		ID: tp.id, Offset: offset, LogStartOffset: -1, HighWatermark: math.MaxInt64,
		MaxBytes: 1 << 20, CurrentLeaderEpoch: -1, LastFetchedEpoch: -1,
	}
}

type answer struct {
	wire.FetchPartition
	err    error
	values []string
}

func readAnswer(t *testing.T, p wire.FetchPartition) answer {
	defer p.Records.Release()
	a := answer{FetchPartition: p, err: kerr.ErrorForCode(p.ErrorCode)}
	data := make([]byte, p.Records.Length)
	if len(data) > 0 {
		if _, err := p.Records.File.ReadAt(data, p.Records.Offset); err != nil {
			t.Errorf("read fetched records: %v", err)
		}
	}
	for b, rest, err := wire.SplitBatch(data); err == nil; b, rest, err = wire.SplitBatch(rest) {
		if !b.ChecksumValid() {
			t.Errorf("the fetched batch at offset %d is damaged", b.BaseOffset())
		}
		a.values = append(a.values, valuesOf(t, b)...)
	}
	return a
}

func valuesOf(t *testing.T, b wire.Batch) (values []string) {
	for r, err := range b.Records() {
		if err != nil {
			t.Errorf("the batch at offset %d: %v", b.BaseOffset(), err)
		}
		values = append(values, string(r.Value))
	}
	return values
}

func (b *broker) fetch(ctx context.Context, o replication.FetchOptions, targets ...replication.FetchTarget) (answers []answer) {
	for _, p := range b.manager.Fetch(ctx, o, targets) {
		answers = append(answers, readAnswer(b.t, p))
	}
	return answers
}

func (tp *topic) fetch(id int32, o replication.FetchOptions, target replication.FetchTarget) answer {
	defer synctest.Wait()
	return tp.brokers[id].fetch(tp.t.Context(), o, target)[0]
}

func (tp *topic) consume(id int32, offset int64) answer {
	return tp.fetch(id, consumer(), tp.at(offset))
}

func (tp *topic) latest(id int32) (int64, error) {
	found, err := tp.on(id).ListOffset(replication.OffsetQuery{Timestamp: -1, CurrentLeaderEpoch: -1, ReplicaID: -1})
	return found.Offset, err
}

// held returns all of a replica's values, committed or not.
func (tp *topic) held(id int32) (values []string) {
	tp.t.Helper()
	must.OK(tp.t, tp.log(id).Scan(tp.bounds(id).Start, func(b wire.Batch) error {
		values = append(values, valuesOf(tp.t, b)...)
		return nil
	}))
	return values
}

// wantEverywhere demands that every replica is in sync, with just these values committed.
func (tp *topic) wantEverywhere(values ...string) {
	tp.t.Helper()
	tp.wantISR(tp.state().Replicas...)
	for _, id := range tp.state().Replicas {
		if held, bounds := tp.held(id), tp.bounds(id); !slices.Equal(held, values) || bounds.HighWatermark != bounds.End {
			tp.t.Fatalf("broker %d holds %q within %+v, want %q committed", id, held, bounds, values)
		}
	}
}

func (tp *topic) wantISR(ids ...int32) {
	tp.t.Helper()
	if isr := tp.state().ISR; !slices.Equal(slices.Sorted(slices.Values(isr)), slices.Sorted(slices.Values(ids))) {
		tp.t.Fatalf("the ISR is %v, want %v", isr, ids)
	}
}

func (tp *topic) wantLeader(id int32) {
	tp.t.Helper()
	if state := tp.state(); state.Leader != id {
		tp.t.Fatalf("the partition is %+v, want leader %d", *state, id)
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %+v, want %+v", what, got, want)
	}
}

func wantValues(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got values %q, want %q", got, want)
	}
}
