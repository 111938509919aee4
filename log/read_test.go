package log

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/wire"
)

func TestReadKeepsToItsLimits(t *testing.T) {
	bubble(t, func(f *fixture) { f.cfg.SegmentBytes = 200_000 }, func(f *fixture) {
		f.fill(2100)
		f.must(f.try(anonymous.batch("uncommitted")))
		f.must(f.log.DeleteBefore(5))
		for range 2 {
			for _, c := range []struct {
				offset  int64
				options ReadOptions
				want    string
			}{
				{5, ReadOptions{MaxBytes: 99}, "0 batches, more"},
				{5, ReadOptions{MaxBytes: 99, AtLeastOne: true}, "1 batches, more"},
				{777, ReadOptions{MaxBytes: 399}, "3 batches, more"},
				{778, ReadOptions{MaxBytes: 400}, "4 batches, more"},
				{1998, ReadOptions{MaxBytes: 1000}, "2 batches, more"},
				{2098, ReadOptions{MaxBytes: 1000}, "3 batches"},
				{2098, ReadOptions{Limit: ToHighWatermark, MaxBytes: 1000}, "2 batches"},
				{2099, ReadOptions{Limit: ToHighWatermark, AtLeastOne: true}, "1 batches"},
				{2101, ReadOptions{Limit: ToHighWatermark, MaxBytes: 1000}, "0 batches"},
			} {
				slice, batches := f.read(c.offset, c.options)
				same(f.t, fmt.Sprint(c), fmt.Sprint(len(batches), " batches", map[bool]string{true: ", more"}[slice.More]), c.want)
				if len(batches) > 0 {
					same(f.t, "first offset", batches[0].BaseOffset(), c.offset)
				}
			}
			f.restart()
		}
		for _, offset := range []int64{-1, 4, 2102} {
			_, err := f.log.Read(offset, ReadOptions{})
			f.wantError(err, kerr.OffsetOutOfRange)
		}
	})
}

func TestALentRangeKeepsItsBytes(t *testing.T) {
	for name, disturb := range map[string]func(*fixture){
		"truncation": func(f *fixture) { f.must(f.log.TruncateTo(1)) },
		"two truncations": func(f *fixture) {
			f.must(f.log.TruncateTo(5))
			f.must(f.log.TruncateTo(2))
		},
		"reset":     func(f *fixture) { f.must(f.log.ResetTo(0)) },
		"retention": func(f *fixture) { f.must(f.log.DeleteBefore(6)) },
		"move":      func(f *fixture) { f.must(f.store.Move(testID, "/b")) },
		"compaction": func(f *fixture) {
			f.reconfigure(func(c *config.Topic) { c.Compact = true })
		},
		"deletion": func(f *fixture) {
			f.must(f.store.Delete(testID))
			f.log = f.store.Log(testID, f.cfg)
		},
	} {
		bubble(t, func(f *fixture) { f.cfg.SegmentBytes, f.dirs = 400, []string{"/a", "/b"} }, func(f *fixture) {
			f.fill(6)
			want := f.file(testFolder + "/00000000000000000000.log")
			slice, err := f.log.Read(0, ReadOptions{MaxBytes: 1000})
			f.must(err)
			disturb(f)
			f.pass(2 * time.Minute)
			f.put(strings.Repeat("z", 300))
			f.must(f.store.Close())
			same(f.t, "bytes after "+name, f.contents(slice.Records), want)
			same(f.t, "open files", f.fs.Stats().OpenFiles, 0)
		})
	}
}

// onRealDisk moves a fixture to the operating system's files.
func onRealDisk(t *testing.T) *fixture {
	f := newFixture(t, nil)
	f.stop()
	f.dirs = []string{filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")}
	var err error
	f.store, err = OpenStore(f.options(disk.OS()))
	f.must(err)
	t.Cleanup(func() { f.must(f.store.Close()) })
	f.log = f.store.Log(testID, f.cfg)
	return f
}

func TestTruncationLeavesBytesInASocketsQueueAlone(t *testing.T) {
	f := onRealDisk(t)
	f.fill(20)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.must(err)
	defer listener.Close()
	server, err := net.Dial("tcp", listener.Addr().String())
	f.must(err)
	client, err := listener.Accept()
	f.must(err)
	defer client.Close()

	slice, err := f.log.Read(0, ReadOptions{MaxBytes: 1 << 20})
	f.must(err)
	want, err := os.ReadFile(slice.Records.File.OSFile().Name())
	f.must(err)
	_, err = io.CopyN(server, slice.Records.File.OSFile(), slice.Records.Length) // by sendfile
	f.must(errors.Join(err, server.Close()))
	slice.Records.Release()

	f.must(f.log.TruncateTo(10))
	f.put(strings.Repeat("z", 1000))
	if got, err := io.ReadAll(client); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the reader got other bytes than were sent (%v)", err)
	}
}

func TestTruncationCopiesOnlyWhatWasLent(t *testing.T) {
	bubble(t, nil, func(f *fixture) {
		f.fill(1000)
		f.read(0, ReadOptions{MaxBytes: 900 * 100})
		f.pass(2 * time.Minute)
		f.fill(10)
		before := f.fs.Stats().BytesRead
		f.must(f.log.TruncateTo(1005))
		if read := f.fs.Stats().BytesRead - before; read > 2000 {
			f.t.Fatalf("read %d bytes", read)
		}
	})
}

func TestAppendAndReadAtTheTailDoNotAllocate(t *testing.T) {
	f := onRealDisk(t)
	f.reconfigure(func(c *config.Topic) { c.SegmentBytes = 1 << 30 })
	batches := make([]wire.Batch, 501)
	for i := range batches {
		batches[i] = sender{id: 1, sequence: int32(3 * i)}.batch("a", "b", "c")
	}
	same(t, "allocations", testing.AllocsPerRun(len(batches)-1, func() {
		slice, err := f.log.Read(f.add(batches[0]).BaseOffset, ReadOptions{Limit: ToHighWatermark, MaxBytes: 1000})
		f.must(err)
		slice.Records.Release()
		batches = batches[1:]
	}), 0)
}

func TestReadersSeeOneStateOfALogThatKeepsChanging(t *testing.T) {
	f := newFixture(t, func(f *fixture) {
		f.dirs, f.cfg.SegmentBytes, f.cfg.Compact, f.cfg.RetentionBytes = []string{"/a", "/b"}, 1000, true, 5000
		f.settings.LogCleanerBackoff, f.settings.LogRetentionCheckInterval, f.settings.LogCheckpointInterval = 0, 0, 0
	})
	var done atomic.Bool
	var readers sync.WaitGroup
	for range 2 {
		readers.Go(func() {
			for !done.Load() {
				if err := readSomewhere(f.log); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	defer readers.Wait()
	defer done.Store(true)
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 2000 {
		b := f.bounds()
		switch n := random.IntN(100); {
		case n < 3:
			f.must(f.log.TruncateTo(b.HighWatermark))
		case n < 4:
			f.must(f.store.Move(testID, f.dirs[random.IntN(2)]))
		case n < 5:
			f.must(f.log.DeleteBefore(b.Start + (b.HighWatermark-b.Start)/2))
		case n < 30:
			f.log.AdvanceHighWatermark(math.MaxInt64)
		default:
			f.must(f.try(anonymous.batch(fmt.Sprintf("k%d=%d", i%20, b.End))))
		}
	}
	f.must(f.store.Delete(testID))
	same(t, "messages", f.logged(), "")
}

// readSomewhere checks a read of a log in which each value is its offset.
func readSomewhere(l *Log) error {
	bounds, err := l.Bounds()
	offset := bounds.Start + rand.Int64N(bounds.End-bounds.Start+1)
	var slice Slice
	if err == nil {
		_, _, err = l.OffsetOfMaxTimestamp()
	}
	if err == nil {
		slice, err = l.Read(offset, ReadOptions{Limit: ToHighWatermark, MaxBytes: 500})
	}
	if errors.Is(err, kerr.OffsetOutOfRange) || errors.Is(err, kerr.NotLeaderForPartition) {
		return nil
	} else if err != nil || slice.Records.Length == 0 {
		return err
	}
	defer slice.Records.Release()
	data := make([]byte, slice.Records.Length)
	_, err = slice.Records.File.ReadAt(data, slice.Records.Offset)
	for err == nil && len(data) > 0 {
		var b wire.Batch
		if b, data, err = wire.SplitBatch(data); err != nil {
			break
		}
		if !b.ChecksumValid() || offset < slice.Bounds.Start || b.LastOffset() < offset || b.LastOffset() >= slice.Bounds.HighWatermark {
			return fmt.Errorf("a read at %d within %+v gave a batch at %d", offset, slice.Bounds, b.BaseOffset())
		}
		for r, err := range b.Records() {
			if err != nil || string(r.Value) != fmt.Sprint(r.Offset) {
				return errors.Join(err, fmt.Errorf("offset %d holds %q", r.Offset, r.Value))
			}
		}
	}
	return err
}
