package log

import (
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/wire"
)

func TestTheLastFiveBatchesAreKnownAsDuplicates(t *testing.T) {
	bubble(t, smallSegments, func(f *fixture) {
		for sequence := range int32(6) {
			f.add(sender{id: 1, sequence: sequence}.batchAt(100, "x"))
		}
		for _, restart := range []func(){func() {}, f.kill, f.restart} {
			restart()
			same(f.t, "the second again", f.add(sender{id: 1, sequence: 1}.batch("x")), Appended{1, 1, 100, true})
			f.wantError(f.try(sender{id: 1, sequence: 0}.batch("x")), kerr.OutOfOrderSequenceNumber)
		}
	})
}

func TestSequencesAndEpochsAreChecked(t *testing.T) {
	bubble(t, nil, func(f *fixture) {
		f.add(sender{id: 1, epoch: 1, sequence: math.MaxInt32}.batch("an unknown producer starts anywhere", "and wraps"))
		f.wantError(f.try(sender{id: 1, epoch: 1, sequence: 2}.batch("gap")), kerr.OutOfOrderSequenceNumber)
		f.wantError(f.try(sender{id: 1, epoch: 1, sequence: math.MaxInt32}.batch("another count")), kerr.OutOfOrderSequenceNumber)
		f.add(sender{id: 1, epoch: 1, sequence: 1}.batch("next"))
		f.wantError(f.try(sender{id: 1, epoch: 2, sequence: 2}.batch("new epoch")), kerr.OutOfOrderSequenceNumber)
		f.add(sender{id: 1, epoch: 2}.batch("new epoch"))
		f.wantError(f.try(sender{id: 1, epoch: 1, sequence: 1}.batch("next")), kerr.InvalidProducerEpoch)
		same(f.t, "end", f.bounds().End, 4)
	})
}

func TestProducerStateOutlivesItsRecordsAndExpiresOnItsOwnClock(t *testing.T) {
	bubble(t, nil, func(f *fixture) {
		p, open, ended := sender{id: 1, epoch: 3}, sender{id: 2, transactional: true}, sender{id: 3, transactional: true}
		f.add(p.batchAt(5, "with an ancient timestamp"))
		f.add(open.batch("x"))
		f.add(ended.batch("x"))
		f.must(f.log.DeleteBefore(3))
		f.crash(0)
		same(f.t, "bytes of records", f.log.size(), 0)
		f.pass(23 * time.Hour)
		same(f.t, "the resent batch", f.add(p.batch("x")), Appended{0, 0, 5, true})
		f.wantError(f.try(sender{id: 1, epoch: 2}.batch("x")), kerr.InvalidProducerEpoch)

		f.add(ended.marker(true))
		f.restart()
		f.must(tryLoad(f.log))
		f.pass(2 * time.Hour)
		var ids []int64
		for _, state := range f.log.Producers() {
			ids = append(ids, state.ID)
		}
		same(f.t, "producers with an open transaction or a recent marker", ids, []int64{2, 3})
	})
}

func TestTheLastStableOffsetWaitsForAMarkerToBeReplicated(t *testing.T) {
	bubble(t, nil, func(f *fixture) {
		p := sender{id: 1, transactional: true}
		f.put("before")
		f.add(p.batch("a", "b"))
		f.put("between")
		f.wantError(f.try(sender{id: 1, sequence: 2}.batch("plain")), kerr.InvalidTxnState)
		f.must(f.try(p.marker(false)))
		f.restart()
		same(f.t, "bounds", f.bounds(), Bounds{0, 1, 4, 5})

		f.log.AdvanceHighWatermark(5)
		f.wantCommitted("before", "between")
		slice, _ := f.read(2, ReadOptions{Limit: ToLastStable, MaxBytes: 1000})
		same(f.t, "aborted", slice.Aborted, []wire.AbortedTransaction{{ProducerID: 1, FirstOffset: 1}})
		slice, _ = f.read(2, ReadOptions{Limit: ToHighWatermark, MaxBytes: 1000})
		same(f.t, "the list is null for read_uncommitted", slice.Aborted == nil, true)
	})
}

func TestLateMarkersAreRefusedAndRepeatedOnesAreNot(t *testing.T) {
	bubble(t, nil, func(f *fixture) {
		mark := func(epoch int16, coordinatorEpoch int32) error {
			_, err := f.log.Append(wire.NewMarkerBatch(1, epoch, wire.Marker{Commit: true, CoordinatorEpoch: coordinatorEpoch}, 0), 0, FromCoordinatorV2)
			return err
		}
		f.add(sender{id: 1, transactional: true}.batch("first"))
		f.must(mark(1, 5))
		f.must(mark(1, 5))
		f.add(sender{id: 1, epoch: 1, transactional: true}.batch("second"))
		f.wantError(mark(1, 5), kerr.InvalidProducerEpoch)
		f.wantError(mark(0, 5), kerr.InvalidProducerEpoch)
		f.wantError(mark(2, 4), kerr.TransactionCoordinatorFenced)
		same(f.t, "the open transaction", f.log.Producers()[0].TransactionStart, 3)
	})
}

func TestEpochsThatAMarkerMadeUpCountUntilTheProducerExpires(t *testing.T) {
	bubble(t, nil, func(f *fixture) {
		mark := func(epoch int16, coordinatorEpoch int32) error {
			_, err := f.log.Append(wire.NewMarkerBatch(1, epoch, wire.Marker{CoordinatorEpoch: coordinatorEpoch}, 0), 0, FromCoordinator)
			return err
		}
		f.must(mark(9, 99))
		f.wantError(f.try(sender{id: 1, transactional: true}.batch("refused")), kerr.InvalidProducerEpoch)
		f.wantError(mark(9, 5), kerr.TransactionCoordinatorFenced)

		f.pass(f.settings.ProducerIDExpiration + f.settings.ProducerIDExpirationCheckInterval)
		f.add(sender{id: 1, transactional: true}.batch("taken"))
		f.must(mark(0, 5))
	})
}
