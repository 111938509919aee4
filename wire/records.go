package wire

import (
	"iter"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Record is one record of a batch. A nil Key or Value is null.
type Record struct {
	Offset, Timestamp int64
	Key, Value        []byte
	headers           []byte // encoded, from their count on
}

// maxStoredInflated bounds a batch that was admitted under any settings.
const maxStoredInflated = math.MaxInt32

// Records yields the batch's records, in any codec, and stops after an error.
// A record's slices are valid until the next step.
func (b Batch) Records() iter.Seq2[Record, error] { return b.records(true) }

// Stamps is Records without keys and values, so that no record has to be held in memory.
func (b Batch) Stamps() iter.Seq2[Record, error] { return b.records(false) }

func (b Batch) records(whole bool) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for r, err := range b.storedRecords(whole) {
			if err == nil && b.hasLogAppendTime() {
				r.Timestamp = b.MaxTimestamp()
			}
			if !yield(r, err) {
				return
			}
		}
	}
}

// storedRecords yields each record with the timestamp that its producer gave it.
func (b Batch) storedRecords(whole bool) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		if len(b) < BatchHeaderSize || b.RecordCount() < 0 {
			yield(Record{}, Errorf(kerr.CorruptMessage, "the batch header is damaged"))
			return
		}
		if b.RecordCount() == 0 {
			return
		}
		c := openCursor(b, maxStoredInflated)
		defer c.close()
		for range b.RecordCount() {
			var r Record
			size := c.recordSize()
			if whole && !c.buffer(size) {
				c.failShort()
			}
			if c.readRecord(&r, size); c.err != nil {
				break
			}
			if !whole {
				r = Record{Offset: r.Offset, Timestamp: r.Timestamp}
			}
			r.Offset += b.BaseOffset()
			r.Timestamp += b.firstTimestamp()
			if !yield(r, nil) {
				return
			}
		}
		if err := c.finish(); err != nil {
			yield(Record{}, err)
		}
	}
}

func (c *cursor) recordSize() int {
	size := int(c.varint())
	if size < 0 {
		c.failInvalid("a record has a negative size")
		return 0
	}
	return size
}

// readRecord reads what follows a record's size, leaving deltas in Offset and
// Timestamp. The slices hold the record's bytes only if all of it was in the window.
func (c *cursor) readRecord(r *Record, size int) {
	start := c.offset()
	c.readByte() // attributes, all unused
	r.Timestamp = c.varlong()
	r.Offset = int64(c.varint())
	r.Key = c.field()
	r.Value = c.field()

	headersStart := c.offset()
	headers := c.varint()
	if headers < 0 {
		c.failInvalid("a record has a negative number of headers")
	}
	for ; headers > 0 && c.err == nil; headers-- {
		if c.field() == nil {
			c.failInvalid("a record has a header with a null key")
		}
		c.field()
	}
	if headersStart >= c.dropped {
		r.headers = c.window[headersStart-c.dropped : c.pos]
	}
	if read := c.offset() - start; read != int64(size) {
		c.failInvalid("a record declares %d bytes but holds %d", size, read)
	}
}

// finish checks that nothing follows the last record, and returns the first failure.
func (c *cursor) finish() error {
	if c.buffer(1) {
		c.failInvalid("the batch has bytes after the last record that its header counts")
	}
	return c.err
}
