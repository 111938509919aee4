package log

import (
	"sort"

	"github.com/klamm-broker/klamm/wire"
)

// Compaction leaves emptied batches for replicas to learn from, and more of them than Kafka's does.
// kafka-go starts over when an answer has only those, and misreads two in a row before a record.
// So a consumer gets neither, unless the log has nothing else to move it to its end.

func (b span) emptied() bool { return b.end-b.position == wire.BatchHeaderSize }

// passEmptied returns the first batch from first on that has records, or else the last below the limit.
// If that lies in a later segment, it sets r.onward.
func (r *reading) passEmptied(first span) (span, error) {
	if !first.emptied() {
		return first, nil
	}
	err := r.view.walk(first, func(b span) bool {
		if b.lastOffset >= r.limit {
			return false
		}
		first = b
		return b.emptied()
	})
	r.onward = first.emptied() && first.end == r.view.size && r.view.end < r.limit
	return first, unlessDamage(err)
}

// cutAtEmptiedPair ends the chosen bytes, which begin with first, after the first of two emptied batches in a row.
func (r *reading) cutAtEmptiedPair(first span) error {
	var previous span
	return unlessDamage(r.view.walk(first, func(b span) bool {
		if previous.emptied() && b.emptied() {
			r.to, r.More = b.position, true
		}
		previous = b
		return b.end < r.to
	}))
}

// walk visits the batches from first on, for as long as visit returns true.
func (s *segment) walk(first span, visit func(span) bool) error {
	if first.lastOffset >= s.recentFrom {
		i := sort.Search(len(s.recent), func(i int) bool { return s.recent[i].position >= first.position })
		for i < len(s.recent) && visit(s.recent[i]) {
			i++
		}
		return nil
	}
	scratch := scratchPool.Get().(*[scratchSize]byte)
	defer scratchPool.Put(scratch)
	r := s.reader(first.end, scratch[:])
	for b := first; visit(b) && b.end < s.size; {
		h, err := r.header()
		if err != nil {
			return err
		}
		b = span{h.LastOffset(), r.position, r.next}
	}
	return nil
}
