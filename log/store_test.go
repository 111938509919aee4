package log

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/internal/disk/disktest"
	"github.com/klamm-broker/klamm/wire"
)

func twoFolders(f *fixture) { f.dirs = []string{"/a", "/b"} }

// use makes another log the fixture's.
func (f *fixture) use(id ID) { f.log = f.store.Log(id, f.cfg) }

func partition(n int) ID { return ID{testID.Topic, testID.TopicID, int32(n)} }

func (f *fixture) placement() (logs []string) {
	for _, d := range f.store.Dirs() {
		for _, l := range d.Logs {
			logs = append(logs, fmt.Sprintf("%s/%s:%d%s", d.Path, l.name(), l.Size, map[bool]string{true: " future"}[l.Future]))
		}
	}
	return logs
}

func TestAnEmptyLogTouchesNoDisk(t *testing.T) {
	bubble(t, nil, func(f *fixture) {
		before := f.fs.Stats()
		f.must(f.log.BeginEpoch(4))
		f.read(0, ReadOptions{})
		f.must(errors.Join(f.log.TruncateTo(0), f.log.DeleteBefore(0), f.log.ResetTo(0)))
		_, found, err := f.log.OffsetOfMaxTimestamp()
		f.must(err)
		f.pass(time.Hour)
		f.stop()
		same(f.t, "found", found, false)
		same(f.t, "disk work", f.fs.Stats(), before)
		same(f.t, "timers", []*time.Timer{f.store.jobs.retention.timer, f.store.jobs.record.timer, f.store.jobs.clean.timer}, make([]*time.Timer, 3))
	})
}

func TestFoldersCanBeDescribedWithoutLoadingALog(t *testing.T) {
	bubble(t, nil, func(f *fixture) {
		f.fill(2)
		f.restart()
		same(f.t, "before the first use", f.store.DirsWithoutLoading()[0].Logs, []LogInfo{{ID: testID, Size: -1}})
		same(f.t, "loaded", f.log.Loaded(), false)
		f.must(tryLoad(f.log))
		same(f.t, "after it", f.store.DirsWithoutLoading()[0].Logs, []LogInfo{{ID: testID, Size: 200}})
	})
}

func TestPartitionsMayOutnumberOpenFiles(t *testing.T) {
	bubble(t, nil, func(f *fixture) {
		f.store.files.limit = 8
		var ranges []wire.FileRange
		for n := range 100 {
			f.use(partition(n))
			f.put(fmt.Sprint(n))
			slice, err := f.log.Read(0, ReadOptions{AtLeastOne: true})
			f.must(err)
			ranges = append(ranges, slice.Records)
		}
		if open := f.fs.Stats().OpenFiles; open > 8 {
			f.t.Fatalf("%d files are open", open)
		}
		for n, r := range ranges {
			same(f.t, "record", f.recordsOf(f.split(f.contents(r))[0])[0].text, fmt.Sprint(n))
		}
		f.restart()
		same(f.t, "stored logs", len(f.store.Stored()), 100)
	})
}

func TestALogBelongsToItsTopicID(t *testing.T) {
	bubble(t, nil, func(f *fixture) {
		again := ID{Topic: testID.Topic, TopicID: [16]byte{2}}
		f.put("old")
		f.restart()
		old := f.log
		f.use(again)
		f.wantCommitted()
		f.put("new")
		f.wantError(tryLoad(old), kerr.NotLeaderForPartition)
		f.pass(time.Second)
		same(f.t, "names", f.files("/a", ""), []string{catalogName, "orders-0"})
		f.restart()
		same(f.t, "stored", f.store.Stored(), []ID{again})
		f.wantCommitted()
	})
}

func TestADeletedLogNeverShowsThroughAfterAPowerCut(t *testing.T) {
	for n, cut := 1, true; cut; n++ {
		bubble(t, smallSegments, func(f *fixture) {
			again := ID{Topic: testID.Topic, TopicID: [16]byte{2}}
			f.fill(10)
			f.fs.CutPowerAt(n)
			_ = f.store.Delete(testID)
			f.use(again)
			_ = f.try(anonymous.batch("new"))
			f.pass(time.Second)
			cut = f.fs.PowerIsCut()
			before := f.fs
			for seed := range uint64(10) {
				f.restartOn(before.Crash(seed))
				f.must(tryLoad(f.log))
				f.use(again)
				if end := f.bounds().End; end > 1 || end == 1 && f.recordsOf(f.scan()[0])[0].text != "new" {
					f.t.Fatalf("change %d, seed %d: the new log has old records", n, seed)
				}
			}
		})
	}
}

func TestAFolderOfNoKnownLogIsSetAsideNotDeleted(t *testing.T) {
	bubble(t, nil, func(f *fixture) {
		f.must(f.fs.MkdirAll(testFolder))
		f.must(disk.WriteFile(f.fs, firstSegment, []byte("somebody's")))
		f.restart()
		f.put("new")
		f.wantCommitted("new")
		same(f.t, "its bytes", string(f.file("/a/"+f.files("/a", straySuffix)[0]+"/00000000000000000000.log")), "somebody's")
	})
}

func TestALostFolderIsReported(t *testing.T) {
	for _, path := range []string{testFolder, "/a"} {
		bubble(t, twoFolders, func(f *fixture) {
			f.put("x")
			f.use(partition(1))
			f.put("y")
			f.must(f.fs.RemoveAll(path))
			f.kill()
			same(f.t, "lost", f.store.Lost(), []ID{testID})
			f.wantLogged("missing")
			f.restart()
			same(f.t, "lost at the next start", f.store.Lost(), nil)
		})
	}
}

func TestAFailedFolderTakesOnlyItsOwnLogsOffline(t *testing.T) {
	bubble(t, twoFolders, func(f *fixture) {
		for n := range 3 {
			f.use(partition(n))
			f.fill(n + 1)
		}
		same(f.t, "placement", f.placement(), []string{"/a/orders-0:100", "/a/orders-2:300", "/b/orders-1:200"})
		f.fs.SetFault(func(_ disktest.Op, path string) error {
			return map[bool]error{true: syscall.EIO}[strings.HasPrefix(path, "/a")]
		})
		f.wantError(f.try(anonymous.batch("x")), kerr.KafkaStorageError)
		f.wantOffline(partition(0), partition(2))
		f.wantError(f.store.Dirs()[0].Err, kerr.KafkaStorageError)
		f.use(partition(3))
		f.fill(1)
		f.wantError(f.store.Close(), kerr.KafkaStorageError)

		for _, failed := range []map[string]error{nil, {"/a": syscall.EIO}} {
			f.failed = failed
			f.open()
			same(f.t, "offline", f.log.Offline(), true)
			f.wantError(tryLoad(f.log), kerr.KafkaStorageError)
			same(f.t, "placement", f.placement(), []string{"/b/orders-1:200", "/b/orders-3:100"})
			same(f.t, "lost", f.store.Lost(), nil)
			f.stop()
			f.fs.SetFault(nil)
		}
		f.failed = nil
		f.open()
		same(f.t, "logs once the folder is back", len(f.placement()), 4)
	})
}

func TestAMoveIsThrottledAndServesThroughout(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.dirs, f.cfg.SegmentBytes, f.settings.AlterLogDirsThrottledRate = []string{"/a", "/b"}, 300_000, 100_000
	}, func(f *fixture) {
		f.wantError(f.store.Move(testID, "/c"), kerr.LogDirNotFound)
		f.wantError(f.store.Move(partition(9), "/b"), kerr.ReplicaNotAvailable)
		for range 10 {
			f.put(strings.Repeat("x", 100_000))
		}
		f.must(f.store.Move(testID, "/b"))
		f.pass(time.Second)
		f.must(f.store.Move(testID, "/a"))
		f.pass(time.Second)
		same(f.t, "names after a cancelled move", f.files("/b", ""), []string{catalogName})

		f.must(f.store.Move(testID, "/b/"))
		for sequence := range int32(9) {
			f.pass(time.Second)
			f.add(sender{id: 1, sequence: sequence}.batch("y"))
		}
		if future := f.store.Dirs()[1].Logs[0]; !future.Future || future.Size < 800_000 || future.Size > 950_000 || future.OffsetLag < 9 {
			f.t.Fatalf("after nine seconds: %+v", future)
		}
		f.must(f.log.BeginEpoch(5))
		f.pass(2 * time.Second)
		same(f.t, "placement", f.placement(), []string{fmt.Sprint("/b/orders-0:", f.log.size())})
		same(f.t, "names left behind", f.files("/a", ""), []string{catalogName})
		same(f.t, "epoch", f.latestEpoch(), 5)
		f.crash(0)
		same(f.t, "bounds", f.bounds(), Bounds{0, 19, 19, 19})
		same(f.t, "a resent batch", f.add(sender{id: 1, sequence: 8}.batch("y")).Duplicate, true)
	})
}

func TestAMoveSurvivesAPowerCutAtEveryWrite(t *testing.T) {
	for n, cut := 1, true; cut; n++ {
		bubble(t, func(f *fixture) { f.dirs, f.cfg.SegmentBytes = []string{"/a", "/b"}, 400 }, func(f *fixture) {
			f.fill(6)
			f.must(f.log.DeleteBefore(1))
			f.restart()
			f.must(f.store.Move(testID, "/b"))
			f.fs.CutPowerAt(n)
			f.pass(time.Second)
			cut = f.fs.PowerIsCut()
			before := f.fs
			for seed := range uint64(5) {
				f.restartOn(before.Crash(seed))
				f.pass(time.Second)
				same(f.t, "bounds", f.bounds(), Bounds{1, 6, 6, 6})
				same(f.t, "batches", len(f.scan()), 5)
				same(f.t, "names besides the catalogs", len(f.files("/a", ""))+len(f.files("/b", ""))-2, 1)
				same(f.t, "lost", f.store.Lost(), nil)
			}
		})
	}
}

func TestTheCatalogStaysShort(t *testing.T) {
	bubble(t, nil, func(f *fixture) {
		for range catalogSlack + 100 {
			f.fill(1)
			f.pass(recordDelay)
		}
		if lines := strings.Count(string(f.file("/a/"+catalogName)), "\n"); lines > catalogSlack/2 {
			f.t.Fatalf("it has %d lines", lines)
		}
		f.kill()
		same(f.t, "high watermark", f.bounds().HighWatermark, catalogSlack+100)
	})
}
