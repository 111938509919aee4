package servertest_test

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server/internal/dev"
	"github.com/klamm-broker/klamm/server/servertest"
)

func TestRebalanceAndExpireMember(t *testing.T) {
	t.Parallel()
	for _, kind := range groupKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			b := newBench(t, servertest.Settings(map[string]string{"dev.leave.on.disconnect": "false"}))
			b.create("t", 2)
			if err := b.controls.Rebalance(b.ctx, "g"); !errors.Is(err, dev.ErrNotFound) {
				t.Errorf("without a group: %v", err)
			}
			first := b.join(kind, "g", "first")
			b.WaitStable("g", 1)
			second := b.join(kind, "g", "second")
			b.WaitStable("g", 2) // In a classic group, that takes both rounds of a cooperative rebalance.
			before, ids := b.assignments(kind)
			if len(before["first"]) != 1 || len(before["second"]) != 1 {
				t.Fatalf("the stable group has %v", before)
			}

			joins := b.AddFault(servertest.Fault{API: "JoinGroup", Delay: 1})
			b.Rebalance("g")
			b.WaitStable("g", 2)
			if after, _ := b.assignments(kind); kind == "classic" {
				b.WaitFault(joins, 2)
			} else if !reflect.DeepEqual(after["first"], before["second"]) {
				t.Errorf("the partitions went from %v to %v", before, after)
			}

			second.kill()
			b.ExpireMember("g", ids["second"])
			b.WaitStable("g", 1)
			if after, _ := b.assignments(kind); len(after["first"]) != 2 {
				t.Errorf("the last member has %v", after)
			}
			if err := b.controls.ExpireMember(b.ctx, "g", "second"); !errors.Is(err, dev.ErrNotFound) || !strings.Contains(err.Error(), `"first"`) {
				t.Errorf("for a member that has gone: %v", err)
			}
			first.kill()
			b.ExpireMember("g", "first")
			b.stuck("Empty", func(ctx context.Context) error { return b.controls.WaitStable(ctx, "g", 0) })
			if err := b.controls.Rebalance(b.ctx, "g"); !errors.Is(err, dev.ErrConflict) {
				t.Errorf("without members: %v", err)
			}
		})
	}
}

func TestAnExpiredTransactionIsAbortedAndFenced(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.create("t", 1)
	if err := b.controls.ExpireTransaction(b.ctx, "x"); !errors.Is(err, dev.ErrNotFound) {
		t.Errorf("without the id: %v", err)
	}
	producer := b.client(kgo.TransactionalID("x"), kgo.TransactionTimeout(10*time.Minute))
	must.OK(b.t, producer.BeginTransaction())
	producer.write("t", "aborted")
	b.ExpireTransaction("x")
	b.expectEnd("t", 2)
	if err := b.controls.ExpireTransaction(b.ctx, "x"); !errors.Is(err, dev.ErrConflict) {
		t.Errorf("a second time: %v", err)
	}
	if _, refused := errors.AsType[*kerr.Error](producer.EndTransaction(b.ctx, kgo.TryCommit)); !refused {
		t.Error("the commit was not refused")
	}
	b.client().write("t", "plain")
	if got := b.client(kgo.ConsumeTopics("t"), kgo.FetchIsolationLevel(kgo.ReadCommitted())).read(1); string(got[0].Value) != "plain" {
		t.Errorf("read %q", got[0].Value)
	}
}

// expectOnReplicas checks the offsets of the records that each broker's replica has left.
func (b *bench) expectOnReplicas(topic string, want ...int64) {
	b.t.Helper()
	for broker := range int32(len(b.addrs)) {
		b.MoveLeader(topic, 0, int(b.controls.Brokers()[broker].ID))
		consumer := b.client(kgo.ConsumeTopics(topic))
		var got []int64
		for !slices.Contains(got, want[len(want)-1]) {
			for _, r := range consumer.read(1) {
				got = append(got, r.Offset)
			}
		}
		if consumer.Close(); !slices.Equal(got, want) {
			b.t.Errorf("replica %d of %s has %v, want %v", broker, topic, got, want)
		}
	}
}

func TestCompactionAndRetentionReachTheActiveSegmentOfEveryReplica(t *testing.T) {
	t.Parallel()
	b := newBench(t, servertest.Brokers(3))
	b.create("keyed", 1, "cleanup.policy", "compact")
	b.create("buried", 1, "cleanup.policy", "compact", "delete.retention.ms", "0")
	b.create("aged", 1, "retention.ms", "3600000")
	b.create("sized", 1, "retention.bytes", "1")
	producer, old := b.client(), time.Now().Add(-2*time.Hour)
	for _, topic := range []string{"keyed", "buried", "aged", "sized"} {
		for _, r := range []kgo.Record{
			{Key: []byte("a"), Value: []byte("1"), Timestamp: old}, {Key: []byte("b"), Value: []byte("1"), Timestamp: old},
			{Key: []byte("b")}, {Key: []byte("a"), Value: []byte("2")},
		} {
			r.Topic = topic
			must.OK(b.t, producer.ProduceSync(b.ctx, &r).FirstErr())
		}
	}
	b.Compact("keyed")
	b.expectOnReplicas("keyed", 2, 3)
	b.Compact()
	b.ApplyRetention()
	b.expectOnReplicas("buried", 3)
	b.expectOnReplicas("aged", 2, 3)
	b.expectOnReplicas("sized", 3)

	if err := b.controls.Compact(b.ctx, "aged"); !errors.Is(err, dev.ErrConflict) {
		t.Errorf("compacting a topic that is not compacted: %v", err)
	}
	if err := b.controls.ApplyRetention(b.ctx, "none"); !errors.Is(err, dev.ErrNotFound) {
		t.Errorf("without the topic: %v", err)
	}
}
