package log

import (
	"log/slog"
	"path/filepath"
	"sort"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klamm-broker/klamm/internal/config"
)

// ID names a log. A topic that is deleted and made again has another TopicID, and
// so other logs.
type ID struct {
	Topic     string
	TopicID   [16]byte
	Partition int32
}

// name is the log's folder, and what messages call it.
func (id ID) name() string { return id.Topic + "-" + strconv.Itoa(int(id.Partition)) }

// Bounds are a log's offsets at one moment, in rising order.
type Bounds struct{ Start, LastStable, HighWatermark, End int64 }

// Log is one partition. Until it is first written it has no folder, file or timer. One that
// is on disk is loaded and recovered by the first method that needs its content.
type Log struct {
	store  *Store
	id     ID
	rank   uint64 // the order in which logs were first asked for; guarded by Store.mu
	config atomic.Pointer[config.Topic]
	dir    atomic.Pointer[dataDir] // changes only under both locks
	down   atomic.Pointer[error]   // why it is offline, closed or deleted
	move   atomic.Pointer[move]
	alarm  alarm

	// work is held by whatever removes or replaces files, or syncs them without mu.
	work sync.Mutex

	mu sync.Mutex
	marks
	hasFolder  bool
	loaded     bool
	loads      uint64     // how often it was loaded, or its folder made
	generation uint64     // rises whenever copies of segments may have gone stale
	segments   []*segment // not empty if it has a folder and is loaded
	ledger     ledger
	carried    *carried // while it is unloaded
	durability
	removalLimit int64
	commitOnLoad bool
	toVerify     []batchReader
	queued       uint8 // the bits of the jobs that have it in their list
}

// marks are the numbers that the catalog keeps for a log.
type marks struct {
	created       int64 // of two copies of a log, the later one counts
	start         int64
	highWatermark int64
	recoveryPoint point // all before it is synced
	cleanedTo     int64
	nextRemoval   removal
}

// point is a place in a log's files.
type point struct{ segment, position int64 }

func (p point) before(q point) bool {
	return p.segment < q.segment || p.segment == q.segment && p.position < q.position
}

func nowMillis() int64 { return time.Now().UnixMilli() }

func (l *Log) folder() string { return filepath.Join(l.dir.Load().path, l.id.name()) }

func (l *Log) logger() *slog.Logger { return l.store.logger.With("partition", l.id.name()) }

// lock takes mu with the log loaded, or fails without it.
func (l *Log) lock() error {
	l.mu.Lock()
	err := l.usable()
	if err == nil && !l.loaded {
		err = l.reload()
	}
	if err != nil {
		l.mu.Unlock()
	}
	return err
}

// lockAll takes both locks as lock takes one.
func (l *Log) lockAll() error {
	l.work.Lock()
	err := l.lock()
	if err != nil {
		l.work.Unlock()
	}
	return err
}

func (l *Log) unlockAll() {
	l.mu.Unlock()
	l.work.Unlock()
}

// unlocked does disk work without mu. The caller holds both locks.
func (l *Log) unlocked(work func() error) error {
	l.mu.Unlock()
	defer l.mu.Lock()
	return work()
}

func (l *Log) active() *segment { return l.segments[len(l.segments)-1] }

func (l *Log) end() int64 {
	if len(l.segments) == 0 {
		return 0
	}
	return l.active().end
}

// segmentAt is the number of the segment that covers an offset, or else the nearest.
func (l *Log) segmentAt(offset int64) int {
	return max(0, sort.Search(len(l.segments), func(i int) bool { return l.segments[i].base > offset })-1)
}

func (l *Log) size() (bytes int64) {
	for _, s := range l.segments {
		bytes += s.size
	}
	return bytes
}

func (l *Log) bounds() Bounds {
	b := Bounds{Start: l.start, LastStable: l.highWatermark, HighWatermark: l.highWatermark, End: l.end()}
	if len(l.ledger.unstable) > 0 {
		b.LastStable = min(b.HighWatermark, max(b.Start, l.ledger.unstable[0].first))
	}
	return b
}

// Loaded reports whether the log can be used without first reading its files.
func (l *Log) Loaded() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.loaded
}

// Offline reports whether the log has stopped serving for good, as opposed to
// failing for a lack of room or of file descriptors. It takes no lock.
func (l *Log) Offline() bool { return l.usable() != nil }

// Bounds returns the log's offsets.
func (l *Log) Bounds() (Bounds, error) {
	if err := l.lock(); err != nil {
		return Bounds{}, err
	}
	defer l.mu.Unlock()
	return l.bounds(), nil
}

// SetConfig changes the topic's settings.
func (l *Log) SetConfig(cfg *config.Topic) {
	old := l.config.Swap(cfg)
	if cfg.Compact && (old == nil || !old.Compact) {
		l.store.jobs.clean.schedule(l.store.settings().LogCleanerBackoff, nil)
	}
	if flushesByTime(cfg) && (old == nil || cfg.FlushInterval != old.FlushInterval) {
		l.store.jobs.flush.schedule(0, l)
	}
}

// AdvanceHighWatermark raises the high watermark, at most to the log's end.
func (l *Log) AdvanceHighWatermark(offset int64) (moved bool) {
	if l.lock() != nil {
		return false
	}
	defer l.mu.Unlock()
	return l.advanceHighWatermark(offset)
}

// CommitAll raises the high watermark over all that the log holds now, without loading
// it. It is for a sole replica, whose stored one may be behind after a crash.
func (l *Log) CommitAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.loaded {
		l.advanceHighWatermark(l.end())
	} else {
		l.commitOnLoad = true
	}
}

func (l *Log) advanceHighWatermark(offset int64) (moved bool) {
	if offset = min(offset, l.end()); offset <= l.highWatermark {
		return false
	}
	l.highWatermark = offset
	l.ledger.settle(offset)
	l.recordSoon()
	return true
}

// CleanedTo is the offset below which this replica is durably compacted.
func (l *Log) CleanedTo() int64 {
	if l.lock() != nil {
		return 0
	}
	defer l.mu.Unlock()
	if len(l.segments) == 0 {
		return l.cleanedTo
	}
	return max(l.cleanedTo, l.segments[0].base)
}

// AllowRemovalBelow says that every replica is compacted below an offset. Tombstones
// and markers at or above it stay, so that a replica which was away still meets
// them. It starts at 0 and may fall; a sole replica passes math.MaxInt64.
func (l *Log) AllowRemovalBelow(offset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.removalLimit = offset
}
