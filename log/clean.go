package log

import (
	"cmp"
	"errors"
	"slices"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/order"
	"github.com/klamm-broker/klamm/wire"
)

var errInterrupted = errors.New("the log was changed or closed meanwhile")

// removal is the first tombstone or marker that waits to be removed, and from when
// it may be. It is zero if none waits.
type removal struct{ offset, time int64 }

// cleaning is one pass of compaction over a log. It reads finished segments without
// the log's locks, and gives up if they are retired.
type cleaning struct {
	log      *Log
	cfg      *config.Topic
	folder   string
	now      int64
	loads    uint64
	sources  []*segment // the log's own, from its first on, to be known by
	copies   []*segment // of them, to be read
	aborts   []segment
	from, to int64 // the dirty offsets; to falls if their keys do not fit in the map
	ratio    float64

	removalLimit int64
	anchors      map[int64]bool // the offsets of batches whose headers must stay
	keys         *keyMap
	nextRemoval  removal
}

// cleanLogs compacts the logs that are due, the dirtiest first.
func (s *Store) cleanLogs([]*Log) {
	s.cleaning.Lock()
	defer s.cleaning.Unlock()
	settings := s.settings()
	logs := slices.DeleteFunc(s.storedLogs(), func(l *Log) bool {
		cfg := l.config.Load()
		return cfg == nil || !cfg.Compact
	})
	if len(logs) == 0 {
		return
	}
	next := settings.LogCleanerBackoff
	ratios := map[*Log]float64{}
	if !settings.LogCleanerEnable {
		logs = nil
	}
	logs = slices.DeleteFunc(logs, func(l *Log) bool {
		c := l.planCleaning()
		if c != nil {
			ratios[l] = c.ratio
		}
		return c == nil
	})
	order.SortStable(logs, func(a, b *Log) int { return cmp.Compare(ratios[b], ratios[a]) })
	for _, l := range logs {
		if c := l.planCleaning(); c != nil {
			if more, _ := c.run(settings.LogCleanerDedupeBufferSize); more { // After an error, the next round tries again.
				next = soon
			}
		}
	}
	s.jobs.clean.schedule(next, nil)
}

// planCleaning returns nil unless the log is due.
func (l *Log) planCleaning() (c *cleaning) {
	l.maintain(l.store.jobs.clean, func() error {
		cfg, now := l.config.Load(), nowMillis()
		if !l.hasFolder || !cfg.Compact || l.move.Load() != nil {
			return nil
		}
		if active := l.active(); active.size > 0 && overdue(cfg, active.firstTimestamp, now) && active.base < l.bounds().LastStable {
			if err := l.roll(); err != nil {
				return err
			}
		}
		if err := l.checkpoint(true); err != nil {
			return err
		}
		var err error
		c, err = l.cleanable(cfg, now)
		return err
	})
	return c
}

func overdue(cfg *config.Topic, timestamp, now int64) bool {
	return timestamp >= 0 && now-timestamp > cfg.MaxCompactionLag.Milliseconds()
}

// cleanable takes the segments that are finished, durable, below the last stable
// offset and older than the least lag.
func (l *Log) cleanable(cfg *config.Topic, now int64) (*cleaning, error) {
	from, stable := max(l.cleanedTo, l.segments[0].base), l.bounds().LastStable
	var n int
	var total, dirty int64
	var oldest *segment
	for _, s := range l.segments[:len(l.segments)-len(l.unsettled())] {
		young := cfg.MinCompactionLag > 0 && now-s.newestTime() < cfg.MinCompactionLag.Milliseconds()
		if s.end > stable || s.end > from && young {
			break
		}
		n, total = n+1, total+s.size
		if s.end > from {
			dirty, oldest = dirty+s.size, cmp.Or(oldest, s)
		}
	}
	if n == 0 {
		return nil, nil
	}
	ratio := float64(dirty) / float64(total)
	due := l.nextRemoval != removal{} && l.nextRemoval.time <= now && l.nextRemoval.offset < min(l.removalLimit, l.segments[n-1].end)
	if oldest != nil && !due {
		r := oldest.reader(0, nil)
		first, err := r.header()
		if err != nil {
			return nil, err
		}
		// A segment that is partly clean is what a full key map left; the work goes on.
		due = ratio > cfg.MinCleanableDirtyRatio || from > oldest.base || overdue(cfg, first.MaxTimestamp(), now)
	}
	if !due {
		return nil, nil
	}
	c := &cleaning{
		log: l, cfg: cfg, folder: l.folder(), now: now, loads: l.loads, ratio: ratio, sources: slices.Clone(l.segments[:n]),
		aborts: l.abortsFrom(0), from: min(from, l.segments[n-1].end), to: l.segments[n-1].end,
		removalLimit: l.removalLimit, anchors: l.ledger.anchors(),
	}
	for _, s := range c.sources {
		c.copies = append(c.copies, new(*s))
	}
	return c, nil
}

// anchors are the last offsets of the batches from which a new replica learns each
// producer's sequence and epoch.
func (g *ledger) anchors() map[int64]bool {
	offsets := map[int64]bool{}
	for _, p := range g.producers {
		if n := len(p.batches); n > 0 {
			offsets[p.batches[n-1].lastOffset] = true
		} else {
			offsets[p.lastOffset] = true
		}
	}
	return offsets
}

// run reports whether it left dirty offsets for lack of memory. Its error has been acted on.
func (c *cleaning) run(mapBytes int64) (more bool, err error) {
	wanted := c.to
	passErr := c.mapKeys(mapBytes)
	for i := 0; passErr == nil && i < len(c.copies) && c.copies[i].base < c.to; {
		n := c.groupSize(i)
		passErr = c.rewrite(i, n)
		i += n
	}
	l := c.log
	err = errInterrupted
	l.maintain(l.store.jobs.clean, func() error {
		if errors.Is(passErr, errRetired) || l.loads != c.loads {
			return nil // The segments changed under it, so an error means nothing.
		}
		if err = passErr; err == nil {
			err = c.recordProgress()
		}
		return err
	})
	return err == nil && c.to < wanted, err
}

func (c *cleaning) recordProgress() error {
	l, before := c.log, c.log.marks
	l.cleanedTo, l.nextRemoval = max(l.cleanedTo, c.to), c.nextRemoval
	err := l.record(direct)
	if err != nil {
		l.marks = before
	}
	return err
}

// abortedIn returns a test for the batches of a segment.
func (c *cleaning) abortedIn(s *segment) (func(wire.Batch) bool, error) {
	byProducer := map[int64][]aborted{}
	aborts := slices.DeleteFunc(slices.Clone(c.aborts), func(a segment) bool { return a.lastAborted < s.base })
	err := visitAborted(aborts, s.base, s.end, func(a aborted) { byProducer[a.producerID] = append(byProducer[a.producerID], a) })
	return func(b wire.Batch) bool {
		list := byProducer[b.ProducerID()]
		i, _ := slices.BinarySearchFunc(list, b.BaseOffset(), func(a aborted, offset int64) int { return cmp.Compare(a.marker, offset) })
		return b.IsTransactional() && i < len(list) && list[i].first <= b.LastOffset()
	}, err
}

// mapKeys notes the last committed offset of each key in the dirty range.
func (c *cleaning) mapKeys(mapBytes int64) error {
	c.keys = newKeyMap(c.from, c.to, mapBytes)
	for _, s := range c.copies {
		if s.end <= c.from {
			continue
		}
		isAborted, err := c.abortedIn(s)
		if err != nil {
			return err
		}
		r := s.reader(0, scanBuffer(s.size))
		counts := func(h wire.Batch) bool { return h.LastOffset() >= c.from && !h.IsControl() && !isAborted(h) }
		err = r.each(counts, func(b wire.Batch) error {
			if !counts(b) {
				return nil
			}
			for record, err := range b.Records() {
				if err != nil {
					return r.damaged(err.Error())
				}
				if record.Key != nil && record.Offset >= c.from && !c.keys.put(record.Key, record.Offset) {
					c.to = record.Offset
					return errEnough
				}
			}
			return c.log.store.closing.Err()
		})
		if errors.Is(err, errEnough) {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

// groupSize is how many segments from number i on fit in one.
func (c *cleaning) groupSize(i int) int {
	first := c.copies[i]
	size, indexBytes, n := first.size, first.offsets.count()*timeEntrySize, 1
	for _, s := range c.copies[i+1:] {
		size, indexBytes = size+s.size, indexBytes+s.offsets.count()*timeEntrySize
		if s.base >= c.to || size > int64(c.cfg.SegmentBytes) || indexBytes > c.cfg.SegmentIndexBytes || !first.reaches(s.end-1) {
			break
		}
		n++
	}
	return n
}
