package log

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/internal/disk/disktest"
	"github.com/klamm-broker/klamm/wire"
)

// tester is what testing.T and rapid.T share.
type tester interface {
	Helper()
	Failed() bool
	Fatalf(format string, args ...any)
	Cleanup(func())
}

var testID = ID{Topic: "orders", TopicID: [16]byte{1}}

const testFolder = "/a/orders-0"

// fixture is a store with one log, on a disk in memory.
type fixture struct {
	t        tester
	fs       *disktest.FS
	dirs     []string
	failed   map[string]error
	settings *config.Broker
	cfg      *config.Topic
	store    *Store
	log      *Log

	mu       sync.Mutex
	messages strings.Builder
	offline  []ID
}

func testTopic() *config.Topic {
	return &config.Topic{
		Delete: true, SegmentBytes: 1 << 20, SegmentIndexBytes: 1 << 20, IndexIntervalBytes: 100, SegmentAge: math.MaxInt64,
		Retention: -1, RetentionBytes: -1, FlushInterval: math.MaxInt64, FlushMessages: math.MaxInt64,
		DeleteRetention: time.Hour, MaxCompactionLag: math.MaxInt64,
	}
}

func newFixture(t tester, adjust func(*fixture)) *fixture {
	f := &fixture{t: t, fs: disktest.New(), dirs: []string{"/a"}, cfg: testTopic(), settings: &config.Broker{
		LogRetentionCheckInterval: time.Minute, LogCheckpointInterval: time.Minute,
		ProducerIDExpiration: 24 * time.Hour, ProducerIDExpirationCheckInterval: 10 * time.Minute,
		LogCleanerEnable: true, LogCleanerBackoff: time.Minute, LogCleanerDedupeBufferSize: 1 << 20,
		AlterLogDirsThrottledRate: math.MaxInt64,
	}}
	if adjust != nil {
		adjust(f)
	}
	f.open()
	t.Cleanup(func() { _ = f.store.Close() })
	return f
}

// bubble runs a test on a clock that moves only when it waits.
func bubble(t *testing.T, adjust func(*fixture), test func(*fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(newFixture(t, adjust)) })
}

func smallSegments(f *fixture) { f.cfg.SegmentBytes = 400 }

func (f *fixture) options(fsys disk.FS) StoreOptions {
	return StoreOptions{
		FS: fsys, Dirs: f.dirs, Failed: f.failed, Settings: func() *config.Broker { return f.settings },
		Logger: slog.New(slog.NewTextHandler(f, nil)),
		OnFailure: func(ids []ID) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.offline = append(f.offline, ids...)
		},
	}
}

func (f *fixture) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.messages.Write(p)
}

func (f *fixture) logged() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.messages.String()
}

func (f *fixture) wantLogged(part string) {
	f.t.Helper()
	if !strings.Contains(f.logged(), part) {
		f.t.Fatalf("%q is not among the messages:\n%s", part, f.logged())
	}
}

func (f *fixture) wantOffline(ids ...ID) {
	f.t.Helper()
	f.pass(time.Second)
	f.mu.Lock()
	defer f.mu.Unlock()
	same(f.t, "logs reported offline", f.offline, ids)
}

func (f *fixture) open() {
	f.t.Helper()
	var err error
	f.store, err = OpenStore(f.options(f.fs))
	f.must(err)
	f.log = f.store.Log(testID, f.cfg)
}

// restartOn abandons the store and opens one on another disk.
func (f *fixture) restartOn(fsys *disktest.FS) {
	f.t.Helper()
	f.store.logger = slog.New(slog.DiscardHandler)
	f.fs.CutPowerAt(1)
	_ = f.store.Close()
	f.fs = fsys
	f.open()
}

func (f *fixture) kill()             { f.restartOn(f.fs.Kill()) }
func (f *fixture) crash(seed uint64) { f.restartOn(f.fs.Crash(seed)) }

// stop closes the store cleanly.
func (f *fixture) stop() {
	f.t.Helper()
	f.must(f.store.Close())
	same(f.t, "files left open", f.fs.Stats().OpenFiles, 0)
}

func (f *fixture) restart() {
	f.t.Helper()
	f.stop()
	f.open()
}

// pass lets time go by, and the background work in it finish.
func (f *fixture) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (f *fixture) reconfigure(change func(*config.Topic)) {
	f.cfg = new(*f.cfg)
	change(f.cfg)
	f.log.SetConfig(f.cfg)
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatalf("%v\n%s", err, f.logged())
	}
}

func (f *fixture) wantError(err, want error) {
	f.t.Helper()
	if !errors.Is(err, want) {
		f.t.Fatalf("got error %v, want %v", err, want)
	}
}

func same[T any](t tester, what string, got, want T) {
	t.Helper()
	if g, w := fmt.Sprint(got), fmt.Sprint(want); g != w {
		t.Fatalf("%s:\n got %s\nwant %s", what, g, w)
	}
}

// sender is the producer of a batch.
type sender struct {
	id            int64
	epoch         int16
	sequence      int32
	transactional bool
}

var anonymous = sender{id: -1}

// batchAt makes a batch of records written "key=value", "key=" for a tombstone, or "value".
func (s sender) batchAt(timestamp int64, records ...string) wire.Batch {
	var b wire.BatchBuilder
	if s.id >= 0 {
		b.SetProducer(s.id, s.epoch, s.sequence, s.transactional)
	}
	for _, r := range records {
		switch key, value, keyed := strings.Cut(r, "="); {
		case !keyed:
			b.Add(timestamp, nil, []byte(r))
		case value == "":
			b.Add(timestamp, []byte(key), nil)
		default:
			b.Add(timestamp, []byte(key), []byte(value))
		}
	}
	return b.Build()
}

func (s sender) batch(records ...string) wire.Batch { return s.batchAt(nowMillis(), records...) }

func (s sender) marker(commit bool) wire.Batch {
	return wire.NewMarkerBatch(s.id, s.epoch, wire.Marker{Commit: commit}, nowMillis())
}

// latestEpoch is the newest epoch begun or written, or -1.
func (f *fixture) latestEpoch() int32 { return f.log.EpochAt(math.MaxInt64) }

func (f *fixture) try(b wire.Batch) error {
	_, err := f.log.Append(b, max(0, f.latestEpoch()), originOf(b))
	return err
}

func originOf(b wire.Batch) Origin {
	if b.IsControl() {
		return FromCoordinator
	}
	return FromClient
}

// add appends a batch and commits it.
func (f *fixture) add(b wire.Batch) Appended {
	f.t.Helper()
	a, err := f.log.Append(b, max(0, f.latestEpoch()), originOf(b))
	f.must(err)
	f.log.AdvanceHighWatermark(math.MaxInt64)
	return a
}

func (f *fixture) put(records ...string) {
	f.t.Helper()
	f.add(anonymous.batch(records...))
}

// fill adds n batches of one record, of about 100 bytes each.
func (f *fixture) fill(n int) {
	f.t.Helper()
	for range n {
		f.put(fmt.Sprintf("%032d", f.bounds().End))
	}
}

func tryLoad(l *Log) error {
	_, err := l.Bounds()
	return err
}

func (f *fixture) bounds() Bounds {
	f.t.Helper()
	b, err := f.log.Bounds()
	f.must(err)
	return b
}

func (f *fixture) contents(r wire.FileRange) []byte {
	f.t.Helper()
	defer r.Release()
	data := make([]byte, r.Length)
	if r.Length > 0 {
		_, err := r.File.ReadAt(data, r.Offset)
		f.must(err)
	}
	return data
}

func (f *fixture) split(data []byte) (batches []wire.Batch) {
	f.t.Helper()
	for len(data) > 0 {
		b, rest, err := wire.SplitBatch(data)
		if f.must(err); !b.ChecksumValid() {
			f.t.Fatalf("the batch at %d fails its checksum", b.BaseOffset())
		}
		batches, data = append(batches, b), rest
	}
	return batches
}

func (f *fixture) read(offset int64, o ReadOptions) (Slice, []wire.Batch) {
	f.t.Helper()
	slice, err := f.log.Read(offset, o)
	f.must(err)
	return slice, f.split(f.contents(slice.Records))
}

func (f *fixture) scan() (batches []wire.Batch) {
	f.t.Helper()
	f.must(f.log.Scan(0, func(b wire.Batch) error {
		batches = append(batches, bytes.Clone(b))
		return nil
	}))
	return batches
}

type record struct {
	offset, timestamp int64
	text              string
}

func (f *fixture) recordsOf(b wire.Batch) (records []record) {
	for r, err := range b.Records() {
		f.must(err)
		text := string(r.Value)
		if r.Key != nil {
			text = string(r.Key) + "=" + text
		}
		records = append(records, record{r.Offset, r.Timestamp, text})
	}
	return records
}

// committedFrom reads as a read_committed consumer does.
func (f *fixture) committedFrom(offset int64, maxBytes int) (records []record) {
	f.t.Helper()
	for {
		slice, batches := f.read(offset, ReadOptions{Limit: ToLastStable, MaxBytes: maxBytes, AtLeastOne: true})
		if len(batches) == 0 {
			return records
		}
		aborting := map[int64]bool{}
		for _, b := range batches {
			slice.Aborted = slices.DeleteFunc(slice.Aborted, func(a wire.AbortedTransaction) bool {
				aborting[a.ProducerID] = aborting[a.ProducerID] || a.FirstOffset <= b.LastOffset()
				return a.FirstOffset <= b.LastOffset()
			})
			if m, err := b.Marker(); err == nil && !m.Commit {
				delete(aborting, b.ProducerID())
			}
			if !b.IsControl() && (!b.IsTransactional() || !aborting[b.ProducerID()]) {
				records = append(records, slices.DeleteFunc(f.recordsOf(b), func(r record) bool { return r.offset < offset })...)
			}
			offset = b.LastOffset() + 1
		}
	}
}

func (f *fixture) wantCommitted(want ...string) {
	f.t.Helper()
	var got []string
	for _, r := range f.committedFrom(f.bounds().Start, 1<<20) {
		got = append(got, r.text)
	}
	same(f.t, "committed records", got, want)
}

// files lists a folder's names that end in a suffix.
func (f *fixture) files(folder, suffix string) (names []string) {
	f.t.Helper()
	entries, err := f.fs.ReadDir(folder)
	f.must(err)
	for _, e := range entries {
		if strings.HasSuffix(e.Name, suffix) {
			names = append(names, e.Name)
		}
	}
	return names
}

func (f *fixture) file(path string) []byte {
	f.t.Helper()
	data, err := disk.ReadFile(f.fs, path)
	f.must(err)
	return data
}

func (f *fixture) edit(path string, change func([]byte) []byte) {
	f.t.Helper()
	f.must(disk.WriteSynced(f.fs, path, change(f.file(path))))
}
