package wire

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Rules are a topic's terms for a produced batch.
type Rules struct {
	MaxBatchBytes       int
	MaxRecordBytes      int   // for each record of a compressed batch, once inflated; 0 is no limit
	RequireKeys         bool  // as a compacted topic does
	LogAppendTime       bool  // stamp the batch with Now
	MaxBefore, MaxAfter int64 // how many ms a timestamp may lie before and after Now
	Now                 int64 // in ms since 1970
	Recompress          bool  // store the batch in Codec instead of the producer's
	Codec               Codec
	Level               int // as in Kafka's compression.*.level; 0 is the codec's default
	// Inflation is shared by the batches of a request. With nil, each has only its own limit.
	Inflation *Inflation
}

const (
	firstZstdProduceVersion = 7

	// minLegacyLength is the smallest length that a batch of any format can declare.
	minLegacyLength = 14

	// A produced batch may inflate to maxInflated bytes, or to maxInflation times its
	// size if that is more.
	maxInflated  = 128 << 20
	maxInflation = 16

	maxRecordErrors = 10_000
)

// CheckProduced makes the checks that come before a look at the partition: records
// must hold one v2 batch, in a codec that the request's version allows. As in Kafka,
// an incomplete second batch is dropped.
func CheckProduced(records []byte, produceVersion int16) (Batch, error) {
	b, err := firstOfAnyFormat(records)
	switch {
	case err != nil:
		return nil, err
	case b == nil:
		return nil, Errorf(kerr.InvalidRecord, "the partition's %d bytes of records hold no whole batch", len(records))
	case b.Magic() != batchMagic:
		return nil, Errorf(kerr.InvalidRecord, "the batch is in format v%d, and only v2 is accepted", b.Magic())
	case b.Codec() == CodecZstd && produceVersion < firstZstdProduceVersion:
		return nil, Errorf(kerr.UnsupportedCompressionType, "zstd needs Produce v%d or later, not v%d", firstZstdProduceVersion, produceVersion)
	}
	second, err := firstOfAnyFormat(records[len(b):])
	switch {
	case err != nil:
		return nil, err
	case second != nil:
		return nil, Errorf(kerr.InvalidRecord, "a request may carry only one batch for each partition")
	case len(b) < BatchHeaderSize:
		return nil, Errorf(kerr.CorruptMessage, "a batch of %d bytes is too small for its header", len(b))
	}
	return b, nil
}

// StartsTransactional tells whether records begin with a whole transactional batch. Its
// error is that of a first batch whose length or format no batch can have.
func StartsTransactional(records []byte) (bool, error) {
	b, err := firstOfAnyFormat(records)
	return len(b) >= BatchHeaderSize && b.Magic() == batchMagic && b.IsTransactional(), err
}

// firstOfAnyFormat returns nil if data ends before its first batch does.
func firstOfAnyFormat(data Batch) (Batch, error) {
	if len(data) < batchPrefixSize {
		return nil, nil
	}
	length := int(data.int32At(atLength))
	if length < minLegacyLength {
		return nil, Errorf(kerr.CorruptMessage, "a batch length of %d is too small for any format", length)
	}
	if len(data) > atMagic && data[atMagic] > batchMagic {
		return nil, Errorf(kerr.CorruptMessage, "a batch has the unknown magic byte %d", data.Magic())
	}
	if length > len(data)-batchPrefixSize {
		return nil, nil
	}
	return data[:data.Size():data.Size()], nil
}

// Admit checks a batch from CheckProduced against the rules, with Kafka's error codes
// and in its order, and returns the batch to store. That is b, with its timestamp
// fields corrected in place, unless its codec or its records' offsets had to change.
//
// It is stricter than Kafka in two ways. It refuses a compressed record whose declared
// size is wrong, which no consumer could read, and a batch that inflates past both
// 128 MiB and 16 times its size.
func Admit(b Batch, r Rules) (Batch, error) {
	if err := checkHeader(b, r.MaxBatchBytes); err != nil {
		return nil, err
	}
	found, err := checkRecords(b, &r)
	if err != nil {
		return nil, err
	}

	attributes, maxTimestamp := b.attributes()&attrKnown&^attrLogAppendTime, found.maxTimestamp
	if r.LogAppendTime {
		attributes, maxTimestamp = attributes|attrLogAppendTime, r.Now
	}
	recode := r.Recompress && r.Codec != b.Codec()
	if found.misnumbered && !recode && b.Codec() != CodecNone {
		return nil, Errorf(kerr.UnknownServerError, "the records of a compressed batch must have the offset deltas 0, 1, 2 and so on")
	}
	if recode || found.misnumbered {
		// Rewriting holds a whole record twice, in buffers that grow.
		end, err := r.Inflation.begin(b, 5*int64(found.largest))
		if err != nil {
			return nil, err
		}
		defer end()
		return renumber(b, attributes, maxTimestamp, &r)
	}
	if maxTimestamp != b.MaxTimestamp() || r.LogAppendTime != b.hasLogAppendTime() {
		b.setAttributes(attributes)
		b.putInt64(atMaxTimestamp, maxTimestamp)
		b.seal()
	}
	return b, nil
}

func checkHeader(b Batch, maxBytes int) error {
	switch count, span := int64(b.RecordCount()), int64(b.int32At(atLastDelta))+1; {
	case b.BaseOffset() != 0:
		return Errorf(kerr.InvalidRecord, "a produced batch must have base offset 0, not %d", b.BaseOffset())
	case len(b) > maxBytes:
		return Errorf(kerr.MessageTooLarge, "the batch has %d bytes, and max.message.bytes is %d", len(b), maxBytes)
	case !b.ChecksumValid():
		return Errorf(kerr.CorruptMessage, "the batch fails its checksum")
	case b.Codec() > CodecZstd:
		return unknownCodec(b.Codec())
	case count <= 0 || count != span:
		return Errorf(kerr.InvalidRecord, "the batch counts %d records over %d offsets; the two must be equal and positive", count, span)
	case b.IsControl():
		return Errorf(kerr.InvalidRecord, "only a broker may write a control batch")
	case b.ProducerID() >= 0 && b.BaseSequence() < 0:
		return Errorf(kerr.InvalidRecord, "the batch of producer %d has the negative sequence %d", b.ProducerID(), b.BaseSequence())
	}
	return nil
}

// findings is what a pass over a batch's records learns.
type findings struct {
	maxTimestamp int64
	largest      int  // record, once inflated
	misnumbered  bool // the offset deltas are not 0, 1, 2...
	refused      int
	badTimestamp bool
	errors       []RecordError
}

func checkRecords(b Batch, r *Rules) (findings, error) {
	if err := r.Inflation.checkLeft(b); err != nil {
		return findings{}, err
	}
	end, err := r.Inflation.begin(b, 0)
	if err != nil {
		return findings{}, err
	}
	defer end()
	c := openCursor(b, r.Inflation.limit(b))
	defer c.close()
	defer r.Inflation.count(b, c)

	found := findings{maxTimestamp: noTimestamp}
	first, stamped := b.firstTimestamp(), b.hasLogAppendTime()
	var record outline
	for index := range b.RecordCount() {
		c.outline(&record)
		if r.MaxRecordBytes > 0 && record.size > r.MaxRecordBytes && c.codec != CodecNone {
			c.failInvalid("record %d inflates to %d bytes, and max.decompressed.message.bytes is %d", index, record.size, r.MaxRecordBytes)
		}
		if c.err != nil {
			break
		}
		timestamp := first + record.timestampDelta
		if stamped {
			timestamp = b.MaxTimestamp()
		}
		found.maxTimestamp = max(found.maxTimestamp, timestamp)
		found.largest = max(found.largest, record.size)
		found.misnumbered = found.misnumbered || record.offsetDelta != int64(index)

		switch age := r.Now - timestamp; {
		case r.RequireKeys && record.nullKey:
			found.refuse(index, false, func() string { return "a record for a compacted topic needs a key" })
		case !r.LogAppendTime && timestamp != noTimestamp:
			if age > r.MaxBefore || -age > r.MaxAfter {
				found.refuse(index, true, func() string { return outOfRange(timestamp, r) })
			}
		case stamped:
			found.refuse(index, true, func() string { return "only a broker may mark a batch with the log append time" })
		}
	}
	if err := c.finish(); err != nil {
		return found, err
	}
	return found, found.refusal()
}

func outOfRange(timestamp int64, r *Rules) string {
	if timestamp > r.Now {
		return fmt.Sprintf("timestamp %d is more than message.timestamp.after.max.ms (%d) after the broker's time, %d", timestamp, r.MaxAfter, r.Now)
	}
	return fmt.Sprintf("timestamp %d is more than message.timestamp.before.max.ms (%d) before the broker's time, %d", timestamp, r.MaxBefore, r.Now)
}

func (f *findings) refuse(index int32, forTimestamp bool, why func() string) {
	f.refused++
	f.badTimestamp = f.badTimestamp || forTimestamp
	if len(f.errors) < maxRecordErrors {
		f.errors = append(f.errors, RecordError{index, why()})
	}
}

func (f *findings) refusal() error {
	if f.refused == 0 {
		return nil
	}
	code := kerr.InvalidRecord.Code
	if f.badTimestamp {
		code = kerr.InvalidTimestamp.Code
	}
	message := fmt.Sprintf("%d of the batch's records cannot be stored; record %d: %s", f.refused, f.errors[0].Index, f.errors[0].Message)
	return &Error{Code: code, Message: message, Records: f.errors}
}

// renumber rebuilds b in the codec that the rules ask for, with consecutive offsets.
func renumber(b Batch, attributes uint16, maxTimestamp int64, r *Rules) (Batch, error) {
	level := 0
	if r.Recompress {
		attributes, level = attributes&^attrCodec|uint16(r.Codec), r.Level
	}
	header := Batch(bytes.Clone(b[:BatchHeaderSize]))
	header.setAttributes(attributes &^ attrDeleteHorizon)
	header.putInt64(atMaxTimestamp, maxTimestamp)
	out, err := rewrite(b, header, level, r.MaxBatchBytes, func(index int, record *Record) bool {
		record.Offset = int64(index)
		if b.hasLogAppendTime() {
			record.Timestamp = b.MaxTimestamp()
		}
		return true
	})
	if errors.Is(err, errRewriteTooLarge) {
		return nil, Errorf(kerr.MessageTooLarge, "stored with compression %v, the batch would exceed max.message.bytes (%d)", header.Codec(), r.MaxBatchBytes)
	}
	if err != nil {
		return nil, err
	}
	out.seal()
	return out, nil
}
