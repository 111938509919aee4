package replication_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/disk/disktest"
	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/log"
	"github.com/klamm-broker/klamm/replication"
	"github.com/klamm-broker/klamm/wire"
)

func (tp *topic) wantOffsets(broker, replicaID int32, want map[int64]log.Found) {
	tp.t.Helper()
	for timestamp, want := range want {
		got, err := tp.on(broker).ListOffset(replication.OffsetQuery{Timestamp: timestamp, CurrentLeaderEpoch: -1, ReplicaID: replicaID})
		must.OK(tp.t, err)
		wantEqual(tp.t, fmt.Sprint("the offset for time ", timestamp), got, want)
	}
}

func found(offset, timestamp int64, leaderEpoch int32) log.Found {
	return log.Found{Offset: offset, Timestamp: timestamp, LeaderEpoch: leaderEpoch}
}

func batchAt(timestamps ...int64) wire.Batch {
	var b wire.BatchBuilder
	for _, timestamp := range timestamps {
		b.Add(timestamp, nil, []byte("value"))
	}
	return b.Build()
}

func TestListOffsetOfEveryKind(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		none := found(-1, -1, -1)
		tp.wantOffsets(1, -1, map[int64]log.Found{-1: found(0, -1, 0), -2: found(0, -1, 0), -3: none, 0: none})

		tp.send(1, batchAt(100, 300, 200)).want(nil)
		tp.elect(2)
		tp.wantOffsets(2, -1, map[int64]log.Found{
			-1: found(3, -1, 1), -2: found(0, -1, 0), -3: found(1, 300, 0), -4: found(0, -1, 0), -5: none, -6: none,
			150: found(1, 300, 0), 200: found(1, 300, 0), 301: none,
		})

		tp.freeze(3)
		tp.send(2, batchAt(400)).want(errWaiting)
		tp.wantOffsets(2, -1, map[int64]log.Found{-1: found(3, -1, 1), -3: none, 400: none})
		tp.wantOffsets(1, -2, map[int64]log.Found{-1: found(4, -1, 1), 400: found(3, 400, 1)})
		_, err := tp.latest(1)
		wantError(t, err, kerr.NotLeaderForPartition)
	})
}

func TestEndOfEpochIsKnownBeforeAnythingIsWrittenInIt(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		tp.produce("a", "b")
		tp.elect(2)
		for epoch, want := range map[int32]wire.EpochEnd{0: {Epoch: 0, EndOffset: 2}, 1: {Epoch: 1, EndOffset: 2}, 2: {Epoch: -1, EndOffset: -1}} {
			got, err := tp.on(2).EndOfEpoch(-1, epoch)
			must.OK(t, err)
			wantEqual(t, fmt.Sprint("the end of epoch ", epoch), got, want)
		}
		_, err := tp.on(1).EndOfEpoch(-1, 0)
		wantError(t, err, kerr.NotLeaderForPartition)
	})
}

func TestDeleteRecordsStaysWithinTheCommittedLog(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		tp.produce("a", "b", "c")
		tp.freeze(3)
		tp.write(1, "uncommitted")
		for _, c := range []struct {
			before, start int64
			err           error
		}{{4, -1, kerr.OffsetOutOfRange}, {-2, -1, kerr.OffsetOutOfRange}, {2, 2, nil}, {1, 2, nil}, {-1, 3, nil}} {
			start, err := tp.on(1).DeleteRecords(c.before)
			wantError(t, err, c.err)
			wantEqual(t, fmt.Sprint("the start after deleting before ", c.before), start, c.start)
		}
		_, err := tp.on(2).DeleteRecords(0)
		wantError(t, err, kerr.NotLeaderForPartition)
		_, err = tp.create("compacted", settings{"cleanup.policy": "compact"}, 1).on(1).DeleteRecords(0)
		wantError(t, err, kerr.PolicyViolation)
	})
}

func (tp *topic) deleteEverywhere(before int64) (lowWatermark int64, err error) {
	tp.t.Helper()
	p := tp.on(tp.state().Leader)
	start, err := p.DeleteRecords(before)
	must.OK(tp.t, err)
	ctx, cancel := context.WithTimeout(tp.t.Context(), 10*time.Millisecond)
	defer cancel()
	return p.AwaitLowWatermark(ctx, start)
}

func TestASlowDeletionHoldsUpNoProduce(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		tp.produce("a", "b")
		for _, b := range tp.brokers {
			b.fs.SetFault(func(op disktest.Op, _ string) error {
				if op == disktest.OpSync {
					time.Sleep(100 * time.Millisecond)
				}
				return nil
			})
		}
		deleted, p := newOutcome(t), tp.on(1)
		go func() {
			start, err := p.DeleteRecords(1)
			if err == nil {
				_, err = p.AwaitLowWatermark(t.Context(), start)
			}
			deleted.done(err)
		}()
		for rounds := 0; len(deleted.result) == 0 && rounds < 100; rounds++ {
			tp.produce("c")
			settle()
		}
		deleted.want(nil)
		wantEqual(t, "a follower's log start", tp.bounds(3).Start, 1)
		for _, b := range tp.brokers {
			b.fs.SetFault(nil)
		}
	})
}

func TestDeleteRecordsWaitsForTheFollowersThatAreOnline(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		tp.produce("a", "b", "c")
		low, err := tp.deleteEverywhere(1)
		must.OK(t, err)
		wantEqual(t, "the low watermark", low, 1)
		tp.wantEverywhere("b", "c")

		tp.freeze(3)
		low, err = tp.deleteEverywhere(2)
		wantError(t, err, kerr.RequestTimedOut)
		wantEqual(t, "the low watermark", low, 1)

		waiting, p := newOutcome(t), tp.on(1)
		go func() {
			_, err := p.AwaitLowWatermark(t.Context(), 2)
			waiting.done(err)
		}()
		waiting.want(errWaiting)
		tp.fence(3)
		waiting.want(nil)
	})
}
