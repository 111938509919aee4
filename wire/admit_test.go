package wire

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// varied has nulls, headers, unordered times, and records larger than any codec's piece.
func varied() []kmsg.Record {
	records := wordy(1500, 100)
	records[3].Key, records[4].Value, records[5].Value = nil, nil, []byte{}
	records[6].Headers = []kmsg.Header{{Key: "a", Value: []byte("b")}, {Key: ""}}
	records[7].TimestampDelta64, records[8].TimestampDelta64 = 90_000, -90_000
	records[700].Value = wordy(1, 200_000)[0].Value
	records[900].Headers = []kmsg.Header{{Key: "long", Value: records[700].Value}}
	return records
}

func wantRecords(t *testing.T, b Batch, want []kmsg.Record) {
	t.Helper()
	got := consume(t, b)
	if len(got) != len(want) {
		t.Fatalf("a client reads %d records, want %d", len(got), len(want))
	}
	sameBytes := func(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }
	i := 0
	for r, err := range b.Records() {
		g, w := got[i], want[i]
		offset, timestamp := b.BaseOffset()+int64(w.OffsetDelta), testNow+w.TimestampDelta64
		if err != nil || r.Offset != offset || r.Timestamp != timestamp || !sameBytes(r.Key, w.Key) || !sameBytes(r.Value, w.Value) {
			t.Fatalf("Records gives record %d at offset %d and time %d, error %v", i, r.Offset, r.Timestamp, err)
		}
		if g.Offset != offset || g.Timestamp.UnixMilli() != timestamp || !sameBytes(g.Key, w.Key) || !sameBytes(g.Value, w.Value) || len(g.Headers) != len(w.Headers) {
			t.Fatalf("a client reads record %d differently", i)
		}
		for j, h := range w.Headers {
			if g.Headers[j].Key != h.Key || !sameBytes(g.Headers[j].Value, h.Value) {
				t.Fatalf("header %d of record %d changed", j, i)
			}
		}
		i++
	}
	if i != len(want) {
		t.Fatalf("Records gives %d records, want %d", i, len(want))
	}
}

func TestAdmitStoresEveryCodecInEveryOther(t *testing.T) {
	records := varied()
	for _, from := range allCodecs {
		source := makeBatch(from, records, func(h *header) {
			h.ProducerID, h.ProducerEpoch, h.FirstSequence = 7, 2, 40
			h.Attributes |= attrTransactional
		})
		for _, to := range allCodecs {
			t.Run(fmt.Sprint(from, " to ", to), func(t *testing.T) {
				rules, in := openRules(), slices.Clone(source)
				rules.Recompress, rules.Codec = true, to
				b, err := Admit(in, rules)
				if err != nil {
					t.Fatal(err)
				}
				if b.Codec() != to || b.MaxTimestamp() != testNow+90_000 || b.ProducerID() != 7 || b.ProducerEpoch() != 2 || b.BaseSequence() != 40 || !b.IsTransactional() {
					t.Errorf("wrong header: % x", b[:BatchHeaderSize])
				}
				if inPlace := &b[0] == &in[0] && bytes.Equal(b[BatchHeaderSize:], source[BatchHeaderSize:]); inPlace != (from == to) {
					t.Errorf("stored in place: %v", inPlace)
				}
				if to == CodecSnappy && from != to && !bytes.HasPrefix(b[BatchHeaderSize:], []byte("\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01")) {
					t.Error("snappy is not in xerial framing with big-endian versions")
				}
				wantRecords(t, b, records)
				if _, err := Admit(b, openRules()); err != nil {
					t.Errorf("the result is not admitted again: %v", err)
				}
			})
		}
	}
}

func TestHigherLevelsCompressBetter(t *testing.T) {
	records := wordy(300, 100)
	for codec, levels := range map[Codec][2]int{CodecGzip: {1, 9}, CodecLZ4: {9, 17}, CodecZstd: {-5, 9}} {
		var sizes [2]int
		for i, level := range levels {
			rules := openRules()
			rules.Recompress, rules.Codec, rules.Level = true, codec, level
			b, err := Admit(makeBatch(CodecNone, records), rules)
			if err != nil {
				t.Fatal(err)
			}
			wantRecords(t, b, records)
			sizes[i] = len(b)
		}
		if sizes[1] >= sizes[0] {
			t.Errorf("%v levels %v give sizes %v", codec, levels, sizes)
		}
	}
}

func TestAdmitSetsTheTimestampFields(t *testing.T) {
	stamp := func(h *header) { h.Attributes |= attrLogAppendTime }
	for _, codec := range allCodecs {
		rules := openRules()
		rules.Now += 500
		if b, err := Admit(makeBatch(codec, numbered(3), func(h *header) { h.MaxTimestamp = -1 }), rules); err != nil || b.MaxTimestamp() != testNow+2 || !b.ChecksumValid() {
			t.Fatalf("%v: the max timestamp was not corrected: %v", codec, err)
		}
		if b, err := Admit(makeBatch(codec, numbered(3), stamp), rules); err != nil || b.hasLogAppendTime() || !b.ChecksumValid() {
			t.Fatalf("%v: the producer's log append bit was not cleared: %v", codec, err)
		}
		for _, recompress := range []bool{false, true} {
			rules.LogAppendTime, rules.Recompress, rules.Codec = true, recompress, CodecLZ4
			b, err := Admit(makeBatch(codec, numbered(3)), rules)
			if err != nil || !b.hasLogAppendTime() {
				t.Fatalf("%v: not stamped: %v", codec, err)
			}
			want := numbered(3)
			for i := range want {
				want[i].TimestampDelta64 = 500
			}
			wantRecords(t, b, want)
		}
	}
}

func TestAdmitRenumbersUncompressedRecords(t *testing.T) {
	records := numbered(3)
	records[1].OffsetDelta = 70
	b, err := Admit(makeBatch(CodecNone, records), openRules())
	if err != nil {
		t.Fatal(err)
	}
	wantRecords(t, b, numbered(3))
}

func TestRecordErrorsAreBounded(t *testing.T) {
	records := numbered(maxRecordErrors + 5)
	for i := range records {
		records[i].Key = nil
	}
	rules := openRules()
	rules.RequireKeys = true
	_, err := Admit(makeBatch(CodecNone, records), rules)
	if e, ok := errors.AsType[*Error](err); !ok || len(e.Records) != maxRecordErrors || !strings.HasPrefix(e.Message, "10005 ") {
		t.Fatalf("got %v", err)
	}
}

func TestBatchesThatInflateALot(t *testing.T) {
	records := numbered(2)
	records[1].Value = make([]byte, maxZstdWhole+1<<20)
	data := encodeRecords(records...)
	for name, b := range map[string]Batch{
		"zstd": rawBatch(CodecZstd, 2, zstdStream(data, 2<<20)),
		"lz4":  rawBatch(CodecLZ4, 2, lz4Frame(data, lz4.BlockSizeOption(lz4.Block4Mb))),
	} {
		if _, err := Admit(b, openRules()); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		wantRecords(t, b, records)
	}
	_, err := Admit(rawBatch(CodecZstd, 2, zstdStream(data, 2*maxZstdStreamWindow)), openRules())
	if !errors.Is(err, kerr.MessageTooLarge) || !strings.Contains(err.Error(), "window") {
		t.Errorf("a large batch with a large window: %v", err)
	}
}

func TestBombsAreRefusedInLittleMemory(t *testing.T) {
	// One record that claims a value of 1 GiB, then frames of 1 MiB of zeros each.
	start := []byte{0xa0, 0x80, 0x80, 0x80, 0x08, 0, 0, 0, 1, 0x80, 0x80, 0x80, 0x80, 0x08}
	zeros := make([]byte, 1<<20)
	for _, codec := range []Codec{CodecGzip, CodecZstd} {
		bomb := rawBatch(codec, 1, slices.Concat(compress(codec, start), bytes.Repeat(compress(codec, zeros), 1024)))
		var err error
		allocated := allocatedBy(func() { _, err = Admit(bomb, openRules()) })
		if !errors.Is(err, kerr.MessageTooLarge) || !strings.Contains(err.Error(), "inflates past") {
			t.Errorf("%v: got %v", codec, err)
		}
		if allocated > 32<<20 {
			t.Errorf("%v: allocated %d bytes", codec, allocated)
		}
	}

	claim := rawBatch(CodecSnappy, 1, []byte{0xff, 0xff, 0xff, 0xff, 0x07, 0, 0})
	var err error
	if allocated := allocatedBy(func() { _, err = Admit(claim, openRules()) }); err == nil || allocated > 1<<20 {
		t.Errorf("a snappy block that claims 2 GiB: allocated %d bytes, error %v", allocated, err)
	}
}

func TestAdmitDoesNotAllocate(t *testing.T) {
	for _, codec := range allCodecs {
		b, rules := makeBatch(codec, wordy(200, 100)), openRules()
		// The least of several runs, because a pool may drop what it holds at any time.
		least := 1e9
		for range 20 {
			least = min(least, testing.AllocsPerRun(1, func() {
				if _, err := Admit(b, rules); err != nil {
					t.Fatal(err)
				}
			}))
		}
		if least > 0 {
			t.Errorf("%v: %v allocations", codec, least)
		}
	}
}

func BenchmarkAdmit(b *testing.B) {
	for _, size := range []int{100, 1024} {
		records := wordy(64<<10/size, size)
		for _, codec := range allCodecs {
			b.Run(fmt.Sprint(codec, "/", size), func(b *testing.B) {
				batch, rules := makeBatch(codec, records), openRules()
				b.SetBytes(int64(len(records) * size))
				for b.Loop() {
					if _, err := Admit(batch, rules); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
