package share

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/share/internal/store"
	"github.com/klamm-broker/klamm/coordinator/share/internal/window"
	"github.com/klamm-broker/klamm/log"
	"github.com/klamm-broker/klamm/wire"
)

// headerChunk is how much of a file is read at once to find the headers of its batches.
const headerChunk = 4 << 10

// read returns the batches from the queue's next record on, and that record's offset.
// It needs the queue's mutex, and a window.
func (f *fetch) read(q *queue) (slice log.Slice, from int64, err error) {
	options := log.ReadOptions{Limit: log.ToHighWatermark, MaxBytes: f.bytes, AtLeastOne: !f.delivered}
	if f.delivery.ReadCommitted {
		options.Limit = log.ToLastStable
	}
	q.window.Limits = limits(f.delivery)
	for {
		from, open := q.window.Next()
		if !open {
			return log.Slice{}, from, nil
		}
		slice, err := q.log.Read(from, options)
		switch {
		case !errors.Is(err, kerr.OffsetOutOfRange):
			return slice, from, err
		case from >= slice.Bounds.Start:
			return log.Slice{}, from, nil // The group starts past the log's end, and waits for it.
		}
		q.window.Archive(from, slice.Bounds.Start-1)
	}
}

// measure says how many bytes a queue has ready, or that waiting would not add to them.
func (f *fetch) measure(q *queue) (size int64, enough bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.window == nil {
		return 0, q.err != nil
	}
	slice, _, err := f.read(q)
	slice.Records.Release()
	return slice.Records.Length, err != nil || slice.More
}

// acquire adds to the answer what a queue can give. If that is nothing, it may return
// progress to save; otherwise the progress goes with the records' acknowledgement.
func (f *fetch) acquire(q *queue) (*store.Item, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.window == nil {
		return nil, q.err
	}
	g := window.Grant{Member: f.holder, Until: time.Now().Add(f.delivery.LockDuration), Wanted: f.records}
	if g.Exact = f.req.ShareAcquireMode == recordLimit; !g.Exact {
		g.SpanSize = max(1, int64(f.req.BatchSize))
	}
	for {
		slice, from, err := f.read(q)
		if err != nil {
			return nil, err
		}
		records, err := offer(q.window, &g, slice, from)
		if len(g.Spans) > 0 { // An error further on is met again by the next fetch.
			q.setAlarm(g.Until)
			f.deliver(q, &g, records)
			return nil, nil
		}
		slice.Records.Release()
		switch next, _ := q.window.Next(); {
		case err != nil:
			return nil, err
		case next > from: // Nothing in the slice was for delivery.
		case q.window.Unsaved():
			return q.takeChange(), nil
		default:
			return nil, nil
		}
	}
}

func (f *fetch) deliver(q *queue, g *window.Grant, records wire.FileRange) {
	f.delivered, f.records, f.bytes = true, g.Wanted, f.bytes-int(records.Length)
	o := f.answer.outcome(q.key.ID)
	o.Records = records
	for _, s := range g.Spans {
		o.Acquired = append(o.Acquired, kmsg.ShareFetchResponseTopicPartitionAcquiredRecord{FirstOffset: s.First, LastOffset: s.Last, DeliveryCount: s.Deliveries})
	}
}

// offer shows a window the batches of a slice that was read from an offset. It returns
// the part of the slice that holds what was acquired.
func offer(w *window.Window, g *window.Grant, slice log.Slice, next int64) (held wire.FileRange, err error) {
	all, aborted := slice.Records, abortions(slice.Aborted)
	var chunk []byte
	for at, end := all.Offset, all.Offset+all.Length; at < end && !g.Done; {
		if len(chunk) < wire.BatchHeaderSize {
			chunk = make([]byte, min(headerChunk, end-at))
			if n, err := all.File.ReadAt(chunk, at); n < len(chunk) {
				return held, wire.Errorf(kerr.KafkaStorageError, "reading the batch at offset %d: %v", next, err)
			}
		}
		b := wire.Batch(chunk)
		if len(b) < wire.BatchHeaderSize || b.Size() < wire.BatchHeaderSize || int64(b.Size()) > end-at || b.LastOffset() < next {
			return held, wire.Errorf(kerr.CorruptMessage, "the batch at offset %d is damaged", next)
		}
		w.Archive(next, b.BaseOffset()-1) // compacted away
		wanted := g.Wanted
		if aborted.covers(b) || b.IsControl() || b.RecordCount() == 0 {
			w.Archive(b.BaseOffset(), b.LastOffset())
		} else {
			w.Acquire(g, b.BaseOffset(), b.LastOffset())
		}
		if g.Wanted < wanted && held.File == nil {
			held = wire.FileRange{File: all.File, Offset: at}
		}
		if at += int64(b.Size()); g.Wanted < wanted {
			held.Length = at - held.Offset
		}
		next, chunk = b.LastOffset()+1, chunk[min(b.Size(), len(chunk)):]
	}
	return held, nil
}

// abortions are the aborted transactions whose markers are still to come.
type abortions []wire.AbortedTransaction

// covers is called for each batch in order.
func (a *abortions) covers(b wire.Batch) bool {
	if !b.IsTransactional() {
		return false
	}
	i := slices.IndexFunc(*a, func(t wire.AbortedTransaction) bool {
		return t.ProducerID == b.ProducerID() && t.FirstOffset <= b.LastOffset()
	})
	if i >= 0 && b.IsControl() {
		*a = slices.Delete(*a, i, i+1)
	}
	return i >= 0
}
