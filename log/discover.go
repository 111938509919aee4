package log

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/internal/order"
)

// survey is what one data folder holds.
type survey struct {
	dir     *dataDir
	logs    []ID
	futures []string
	trash   bool
}

// discover matches the folders on disk with the catalogs. It syncs nothing unless a
// crash interrupted a move.
func (s *Store) discover() {
	var surveys []survey
	known := map[ID]marks{}
	for _, d := range s.dirs {
		if d.usable() != nil {
			continue
		}
		found, err := d.survey()
		if err != nil {
			d.fail(err)
			continue
		}
		surveys = append(surveys, found)
		for id, e := range d.catalog.entries {
			if e.created >= known[id].created {
				known[id] = e.marks
			}
		}
	}
	for _, found := range surveys {
		for _, id := range found.logs {
			s.adopt(id, found.dir, known[id])
		}
	}
	for _, found := range surveys {
		for _, name := range found.futures {
			if err := s.resolveMove(found.dir, name); err != nil {
				found.dir.fail(err)
			}
		}
	}
	for _, id := range order.Sorted(maps.Keys(known), compareIDs) {
		s.checkPresent(id)
	}
	for _, l := range s.storedLogs() {
		s.list(l)
	}
	if len(s.logs) > 0 {
		s.startUpkeep()
		s.jobs.record.schedule(recordDelay, nil)
	}
	if slices.ContainsFunc(surveys, func(found survey) bool { return found.trash }) {
		s.jobs.trash.schedule(soon, nil)
	}
}

func (d *dataDir) survey() (survey, error) {
	s, found := d.store, survey{dir: d}
	entries, err := s.fs.ReadDir(d.path)
	if errors.Is(err, fs.ErrNotExist) {
		err = disk.MakeDir(s.fs, d.path)
	}
	if err != nil {
		return survey{}, err
	}
	unreadable, err := d.catalog.load(s.fs, d.path)
	if err != nil {
		return survey{}, err
	}
	if unreadable > 0 {
		s.logger.Warn("passed over lines of a catalog that are torn or damaged", "file", d.catalog.path, "lines", unreadable)
	}
	listed := map[string]ID{}
	for id, e := range d.catalog.entries {
		if e.place == here && e.created >= d.catalog.entries[listed[id.name()]].created {
			listed[id.name()] = id
		}
	}
	for _, e := range entries {
		path := filepath.Join(d.path, e.Name)
		id, isLog := parseFolderName(e.Name)
		switch {
		case strings.HasSuffix(e.Name, trashSuffix) && e.IsDir:
			d.trash, found.trash = append(d.trash, path), true
		case strings.HasSuffix(e.Name, futureSuffix) && e.IsDir:
			found.futures = append(found.futures, e.Name)
		case isLog && isFolder(s.fs, path, e):
			var identified bool
			if id.TopicID, identified, err = readIdentity(s.fs, path); err != nil {
				return survey{}, err
			} else if !identified {
				id, identified = listed[e.Name]
			}
			if identified {
				found.logs = append(found.logs, id)
			}
		}
	}
	return found, nil
}

// isFolder follows a symbolic link.
func isFolder(fsys disk.FS, path string, e disk.Entry) bool {
	if e.IsDir {
		return true
	}
	info, err := fsys.Stat(path)
	return err == nil && info.IsDir
}

func parseFolderName(name string) (ID, bool) {
	dash := strings.LastIndexByte(name, '-')
	partition, err := strconv.ParseInt(name[dash+1:], 10, 32)
	id := ID{Topic: name[:max(dash, 0)], Partition: int32(partition)}
	return id, err == nil && id.name() == name && !strings.ContainsAny(name, " \n")
}

// adopt makes the log for a folder. A folder moved by hand takes its marks from
// another catalog. Of two copies the later counts.
func (s *Store) adopt(id ID, d *dataDir, fallback marks) {
	if rival := s.logs[id]; rival != nil {
		loser := rival.dir.Load()
		if d.catalog.entries[id].created <= loser.catalog.entries[id].created {
			loser = d
		}
		if err := loser.setAside(id.name(), "another data folder has a later copy of its log"); err != nil {
			loser.fail(err)
		}
		if loser == d {
			return
		}
		loser.count--
		loser.disown(rival)
	}
	s.addStored(id, d).marks = cmp.Or(d.catalog.entries[id].marks, fallback)
}

func (s *Store) addStored(id ID, d *dataDir) *Log {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.addLog(id, d)
	l.hasFolder, l.loaded = true, false
	d.owners[id.name()] = l
	return l
}

// checkPresent reports a log that is in a catalog but not, or not wholly, on disk.
func (s *Store) checkPresent(id ID) {
	l := s.logs[id]
	if l != nil {
		if l.usable() == nil && l.shrunk() {
			s.lost = append(s.lost, id)
			l.logger().Error("a log has lost data that was synced", "folder", l.folder())
		}
		return
	}
	if d := s.failedDir(); d != nil {
		s.addStored(id, d)
		return
	}
	s.lost, s.missing[id] = append(s.lost, id), true
	s.logger.Error("the folder of a log is missing; its records on this broker are lost", "partition", id.name())
}

func (s *Store) failedDir() *dataDir {
	for _, d := range s.dirs {
		if d.usable() != nil {
			return d
		}
	}
	return nil
}

// shrunk reports whether the files end below the recovery point. It leaves errors
// for the load to meet.
func (l *Log) shrunk() bool {
	fsys, folder, synced := l.store.fs, l.folder(), l.recoveryPoint
	if synced == (point{}) {
		return false
	}
	if info, err := fsys.Stat(segmentPath(folder, synced.segment, logSuffix)); err == nil && info.Size >= synced.position {
		return false
	}
	entries, err := fsys.ReadDir(folder)
	return err == nil && !slices.ContainsFunc(entries, func(e disk.Entry) bool {
		base, suffix, ok := parseSegmentName(e.Name)
		return ok && suffix == logSuffix && base > synced.segment
	})
}

// list brings every catalog's entry for a log up to date, with their next write.
func (s *Store) list(l *Log) {
	for _, d := range s.dirs {
		e := entry{place: elsewhere}
		if d == l.dir.Load() {
			e = entry{here, l.marks}
		}
		if d.usable() == nil {
			d.catalog.put(l.id, e)
		}
	}
}
