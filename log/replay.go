package log

import (
	"errors"
	"fmt"
	"io/fs"
	"math"

	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/wire"
)

// defaultIndexInterval serves a log that is loaded before its topic is known.
const defaultIndexInterval = 4096

func (l *Log) indexInterval() int {
	if cfg := l.config.Load(); cfg != nil {
		return cfg.IndexIntervalBytes
	}
	return defaultIndexInterval
}

// replay reads the log from the resumed state on, rebuilding the indexes and the
// ledger, and cuts off a torn tail.
func (d *loader) replay(first int) error {
	d.syncedTo = d.segments[first].end
	wanted := everyBatch
	if d.loads > 0 { // This process has checked or written every batch.
		wanted = wire.Batch.IsControl
	}
	for i := first; i < len(d.segments); i++ {
		s := d.segments[i]
		if s.size == 0 {
			if err := d.dropIndexes(s); err != nil {
				return err
			}
		}
		err := d.trackFile(s, d.sizes[i], &d.ledger, wanted)
		s.forgetRecent()
		if err == nil && i+1 < len(d.segments) {
			if err = d.checkMeetsNext(i); err == nil {
				d.finish(s, d.segments[i+1])
			}
		}
		if found, ok := errors.AsType[*damage](err); ok {
			return d.cutTail(i, found)
		} else if err != nil {
			return err
		}
	}
	if d.shrunk {
		d.reportShrunk()
	}
	return nil
}

func (d *loader) dropIndexes(s *segment) error {
	for _, suffix := range []string{timesSuffix, offsetsSuffix, abortedSuffix} {
		if d.has(s.base, suffix) {
			d.names++
			if err := removeFiles(d.fs, d.path, s.base, suffix); err != nil {
				return err
			}
		}
	}
	return nil
}

// trackFile tracks the batches that the file holds beyond what s knows.
func (d *loader) trackFile(s *segment, size int64, g *ledger, wanted func(wire.Batch) bool) error {
	r := s.reader(s.size, scanBuffer(size-s.size))
	r.size, r.minimum = size, s.end
	interval, now := d.indexInterval(), nowMillis()
	return r.each(wanted, func(b wire.Batch) error {
		s.track(b, g, interval, now)
		if b.IsControl() {
			g.settle(d.highWatermark)
		}
		return nil
	})
}

func (d *loader) checkMeetsNext(i int) error {
	s, next := d.segments[i], d.segments[i+1]
	if s.end == next.base {
		return nil
	}
	return &damage{s.file.path, s.size, fmt.Sprintf("it ends at offset %d, but the next segment begins at %d", s.end, next.base)}
}

// check takes up a finished segment from its indexes and its last few batches,
// and rebuilds the indexes if they do not agree.
func (d *loader) check(i int) error {
	s := d.segments[i]
	s.size, s.end, s.synced = d.sizes[i], d.segments[i+1].base, d.sizes[i]
	s.forgetRecent()
	agree, err := d.adoptIndexes(s)
	if agree || unlessDamage(err) != nil {
		return err
	}
	s.retire()
	s = d.newSegment(s.base)
	d.segments[i], s.synced = s, d.sizes[i]
	g, err := ledgerAt(d.fs, d.path, d.segments, i)
	if err != nil {
		return err
	}
	if err := d.trackFile(s, d.sizes[i], &g, wire.Batch.IsControl); err != nil {
		return err
	}
	if err := d.checkMeetsNext(i); err != nil {
		return err
	}
	s.indexTime()
	s.forgetRecent()
	d.logger().Info("rebuilt the indexes of a segment", "file", s.file.path)
	if err := d.dropIndexes(s); err != nil {
		return err
	}
	if err := d.syncFolder(direct); err != nil {
		return err
	}
	return unlessPassing(s.saveIndexes())
}

// ledgerAt returns the ledger at the base of segment i. If that state is lost, it
// replays from the nearest one before.
func ledgerAt(fsys disk.FS, folder string, segments []*segment, i int) (ledger, error) {
	g, from := newLedger(), i
	for ; from >= 0; from-- {
		st, err := readState(fsys, segmentPath(folder, segments[from].base, stateSuffix))
		if err != nil {
			return ledger{}, err
		}
		if st != nil {
			g = st.ledger
			break
		}
	}
	for _, s := range segments[max(from, 0):i] {
		r := s.reader(0, scanBuffer(s.size))
		err := r.each(wire.Batch.IsControl, func(b wire.Batch) error {
			if g.apply(b, 0); b.IsControl() {
				g.settle(math.MaxInt64)
			}
			return nil
		})
		if err != nil {
			return ledger{}, err
		}
	}
	return g, nil
}

func (d *loader) adoptIndexes(s *segment) (agree bool, err error) {
	for _, x := range s.indexes() {
		info, err := d.fs.Stat(x.file.path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size%int64(x.width) != 0 {
			return false, nil
		} else if err != nil {
			return false, err
		}
		x.exists, x.stored = true, int(info.Size)/x.width
		x.synced = x.stored
	}
	scratch := scratchPool.Get().(*[scratchSize]byte)
	defer scratchPool.Put(scratch)
	buf := scratch[:]
	if n := s.aborted.stored; n > 0 {
		entry, err := s.aborted.entries(n-1, buf)
		if err != nil {
			return false, err
		}
		a, valid := decodeAborted(entry)
		if s.lastAborted = a.marker; !valid || a.marker < s.base || a.marker >= s.end {
			return false, nil
		}
	}
	if n := s.times.stored; n > 0 {
		timestamp, b, valid, err := s.timed(n-1, buf)
		if !valid {
			return false, err
		}
		s.maxTimestamp, s.indexedTime, s.maxTimestampAt = timestamp, timestamp, b.lastOffset
	}
	return s.endAgrees(buf)
}

// endAgrees walks from the last entry of the offset index to the end of the file.
func (s *segment) endAgrees(buf []byte) (bool, error) {
	var last span
	if n := s.offsets.stored; n > 0 {
		b, valid, err := s.indexed(n-1, buf)
		if last = b; !valid {
			return false, err
		}
	}
	r := s.reader(last.position, buf)
	newest := int64(noTimestamp)
	err := r.each(func(wire.Batch) bool { return false }, func(h wire.Batch) error {
		newest = max(newest, h.MaxTimestamp())
		return nil
	})
	return err == nil && r.minimum == s.end && newest <= s.maxTimestamp, err
}
