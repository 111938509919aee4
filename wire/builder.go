package wire

import (
	"encoding/binary"
	"math/bits"
)

// BatchBuilder makes an uncompressed batch with base offset 0. The zero value is ready to use.
type BatchBuilder struct {
	buf            []byte // room for the header, then the records
	count          int32
	firstTimestamp int64
	maxTimestamp   int64
	producer       *producer
}

type producer struct {
	id            int64
	epoch         int16
	baseSequence  int32
	transactional bool
}

// Add appends a record, copying key and value. A nil slice is null.
func (bb *BatchBuilder) Add(timestamp int64, key, value []byte) {
	if bb.count == 0 {
		bb.buf = make([]byte, BatchHeaderSize, BatchHeaderSize+len(key)+len(value)+32)
		bb.firstTimestamp, bb.maxTimestamp = timestamp, timestamp
	}
	bb.maxTimestamp = max(bb.maxTimestamp, timestamp)
	bb.buf = appendRecord(bb.buf, timestamp-bb.firstTimestamp, int64(bb.count), key, value, []byte{0})
	bb.count++
}

// SetProducer marks the batch as an idempotent or transactional producer's.
func (bb *BatchBuilder) SetProducer(id int64, epoch int16, baseSequence int32, transactional bool) {
	bb.producer = &producer{id, epoch, baseSequence, transactional}
}

// Len is the number of records added.
func (bb *BatchBuilder) Len() int { return int(bb.count) }

// Size is the size in bytes of the batch that Build would return.
func (bb *BatchBuilder) Size() int { return max(len(bb.buf), BatchHeaderSize) }

// Build returns the batch and leaves the builder as its zero value.
func (bb *BatchBuilder) Build() Batch {
	b := Batch(bb.buf)
	if bb.count == 0 {
		b = make(Batch, BatchHeaderSize)
		bb.firstTimestamp, bb.maxTimestamp = noTimestamp, noTimestamp
	}
	p := producer{id: -1, epoch: -1, baseSequence: -1}
	if bb.producer != nil {
		p = *bb.producer
	}
	b.SetLeaderEpoch(-1)
	b[atMagic] = batchMagic
	if p.transactional {
		b.setAttributes(attrTransactional)
	}
	b.putInt32(atLastDelta, bb.count-1)
	b.putInt64(atFirstTimestamp, bb.firstTimestamp)
	b.putInt64(atMaxTimestamp, bb.maxTimestamp)
	b.putInt64(atProducerID, p.id)
	binary.BigEndian.PutUint16(b[atProducerEpoch:], uint16(p.epoch))
	b.putInt32(atBaseSequence, p.baseSequence)
	b.putInt32(atRecordCount, bb.count)
	b.seal()
	*bb = BatchBuilder{}
	return b
}

// appendRecord encodes one record. headers is already encoded, from its count on.
func appendRecord(dst []byte, timestampDelta, offsetDelta int64, key, value, headers []byte) []byte {
	size := 1 + varintSize(timestampDelta) + varintSize(offsetDelta) +
		varintSize(nullableLength(key)) + len(key) + varintSize(nullableLength(value)) + len(value) + len(headers)
	dst = binary.AppendVarint(dst, int64(size))
	dst = append(dst, 0) // attributes, all unused
	dst = binary.AppendVarint(dst, timestampDelta)
	dst = binary.AppendVarint(dst, offsetDelta)
	dst = append(binary.AppendVarint(dst, nullableLength(key)), key...)
	dst = append(binary.AppendVarint(dst, nullableLength(value)), value...)
	return append(dst, headers...)
}

func nullableLength(b []byte) int64 {
	if b == nil {
		return -1
	}
	return int64(len(b))
}

func varintSize(v int64) int {
	return (bits.Len64(uint64(v<<1^v>>63)|1) + 6) / 7
}
