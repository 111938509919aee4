package log

import (
	"math"
	"path/filepath"
	"time"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/disk"
)

// durability is how much of a log is known to be synced.
type durability struct {
	syncedTo      int64 // offset
	unsyncedSince int64 // when the oldest unsynced batch came; 0 if there is none
	// names counts changes to the folder's entries. While syncedNames is 0, the
	// folder itself and its identity may not be durable.
	names, syncedNames uint64
	tailState          point // what the tail state file describes; zero if there is none
}

// runner does disk work for the holder of mu: direct, or Log.unlocked.
type runner func(work func() error) error

func direct(work func() error) error { return work() }

func flushesByTime(cfg *config.Topic) bool {
	return cfg.FlushInterval >= 0 && cfg.FlushInterval < math.MaxInt64
}

func (l *Log) noteUnsynced(cfg *config.Topic, now int64) {
	if l.unsyncedSince == 0 {
		l.unsyncedSince = now
		if cfg != nil && flushesByTime(cfg) {
			l.enqueue(l.store.jobs.flush, cfg.FlushInterval)
		}
	}
	if job := l.store.jobs.checkpoint; l.queued&job.bit == 0 {
		l.enqueue(job, l.store.settings().LogCheckpointInterval)
	}
}

func (l *Log) flushByCount() error {
	if unsynced := l.end() - l.syncedTo; unsynced == 0 || unsynced < l.config.Load().FlushMessages {
		return nil
	}
	return l.syncData(direct)
}

// Sync makes the batches that a log holds now durable. It does nothing if the store has no such log.
func (s *Store) Sync(id ID) error {
	s.mu.Lock()
	l := s.logs[id]
	s.mu.Unlock()
	if l == nil {
		return nil
	}
	if err := l.lockAll(); err != nil {
		return err
	}
	defer l.unlockAll()
	if !l.hasFolder {
		return nil
	}
	return l.fault(l.syncData(l.unlocked))
}

// unsettled returns the segments that reach above the last state written at a segment's base.
func (l *Log) unsettled() []*segment {
	i := len(l.segments) - 1
	for i > 0 && l.segments[i].pendingState != nil {
		i--
	}
	return l.segments[i:len(l.segments):len(l.segments)]
}

// syncData makes every batch that is in the log now durable. Nothing counts as
// synced until it is, so another caller never relies on a sync still under way.
func (l *Log) syncData(run runner) error {
	end, began := l.end(), nowMillis()
	for _, s := range l.unsettled() {
		if err := s.syncBatches(run); err != nil {
			return err
		}
	}
	if err := l.syncNames(run); err != nil {
		return err
	}
	l.syncedTo, l.unsyncedSince = max(l.syncedTo, end), 0
	if l.syncedTo < l.end() {
		l.noteUnsynced(l.config.Load(), began)
	}
	return nil
}

func (s *segment) syncBatches(run runner) error {
	size := s.size
	if s.synced >= size {
		return nil
	}
	if err := run(s.file.sync); err != nil {
		return err
	}
	s.synced = max(s.synced, size)
	return nil
}

func (l *Log) syncNames(run runner) error {
	names, first := l.names, l.syncedNames == 0
	if names == l.syncedNames {
		return nil
	}
	err := run(func() error {
		fsys, folder := l.store.fs, l.folder()
		if first {
			identity := l.store.files.file(filepath.Join(folder, identityName))
			defer identity.retire()
			if err := identity.sync(); err != nil {
				return err
			}
			if err := syncDir(fsys, filepath.Dir(folder)); err != nil {
				return err
			}
		}
		return syncDir(fsys, folder)
	})
	if err == nil {
		l.syncedNames = max(l.syncedNames, names)
	}
	return err
}

// syncFolder makes changes of names that were just made durable.
func (l *Log) syncFolder(run runner) error {
	l.names++
	return l.syncNames(run)
}

// checkpoint moves the recovery point up to the log's end or, with onlyRolled, to
// the active segment's base. The caller holds both locks; appends go on meanwhile.
func (l *Log) checkpoint(onlyRolled bool) error {
	if !l.hasFolder {
		return nil
	}
	segments := l.unsettled()
	active := l.active()
	reached, written := point{active.base, active.size}, segments
	if onlyRolled {
		reached.position, written = 0, segments[:len(segments)-1]
	}
	if segments[0].pendingState == nil && len(segments) == 1 && (reached.position == 0 || reached == l.tailState) {
		return l.syncNames(l.unlocked)
	}
	var tail []byte
	if reached.position > 0 {
		tail = encodeState(active, l.ledger)
	}
	if err := l.syncSegments(written); err != nil {
		return err
	}
	if onlyRolled {
		l.syncedTo = max(l.syncedTo, active.base)
	} else if err := l.syncData(l.unlocked); err != nil {
		return err
	}
	if err := l.writeStates(segments, reached, tail); err != nil {
		return err
	}
	if l.recoveryPoint.before(reached) {
		l.recoveryPoint = reached
		l.recordSoon()
	}
	return nil
}

// syncSegments makes segments durable with their indexes.
func (l *Log) syncSegments(segments []*segment) error {
	for _, s := range segments {
		if err := s.syncBatches(l.unlocked); err != nil {
			return err
		}
		for _, x := range s.indexes() {
			if !x.exists {
				l.names++
			}
			if err := x.drain(); err != nil {
				return err
			}
			if stored := x.stored; x.synced < stored {
				if err := l.unlocked(x.file.sync); err != nil {
					return err
				}
				x.synced = stored
			}
		}
	}
	return l.syncNames(l.unlocked)
}

// writeStates writes the states at the segments' bases, and then the tail's. That
// one needs no sync: without it recovery only reads more.
func (l *Log) writeStates(segments []*segment, reached point, tail []byte) error {
	fsys, folder := l.store.fs, l.folder()
	for _, s := range segments {
		if data, path := s.pendingState, segmentPath(folder, s.base, stateSuffix); data != nil {
			if err := l.unlocked(func() error { return disk.WriteAtomic(fsys, path, data) }); err != nil {
				return err
			}
			s.pendingState = nil
		}
	}
	if tail == nil && l.tailState == (point{}) {
		return nil
	}
	l.tailState = point{}
	path := filepath.Join(folder, tailStateName)
	if tail == nil {
		return unlessMissing(fsys.Remove(path))
	}
	err := l.unlocked(func() error { return disk.WriteFile(fsys, path, tail) })
	if err == nil {
		l.tailState = reached
	}
	return err
}

// record durably puts the log's marks in the catalog.
func (l *Log) record(run runner) error {
	c := &l.dir.Load().catalog
	c.put(l.id, entry{here, l.marks})
	return run(func() error { return c.commit(true) })
}

const recordDelay = 5 * time.Second

func (l *Log) recordSoon() {
	if job := l.store.jobs.record; l.queued&job.bit == 0 {
		l.enqueue(job, min(recordDelay, l.store.settings().LogCheckpointInterval))
	}
}
