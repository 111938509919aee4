package servertest_test

import (
	"context"
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server/internal/dev"
	"github.com/klamm-broker/klamm/server/servertest"
)

func TestWaitsEndWhenAGroupHasSettledAndCaughtUp(t *testing.T) {
	t.Parallel()
	for _, kind := range groupKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			b := newBench(t)
			b.create("t", 2) // The second stays empty.
			b.shareFromStart("g")
			b.stuck("nobody has joined", func(ctx context.Context) error { return b.controls.WaitStable(ctx, "g", 0) })
			b.lags("g", "nobody has joined")
			b.client(kgo.TransactionalID("x")).transact("a b", kgo.TryCommit)
			done := make(chan error, 1)
			go func() { done <- b.controls.WaitNoLag(b.ctx, "g") }()

			m := b.join(kind, "g", "m")
			b.WaitStable("g", 1)
			b.stuck("1 of 2 members", func(ctx context.Context) error { return b.controls.WaitStable(ctx, "g", 2) })
			records := m.read(2)
			b.lags("g", "t-0")
			if kind == "share" {
				m.MarkAcks(kgo.AckAccept, records...)
				must.OK(b.t, m.FlushAcks(b.ctx))
			} else {
				must.OK(b.t, m.CommitRecords(b.ctx, records...))
			}
			must.OK(b.t, <-done)

			m.Close()
			b.WaitNoLag("g")
			b.client().write("t", "c")
			b.lags("g", "t-0 is at offset")
		})
	}
}

func TestOnlyRecordsThatAConsumerCouldGetAreLag(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.create("t", 1)
	m := b.join("classic", "g", "m", kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	b.WaitStable("g", 0)
	b.lags("g", "has not committed")
	producer := b.client(kgo.TransactionalID("x"))
	producer.transact("a", kgo.TryCommit)
	must.OK(b.t, m.CommitRecords(b.ctx, m.read(1)...))
	producer.transact("b c", kgo.TryAbort)
	b.WaitNoLag("g")

	must.OK(b.t, producer.BeginTransaction())
	producer.write("t", "d")
	b.lags("g", "a transaction open since offset 5")
	must.OK(b.t, producer.EndTransaction(b.ctx, kgo.TryCommit))
	b.lags("g", "records up to offset 7")
	must.OK(b.t, m.CommitRecords(b.ctx, m.read(1)...))
	b.WaitNoLag("g", "t")
	b.stuck(`"other" does not exist`, func(ctx context.Context) error { return b.controls.WaitNoLag(ctx, "g", "t", "other") })
}

func TestWaitsFollowTheCoordinator(t *testing.T) {
	t.Parallel()
	b := newBench(t, servertest.Brokers(3))
	b.create("t", 1)
	b.client().write("t", "a")
	m := b.join("consumer", "g", "m")
	records := m.read(1)
	done := make(chan error, 1)
	go func() {
		done <- errors.Join(b.controls.WaitNoLag(b.ctx, "g"), b.controls.WaitStable(b.ctx, "g", 1))
	}()
	b.lags("g", "no committed offset")
	leader, err := b.controls.MoveLeader(b.ctx, metadata.OffsetsTopic, 0, -1)
	must.OK(b.t, err)
	b.CrashBroker(int(leader))
	for m.CommitRecords(b.ctx, records...) != nil {
		must.OK(b.t, b.ctx.Err())
	}
	must.OK(b.t, <-done)
}

func TestWaitsSpanAReset(t *testing.T) {
	t.Parallel()
	for _, brokers := range []int{1, 3} {
		b := newBench(t, servertest.Brokers(brokers))
		b.create("t", 1)
		b.client().write("t", "a")
		b.Snapshot("s")
		old := b.join("consumer", "g", "old")
		old.read(1)
		waits, hit := make(chan error, 2), make(chan error, 1)
		id := b.AddFault(servertest.Fault{ClientID: "nobody", Drop: true})
		go func() { waits <- b.controls.WaitNoLag(b.ctx, "g") }()
		go func() { waits <- b.controls.WaitStable(b.ctx, "g", 2) }()
		go func() { _, err := b.controls.WaitFault(b.ctx, id, 1); hit <- err }()
		b.lags("g", "no committed offset")
		old.Close()

		b.Reset()
		b.Restore("s")
		if err := <-hit; !errors.Is(err, dev.ErrNotFound) || len(waits) > 0 {
			t.Fatalf("%d waits have ended, and that for a fault gave %v", len(waits), err)
		}
		m := b.join("consumer", "g", "new")
		must.OK(b.t, m.CommitRecords(b.ctx, m.read(1)...))
		b.join("consumer", "g", "second")
		must.OK(b.t, errors.Join(<-waits, <-waits))
	}
}
