package wire

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
)

// BatchHeaderSize is the size of a v2 batch up to its first record.
const BatchHeaderSize = 61

// Where each header field starts.
const (
	atLength         = 8
	atLeaderEpoch    = 12
	atMagic          = 16
	atChecksum       = 17
	atAttributes     = 21
	atLastDelta      = 23
	atFirstTimestamp = 27
	atMaxTimestamp   = 35
	atProducerID     = 43
	atProducerEpoch  = 51
	atBaseSequence   = 53
	atRecordCount    = 57

	batchPrefixSize = atLeaderEpoch // the base offset and the length, which the length leaves out
)

const (
	attrCodec         = 0x07
	attrLogAppendTime = 0x08
	attrTransactional = 0x10
	attrControl       = 0x20
	attrDeleteHorizon = 0x40
	attrKnown         = 0x7f
)

const (
	batchMagic  = 2
	noTimestamp = -1
)

// ErrPartialBatch reports data that ends inside a batch.
var ErrPartialBatch = errors.New("the data ends inside a record batch")

// Batch is one v2 record batch, from its base offset on. The header accessors need
// only the first BatchHeaderSize bytes.
type Batch []byte

// SplitBatch cuts the first batch off data. It checks the size and the magic byte,
// not the checksum.
func SplitBatch(data []byte) (b Batch, rest []byte, err error) {
	if len(data) < batchPrefixSize {
		return nil, data, ErrPartialBatch
	}
	b = Batch(data)
	length := b.int32At(atLength)
	if length < BatchHeaderSize-batchPrefixSize {
		return nil, data, Errorf(kerr.CorruptMessage, "a batch length of %d is too small for a batch header", length)
	}
	if len(data) > atMagic && b.Magic() != batchMagic {
		return nil, data, Errorf(kerr.CorruptMessage, "a batch has magic byte %d, not %d", b.Magic(), batchMagic)
	}
	if int(length) > len(data)-batchPrefixSize {
		return nil, data, ErrPartialBatch
	}
	size := b.Size()
	return b[:size:size], data[size:], nil
}

// BaseOffset is the offset that the records' offsets count from.
func (b Batch) BaseOffset() int64 { return b.int64At(0) }

// LastOffset is the last offset that the batch covers, even if compaction removed that record.
func (b Batch) LastOffset() int64 { return b.BaseOffset() + int64(b.int32At(atLastDelta)) }

// Size is the size that the header declares, with the 12-byte prefix.
func (b Batch) Size() int { return batchPrefixSize + int(b.int32At(atLength)) }

// Magic is the format version.
func (b Batch) Magic() int8 { return int8(b[atMagic]) }

// LeaderEpoch is the epoch of the leader that appended the batch.
func (b Batch) LeaderEpoch() int32 { return b.int32At(atLeaderEpoch) }

// Codec is how the records are compressed.
func (b Batch) Codec() Codec { return Codec(b.attributes() & attrCodec) }

// firstTimestamp is the time that the records' timestamps count from.
func (b Batch) firstTimestamp() int64 { return b.int64At(atFirstTimestamp) }

// MaxTimestamp is the latest timestamp of any record.
func (b Batch) MaxTimestamp() int64 { return b.int64At(atMaxTimestamp) }

// ProducerID is negative unless the producer is idempotent.
func (b Batch) ProducerID() int64 { return b.int64At(atProducerID) }

// ProducerEpoch is the epoch of the idempotent producer.
func (b Batch) ProducerEpoch() int16 { return int16(binary.BigEndian.Uint16(b[atProducerEpoch:])) }

// BaseSequence is the sequence number at the base offset, or -1.
func (b Batch) BaseSequence() int32 { return b.int32At(atBaseSequence) }

// LastSequence is the sequence number at the last offset, or -1. Sequences wrap to 0.
func (b Batch) LastSequence() int32 {
	if b.BaseSequence() == -1 {
		return -1
	}
	return (b.BaseSequence() + b.int32At(atLastDelta)) & math.MaxInt32
}

// RecordCount is the number of records that the header declares.
func (b Batch) RecordCount() int32 { return b.int32At(atRecordCount) }

// IsTransactional reports whether the batch belongs to a transaction.
func (b Batch) IsTransactional() bool { return b.attributes()&attrTransactional != 0 }

// IsControl reports whether the batch holds a marker instead of data.
func (b Batch) IsControl() bool { return b.attributes()&attrControl != 0 }

// hasLogAppendTime reports whether every record takes MaxTimestamp as its time.
func (b Batch) hasLogAppendTime() bool { return b.attributes()&attrLogAppendTime != 0 }

// DeleteHorizon is the time from which compaction may drop the batch's tombstones
// or its marker, if one has been set.
func (b Batch) DeleteHorizon() (int64, bool) {
	if b.attributes()&attrDeleteHorizon == 0 {
		return 0, false
	}
	return b.firstTimestamp(), true
}

// ChecksumValid reports whether the CRC matches. It needs the whole batch.
func (b Batch) ChecksumValid() bool {
	return len(b) >= BatchHeaderSize && binary.BigEndian.Uint32(b[atChecksum:]) == b.checksum()
}

// SetBaseOffset moves the batch to an offset. The checksum does not cover it.
func (b Batch) SetBaseOffset(offset int64) { b.putInt64(0, offset) }

// SetLeaderEpoch stamps the batch with an epoch. The checksum does not cover it.
func (b Batch) SetLeaderEpoch(epoch int32) { b.putInt32(atLeaderEpoch, epoch) }

// MarkLogAppendTime says of a batch that the broker made that its time is the broker's.
func (b Batch) MarkLogAppendTime() {
	b.setAttributes(b.attributes() | attrLogAppendTime)
	b.seal()
}

func (b Batch) checksum() uint32 {
	// MakeTable builds this table once, and selects the processor's CRC instruction.
	return crc32.Checksum(b[atAttributes:], crc32.MakeTable(crc32.Castagnoli))
}

// seal makes the length and the checksum agree with the content.
func (b Batch) seal() {
	b.putInt32(atLength, int32(len(b)-batchPrefixSize))
	binary.BigEndian.PutUint32(b[atChecksum:], b.checksum())
}

func (b Batch) attributes() uint16     { return binary.BigEndian.Uint16(b[atAttributes:]) }
func (b Batch) setAttributes(a uint16) { binary.BigEndian.PutUint16(b[atAttributes:], a) }

func (b Batch) int32At(at int) int32     { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b Batch) int64At(at int) int64     { return int64(binary.BigEndian.Uint64(b[at:])) }
func (b Batch) putInt32(at int, v int32) { binary.BigEndian.PutUint32(b[at:], uint32(v)) }
func (b Batch) putInt64(at int, v int64) { binary.BigEndian.PutUint64(b[at:], uint64(v)) }
