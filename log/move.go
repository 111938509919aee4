package log

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/wire"
)

// lastCopyBytes is the most that a move copies while it holds up appends.
const lastCopyBytes = 32 << 20

// move is the copying of a log to another data folder.
type move struct {
	log         *Log
	to          *dataDir
	ctx         context.Context
	cancel      context.CancelFunc
	copiedBytes atomic.Int64
	copiedTo    atomic.Int64 // offset

	copies   map[string]*fileCopy // by name
	holdsLog bool                 // for the last pass, which is not throttled
}

func futureName(id ID) string { return fmt.Sprintf("%x-%d%s", id.TopicID, id.Partition, futureSuffix) }

func (m *move) folder() string { return filepath.Join(m.to.path, futureName(m.log.id)) }

// Move begins to move a log to another data folder, in place of any move under way.
// The log serves throughout. A restart abandons an unfinished move.
func (s *Store) Move(id ID, dir string) error {
	to := s.dirAt(dir)
	if to == nil {
		return wire.Errorf(kerr.LogDirNotFound, "%q is not one of this broker's log.dirs", dir)
	}
	if err := to.usable(); err != nil {
		return err
	}
	s.mu.Lock()
	l := s.logs[id]
	s.mu.Unlock()
	if l == nil {
		return wire.Errorf(kerr.ReplicaNotAvailable, "this broker has no replica of %q", id.name())
	}
	if err := l.lockAll(); err != nil {
		return err
	}
	defer l.unlockAll()
	if m := l.move.Load(); m != nil && m.to == to {
		return nil
	}
	l.cancelMove()
	switch {
	case l.dir.Load() == to:
	case !l.hasFolder:
		l.assign(to)
	default:
		m := &move{log: l, to: to, copies: map[string]*fileCopy{}}
		m.ctx, m.cancel = context.WithCancel(s.closing)
		m.copiedTo.Store(l.start)
		l.move.Store(m)
		s.jobs.move.schedule(soon, l)
	}
	return nil
}

func (l *Log) cancelMove() {
	if m := l.move.Swap(nil); m != nil {
		m.cancel()
	}
}

func (l *Log) assign(to *dataDir) {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	l.dir.Swap(to).count--
	to.count++
}

// moveLogs takes one log at a time, so the throttle holds for all together.
func (s *Store) moveLogs(logs []*Log) {
	for _, l := range logs {
		m := l.move.Load()
		if m == nil {
			continue
		}
		if err := m.run(); err != nil && m.ctx.Err() == nil {
			l.logger().Error("gave up moving a log", "to", m.to.path, "error", err)
		}
		m.cancel()
		l.move.CompareAndSwap(m, nil)
	}
}

func (m *move) run() error {
	l, fsys := m.log, m.log.store.fs
	err := m.prepare()
	for done := false; err == nil && !done; {
		done, err = m.pass()
	}
	// If the log's own folder has failed, the copy may be all that a restart finds.
	if err != nil && l.dir.Load() != m.to && (l.dir.Load().usable() == nil || m.ctx.Err() != nil) && m.to.usable() == nil {
		_ = m.to.fault(fsys.RemoveAll(m.folder()))
	}
	return err
}

func (m *move) prepare() error {
	fsys := m.log.store.fs
	if _, err := fsys.Stat(m.to.path); err != nil {
		return m.to.fault(err)
	}
	if err := fsys.RemoveAll(m.folder()); err != nil {
		return m.to.fault(err)
	}
	return m.to.fault(fsys.MkdirAll(m.folder()))
}

func (m *move) rate() int64 { return max(1, m.log.store.settings().AlterLogDirsThrottledRate) }

// pass copies what the log holds now. If that is little, it holds the log still and
// completes the move.
func (m *move) pass() (done bool, err error) {
	l := m.log
	if err := l.lockAll(); err != nil {
		return false, err
	}
	if err := l.fault(unlessPassing(l.checkpoint(false))); err != nil { // so that little is replayed in the new folder
		l.unlockAll()
		return false, err
	}
	parts, left, err := m.plan()
	if err == nil && len(m.copies) > 0 && left <= min(max(m.rate()/10, scanBufferSize), lastCopyBytes) {
		defer l.unlockAll()
		m.holdsLog = true
		if parts, _, err = m.plan(); err != nil {
			return false, err
		}
		if err := m.copyAll(parts); err != nil {
			return false, err
		}
		return true, m.complete()
	}
	l.unlockAll()
	if err == nil {
		err = m.copyAll(parts)
	}
	if errors.Is(err, errRetired) {
		err = nil
	}
	return false, err
}

// complete switches to the copy, which is whole and durable. Renaming the old folder
// away is the step that decides: from then on a restart finishes the move.
func (m *move) complete() error {
	l, to, from := m.log, m.to, m.log.dir.Load()
	fsys, name := l.store.fs, l.id.name()
	if err := to.claim(l); err != nil {
		return to.fault(err)
	}
	to.catalog.put(l.id, entry{here, l.marks})
	err := to.fault(cmp.Or(syncDir(fsys, to.path), to.catalog.commit(true)))
	if err == nil {
		l.unload()
		err = from.fault(from.discard(name))
	}
	if err != nil {
		to.disown(l)
		if from.usable() == nil {
			to.catalog.put(l.id, entry{place: elsewhere})
		}
		return err
	}
	from.disown(l)
	l.assign(to)
	l.move.Store(nil)
	l.carried.lent = nil
	from.catalog.put(l.id, entry{place: elsewhere})
	// Until both renames are durable the log must not change: a restart may find either copy.
	err = m.insist(from, func() error { return syncDir(fsys, from.path) })
	if err == nil {
		err = m.insist(to, func() error { return fsys.Rename(m.folder(), l.folder()) })
	}
	if err == nil {
		err = m.insist(to, func() error { return syncDir(fsys, to.path) })
	}
	if err != nil {
		l.takeOffline(err)
		return err
	}
	_ = from.fault(from.catalog.commit(true)) // The next job tries again.
	l.recordSoon()
	return l.reload()
}

// insist repeats a step that cannot be undone while it only lacks room or descriptors.
func (m *move) insist(d *dataDir, step func() error) error {
	for delay := time.Duration(0); ; delay = retryDelay {
		err := step()
		if fault := d.fault(err); !passes(err) {
			return fault
		}
		select {
		case <-time.After(delay):
		case <-m.ctx.Done():
			return err
		}
	}
}

// resolveMove deals with a copy that a crash left: it takes the place of a log whose
// old folder is gone, and is dropped otherwise.
func (s *Store) resolveMove(d *dataDir, name string) error {
	for id, e := range d.catalog.entries {
		if e.place != here || futureName(id) != name || s.logs[id] != nil || d.owners[id.name()] != nil {
			continue
		}
		if s.failedDir() != nil {
			return nil // The old folder may be there.
		}
		if err := s.fs.Rename(filepath.Join(d.path, name), filepath.Join(d.path, id.name())); err != nil {
			return err
		}
		s.adopt(id, d, marks{})
		return syncDir(s.fs, d.path)
	}
	return d.discard(name)
}
