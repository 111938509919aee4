package log

import (
	"bytes"
	"os"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/wire"
)

// Limit says how far a reader may see.
type Limit int8

// The limits, for a follower, a consumer and a read_committed consumer.
const (
	ToEnd Limit = iota
	ToHighWatermark
	ToLastStable
)

// ReadOptions bound a Read.
type ReadOptions struct {
	Limit      Limit
	MaxBytes   int
	AtLeastOne bool // return the first batch even if it is larger than MaxBytes

	verifies bool // the caller checks the checksums, and reports damage
}

// Slice is a run of whole batches from one segment, and the state of the log that it belongs to.
type Slice struct {
	// Records keeps its bytes until it is released, whatever happens to the log.
	Records wire.FileRange
	Bounds  Bounds
	// Aborted overlap Records. It is nil unless the limit is ToLastStable.
	Aborted []wire.AbortedTransaction
	// More says that batches below the limit were left out.
	More bool
	// Cut says that the next batch would have taken Records past MaxBytes.
	Cut bool
}

// reading is one attempt at a read. Its disk work is done without the log's lock,
// on copies of segments, and counts only if the log's generation is still the same.
type reading struct {
	Slice
	offset, limit int64
	generation    uint64
	source        *segment
	view          segment
	aborts        []segment
	from, to      int64 // positions
	unchecked     bool  // nobody on this broker will look at the checksums
	sparing       bool  // a consumer reads, and the segment may have emptied batches
	onward        bool  // the read is to be made again, from the end of the segment
}

// Read returns batches from the one that holds offset on. An offset between the
// limit and the log's end gives an empty Slice; one outside the log gives
// OFFSET_OUT_OF_RANGE, with the Slice's Bounds set. Unless the limit is ToEnd,
// batches that compaction has emptied may be passed over.
func (l *Log) Read(offset int64, o ReadOptions) (Slice, error) {
	// A fetch of thousands of partitions must not hold a descriptor for each.
	if l.store.files.crowded() {
		slice, data, err := l.readCopy(offset, o, nil)
		if len(data) > 0 {
			slice.Records = wire.FileRange{File: memoryFile{bytes.NewReader(data)}, Length: int64(len(data))}
		}
		return slice, err
	}
	for {
		var r reading
		if err := l.beginRead(&r, offset, o.Limit); err != nil || r.source == nil {
			return r.Slice, err
		}
		if done, err := l.endRead(&r, r.choose(o), true); done && err == nil && r.onward {
			offset = r.view.end
		} else if done {
			return r.Slice, err
		}
	}
}

// readCopy is Read into memory; it uses buf if that is large enough.
func (l *Log) readCopy(offset int64, o ReadOptions, buf []byte) (Slice, []byte, error) {
	for {
		var r reading
		if err := l.beginRead(&r, offset, o.Limit); err != nil || r.source == nil {
			return r.Slice, nil, err
		}
		err := r.choose(o)
		if buf = slices.Grow(buf[:0], int(r.to-r.from))[:r.to-r.from]; err == nil && len(buf) > 0 {
			err = r.view.file.read(buf, r.from)
		}
		if done, err := l.endRead(&r, err, false); err != nil {
			return r.Slice, nil, err
		} else if done && r.onward {
			offset = r.view.end
		} else if done {
			return r.Slice, buf, nil
		}
	}
}

// beginRead leaves r.source nil if there is nothing to read.
func (l *Log) beginRead(r *reading, offset int64, limit Limit) error {
	if err := l.lock(); err != nil {
		return err
	}
	defer l.mu.Unlock()
	b := l.bounds()
	r.Bounds, r.offset, r.limit, r.generation = b, offset, b.End, l.generation
	if offset < b.Start || offset > b.End {
		return wire.Errorf(kerr.OffsetOutOfRange, "offset %d is outside the log of %q, which runs from %d to %d", offset, l.id.name(), b.Start, b.End)
	}
	switch limit {
	case ToHighWatermark:
		r.limit = b.HighWatermark
	case ToLastStable:
		r.limit, r.Aborted = b.LastStable, []wire.AbortedTransaction{}
	}
	if offset >= r.limit {
		return nil
	}
	i := l.segmentAt(offset)
	r.source = l.segments[i]
	r.view = *r.source
	if limit != ToEnd {
		// A replica can get emptied batches from its leader before it has cleaned anything itself.
		r.sparing = offset < l.cleanedTo || l.config.Load().Compact
	}
	if limit == ToLastStable {
		r.aborts = l.abortsFrom(offset)
	}
	return nil
}

// abortsFrom copies the segments that have abort markers at or above an offset.
func (l *Log) abortsFrom(offset int64) (copies []segment) {
	for _, s := range l.segments[l.segmentAt(offset):] {
		if s.lastAborted >= offset {
			copies = append(copies, *s)
		}
	}
	return copies
}

func visitAborted(segments []segment, from, to int64, visit func(aborted)) error {
	for i := range segments {
		if complete, err := segments[i].abortedWithin(from, to, visit); complete || err != nil {
			return err
		}
	}
	return nil
}

// choose finds the bytes to return.
func (r *reading) choose(o ReadOptions) error {
	first, err := r.view.locate(r.offset)
	if err != nil || first.lastOffset >= r.limit {
		return err
	}
	if r.sparing {
		if first, err = r.passEmptied(first); err != nil || r.onward {
			return err
		}
	}
	stop, err := r.view.locate(r.limit)
	if err != nil {
		return err
	}
	r.More = r.limit > r.view.end
	upTo := min(r.limit, r.view.end)
	if room := int64(max(o.MaxBytes, 0)); stop.position-first.position > room {
		if first.end-first.position > room && !o.AtLeastOne {
			r.More = true
			return nil
		}
		if first.end < stop.position {
			r.More, r.Cut = true, true
			if stop, err = r.view.locateByte(max(first.position+room, first.end)); err != nil && !isDamage(err) {
				return err
			} else if err != nil {
				stop = span{first.lastOffset + 1, first.end, first.end} // The reader gets as far as the damage.
			}
			upTo = stop.lastOffset
		}
	}
	r.from, r.to, r.unchecked = first.position, stop.position, !o.verifies
	if r.sparing {
		if err := r.cutAtEmptiedPair(first); err != nil {
			return err
		}
	}
	return visitAborted(r.aborts, r.offset, upTo, func(a aborted) {
		r.Aborted = append(r.Aborted, wire.AbortedTransaction{ProducerID: a.producerID, FirstOffset: a.first})
	})
}

// endRead reports false if the attempt was overtaken and must be made again.
func (l *Log) endRead(r *reading, err error, lend bool) (done bool, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.generation != r.generation {
		return false, nil
	}
	if r.unchecked {
		l.verifyLater(r.source, r.from)
	}
	if err == nil && lend && r.from < r.to {
		if err = r.source.file.acquire(); err == nil {
			r.source.lent = max(r.source.lent, r.to)
			r.Records = wire.FileRange{File: r.source.file, Offset: r.from, Length: r.to - r.from}
		}
	}
	return true, l.fault(err)
}

type memoryFile struct{ *bytes.Reader }

func (memoryFile) OSFile() *os.File { return nil }
func (memoryFile) Release()         {}

// Scan visits the batches from the one that holds an offset, or from the log's start
// if that is later, to the end as it was at the call. It verifies their checksums.
// A batch is valid only during its visit, in which no lock is held.
func (l *Log) Scan(from int64, visit func(wire.Batch) error) error {
	bounds, err := l.Bounds()
	if err != nil {
		return err
	}
	var buf []byte
	for offset := max(from, bounds.Start); offset < bounds.End; {
		var slice Slice
		slice, buf, err = l.readCopy(offset, ReadOptions{MaxBytes: scanBufferSize, AtLeastOne: true, verifies: true}, buf)
		if slice.Bounds.Start > offset {
			offset = slice.Bounds.Start
			continue
		}
		if err != nil || len(buf) == 0 {
			return err
		}
		for rest := buf; len(rest) > 0 && offset < bounds.End; {
			var b wire.Batch
			if b, rest, err = wire.SplitBatch(rest); err != nil || !b.ChecksumValid() || b.LastOffset() < offset {
				return l.fault(l.damageAt(offset))
			}
			if err := visit(b); err != nil {
				return err
			}
			offset = b.LastOffset() + 1
		}
	}
	return nil
}

// damageAt names the file and position of a batch that was found corrupt.
func (l *Log) damageAt(offset int64) error {
	var r reading
	if err := l.beginRead(&r, offset, ToEnd); err != nil {
		return err
	}
	found := &damage{path: l.folder(), reason: "a batch fails its checksum"}
	if r.source != nil {
		b, err := r.view.locate(offset)
		if isDamage(err) {
			return err
		}
		found.path, found.position = r.view.file.path, b.position
	}
	return found
}
