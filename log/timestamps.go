package log

import (
	"cmp"
	"errors"

	"github.com/klamm-broker/klamm/internal/order"
	"github.com/klamm-broker/klamm/wire"
)

// Found is a record that was looked up by time.
type Found struct {
	Offset, Timestamp int64
	LeaderEpoch       int32
}

// errEnough ends a walk early.
var errEnough = errors.New("enough")

// OffsetForTime finds the first record at or after a time, up to the log's end.
func (l *Log) OffsetForTime(timestamp int64) (Found, bool, error) {
	return l.search(timestamp, func(segments []segment, start int64) (Found, bool, error) {
		for i := range segments {
			if found, ok, err := segments[i].firstAt(timestamp, start); ok || err != nil {
				return found, ok, err
			}
		}
		return Found{}, false, nil
	})
}

// OffsetOfMaxTimestamp finds the first record that has the greatest time.
func (l *Log) OffsetOfMaxTimestamp() (Found, bool, error) {
	return l.search(0, func(segments []segment, start int64) (Found, bool, error) {
		order.SortStable(segments, func(a, b segment) int { return cmp.Compare(b.maxTimestamp, a.maxTimestamp) })
		best := Found{Timestamp: noTimestamp}
		for i := range segments {
			s := &segments[i]
			if !beats(s.maxTimestamp, s.base, best) {
				continue
			}
			found, ok, err := s.firstAt(s.maxTimestamp, start)
			if ok {
				best = found
			} else if err == nil { // That record is deleted or compacted away.
				err = s.eachRecord(0, start, func(h wire.Batch) bool { return beats(h.MaxTimestamp(), h.BaseOffset(), best) },
					func(f Found) bool {
						if beats(f.Timestamp, f.Offset, best) {
							best = f
						}
						return true
					})
			}
			if err != nil {
				return Found{}, false, err
			}
		}
		return best, best.Timestamp >= 0, nil
	})
}

func beats(timestamp, offset int64, best Found) bool {
	return timestamp > best.Timestamp || timestamp == best.Timestamp && offset < best.Offset
}

// search runs find, without the lock, on copies of the segments that reach a time.
func (l *Log) search(timestamp int64, find func(segments []segment, start int64) (Found, bool, error)) (Found, bool, error) {
	for {
		if err := l.lock(); err != nil {
			return Found{}, false, err
		}
		var copies []segment
		for _, s := range l.segments {
			if s.maxTimestamp >= timestamp && s.end > l.start {
				copies = append(copies, *s)
			}
		}
		attempt, start := reading{generation: l.generation}, l.start
		l.mu.Unlock()
		found, ok, err := find(copies, start)
		if done, err := l.endRead(&attempt, err, false); done && (err != nil || !ok) {
			return Found{}, false, err
		} else if done {
			return found, true, nil
		}
	}
}

// firstAt finds the segment's first record at or after a time and an offset.
func (s *segment) firstAt(timestamp, start int64) (found Found, ok bool, err error) {
	from, err := s.locate(start)
	if err != nil {
		return Found{}, false, err
	}
	buf := make([]byte, scratchSize)
	n, err := s.times.search(buf, func(e []byte) bool { return int64At(e, 0) > timestamp })
	if err != nil {
		return Found{}, false, err
	}
	if n > 0 {
		indexed, b, valid, err := s.timed(n-1, buf)
		if err != nil {
			return Found{}, false, err
		}
		if valid && indexed <= timestamp && b.position > from.position {
			from = b
		}
	}
	err = s.eachRecord(from.position, start, func(h wire.Batch) bool { return h.MaxTimestamp() >= timestamp }, func(f Found) bool {
		found, ok = f, f.Timestamp >= timestamp
		return !ok
	})
	return found, ok, err
}

// eachRecord visits the records at or above start, in the batches that are wanted,
// until visit returns false.
func (s *segment) eachRecord(position, start int64, wanted func(header wire.Batch) bool, visit func(Found) bool) error {
	r := s.reader(position, make([]byte, scratchSize))
	needed := func(h wire.Batch) bool { return h.LastOffset() >= start && wanted(h) }
	err := r.each(needed, func(b wire.Batch) error {
		if !needed(b) {
			return nil
		}
		for record, err := range b.Stamps() {
			if err != nil {
				return r.damaged(err.Error())
			}
			if record.Offset >= start && !visit(Found{record.Offset, record.Timestamp, b.LeaderEpoch()}) {
				return errEnough
			}
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}
