package log

import (
	"errors"
	"io"
	"sort"
)

// locate finds the first batch that ends at or after an offset. If there is none
// it returns an empty span at the end of the file.
func (s *segment) locate(offset int64) (span, error) {
	switch {
	case offset >= s.end:
		return span{position: s.size, end: s.size}, nil
	case offset >= s.recentFrom:
		return s.recent[sort.Search(len(s.recent), func(i int) bool { return s.recent[i].lastOffset >= offset })], nil
	}
	return s.find(func(lastOffset, _ int64) bool { return lastOffset > offset }, func(b span) bool { return b.lastOffset >= offset })
}

// locateByte finds the batch that holds a position.
func (s *segment) locateByte(position int64) (span, error) {
	if len(s.recent) > 0 && position >= s.recent[0].position {
		return s.recent[sort.Search(len(s.recent), func(i int) bool { return s.recent[i].end > position })], nil
	}
	return s.find(func(_, at int64) bool { return at > position }, func(b span) bool { return b.end > position })
}

// find walks from the last index entry that is not beyond, to the first batch that matches.
func (s *segment) find(beyond func(lastOffset, position int64) bool, matches func(span) bool) (span, error) {
	scratch := scratchPool.Get().(*[scratchSize]byte)
	defer scratchPool.Put(scratch)
	n, err := s.offsets.search(scratch[:], func(e []byte) bool { return beyond(s.base+int32At(e, 0), int32At(e, 4)) })
	if err != nil {
		return span{}, err
	}
	// An entry that does not match its batch is passed over, so a damaged index only costs time.
	r := s.reader(0, scratch[:])
	for i, step := n-1, 1; i >= 0; i, step = i-step, step*2 {
		at, valid, err := s.indexed(i, scratch[:])
		if err != nil {
			return span{}, err
		}
		if valid && !beyond(at.lastOffset, at.position) {
			if matches(at) {
				return at, nil
			}
			r.next, r.minimum, r.sparse = at.end, at.lastOffset+1, at.end-at.position > scratchSize
			break
		}
	}
	for {
		h, err := r.header()
		if errors.Is(err, io.EOF) {
			return span{}, r.damaged("the file ends before its last offset")
		} else if err != nil {
			return span{}, err
		}
		if b := (span{h.LastOffset(), r.position, r.next}); matches(b) {
			return b, nil
		}
	}
}

// indexed returns the batch that an entry of the offset index names, if it is there.
func (s *segment) indexed(i int, buf []byte) (b span, valid bool, err error) {
	entry, err := s.offsets.entries(i, buf[:offsetEntrySize])
	if err != nil {
		return span{}, false, err
	}
	lastOffset, position := s.base+int32At(entry, 0), int32At(entry, 4)
	if position < 0 || position >= s.size {
		return span{}, false, nil
	}
	r := s.reader(position, buf)
	r.sparse = true
	h, err := r.header()
	if err != nil {
		return span{}, false, unlessDamage(err)
	}
	return span{lastOffset, position, r.next}, h.LastOffset() == lastOffset, nil
}

// timed returns the batch that an entry of the time index names, if it is there.
func (s *segment) timed(i int, buf []byte) (timestamp int64, b span, valid bool, err error) {
	entry, err := s.times.entries(i, buf[:timeEntrySize])
	if err != nil {
		return 0, span{}, false, err
	}
	timestamp, lastOffset := int64At(entry, 0), s.base+int32At(entry, 8)
	if b, err = s.locate(lastOffset); err != nil || b.position == s.size {
		return 0, span{}, false, unlessDamage(err)
	}
	r := s.reader(b.position, buf)
	r.sparse = true
	h, err := r.header()
	if err != nil {
		return 0, span{}, false, unlessDamage(err)
	}
	return timestamp, b, b.lastOffset == lastOffset && h.MaxTimestamp() == timestamp, nil
}

// abortedWithin visits the segment's aborted transactions that overlap [from, to),
// and reports whether no later segment can hold another.
func (s *segment) abortedWithin(from, to int64, visit func(aborted)) (complete bool, err error) {
	scratch := scratchPool.Get().(*[scratchSize]byte)
	defer scratchPool.Put(scratch)
	i, err := s.aborted.search(scratch[:], func(e []byte) bool { return int64At(e, 18) >= from })
	for err == nil && i < s.aborted.count() {
		var entries []byte
		entries, err = s.aborted.entries(i, scratch[:])
		for ; err == nil && len(entries) > 0; entries, i = entries[abortedEntrySize:], i+1 {
			a, valid := decodeAborted(entries)
			if !valid {
				return false, &damage{s.aborted.file.path, int64(i * abortedEntrySize), "this is no aborted transaction"}
			}
			if a.first < to {
				visit(a)
			}
			if a.stable >= to {
				return true, nil
			}
		}
	}
	return false, err
}
