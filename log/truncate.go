package log

import (
	"path/filepath"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/wire"
)

// TruncateTo durably removes the batches that end at or after an offset, and the
// epochs that are left without records. Producer state is rebuilt from the rest.
func (l *Log) TruncateTo(offset int64) error {
	if offset < 0 {
		return wire.Errorf(kerr.OffsetOutOfRange, "a log cannot end at offset %d", offset)
	}
	if err := l.lockAll(); err != nil {
		return err
	}
	defer l.unlockAll()
	if offset >= l.end() {
		l.ledger.epochs = l.ledger.epochs.below(l.end())
		return nil
	}
	if offset < l.segments[0].base {
		return l.fault(l.reset(offset))
	}
	return l.fault(l.truncate(offset))
}

func (l *Log) truncate(offset int64) error {
	i := l.segmentAt(offset)
	s := l.segments[i]
	first, err := s.locate(offset)
	if err != nil {
		return err
	}
	r := s.reader(first.position, nil)
	h, err := r.header()
	if err != nil {
		return err
	}
	end, start := min(offset, h.BaseOffset()), l.start
	if err := l.cutFiles(i, first.position, end); err != nil {
		return err
	}
	l.start = min(start, end)
	if err := l.reload(); err != nil || l.start == start {
		return err
	}
	return l.record(direct)
}

// cutFiles ends the files at a position in segment i, and leaves the log unloaded.
// At each step a crash leaves a prefix of the log, and nothing that describes more.
func (l *Log) cutFiles(i int, position, end int64) error {
	s, folder := l.segments[i], l.folder()
	if err := l.lowerMarks(point{s.base, position}, end); err != nil {
		return err
	}
	lent, keepTail := s.lent > position, s == l.active() && l.tailState.segment == s.base && l.tailState.position <= position
	defer func() {
		l.unload()
		if l.carried != nil {
			l.carried.epoch.epoch = noEpoch
		}
	}()
	if !keepTail {
		if err := unlessMissing(l.store.fs.Remove(filepath.Join(folder, tailStateName))); err != nil {
			return err
		}
	}
	for _, later := range l.segments[i+1:] {
		if err := removeFiles(l.store.fs, folder, later.base, stateSuffix); err != nil {
			return err
		}
	}
	if err := l.syncFolder(direct); err != nil {
		return err
	}
	if err := l.removeAfter(i); err != nil {
		return err
	}
	if lent {
		return l.replaceWithPrefix(s, position)
	}
	return s.file.cut(position)
}

func (l *Log) lowerMarks(cut point, end int64) error {
	before := l.marks
	l.highWatermark, l.cleanedTo = min(l.highWatermark, end), min(l.cleanedTo, end)
	if cut.before(l.recoveryPoint) {
		l.recoveryPoint = cut
	}
	if l.marks == before {
		return nil
	}
	err := l.record(direct)
	if err != nil {
		l.marks = before
	}
	return err
}

// removeAfter durably removes the segments after number i.
func (l *Log) removeAfter(i int) error {
	if i == len(l.segments)-1 {
		return nil
	}
	for _, s := range slices.Backward(l.segments[i+1:]) {
		s.retire()
		if err := removeFiles(l.store.fs, l.folder(), s.base, segmentSuffixes()...); err != nil {
			return err
		}
	}
	l.segments = l.segments[:i+1]
	return l.syncFolder(direct)
}

// replaceWithPrefix shortens a segment whose bytes may be on their way to a reader.
// Truncating would change them even in a socket's queue; unlinking does not.
func (l *Log) replaceWithPrefix(s *segment, size int64) error {
	prefix := s.file.path + disk.TempSuffix
	if err := s.file.copyAs(prefix, 0, size); err != nil {
		return err
	}
	s.retire()
	if err := l.store.fs.Rename(prefix, s.file.path); err != nil {
		return err
	}
	s.lent = 0
	return l.syncFolder(direct)
}

// ResetTo durably empties the log, epochs and producers too, and starts it at an offset.
func (l *Log) ResetTo(start int64) error {
	if start < 0 {
		return wire.Errorf(kerr.OffsetOutOfRange, "a log cannot start at offset %d", start)
	}
	if err := l.lockAll(); err != nil {
		return err
	}
	defer l.unlockAll()
	return l.fault(l.reset(start))
}

func (l *Log) reset(start int64) error {
	if !l.hasFolder {
		if l.ledger = newLedger(); start == 0 {
			return nil
		}
		if err := l.createFolder(start); err != nil {
			return err
		}
		if err := l.syncNames(direct); err != nil {
			return err
		}
		return l.record(direct)
	}
	if err := l.resetFiles(start); err != nil {
		return err
	}
	if err := l.reload(); err != nil {
		return err
	}
	return l.record(direct)
}

// resetFiles leaves one empty segment, and the log unloaded.
func (l *Log) resetFiles(start int64) error {
	fsys, folder, base := l.store.fs, l.folder(), l.segments[0].base
	if err := l.lowerMarks(point{}, min(start, base)); err != nil {
		return err
	}
	if err := l.cutFiles(0, 0, base); err != nil {
		return err
	}
	if err := removeFiles(fsys, folder, base, stateSuffix, timesSuffix, offsetsSuffix, abortedSuffix); err != nil {
		return err
	}
	if err := l.syncFolder(direct); err != nil {
		return err
	}
	if base != start {
		if err := fsys.Rename(segmentPath(folder, base, logSuffix), segmentPath(folder, start, logSuffix)); err != nil {
			return err
		}
	}
	l.marks = marks{created: l.created, start: start, highWatermark: start}
	return l.syncFolder(direct)
}
