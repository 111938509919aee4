package log

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/wire"
)

// DeleteBefore durably raises the log's start, at most to the high watermark, and
// removes the segments that lie wholly below it. Producer state stays.
func (l *Log) DeleteBefore(offset int64) error {
	if err := l.lockAll(); err != nil {
		return err
	}
	defer l.unlockAll()
	if offset > l.highWatermark {
		return wire.Errorf(kerr.OffsetOutOfRange, "offset %d is above the high watermark of %q, %d", offset, l.id.name(), l.highWatermark)
	}
	if !l.hasFolder || offset <= l.dir.Load().catalog.durableStart(l.id) {
		return nil
	}
	return l.fault(l.deleteBefore(max(offset, l.start)))
}

func (l *Log) advanceStart(offset int64) {
	l.start = max(l.start, offset)
	l.highWatermark = max(l.highWatermark, l.start)
	l.ledger.epochs.trim(l.start)
	l.ledger.settle(l.highWatermark)
}

// deleteBefore works on a full disk too, since it is how room is made.
func (l *Log) deleteBefore(offset int64) error {
	if active := l.active(); offset == active.end && active.size > 0 {
		if err := unlessPassing(l.roll()); err != nil {
			return err
		}
	}
	// The state at the first segment's base is what keeps producers whose batches are gone.
	saveErr := l.checkpoint(offset <= max(l.syncedTo, l.active().base))
	if unlessPassing(saveErr) != nil {
		return saveErr
	}
	l.advanceStart(offset)
	recordErr := l.record(l.unlocked)
	if unlessPassing(recordErr) != nil {
		return recordErr
	}
	if err := l.removeBelowStart(recordErr == nil); err != nil {
		return err
	}
	if saveErr == nil && recordErr == nil {
		return nil
	}
	l.recordSoon()
	if err := l.checkpoint(false); err != nil {
		return err
	}
	return l.record(l.unlocked)
}

func (l *Log) removeBelowStart(startIsDurable bool) error {
	n := l.segmentAt(l.start)
	if n == 0 {
		return nil
	}
	if err := l.syncFolder(l.unlocked); err != nil {
		return err
	}
	gone := l.segments[:n]
	l.segments = slices.Clone(l.segments[n:])
	l.generation++
	fsys, folder := l.store.fs, l.folder()
	err := l.unlocked(func() error {
		for _, s := range gone {
			s.retire()
		}
		for _, s := range gone {
			if err := removeFiles(fsys, folder, s.base, logSuffix); err != nil {
				return err
			}
			if !startIsDurable { // Then a crash must not leave a gap between segments.
				if err := syncDir(fsys, folder); err != nil {
					return err
				}
			}
			if err := removeFiles(fsys, folder, s.base, segmentSuffixes()[1:]...); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		l.unload()
	}
	return err
}

// applyRetention removes the oldest segments while they are past retention.bytes or
// retention.ms, and wholly below the high watermark.
func (l *Log) applyRetention() error {
	cfg := l.config.Load()
	if cfg == nil || !cfg.Delete || !l.hasFolder {
		return nil
	}
	size, now, start := l.size(), nowMillis(), l.start
	for _, s := range l.segments {
		tooBig := cfg.RetentionBytes >= 0 && size-s.size >= cfg.RetentionBytes
		tooOld := cfg.Retention >= 0 && now-s.newestTime() > cfg.Retention.Milliseconds()
		if s.size == 0 || s.end > l.highWatermark || !tooBig && !tooOld && s.end > start {
			break
		}
		size, start = size-s.size, max(start, s.end)
	}
	if start < l.segments[0].end || l.segments[0].size == 0 {
		return nil
	}
	return l.deleteBefore(start)
}
