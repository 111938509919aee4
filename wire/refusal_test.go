package wire

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A verdict is produced data and Kafka 4.4's answer to it, unless a comment says otherwise.
type verdict struct {
	name    string
	records []byte
	want    *kerr.Error // nil: accepted
	indexes []int32
	version int16 // 0: a recent one
	rules   func(*Rules)
}

type header = kmsg.RecordBatch

const hour = 3_600_000

func compacted(r *Rules)     { r.RequireKeys = true }
func withinAnHour(r *Rules)  { r.MaxBefore, r.MaxAfter = hour, hour }
func logAppendTime(r *Rules) { r.LogAppendTime = true }
func tiny(r *Rules)          { r.MaxBatchBytes = 70 }

func patched(data []byte, at int, with ...byte) []byte {
	data = bytes.Clone(data)
	copy(data[at:], with)
	return data
}

func headerVerdicts() []verdict {
	three := func(edits ...func(*header)) []byte { return makeBatch(CodecNone, numbered(3), edits...) }
	good := three()
	badChecksum := func(b []byte) []byte { return patched(b, atChecksum, ^b[atChecksum]) }
	control := func(h *header) { h.Attributes |= attrControl }
	moved := func(h *header) { h.FirstOffset = 5 }
	return []verdict{
		{name: "valid", records: good},
		{name: "empty", records: []byte{}, want: kerr.InvalidRecord},
		{name: "cut inside the prefix", records: good[:11], want: kerr.InvalidRecord},
		{name: "cut short", records: good[:len(good)-1], want: kerr.InvalidRecord},
		{name: "two batches", records: slices.Concat(good, good), want: kerr.InvalidRecord},
		{name: "then part of a batch", records: slices.Concat(good, good[:40])},
		{name: "then a few bytes", records: slices.Concat(good, []byte{1, 2, 3})},
		{name: "then zeros", records: slices.Concat(good, make([]byte, 12)), want: kerr.CorruptMessage},
		{name: "negative length", records: patched(good, atLength, 0xff), want: kerr.CorruptMessage},
		{name: "length below any header", records: patched(good, atLength+3, 13), want: kerr.CorruptMessage},
		// Kafka fails on this one by accident, with UNKNOWN_SERVER_ERROR.
		{name: "length below a v2 header", records: patched(good[:42], atLength+3, 30), want: kerr.CorruptMessage},
		{name: "magic 1", records: patched(good, atMagic, 1), want: kerr.InvalidRecord},
		{name: "magic 3", records: patched(good, atMagic, 3), want: kerr.CorruptMessage},
		{name: "zstd at v6", records: makeBatch(CodecZstd, numbered(1)), version: 6, want: kerr.UnsupportedCompressionType},
		{name: "zstd at v7", records: makeBatch(CodecZstd, numbered(1)), version: 7},
		{name: "unknown codec", records: three(func(h *header) { h.Attributes = 5 }), want: kerr.UnknownServerError},
		{name: "wrong checksum", records: badChecksum(good), want: kerr.CorruptMessage},
		{name: "base offset", records: three(moved), want: kerr.InvalidRecord},
		{name: "leader epoch", records: three(func(h *header) { h.PartitionLeaderEpoch = 99 })},
		{name: "exactly the limit", records: good, rules: func(r *Rules) { r.MaxBatchBytes = len(good) }},
		{name: "one byte over", records: good, rules: func(r *Rules) { r.MaxBatchBytes = len(good) - 1 }, want: kerr.MessageTooLarge},
		{name: "base offset before size", records: three(moved), rules: tiny, want: kerr.InvalidRecord},
		{name: "size before checksum", records: badChecksum(good), rules: tiny, want: kerr.MessageTooLarge},
		{name: "checksum before control", records: badChecksum(three(control)), want: kerr.CorruptMessage},
		{name: "control", records: three(control), want: kerr.InvalidRecord},
		{name: "no records", records: makeBatch(CodecNone, nil), want: kerr.InvalidRecord},
		{name: "count differs from span", records: three(func(h *header) { h.LastOffsetDelta = 3 }), want: kerr.InvalidRecord},
		{name: "producer without sequence", records: three(func(h *header) { h.ProducerID, h.ProducerEpoch = 7, 0 }), want: kerr.InvalidRecord},
		{name: "delete horizon bit", records: three(func(h *header) { h.Attributes |= attrDeleteHorizon })},
		{name: "unused attribute bits", records: three(func(h *header) { h.Attributes |= 0x100 })},
	}
}

func recordVerdicts(codec Codec) []verdict {
	edited := func(edit func([]kmsg.Record), edits ...func(*header)) []byte {
		records := numbered(3)
		edit(records)
		return makeBatch(codec, records, edits...)
	}
	raw := func(count int, data ...byte) []byte { return rawBatch(codec, count, compress(codec, data)) }
	ifCompressed := func(code *kerr.Error) *kerr.Error {
		if codec == CodecNone {
			return nil
		}
		return code
	}
	two := encodeRecords(numbered(2)...)
	stamped := makeBatch(codec, numbered(2), func(h *header) { h.Attributes |= attrLogAppendTime })
	keyless := edited(func(r []kmsg.Record) { r[1].Key = nil })
	late := edited(func(r []kmsg.Record) { r[2].TimestampDelta64 = 2 * hour })
	large := makeBatch(codec, wordy(2, 5000))
	verdicts := []verdict{
		{name: "valid", records: makeBatch(codec, numbered(3))},
		{name: "null key", records: keyless},
		{name: "null key when compacted", records: keyless, rules: compacted, want: kerr.InvalidRecord, indexes: []int32{1}},
		{name: "empty key when compacted", records: edited(func(r []kmsg.Record) { r[1].Key = []byte{} }), rules: compacted},
		{name: "too late", records: late, rules: withinAnHour, want: kerr.InvalidTimestamp, indexes: []int32{2}},
		{name: "too early", records: edited(func(r []kmsg.Record) { r[0].TimestampDelta64 = -2 * hour }), rules: withinAnHour, want: kerr.InvalidTimestamp, indexes: []int32{0}},
		{name: "late under log append time", records: late, rules: func(r *Rules) { withinAnHour(r); logAppendTime(r) }},
		{name: "no timestamp", records: edited(func(r []kmsg.Record) { r[0].TimestampDelta64 = -1 - testNow }), rules: withinAnHour},
		{name: "negative timestamp", records: edited(func(r []kmsg.Record) { r[0].TimestampDelta64 = -5 - testNow })},
		{
			name: "timestamp outranks key", want: kerr.InvalidTimestamp, indexes: []int32{0, 2},
			records: edited(func(r []kmsg.Record) { r[0].Key, r[2].TimestampDelta64 = nil, 2*hour }),
			rules:   func(r *Rules) { withinAnHour(r); compacted(r) },
		},
		{name: "stamped by the producer", records: stamped},
		{name: "stamped under log append time", records: stamped, rules: logAppendTime, want: kerr.InvalidTimestamp, indexes: []int32{0, 1}},
		{name: "misnumbered", records: edited(func(r []kmsg.Record) { r[1].OffsetDelta = 7 }), want: ifCompressed(kerr.UnknownServerError)},
		{name: "fewer records than counted", records: raw(3, two...), want: kerr.InvalidRecord},
		{name: "more records than counted", records: raw(1, two...), want: kerr.InvalidRecord},
		{name: "last record cut", records: raw(2, two[:len(two)-2]...), want: kerr.InvalidRecord},
		{name: "negative record size", records: raw(1, 1, 0, 0, 0, 1, 1, 0), want: kerr.InvalidRecord},
		// Kafka stores this one if it is compressed, and consumers then fail on it.
		{name: "record size too small", records: raw(1, 10, 0, 0, 0, 1, 1, 0), want: kerr.InvalidRecord},
		{name: "key length -2", records: raw(1, 12, 0, 0, 0, 3, 1, 0)},
		{name: "negative header count", records: raw(1, 12, 0, 0, 0, 1, 1, 1), want: kerr.InvalidRecord},
		{name: "huge header count", records: raw(1, 20, 0, 0, 0, 1, 1, 0xfe, 0xff, 0xff, 0xff, 0x0f), want: kerr.InvalidRecord},
		{name: "null header key", records: raw(1, 16, 0, 0, 0, 1, 1, 2, 1, 1), want: kerr.InvalidRecord},
		{name: "null header value", records: raw(1, 16, 0, 0, 0, 1, 1, 2, 0, 1)},
		{name: "padded number", records: raw(1, 14, 0, 0, 0x80, 0, 1, 1, 0)},
		{name: "endless number", records: raw(1, 22, 0, 0, 0x80, 0x80, 0x80, 0x80, 0x80, 0, 1, 1, 0), want: kerr.InvalidRecord},
		{name: "record over the inflated limit", records: large, rules: func(r *Rules) { r.MaxRecordBytes = 4000 }, want: ifCompressed(kerr.InvalidRecord)},
	}
	if codec == CodecNone {
		return verdicts
	}
	compressed := compress(codec, encodeRecords(wordy(20, 100)...))
	return append(verdicts,
		verdict{name: "not compressed at all", records: rawBatch(codec, 2, two), want: kerr.UnknownServerError},
		verdict{name: "compressed data cut", records: rawBatch(codec, 20, compressed[:len(compressed)/2]), want: kerr.UnknownServerError},
		verdict{
			name: "too large once uncompressed", records: large, want: kerr.MessageTooLarge,
			rules: func(r *Rules) { r.MaxBatchBytes, r.Recompress, r.Codec = 9000, true, CodecNone },
		},
	)
}

func framingVerdicts() []verdict {
	data := encodeRecords(wordy(3, 100)...)
	batch := func(codec Codec, payload ...[]byte) []byte { return rawBatch(codec, 3, slices.Concat(payload...)) }
	frame, summed := lz4Frame(data), lz4Frame(data, lz4.BlockChecksumOption(true))
	dependent := patched(frame, 4, frame[4]&^lz4Independent)
	dependent[6] = byte(xxh32(dependent[4:6]) >> 8)
	xerial := xerialFrame(data)
	return []verdict{
		{name: "xerial blocks", records: batch(CodecSnappy, xerialFrame(data[:7], data[7:150], data[150:]))},
		{name: "xerial streams", records: batch(CodecSnappy, xerialFrame(data[:50]), xerialFrame(data[50:]))},
		{name: "xerial block cut", records: batch(CodecSnappy, xerial[:len(xerial)-1]), want: kerr.UnknownServerError},
		{name: "gzip members", records: batch(CodecGzip, compress(CodecGzip, data[:50]), compress(CodecGzip, data[50:]))},
		{name: "zstd frames", records: batch(CodecZstd, compress(CodecZstd, data[:50]), compress(CodecZstd, data[50:]))},
		{name: "zstd window of level 22", records: batch(CodecZstd, zstdStream(data, 128<<20))},
		{name: "zstd window too large", records: batch(CodecZstd, zstdStream(data, 256<<20)), want: kerr.UnknownServerError},
		{name: "lz4 with every option", records: batch(CodecLZ4, lz4Frame(data, lz4.BlockChecksumOption(true), lz4.SizeOption(uint64(len(data))), lz4.BlockSizeOption(lz4.Block4Mb)))},
		{name: "lz4 without options", records: batch(CodecLZ4, lz4Frame(data, lz4.ChecksumOption(false)))},
		{name: "lz4 header checksum", records: batch(CodecLZ4, patched(frame, 6, ^frame[6])), want: kerr.UnknownServerError},
		{name: "lz4 block checksum", records: batch(CodecLZ4, patched(summed, len(summed)-9, ^summed[len(summed)-9])), want: kerr.UnknownServerError},
		{name: "lz4 content checksum", records: batch(CodecLZ4, patched(frame, len(frame)-1, ^frame[len(frame)-1]))},
		{name: "lz4 dependent blocks", records: batch(CodecLZ4, dependent), want: kerr.UnknownServerError},
		{name: "lz4 without its end", records: batch(CodecLZ4, frame[:len(frame)-8]), want: kerr.UnknownServerError},
		{name: "lz4 then other bytes", records: batch(CodecLZ4, frame, []byte("junk"))},
	}
}

func allVerdicts() []verdict {
	verdicts := append(headerVerdicts(), framingVerdicts()...)
	for _, codec := range allCodecs {
		for _, v := range recordVerdicts(codec) {
			v.name = codec.String() + " " + v.name
			verdicts = append(verdicts, v)
		}
	}
	return verdicts
}

func TestProducedBatchesGetKafkasVerdict(t *testing.T) {
	for _, v := range allVerdicts() {
		t.Run(v.name, func(t *testing.T) {
			rules := openRules()
			if v.rules != nil {
				v.rules(&rules)
			}
			if v.version == 0 {
				v.version = 11
			}
			b, err := produce(bytes.Clone(v.records), v.version, rules)
			if v.want == nil {
				if err != nil || !b.ChecksumValid() || b.Size() != len(b) {
					t.Fatalf("want a sound batch, got error %v", err)
				}
				return
			}
			e, ok := errors.AsType[*Error](err)
			if !ok || !errors.Is(err, v.want) {
				t.Fatalf("got code %d (%v), want %s", ErrorCode(err), err, v.want.Message)
			}
			var indexes []int32
			for _, r := range e.Records {
				indexes = append(indexes, r.Index)
			}
			if !slices.Equal(indexes, v.indexes) {
				t.Errorf("blamed records %v, want %v", indexes, v.indexes)
			}
		})
	}
}
