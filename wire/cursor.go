package wire

import (
	"errors"
	"io"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
)

// cursor reads the bytes of a batch's records, inflating them a piece at a time if they
// are compressed. The first failure sticks in err, and later reads return zeros.
type cursor struct {
	window  []byte // the batch's own bytes, or scratch
	pos     int    // next byte of window
	dropped int64  // bytes that came before window
	err     error

	codec    Codec
	inflater inflater // nil when there is no more to inflate
	limit    int64    // on the inflated size

	// These outlive a batch.
	scratch   []byte
	inflaters [CodecZstd + 1]inflater
}

const maxPooledScratch = maxZstdWhole + maxZstdWhole/2

var cursors = sync.Pool{New: func() any { return new(cursor) }}

func openCursor(b Batch, limit int64) *cursor {
	c := cursors.Get().(*cursor)
	c.codec, c.limit = b.Codec(), limit
	switch {
	case c.codec == CodecNone:
		c.window = b[BatchHeaderSize:]
	case c.codec > CodecZstd:
		c.fail(unknownCodec(c.codec))
	default:
		if c.inflaters[c.codec] == nil {
			c.inflaters[c.codec] = newInflater(c.codec)
		}
		c.inflater = c.inflaters[c.codec]
		if err := c.inflater.start(b[BatchHeaderSize:]); err != nil {
			c.failToInflate(err)
		}
	}
	return c
}

func newInflater(codec Codec) inflater {
	switch codec {
	case CodecGzip:
		return new(gzipInflater)
	case CodecSnappy:
		return new(snappyInflater)
	case CodecLZ4:
		return new(lz4Inflater)
	default:
		return new(zstdInflater)
	}
}

func (c *cursor) close() {
	if c.codec <= CodecZstd && c.inflaters[c.codec] != nil {
		_ = c.inflaters[c.codec].start(nil) // only drops the input
	}
	if cap(c.scratch) > maxPooledScratch {
		c.scratch = nil
	}
	*c = cursor{scratch: c.scratch, inflaters: c.inflaters}
	cursors.Put(c)
}

func (c *cursor) offset() int64 { return c.dropped + int64(c.pos) }

func (c *cursor) fail(err error) {
	if c.err == nil {
		c.err = err
	}
	c.pos, c.inflater = len(c.window), nil
}

func (c *cursor) failInvalid(format string, args ...any) {
	if c.err == nil {
		c.fail(Errorf(kerr.InvalidRecord, format, args...))
	}
}

func (c *cursor) failShort() { c.failInvalid("the batch ends inside a record") }

// failToInflate uses the code that Kafka gives for bad compressed data.
func (c *cursor) failToInflate(err error) {
	if _, ok := errors.AsType[*Error](err); !ok {
		err = Errorf(kerr.UnknownServerError, "cannot decompress the %v batch: %v", c.codec, err)
	}
	c.fail(err)
}

func unknownCodec(codec Codec) error {
	return Errorf(kerr.UnknownServerError, "the batch has an unknown compression, %v", codec)
}

// buffer reports whether n unread bytes are in the window, inflating more if need be.
// That may overwrite the bytes already read.
func (c *cursor) buffer(n int) bool {
	if len(c.window)-c.pos >= n {
		return true
	}
	if c.inflater == nil {
		return false
	}
	c.dropped += int64(c.pos)
	c.window, c.pos = append(c.scratch[:0], c.window[c.pos:]...), 0
	for len(c.window) < n && c.inflater != nil {
		var err error
		c.window, err = c.inflater.appendNext(c.window)
		c.scratch = c.window
		switch {
		case errors.Is(err, io.EOF):
			c.inflater = nil
		case err != nil:
			c.failToInflate(err)
		case c.dropped+int64(len(c.window)) > c.limit:
			c.fail(Errorf(kerr.MessageTooLarge, "the %v batch inflates past the limit of %d bytes", c.codec, c.limit))
		}
	}
	return len(c.window)-c.pos >= n
}

func (c *cursor) readByte() byte {
	if c.pos == len(c.window) && !c.buffer(1) {
		c.failShort()
		return 0
	}
	c.pos++
	return c.window[c.pos-1]
}

// varint reads a zigzag number of up to 5 bytes, dropping excess bits as Kafka does.
func (c *cursor) varint() int32 {
	u := uint32(c.uvarint(5))
	return int32(u>>1) ^ -int32(u&1)
}

func (c *cursor) varlong() int64 {
	u := c.uvarint(10)
	return int64(u>>1) ^ -int64(u&1)
}

func (c *cursor) uvarint(maxBytes int) (u uint64) {
	for i := range maxBytes {
		b := c.readByte()
		u |= uint64(b&0x7f) << (7 * i)
		if b < 0x80 {
			return u
		}
	}
	c.failInvalid("a number in a record is longer than %d bytes", maxBytes)
	return 0
}

// field reads a length and that many bytes; a negative length gives nil. A field that
// is not wholly in the window is passed over without being held, and reads as empty.
func (c *cursor) field() []byte {
	n := int(c.varint())
	if n < 0 {
		return nil
	}
	if n <= len(c.window)-c.pos {
		c.pos += n
		return c.window[c.pos-n : c.pos : c.pos]
	}
	for n > 0 {
		if !c.buffer(1) {
			c.failShort()
			break
		}
		step := min(n, len(c.window)-c.pos)
		c.pos, n = c.pos+step, n-step
	}
	return []byte{}
}
