package log

import (
	"math"
	"slices"

	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/wire"
)

// rewriting makes one segment of what is left of several.
type rewriting struct {
	*cleaning
	out     *segment
	end     int64
	ledger  ledger // of the batches kept, on top of the state at the base
	buffer  []byte // the end of out, not yet written
	changed bool
}

// rewrite cleans n segments from number i on, and swaps the result in.
func (c *cleaning) rewrite(i, n int) (err error) {
	l, group := c.log, c.copies[i:i+n]
	w := rewriting{cleaning: c, end: group[n-1].end, changed: n > 1}
	if w.ledger, err = ledgerAt(l.store.fs, c.folder, c.copies, i); err != nil {
		return err
	}
	w.out = &segment{extent: emptyExtent(group[0].base)}
	w.out.bind(l.store.files, c.folder)
	temp := w.out.file.path + ".cleaned" + disk.TempSuffix
	if err := w.out.file.acquireWith(disk.FS.Create, temp); err != nil {
		return err
	}
	defer w.out.file.Release()
	defer func() {
		if err != nil || !w.changed {
			w.out.retire()
			_ = l.store.fs.Remove(temp) // If it stays, the next load removes it.
		}
	}()
	for _, s := range group {
		if err := w.copyKept(s); err != nil {
			return err
		}
	}
	if !w.changed {
		return nil
	}
	if err := w.drain(); err != nil {
		return err
	}
	if err := w.out.file.syncAcquired(); err != nil {
		return err
	}
	w.out.indexTime()
	w.out.forgetRecent()
	w.out.synced, w.out.touched = w.out.size, group[n-1].touched
	if err := l.swap(c.sources[i:i+n], w.out, temp); err != nil {
		return err
	}
	c.replaced(i, n, w.out)
	return nil
}

// replaced keeps the pass's copies readable: a later group may replay this one.
func (c *cleaning) replaced(i, n int, out *segment) {
	for _, s := range c.copies[i : i+n] {
		s.size = 0
	}
	c.copies[i].file, c.copies[i].size = out.file, out.synced
}

func (w *rewriting) drain() error {
	_, err := w.out.file.handle.WriteAt(w.buffer, w.out.size-int64(len(w.buffer)))
	w.buffer = w.buffer[:0]
	return err
}

func (w *rewriting) copyKept(s *segment) error {
	isAborted, err := w.abortedIn(s)
	if err != nil {
		return err
	}
	r := s.reader(0, scanBuffer(s.size))
	return r.each(everyBatch, func(b wire.Batch) error {
		kept, err := w.filter(b, isAborted(b))
		if err != nil {
			return r.damaged(err.Error())
		}
		if w.changed = w.changed || !slices.Equal(kept, b); kept == nil {
			return nil
		}
		w.out.track(kept, &w.ledger, w.cfg.IndexIntervalBytes, w.now)
		if kept.IsControl() {
			w.ledger.settle(math.MaxInt64)
		}
		if w.buffer = append(w.buffer, kept...); len(w.buffer) >= scanBufferSize {
			if err := w.drain(); err != nil {
				return err
			}
		}
		return w.log.store.closing.Err()
	})
}

// anchored reports whether a batch fixes a position that a new replica must learn:
// a producer's sequence, the start of an epoch, or the end of the segment.
func (w *rewriting) anchored(b wire.Batch) bool {
	return w.anchors[b.LastOffset()] || b.LeaderEpoch() != w.ledger.lastEpoch || b.LastOffset() == w.end-1
}

// removable reports whether a batch's tombstones or marker may go now.
func (w *rewriting) removable(b wire.Batch) bool {
	horizon, set := b.DeleteHorizon()
	return set && horizon <= w.now && b.LastOffset() < min(w.removalLimit, w.to)
}

// filter returns what is left of a batch, or nil.
func (w *rewriting) filter(b wire.Batch, isAborted bool) (wire.Batch, error) {
	switch {
	case b.BaseOffset() >= w.to:
		return b, nil
	case b.IsControl():
		return w.filterMarker(b)
	}
	removable, tombstones := w.removable(b), false
	kept, err := b.Filter(func(r wire.Record) bool {
		switch {
		case isAborted:
			return false
		case r.Offset >= w.to:
			return true
		case r.Key == nil || r.Value == nil && removable || w.keys.superseded(r.Key, r.Offset):
			return false
		}
		tombstones = tombstones || r.Value == nil
		return true
	}, -1)
	switch {
	case err != nil:
		return nil, err
	case kept.RecordCount() == 0 && !w.anchored(b):
		return nil, nil
	case tombstones && b.LastOffset() < w.to:
		return w.awaitRemoval(kept)
	}
	return kept, nil
}

// filterMarker keeps a marker for as long as any batch of its transaction, or a state
// in which that is open.
func (w *rewriting) filterMarker(b wire.Batch) (wire.Batch, error) {
	if p := w.ledger.producers[b.ProducerID()]; p != nil && p.transactionFirst != noOffset || w.anchored(b) {
		return b, nil
	}
	if w.removable(b) {
		return nil, nil
	}
	return w.awaitRemoval(b)
}

// awaitRemoval starts delete.retention.ms for a batch, if it has not started.
func (w *rewriting) awaitRemoval(b wire.Batch) (wire.Batch, error) {
	horizon, set := b.DeleteHorizon()
	if !set {
		horizon = w.now + w.cfg.DeleteRetention.Milliseconds()
	}
	if w.nextRemoval == (removal{}) {
		w.nextRemoval = removal{b.LastOffset(), horizon}
	}
	if set {
		return b, nil
	}
	return b.Filter(func(wire.Record) bool { return true }, horizon)
}
