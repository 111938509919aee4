package log

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/internal/order"
	"github.com/klamm-broker/klamm/wire"
)

const (
	// maxCachedFiles bounds the cache, which otherwise takes a third of the process's descriptors.
	maxCachedFiles = 32768
	// closingLogs is how many logs Close syncs at once, so that their syncs share the disk's.
	closingLogs = 16
)

// StoreOptions configure a Store.
type StoreOptions struct {
	FS       disk.FS
	Dirs     []string
	Failed   map[string]error      // folders that are unusable from the start
	Settings func() *config.Broker // the present ones, asked for at each use
	Logger   *slog.Logger          // nil discards
	// OnFailure learns of logs that went offline. It is called with no lock held,
	// and must not call Close.
	OnFailure func(logs []ID)
}

// Store holds a broker's logs, in one or more data folders. Its background work
// runs on timers, so an idle Store has no goroutine.
type Store struct {
	fs        disk.FS
	settings  func() *config.Broker
	logger    *slog.Logger
	onFailure func([]ID)
	files     *fileCache
	dirs      []*dataDir
	lost      []ID
	jobs      jobs
	closing   context.Context
	stop      context.CancelFunc
	close     func() error
	cleaning  sync.Mutex // held while logs are compacted; taken before any other lock

	mu      sync.Mutex
	logs    map[ID]*Log
	missing map[ID]bool // lost, and not yet asked for or deleted
	ranks   uint64
}

// OpenStore finds the logs in the data folders; each is loaded at its first use. It
// fails only if no folder is usable.
func OpenStore(o StoreOptions) (*Store, error) {
	s := &Store{
		fs: o.FS, settings: o.Settings, onFailure: o.OnFailure,
		logger: cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
		files:  newFileCache(o.FS, min(disk.MaxOpenFiles()/3, maxCachedFiles)),
		logs:   map[ID]*Log{}, missing: map[ID]bool{},
	}
	s.closing, s.stop = context.WithCancel(context.Background())
	s.close = sync.OnceValue(s.shutDown)
	s.jobs = s.newJobs()
	for _, path := range o.Dirs {
		if s.dirAt(path) == nil {
			d := &dataDir{store: s, path: filepath.Clean(path), owners: map[string]*Log{}}
			s.dirs = append(s.dirs, d)
			if err := o.Failed[path]; err != nil {
				d.fail(err)
			}
		}
	}
	if len(s.dirs) == 0 {
		return nil, errors.New("no data folder is given")
	}
	s.discover()
	if err := s.emptiestDir().usable(); err != nil {
		s.stopJobs()
		return nil, err
	}
	return s, nil
}

func (s *Store) dirAt(path string) *dataDir {
	for _, d := range s.dirs {
		if d.path == filepath.Clean(path) {
			return d
		}
	}
	return nil
}

// emptiestDir returns a failed folder only if all have failed.
func (s *Store) emptiestDir() *dataDir {
	best := s.dirs[0]
	for _, d := range s.dirs[1:] {
		if d.usable() == nil && (best.usable() != nil || d.count < best.count) {
			best = d
		}
	}
	return best
}

func (s *Store) addLog(id ID, d *dataDir) *Log {
	l := &Log{store: s, id: id, loaded: true, ledger: newLedger()}
	l.dir.Store(d)
	d.count++
	s.logs[id] = l
	return l
}

// Log returns a log, making an empty one in the folder with the fewest if there is
// none. It does no disk work. Once the log is written, one of the same name with
// another topic id in its folder is deleted.
func (s *Store) Log(id ID, cfg *config.Topic) *Log {
	s.mu.Lock()
	l, wasMissing := s.logs[id], s.missing[id]
	if l == nil {
		l = s.addLog(id, s.emptiestDir())
		if s.closing.Err() != nil {
			l.shut(errClosed())
		}
	}
	if l.rank == 0 {
		s.ranks++
		l.rank = s.ranks
	}
	delete(s.missing, id)
	if wasMissing {
		s.forget(id)
	}
	s.mu.Unlock()
	l.SetConfig(cfg)
	return l
}

// forget drops a log from the catalogs, with their next write.
func (s *Store) forget(id ID) {
	for _, d := range s.dirs {
		if d.usable() == nil {
			d.catalog.put(id, entry{place: gone})
		}
	}
	s.jobs.record.schedule(recordDelay, nil)
}

// logsWhere lists logs in the order of their ids. It calls match under the store's lock.
func (s *Store) logsWhere(match func(*Log) bool) []*Log {
	s.mu.Lock()
	var logs []*Log
	for _, l := range s.logs {
		if match(l) {
			logs = append(logs, l)
		}
	}
	s.mu.Unlock()
	order.Sort(logs, func(a, b *Log) int { return compareIDs(a.id, b.id) })
	return logs
}

func (s *Store) storedLogs() []*Log {
	return s.logsWhere(func(l *Log) bool { return l.dir.Load().owners[l.id.name()] == l })
}

func idsOf(logs []*Log) []ID {
	ids := make([]ID, len(logs))
	for i, l := range logs {
		ids[i] = l.id
	}
	return ids
}

// Stored lists the logs that have data on disk, or should have. Those that the broker
// no longer hosts are to be deleted.
func (s *Store) Stored() []ID {
	ids := append(idsOf(s.storedLogs()), s.Missing()...)
	order.Sort(ids, compareIDs)
	return ids
}

// Lost lists the logs whose folders were missing when the store was opened, or were
// shorter than what had been synced. They serve what is left, so the broker must not
// claim a clean shutdown.
func (s *Store) Lost() []ID { return slices.Clone(s.lost) }

// Missing lists those of Lost that have no folder at all, until Log or Delete is called for them.
func (s *Store) Missing() []ID {
	s.mu.Lock()
	defer s.mu.Unlock()
	return order.Sorted(maps.Keys(s.missing), compareIDs)
}

// Delete ends a log at once, and removes its files in the background.
func (s *Store) Delete(id ID) error {
	s.mu.Lock()
	l := s.logs[id]
	if s.missing[id] {
		delete(s.missing, id)
		s.forget(id)
	}
	s.mu.Unlock()
	if l == nil {
		return nil
	}
	l.work.Lock()
	l.mu.Lock()
	defer l.unlockAll()
	if s.closing.Err() != nil {
		return errClosed()
	}
	l.shut(wire.Errorf(kerr.NotLeaderForPartition, "the log of %q is deleted", id.name()))
	l.unload()
	l.cancelMove()
	d := l.dir.Load()
	var err error
	if l.hasFolder {
		l.hasFolder = false
		s.announce(id, gone, nil)
		if d.usable() == nil {
			err = d.fault(d.discard(id.name()))
		}
		d.disown(l)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.logs[id] == l {
		delete(s.logs, id)
		d.count--
	}
	return err
}

func (l *Log) shut(why error) { l.down.Store(&why) }

func errClosed() error { return wire.Errorf(kerr.KafkaStorageError, "the broker's logs are closed") }

// Close syncs and closes every log. It returns nil only if every record is durable.
// Ranges that Read handed out stay valid.
func (s *Store) Close() error { return s.close() }

func (s *Store) shutDown() error {
	s.stopJobs()
	s.cleaning.Lock() // A call of Compact may be under way.
	defer s.cleaning.Unlock()
	logs := s.logsWhere(func(*Log) bool { return true })
	errs := make([]error, closingLogs)
	var group sync.WaitGroup
	for worker := range min(closingLogs, len(logs)) {
		group.Go(func() {
			for i := worker; i < len(logs); i += closingLogs {
				errs[worker] = cmp.Or(errs[worker], logs[i].close())
			}
		})
	}
	group.Wait()
	for _, d := range s.dirs {
		if d.usable() == nil {
			errs = append(errs, d.fault(unlessPassing(d.emptyTrash())), d.fault(unlessPassing(d.catalog.commit(true))))
		}
	}
	return cmp.Or(errs...)
}

// close loads the log if need be, since the last run may have left it unsynced.
func (l *Log) close() (err error) {
	l.work.Lock()
	l.mu.Lock()
	defer l.unlockAll()
	defer l.unload()
	defer l.shut(errClosed())
	if !l.hasFolder {
		return nil
	}
	if err = l.usable(); err == nil && !l.loaded {
		err = l.reload()
	}
	if err != nil {
		if l.loads == 0 && l.usable() != nil {
			return nil // It was offline from the start, and has taken no records.
		}
		return err
	}
	l.shut(errClosed())
	if err := unlessPassing(l.checkpoint(false)); err != nil {
		return l.fault(err)
	}
	l.dir.Load().catalog.put(l.id, entry{here, l.marks})
	return l.fault(l.syncData(direct))
}
