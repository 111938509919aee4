package log

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/internal/disk/disktest"
	"github.com/klamm-broker/klamm/wire"
)

func compacted(f *fixture) { f.cfg.Compact, f.cfg.Delete = true, false }

func (f *fixture) roll() {
	f.t.Helper()
	_, err := f.log.Roll()
	f.must(err)
}

// clean finishes the active segment, and gives the cleaner a turn.
func (f *fixture) clean() {
	f.t.Helper()
	f.roll()
	f.pass(f.settings.LogCleanerBackoff + time.Second)
}

func (f *fixture) markers() int {
	return len(slices.DeleteFunc(f.scan(), func(b wire.Batch) bool { return !b.IsControl() }))
}

func TestCompactionKeepsTheLastValueInEveryCodec(t *testing.T) {
	for _, codec := range []wire.Codec{wire.CodecNone, wire.CodecGzip, wire.CodecSnappy, wire.CodecLZ4, wire.CodecZstd} {
		bubble(t, compacted, func(f *fixture) {
			for _, records := range [][]string{{"a=1", "b=1", "no key"}, {"a=2"}, {"c=1", "a=3", "c=2"}} {
				b, err := wire.Admit(anonymous.batch(records...), wire.Rules{
					MaxBatchBytes: 1000, MaxBefore: math.MaxInt64, MaxAfter: math.MaxInt64, Recompress: true, Codec: codec,
				})
				f.must(err)
				f.add(b)
				f.roll()
			}
			f.put("a=in the active segment")
			f.pass(2 * time.Minute)
			f.crash(0)
			f.wantCommitted("b=1", "a=3", "c=2", "a=in the active segment")
			same(f.t, "codec", f.scan()[1].Codec(), codec)
			same(f.t, "cleaned to", f.log.CleanedTo(), 7)
			same(f.t, "segments", f.files(testFolder, ".log"), []string{"00000000000000000000.log", "00000000000000000007.log"})
		})
	}
}

func TestTombstonesAndMarkersWaitForTheirTimeAndForEveryReplica(t *testing.T) {
	bubble(t, compacted, func(f *fixture) {
		p := sender{id: 1, transactional: true}
		f.put("a=1", "b=1")
		f.add(p.batch("b=aborted"))
		f.put("a=")
		f.add(p.marker(false))
		f.add(sender{id: 1, sequence: 1}.batch("c=1"))
		f.log.AllowRemovalBelow(math.MaxInt64)
		f.clean()
		f.pass(50 * time.Minute)
		f.wantCommitted("b=1", "a=", "c=1")

		f.restart()
		f.log.AllowRemovalBelow(3)
		f.pass(3 * time.Hour)
		f.wantCommitted("b=1", "a=", "c=1")
		f.log.AllowRemovalBelow(4)
		f.pass(2 * time.Minute)
		f.wantCommitted("b=1", "c=1")
		same(f.t, "markers", f.markers(), 1)
		f.log.AllowRemovalBelow(5)
		f.pass(2 * time.Minute)
		same(f.t, "markers", f.markers(), 0)

		before := f.fs.Stats()
		f.pass(time.Hour)
		same(f.t, "disk work once all is clean", f.fs.Stats(), before)
	})
}

func TestCompactionHonoursTheRatioAndBothLags(t *testing.T) {
	bubble(t, func(f *fixture) { compacted(f); f.cfg.MinCleanableDirtyRatio, f.cfg.MinCompactionLag = 0.5, time.Hour }, func(f *fixture) {
		f.put("a=1", "a=2", "b=a value long enough to outweigh the next")
		f.clean()
		same(f.t, "cleaned before the least lag", f.log.CleanedTo(), 0)
		f.pass(time.Hour)
		same(f.t, "cleaned after it", f.log.CleanedTo(), 3)

		f.put("b=2")
		f.clean()
		f.put("a=3")
		f.pass(2 * time.Hour)
		same(f.t, "cleaned below the ratio", f.log.CleanedTo(), 3)
		f.reconfigure(func(c *config.Topic) { c.MinCleanableDirtyRatio, c.MaxCompactionLag = 0.99, 3*time.Hour })
		f.pass(70 * time.Minute)
		f.wantCommitted("b=2", "a=3")
	})
}

func TestCompactAndDeleteDoesBoth(t *testing.T) {
	bubble(t, func(f *fixture) { f.cfg.Compact, f.cfg.Retention = true, time.Hour }, func(f *fixture) {
		f.put("a=1", "a=2")
		f.clean()
		f.wantCommitted("a=2")
		f.pass(time.Hour)
		same(f.t, "bounds", f.bounds(), Bounds{2, 2, 2, 2})
	})
}

func TestOnlyCommittedRecordsDisplaceOthers(t *testing.T) {
	bubble(t, compacted, func(f *fixture) {
		f.put("a=1", "a=2")
		f.roll()
		f.must(f.try(anonymous.batch("a=above the high watermark")))
		f.clean()
		f.must(f.log.TruncateTo(2))
		f.wantCommitted("a=2")

		p := sender{id: 1, transactional: true}
		f.add(p.batch("a=in a transaction"))
		f.clean()
		f.add(p.marker(false))
		f.clean()
		f.wantCommitted("a=2")
	})
}

func TestPassesWithATinyKeyMapForgetNoAbort(t *testing.T) {
	bubble(t, func(f *fixture) { compacted(f); f.cfg.SegmentBytes, f.settings.LogCleanerEnable = 2000, false }, func(f *fixture) {
		for i := range int32(30) {
			p := sender{id: 1, sequence: 2 * i, transactional: true}
			f.add(p.batch(fmt.Sprint("a", i%7, "=", i), fmt.Sprint("b", i%5, "=", i)))
			f.put(fmt.Sprint("c", i%3, "=", i))
			f.add(p.marker(i%2 == 0))
		}
		f.roll()
		all := f.committedFrom(0, 1<<20)
		passes := 0
		for more := true; more; passes++ {
			var err error
			more, err = f.log.planCleaning().run(3 * keySlotSize)
			f.must(err)
			left := f.committedFrom(0, 200)
			same(f.t, "last values", lastValues(left), lastValues(all))
			same(f.t, "aborted records", slices.DeleteFunc(left, func(r record) bool { return slices.Contains(all, r) }), nil)
		}
		same(f.t, "records", len(f.committedFrom(0, 1<<20)), 7+5+3)
		same(f.t, "many passes", passes > 20, true)
	})
}

func TestANewReplicaOfACompactedLogLearnsEveryPosition(t *testing.T) {
	bubble(t, compacted, func(f *fixture) {
		f.log.AllowRemovalBelow(math.MaxInt64)
		f.put("a=0")
		f.add(sender{id: 1, epoch: 2}.batch("a=1", "a=2"))
		f.add(sender{id: 2, epoch: 9, transactional: true}.marker(false))
		f.must(f.log.BeginEpoch(1))
		f.put("a=3")
		f.put("a=4")
		f.put("a=")
		f.clean()
		f.pass(2 * time.Hour)
		f.wantCommitted()

		leader, batches := f.log, f.scan()
		f.use(partition(1))
		f.must(f.log.AppendReplicated(slices.Concat(batches...), 1))
		same(f.t, "batches", len(batches), 5)
		same(f.t, "end", f.bounds().End, 7)
		same(f.t, "producers", f.log.Producers(), leader.Producers())
		same(f.t, "end of the first epoch", f.log.EndOfEpoch(0), leader.EndOfEpoch(0))
		f.wantError(f.try(sender{id: 1, epoch: 2, sequence: 3}.batch("a=gap")), kerr.OutOfOrderSequenceNumber)
	})
}

func TestCompactionLeavesADamagedSegmentAlone(t *testing.T) {
	bubble(t, compacted, func(f *fixture) {
		f.put("a=1")
		f.put("a=2")
		f.edit(firstSegment, flip(68))
		damaged := f.file(firstSegment)
		f.clean()
		f.wantLogged("damaged at byte 0")
		same(f.t, "bytes", f.file(firstSegment), damaged)
	})
}

func TestASwapSurvivesAPowerCutAtEveryWrite(t *testing.T) {
	for n, cut := 1, true; cut; n++ {
		bubble(t, compacted, func(f *fixture) {
			p := sender{id: 1, transactional: true}
			for _, b := range []wire.Batch{anonymous.batch("a=1", "b=1"), p.batch("b=aborted"), anonymous.batch("a=2"), p.marker(false)} {
				f.add(b)
				f.roll()
			}
			f.restart()
			f.fs.CutPowerAt(n)
			f.pass(2 * time.Minute)
			cut = f.fs.PowerIsCut()
			before := f.fs
			for seed := range uint64(8) {
				f.restartOn(before.Crash(seed))
				same(f.t, "last values", lastValues(f.committedFrom(0, 1)), map[string]int64{"a": 3, "b": 1})
				if f.log.CleanedTo() == 0 {
					f.pass(2 * time.Minute)
				}
				f.wantCommitted("b=1", "a=2")
			}
		})
	}
}

func TestALoadIsNotUpsetByACleanerThatGivesUp(t *testing.T) {
	bubble(t, compacted, func(f *fixture) {
		f.put("a=1")
		f.put("a=2")
		temp := firstSegment + ".cleaned.tmp"
		f.must(disk.WriteFile(f.fs, temp, nil))
		f.fs.SetFault(func(op disktest.Op, path string) error {
			if op == disktest.OpRemove && path == temp {
				f.fs.SetFault(nil)
				f.must(f.fs.Remove(temp))
			}
			return nil
		})
		f.must(f.log.TruncateTo(1))
		f.wantCommitted("a=1")
	})
}

// onRequest leaves all compaction to calls of Compact.
func onRequest(f *fixture) {
	compacted(f)
	f.cfg.MinCleanableDirtyRatio, f.settings.LogCleanerEnable = 1, false
}

func TestCompactCleansAtOnceHoweverManyPassesItTakes(t *testing.T) {
	bubble(t, func(f *fixture) { onRequest(f); f.settings.LogCleanerDedupeBufferSize = 3 * keySlotSize }, func(f *fixture) {
		f.put("a=1", "b=1", "c=1", "d=1", "a=2", "b=2", "c=2")
		f.roll()
		f.must(f.log.Compact(0))
		f.wantCommitted("d=1", "a=2", "b=2", "c=2")
		same(f.t, "cleaned to", f.log.CleanedTo(), 7)
	})
}

func TestCompactReportsEveryPassThatFails(t *testing.T) {
	bubble(t, onRequest, func(f *fixture) {
		f.put("a=1", "b=1")
		f.put("a=")
		f.roll()
		// The second pass has no dirty offsets, and only removes the tombstone.
		for _, left := range [][]string{{"b=1", "a="}, {"b=1"}} {
			f.pass(2 * time.Hour)
			f.fs.SetCapacity(f.fs.Used())
			err := f.log.Compact(math.MaxInt64)
			f.wantError(err, kerr.KafkaStorageError)
			same(f.t, "whether it names the cause: "+err.Error(), strings.Contains(err.Error(), syscall.ENOSPC.Error()), true)
			f.fs.SetCapacity(-1)
			f.must(f.log.Compact(math.MaxInt64))
			f.wantCommitted(left...)
		}
	})
}
