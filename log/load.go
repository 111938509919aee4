package log

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klamm-broker/klamm/internal/disk"
)

// carried is what a loaded log knows that its files do not tell.
type carried struct {
	lent  map[int64]int64 // by segment
	epoch epochStart      // the latest, which may have no records
}

// unload drops the log from memory, so that its next use reads the files afresh.
// Truncation does so, and so does any change of several files that fails midway.
// The caller holds both locks.
func (l *Log) unload() {
	if l.loaded {
		l.carried = &carried{lent: map[int64]int64{}, epoch: epochStart{noEpoch, 0}}
		if n := len(l.ledger.epochs); n > 0 {
			l.carried.epoch = l.ledger.epochs[n-1]
		}
	}
	for _, s := range l.segments {
		if l.loaded && s.lent > 0 {
			l.carried.lent[s.base] = s.lent
		}
		s.retire()
	}
	l.generation++
	l.loaded, l.segments, l.ledger = false, nil, newLedger()
}

// reload loads the log, and takes it offline if it is damaged.
func (l *Log) reload() error {
	err := l.load()
	if err == nil {
		return nil
	}
	l.unload()
	if isDamage(err) {
		l.takeOffline(err)
		return l.usable()
	}
	return l.fault(err)
}

// loader holds what one load finds in the folder.
type loader struct {
	*Log
	fs     disk.FS
	path   string
	found  map[string]bool // the names in it
	sizes  []int64         // of the segments' files
	shrunk bool            // they end below the recovery point
}

func (l *Log) load() error {
	known := l.marks
	d := &loader{Log: l, fs: l.store.fs, path: l.folder()}
	l.durability = durability{names: 1}
	if err := d.list(); err != nil {
		return err
	}
	resumed, err := d.resume()
	if err != nil {
		return err
	}
	for i := range resumed {
		if err := d.check(i); err != nil {
			return err
		}
	}
	for _, s := range l.segments {
		s.unverified = s.size
	}
	if err := d.replay(resumed); err != nil {
		return err
	}
	if l.end() < l.start { // All that is left had been deleted.
		if err := l.resetFiles(l.start); err != nil {
			return err
		}
		return l.load()
	}
	return d.conclude(known)
}

func (d *loader) has(base int64, suffix string) bool {
	return d.found[filepath.Base(segmentPath("", base, suffix))]
}

// list finishes what a crash interrupted, and finds the segments.
func (d *loader) list() error {
	entries, err := d.fs.ReadDir(d.path)
	if err != nil {
		return err
	}
	var bases []int64
	d.found = map[string]bool{}
	for _, e := range entries {
		d.found[e.Name] = true
		if base, end, isSwap := parseSwapName(e.Name); isSwap {
			if err := finishSwap(d.fs, d.path, base, end); err != nil {
				return err
			}
			return d.list()
		}
		if base, suffix, ok := parseSegmentName(e.Name); ok && suffix == logSuffix {
			bases = append(bases, base)
		}
	}
	for len(bases) > 1 && bases[1] <= d.start {
		bases = bases[1:]
	}
	if err := d.tidy(entries, bases); err != nil {
		return err
	}
	for _, base := range bases {
		s := d.newSegment(base)
		info, err := d.fs.Stat(s.file.path)
		if err != nil {
			return err
		}
		d.segments, d.sizes = append(d.segments, s), append(d.sizes, info.Size)
	}
	if len(bases) == 0 {
		d.sizes = []int64{0}
		return d.addSegment(d.start)
	}
	return nil
}

// tidy removes unfinished files and those of segments that are gone, and restores
// the folder's identity.
func (d *loader) tidy(entries []disk.Entry, bases []int64) error {
	for _, e := range entries {
		base, suffix, ok := parseSegmentName(e.Name)
		_, live := slices.BinarySearch(bases, base)
		if ok && (strings.HasSuffix(suffix, disk.TempSuffix) || !live && slices.Contains(segmentSuffixes(), suffix)) {
			// A cleaner that this load has overtaken may remove its own file first.
			if err := unlessMissing(d.fs.Remove(filepath.Join(d.path, e.Name))); err != nil {
				return err
			}
			delete(d.found, e.Name)
		}
	}
	if _, found, err := readIdentity(d.fs, d.path); found || err != nil {
		return err
	}
	return writeIdentity(d.fs, d.path, d.id)
}

func segmentSuffixes() []string {
	return []string{logSuffix, timesSuffix, offsetsSuffix, abortedSuffix, stateSuffix}
}

// removeFiles removes those of a segment's files that exist.
func removeFiles(fsys disk.FS, folder string, base int64, suffixes ...string) error {
	for _, suffix := range suffixes {
		if err := unlessMissing(fsys.Remove(segmentPath(folder, base, suffix))); err != nil {
			return err
		}
	}
	return nil
}

// resume takes up the latest state that fits the files, removes those after it, and
// returns the number of the segment from which to replay.
func (d *loader) resume() (int, error) {
	tail, err := readState(d.fs, filepath.Join(d.path, tailStateName))
	if err != nil {
		return 0, err
	}
	if tail != nil && d.recoveryPoint.before(point{tail.base, tail.size}) {
		d.recoveryPoint = point{tail.base, tail.size}
	}
	d.shrunk = point{d.active().base, d.sizes[len(d.sizes)-1]}.before(d.recoveryPoint)
	var unusable []string
	i := len(d.segments) - 1
	for ; i >= 0; i-- {
		s := d.segments[i]
		if tail != nil && tail.base == s.base && tail.size <= d.sizes[i] {
			if fits, err := d.resumeInside(s, tail); err != nil {
				return 0, err
			} else if fits {
				break
			}
		}
		if !d.has(s.base, stateSuffix) {
			continue
		}
		path := segmentPath(d.path, s.base, stateSuffix)
		if st, err := readState(d.fs, path); err != nil {
			return 0, err
		} else if st != nil && st.base == s.base {
			d.ledger = st.ledger
			break
		}
		unusable = append(unusable, path)
	}
	if d.tailState == (point{}) && d.found[tailStateName] {
		unusable = append(unusable, filepath.Join(d.path, tailStateName))
	}
	for _, path := range unusable {
		if err := d.fs.Remove(path); err != nil {
			return 0, err
		}
	}
	if len(unusable) > 0 {
		return max(i, 0), d.syncFolder(direct)
	}
	if i >= 0 {
		d.syncedNames = 1 // A state is written only once the folder is durable.
		if d.tailState == (point{}) || i+1 < len(d.segments) {
			d.names++ // A later segment's name may not be.
		}
	}
	return max(i, 0), nil
}

// resumeInside restores a segment as far as a state describes it, if its indexes reach that far.
func (d *loader) resumeInside(s *segment, st *state) (fits bool, err error) {
	var sizes [3]int64
	for i, x := range s.indexes() {
		info, err := d.fs.Stat(x.file.path)
		if sizes[i] = info.Size; errors.Is(err, fs.ErrNotExist) || err == nil && info.Size < int64(st.indexed[i]*x.width) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	for i, x := range s.indexes() {
		x.exists, x.stored, x.synced = true, st.indexed[i], st.indexed[i]
		if size := int64(x.stored * x.width); sizes[i] > size {
			if err := x.file.cut(size); err != nil {
				return false, err
			}
		}
	}
	s.extent, s.synced = st.extent, st.size
	d.ledger, d.tailState = st.ledger, point{st.base, st.size}
	return true, nil
}

// conclude brings the marks in line with the files. Any that fell are recorded at
// once, or they would vouch for whatever is written next.
func (d *loader) conclude(known marks) error {
	l, active := d.Log, d.active()
	if reached := (point{active.base, active.size}); reached.before(l.recoveryPoint) {
		l.recoveryPoint = reached
	}
	l.highWatermark, l.cleanedTo = min(l.highWatermark, l.end()), min(l.cleanedTo, l.end())
	if l.carried != nil {
		for _, s := range l.segments {
			s.lent = l.carried.lent[s.base]
		}
		if l.carried.epoch.offset == l.end() {
			l.ledger.epochs.begin(l.carried.epoch.epoch, l.end())
		}
	}
	l.advanceStart(l.segments[0].base)
	if l.highWatermark < known.highWatermark || l.recoveryPoint.before(known.recoveryPoint) {
		if err := l.record(direct); unlessPassing(err) != nil {
			return err
		} else if err != nil {
			l.recordSoon()
		}
	}
	if l.syncedTo < l.end() {
		l.noteUnsynced(l.config.Load(), nowMillis())
	}
	if l.commitOnLoad {
		l.advanceHighWatermark(l.end())
	}
	l.loaded, l.carried, l.commitOnLoad = true, nil, false
	l.loads++
	return nil
}
