package log

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/wire"
)

const (
	identityName   = "partition.metadata"
	identityPrefix = "version: 0\ntopic_id: "

	// The ends of the names of folders that hold no live log.
	trashSuffix  = ".delete"
	straySuffix  = ".stray"
	futureSuffix = ".future"
)

// dataDir is one of log.dirs.
type dataDir struct {
	store   *Store
	path    string
	failure atomic.Pointer[error]
	alarm   alarm
	catalog catalog

	// Guarded by Store.mu:
	count              int             // of its logs, empty ones too
	owners             map[string]*Log // of its logs' folders, by name
	trash              []string        // folders to remove
	vacated, forgotten uint64          // how many folders were renamed away, and how many of them durably
}

func writeIdentity(fsys disk.FS, folder string, id ID) error {
	return disk.WriteFile(fsys, filepath.Join(folder, identityName), []byte(identityPrefix+base64.RawURLEncoding.EncodeToString(id.TopicID[:])))
}

func readIdentity(fsys disk.FS, folder string) (topicID [16]byte, found bool, err error) {
	data, err := disk.ReadFile(fsys, filepath.Join(folder, identityName))
	text, hasPrefix := strings.CutPrefix(string(data), identityPrefix)
	raw, decodeErr := base64.RawURLEncoding.DecodeString(text)
	if err != nil || !hasPrefix || decodeErr != nil || len(raw) != len(topicID) {
		return topicID, false, unlessMissing(err)
	}
	return [16]byte(raw), true, nil
}

// createFolder gives an empty log its folder and first segment. It syncs nothing,
// unless a folder was deleted just before.
func (l *Log) createFolder(start int64) (err error) {
	s, d, folder := l.store, l.dir.Load(), l.folder()
	if err := d.claim(l); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			for _, segment := range l.segments {
				segment.retire()
			}
			l.segments, l.marks = nil, marks{}
			d.catalog.put(l.id, entry{place: gone})
			_ = s.fs.RemoveAll(folder) // If it stays, the next claim clears it.
			d.disown(l)
		}
	}()
	if err := s.fs.MkdirAll(folder); err != nil {
		return err
	}
	if err := writeIdentity(s.fs, folder, l.id); err != nil {
		return err
	}
	if err := l.addSegment(start); err != nil {
		return err
	}
	l.marks = marks{created: time.Now().UnixNano(), start: start, highWatermark: start}
	d.catalog.put(l.id, entry{here, l.marks})
	if err := d.catalog.commit(false); err != nil {
		return err
	}
	l.hasFolder, l.syncedTo = true, start
	l.loads++
	s.announce(l.id, elsewhere, d)
	s.startUpkeep()
	return nil
}

// announce tells the catalogs of all folders but one where a log is.
func (s *Store) announce(id ID, where place, except *dataDir) {
	for _, d := range s.dirs {
		if d != except && d.usable() == nil {
			d.catalog.put(id, entry{place: where})
			_ = d.fault(d.catalog.commit(false)) // The next job tries again.
		}
	}
	s.jobs.record.schedule(recordDelay, nil)
}

// claim reserves the name of l's folder, and clears whatever has it.
func (d *dataDir) claim(l *Log) error {
	s, name := d.store, l.id.name()
	if strings.ContainsAny(name, "/\\ \n") || l.id.Partition < 0 {
		return wire.Errorf(kerr.InvalidTopicException, "%q cannot be the name of a partition's folder", name)
	}
	for {
		s.mu.Lock()
		owner := d.owners[name]
		older := owner != nil && owner.rank < l.rank
		if owner == nil {
			d.owners[name] = l
		}
		s.mu.Unlock()
		if owner == nil {
			break
		}
		if !older {
			return wire.Errorf(kerr.NotLeaderForPartition, "the log of %q belongs to a topic that was made again", name)
		}
		if err := s.Delete(owner.id); err != nil {
			return err
		}
	}
	err := d.clear(name)
	if err == nil {
		err = d.forgetVacated()
	}
	if err != nil {
		d.disown(l)
	}
	return err
}

func (d *dataDir) disown(l *Log) {
	d.store.mu.Lock()
	defer d.store.mu.Unlock()
	if d.owners[l.id.name()] == l {
		delete(d.owners, l.id.name())
	}
}

// clear frees a name that no log owns. Records found under it are kept.
func (d *dataDir) clear(name string) error {
	fsys := d.store.fs
	entries, err := fsys.ReadDir(filepath.Join(d.path, name))
	if errors.Is(err, fs.ErrNotExist) {
		_, err = fsys.Stat(d.path)
		return err
	} else if err != nil {
		return err
	}
	if other := d.namesake(name); other != "" {
		return wire.Errorf(kerr.KafkaStorageError, "%q and %q are the same folder on this file system", name, other)
	}
	if len(entries) == 0 {
		return fsys.Remove(filepath.Join(d.path, name))
	}
	return d.setAside(name, "it belongs to no known log")
}

// namesake returns an owned name that differs only in letter case.
func (d *dataDir) namesake(name string) string {
	d.store.mu.Lock()
	defer d.store.mu.Unlock()
	for other := range d.owners {
		if other != name && strings.EqualFold(other, name) {
			return other
		}
	}
	return ""
}

// vacate renames a folder to a new name with a suffix.
func (d *dataDir) vacate(name, suffix string) (string, error) {
	path := filepath.Join(d.path, fmt.Sprintf("%.200s.%s%s", name, rand.Text(), suffix))
	if err := d.store.fs.Rename(filepath.Join(d.path, name), path); err != nil {
		return "", err
	}
	d.store.mu.Lock()
	defer d.store.mu.Unlock()
	d.vacated++
	return path, nil
}

func (d *dataDir) setAside(name, why string) error {
	path, err := d.vacate(name, straySuffix)
	if err == nil {
		d.store.logger.Warn("set a folder aside, to be looked at or removed by hand", "folder", path, "why", why)
	}
	return err
}

// discard takes a folder out of the way at once, and removes it in the background.
func (d *dataDir) discard(name string) error {
	path, err := d.vacate(name, trashSuffix)
	if err != nil {
		return unlessMissing(err)
	}
	d.store.mu.Lock()
	d.trash = append(d.trash, path)
	d.store.mu.Unlock()
	d.store.jobs.trash.schedule(soon, nil)
	return nil
}

// forgetVacated makes deletions durable, so that a power cut cannot pair an old
// folder or entry with a new log.
func (d *dataDir) forgetVacated() error {
	s := d.store
	s.mu.Lock()
	vacated, needed := d.vacated, d.vacated > d.forgotten
	s.mu.Unlock()
	if !needed {
		return nil
	}
	if err := syncDir(s.fs, d.path); err != nil {
		return err
	}
	if err := d.catalog.commit(true); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	d.forgotten = max(d.forgotten, vacated)
	return nil
}

// emptyTrash syncs first, or a power cut could bring back a folder with some of its files.
func (d *dataDir) emptyTrash() error {
	s := d.store
	s.mu.Lock()
	trash := d.trash
	s.mu.Unlock()
	if len(trash) == 0 {
		return nil
	}
	if err := syncDir(s.fs, d.path); err != nil {
		return err
	}
	for _, path := range trash {
		if err := s.fs.RemoveAll(path); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	d.trash = d.trash[len(trash):]
	return nil
}
