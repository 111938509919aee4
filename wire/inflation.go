package wire

import (
	"github.com/golang/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kerr"
)

// All batches of a request may inflate to maxRequestInflated bytes, or to maxInflation
// times its size if that is more.
const maxRequestInflated = 256 << 20

// StoredInflatingMemory is about the most that Batch.Stamps holds of a batch of usual size.
const StoredInflatingMemory = maxZstdWhole*3/2 + maxZstdStreamWindow

// Inflation bounds the time and memory that decompressing one request's batches takes.
type Inflation struct {
	// RequestBytes is the size of the whole request.
	RequestBytes int
	// Memory must be set. It is asked before a batch is inflated, and an error refuses the batch.
	Memory interface {
		ReserveInflating(bytes int64) (release func(), err error)
	}

	spent   int64
	refusal error
}

// Refusal returns the first error that a limit on decompression has caused, if any.
func (i *Inflation) Refusal() error { return i.refusal }

func (i *Inflation) refuse(err error) error {
	if i != nil && i.refusal == nil {
		i.refusal = err
	}
	return err
}

// limit is how far b may inflate.
func (i *Inflation) limit(b Batch) int64 {
	limit := min(max(maxInflated, maxInflation*int64(len(b))), maxStoredInflated)
	if i == nil {
		return limit
	}
	return min(limit, i.requestLimit()-i.spent)
}

func (i *Inflation) requestLimit() int64 {
	return max(maxRequestInflated, maxInflation*int64(i.RequestBytes))
}

// begin waits for the memory to inflate b while holding extra bytes.
func (i *Inflation) begin(b Batch, extra int64) (end func(), err error) {
	if i == nil || b.Codec() == CodecNone {
		return func() {}, nil
	}
	if end, err = i.Memory.ReserveInflating(inflatingMemory(b) + extra); err != nil {
		return nil, i.refuse(Errorf(kerr.MessageTooLarge, "the %v batch is too large: %v", b.Codec(), err))
	}
	return end, nil
}

// checkLeft refuses a compressed batch once the request has used up its share.
func (i *Inflation) checkLeft(b Batch) error {
	if i == nil || b.Codec() == CodecNone || i.spent < i.requestLimit() {
		return nil
	}
	return i.refuse(Errorf(kerr.MessageTooLarge, "the request's batches together inflate past the limit of %d bytes", i.requestLimit()))
}

// count adds what c has inflated of b.
func (i *Inflation) count(b Batch, c *cursor) {
	if i == nil || b.Codec() == CodecNone {
		return
	}
	i.spent += c.dropped + int64(len(c.window))
	if c.err != nil {
		i.spent += inflatingMemory(b) // a codec may have filled all of it before it failed
	}
	if ErrorCode(c.err) == kerr.MessageTooLarge.Code {
		_ = i.refuse(c.err)
	}
}

// inflatingMemory is about the most that a cursor holds of b, if it holds no whole record.
func inflatingMemory(b Batch) int64 {
	const base = 4 * pieceSize
	data := b[BatchHeaderSize:]
	switch b.Codec() {
	case CodecSnappy:
		return base + largestSnappyBlock(data)*5/4
	case CodecLZ4:
		var frame lz4Inflater
		_ = frame.start(data) // a bad header leaves 0
		return base + int64(frame.maxBlock)*3/2
	case CodecZstd:
		return base + maxZstdWhole*3/2 + int64(zstdStreamWindow(data))
	default:
		return base
	}
}

func largestSnappyBlock(data []byte) (largest int64) {
	blocks := snappyInflater{input: data, framed: hasXerialHeader(data)}
	for {
		block, err := blocks.nextBlock()
		if err != nil {
			return largest
		}
		size, _ := snappy.DecodedLen(block)
		largest = max(largest, min(int64(size), maxSnappyRatio*int64(len(block)+1)))
	}
}

// zstdStreamWindow is the largest window that data may use if it has to be streamed: that
// of its first frame, within bounds.
func zstdStreamWindow(data []byte) uint64 {
	var h zstd.Header
	_ = h.Decode(data) // a bad header leaves 0
	if h.SingleSegment {
		h.WindowSize = h.FrameContentSize
	}
	return min(max(h.WindowSize, maxZstdWhole), maxZstdStreamWindow)
}
