package log

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/wire"
)

func TestRollsBySizeAgeAndIndexSize(t *testing.T) {
	for name, adjust := range map[string]func(*fixture){
		"size":  func(f *fixture) { f.cfg.SegmentBytes = 300 },
		"age":   func(f *fixture) { f.cfg.SegmentAge = 2500 * time.Millisecond },
		"index": func(f *fixture) { f.cfg.SegmentIndexBytes, f.cfg.IndexIntervalBytes = 36, 0 },
	} {
		bubble(t, adjust, func(f *fixture) {
			for range 7 {
				f.fill(1)
				f.pass(time.Second)
			}
			same(f.t, "segments by "+name, f.files(testFolder, ".log"),
				[]string{"00000000000000000000.log", "00000000000000000003.log", "00000000000000000006.log"})
		})
	}
}

func TestRefusesABatchLargerThanASegment(t *testing.T) {
	bubble(t, smallSegments, func(f *fixture) {
		f.wantError(f.try(anonymous.batch(strings.Repeat("x", 400))), kerr.RecordListTooLarge)
	})
}

func TestTheTailCostsOneWriteAndNoRead(t *testing.T) {
	bubble(t, func(f *fixture) { f.cfg.IndexIntervalBytes = 4096 }, func(f *fixture) {
		f.fill(1)
		same(f.t, "syncs up to the first append", f.fs.Stats().Syncs, 1) // for the data folder that the store made
		before := f.fs.Stats()
		for offset := range int64(1000) {
			f.fill(1)
			slice, err := f.log.Read(offset, ReadOptions{Limit: ToLastStable, MaxBytes: 150})
			f.must(err)
			same(f.t, "bytes", slice.Records.Length, 100)
			slice.Records.Release()
		}
		after := f.fs.Stats()
		same(f.t, "changes and reads", []int{after.Changes - before.Changes, after.Reads - before.Reads}, []int{1000, 0})
	})
}

func TestFlushesByCountAndByTime(t *testing.T) {
	bubble(t, func(f *fixture) { f.cfg.FlushMessages = 3 }, func(f *fixture) {
		f.fill(5)
		f.crash(0)
		same(f.t, "end after five records", f.bounds().End, 3)

		f.fill(1)
		f.reconfigure(func(c *config.Topic) { c.FlushInterval, c.FlushMessages = time.Second, math.MaxInt64 })
		f.pass(time.Second)
		f.fill(1)
		f.pass(time.Second)
		f.fill(1)
		f.pass(time.Second / 2)
		f.crash(0)
		same(f.t, "end after flush.ms", f.bounds().End, 5)
	})
}

func TestAFullDiskRefusesAppendsUntilThereIsRoom(t *testing.T) {
	bubble(t, smallSegments, func(f *fixture) {
		f.fill(10)
		f.pass(time.Second)
		f.fs.SetCapacity(f.fs.Used() + 30)
		p := sender{id: 1}
		f.wantError(f.try(p.batch("refused")), kerr.KafkaStorageError)
		f.pass(2 * time.Minute)
		same(f.t, "batches", len(f.scan()), 10)

		f.must(f.log.DeleteBefore(10))
		same(f.t, "the retry", f.add(p.batch("accepted")).Duplicate, false)
		f.wantOffline()
		f.restart()
		f.wantCommitted("accepted")
	})
}

func TestRunningOutOfFilesIsNoDiskFailure(t *testing.T) {
	bubble(t, smallSegments, func(f *fixture) {
		f.fs.SetFileLimit(3)
		f.fill(20) // The cache gives way.
		f.pass(time.Second)
		f.fs.SetFileLimit(1)
		slice, err := f.log.Read(19, ReadOptions{AtLeastOne: true})
		f.must(err)
		f.store.files.shrink(0)
		f.wantError(f.try(anonymous.batch("refused")), kerr.KafkaStorageError)
		same(f.t, "offline", f.log.Offline(), false)
		slice.Records.Release()
		f.fs.SetFileLimit(0)
		f.fill(1)
		f.wantOffline()
		same(f.t, "batches", len(f.scan()), 21)
	})
}

// placed gives batches their offsets and epoch, as a leader's log would.
func placed(offset int64, epoch int32, batches ...wire.Batch) (data []byte) {
	for _, b := range batches {
		b.SetBaseOffset(offset)
		b.SetLeaderEpoch(epoch)
		data, offset = append(data, b...), b.LastOffset()+1
	}
	return data
}

func TestAFollowerKeepsOnlySoundBatches(t *testing.T) {
	bubble(t, nil, func(f *fixture) {
		two := placed(0, 1, anonymous.batch("a"), anonymous.batch("b"))
		f.must(f.log.AppendReplicated(two[:len(two)-1], 1))
		f.wantError(f.log.AppendReplicated(two, 1), kerr.InvalidRecord)
		f.wantError(f.log.AppendReplicated(placed(1, 2, anonymous.batch("from a later leader")), 1), kerr.UnknownLeaderEpoch)
		corrupt := placed(1, 1, anonymous.batch("c"), anonymous.batch("d"))
		corrupt[len(corrupt)-2]++
		f.wantError(f.log.AppendReplicated(corrupt, 1), kerr.CorruptMessage)
		f.must(f.log.AppendReplicated(slices.Concat(placed(1<<40, 1, anonymous.batch("after a gap")), placed(1<<41, 1, anonymous.batch("and another"))), 1))
		f.log.AdvanceHighWatermark(math.MaxInt64)
		f.restart()
		f.wantCommitted("a", "c", "after a gap", "and another")
	})
}

func TestAnEmptyFollowerTakesABatchThatBeginsBelowItsStart(t *testing.T) {
	bubble(t, nil, func(f *fixture) {
		f.must(f.log.ResetTo(11))
		data := placed(10, 3, anonymous.batch("deleted", "b", "c"), anonymous.batch("d"))
		f.must(f.log.AppendReplicated(data, 3))
		f.log.AdvanceHighWatermark(14)
		f.restart()
		same(f.t, "bounds", f.bounds(), Bounds{11, 14, 14, 14})
		if _, got := f.read(11, ReadOptions{MaxBytes: 1000}); !bytes.Equal(slices.Concat(got...), data) {
			f.t.Fatalf("the batches changed")
		}
		f.wantCommitted("b", "c", "d")
	})
}

func TestEpochsEndWhereTheNextBegins(t *testing.T) {
	bubble(t, nil, func(f *fixture) {
		same(f.t, "with no epoch", f.log.EndOfEpoch(0), wire.EpochEnd{Epoch: -1, EndOffset: -1})
		for _, epoch := range []int32{2, 3, 5} {
			f.must(f.log.BeginEpoch(epoch))
			if epoch != 3 {
				f.fill(2)
			}
		}
		f.must(f.log.BeginEpoch(7))
		var ends []wire.EpochEnd
		for _, epoch := range []int32{-1, 1, 2, 4, 6, 7, 8} {
			ends = append(ends, f.log.EndOfEpoch(epoch))
		}
		same(f.t, "ends", ends, []wire.EpochEnd{
			{Epoch: -1, EndOffset: -1}, {Epoch: 1, EndOffset: 0}, {Epoch: 2, EndOffset: 2}, {Epoch: 2, EndOffset: 2},
			{Epoch: 5, EndOffset: 4}, {Epoch: 7, EndOffset: 4}, {Epoch: -1, EndOffset: -1},
		})
		same(f.t, "epochs", []int32{f.log.EpochAt(1), f.log.EpochAt(2), f.log.EpochAt(4), f.log.LastRecordEpoch()}, []int32{2, 5, 7, 5})
		f.must(f.log.TruncateTo(4))
		same(f.t, "latest after a truncation that removes no data", f.latestEpoch(), 5)
	})
}
