package wire

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestBuilderMatchesKmsg(t *testing.T) {
	records := wordy(200, 70)
	records[1].Key, records[2].Value, records[3].TimestampDelta64 = nil, []byte{}, -hour
	var builder BatchBuilder
	for _, r := range records {
		builder.Add(testNow+r.TimestampDelta64, r.Key, r.Value)
	}
	count, size := builder.Len(), builder.Size()
	if b := builder.Build(); !bytes.Equal(b, makeBatch(CodecNone, records)) || count != 200 || size != len(b) {
		t.Errorf("built %d records in %d bytes, unlike kmsg", count, size)
	}
	if empty := builder.Build(); empty.RecordCount() != 0 || empty.Size() != BatchHeaderSize || !empty.ChecksumValid() {
		t.Errorf("a used builder gives % x", empty)
	}
}

func TestHeaderAccessors(t *testing.T) {
	var builder BatchBuilder
	builder.SetProducer(9, 4, math.MaxInt32-1, true)
	for i := range int64(3) {
		builder.Add(100+i, nil, nil)
	}
	whole := builder.Build()
	whole.SetBaseOffset(50)
	whole.SetLeaderEpoch(6)
	b := whole[:BatchHeaderSize:BatchHeaderSize]
	got := []int64{b.BaseOffset(), b.LastOffset(), int64(b.Size()), int64(b.LeaderEpoch()), b.firstTimestamp(), b.MaxTimestamp(),
		b.ProducerID(), int64(b.ProducerEpoch()), int64(b.BaseSequence()), int64(b.LastSequence()), int64(b.RecordCount())}
	want := []int64{50, 52, int64(len(whole)), 6, 100, 102, 9, 4, math.MaxInt32 - 1, 0, 3}
	if !slices.Equal(got, want) || !b.IsTransactional() || b.IsControl() || !whole.ChecksumValid() {
		t.Errorf("got %v, want %v", got, want)
	}
	if last := makeBatch(CodecNone, numbered(3)).LastSequence(); last != -1 {
		t.Errorf("without a producer, the last sequence is %d", last)
	}
}

func TestSplitBatch(t *testing.T) {
	one := makeBatch(CodecNone, numbered(2))
	if b, rest, err := SplitBatch(slices.Concat(one, one[:5])); err != nil || !bytes.Equal(b, one) || len(rest) != 5 {
		t.Errorf("got %d and %d bytes, error %v", len(b), len(rest), err)
	}
	for n := range len(one) {
		if _, _, err := SplitBatch(one[:n]); !errors.Is(err, ErrPartialBatch) {
			t.Fatalf("cut at %d: %v", n, err)
		}
	}
	for _, damaged := range [][]byte{patched(one, atMagic, 1), patched(one, atLength, 0x80), make([]byte, 100)} {
		if _, _, err := SplitBatch(damaged); !errors.Is(err, kerr.CorruptMessage) {
			t.Errorf("% x: %v", damaged[:atChecksum], err)
		}
	}
}

func TestMarkers(t *testing.T) {
	for _, m := range []Marker{{Commit: true, CoordinatorEpoch: 5}, {CoordinatorEpoch: 1 << 20}} {
		b := NewMarkerBatch(9, 4, m, testNow)
		if got, err := b.Marker(); err != nil || got != m || !b.IsTransactional() || b.BaseSequence() != -1 {
			t.Errorf("got %+v, %v; want %+v", got, err, m)
		}
		record := consume(t, b)[0]
		var key kmsg.ControlRecordKey
		var value kmsg.EndTxnMarker
		must(errors.Join(key.ReadFrom(record.Key), value.ReadFrom(record.Value)))
		if (key.Type == kmsg.ControlRecordKeyTypeCommit) != m.Commit || value.CoordinatorEpoch != m.CoordinatorEpoch {
			t.Errorf("kmsg reads %+v as %+v, %+v", m, key, value)
		}
	}
	emptied, err := NewMarkerBatch(9, 4, Marker{}, testNow).Filter(func(Record) bool { return false }, -1)
	must(err)
	for _, b := range []Batch{emptied, makeBatch(CodecNone, numbered(1))} {
		if _, err := b.Marker(); err == nil {
			t.Error("found a marker in a batch without one")
		}
	}
}

func TestFilter(t *testing.T) {
	records := varied()
	for _, codec := range allCodecs {
		t.Run(codec.String(), func(t *testing.T) {
			b := makeBatch(codec, records, func(h *header) { h.FirstOffset, h.ProducerID, h.FirstSequence = 1000, 7, 3 })
			const horizon = testNow + 24*hour
			some, err := b.Filter(func(r Record) bool { return r.Offset%2 == 0 }, horizon)
			if err != nil {
				t.Fatal(err)
			}
			even := slices.DeleteFunc(slices.Clone(records), func(r kmsg.Record) bool { return r.OffsetDelta%2 == 1 })
			wantRecords(t, some, even)
			if got, ok := some.DeleteHorizon(); !ok || got != horizon || some.Codec() != codec || some.MaxTimestamp() != testNow+1498 {
				t.Errorf("wrong header: % x", some[:BatchHeaderSize])
			}

			if same, err := some.Filter(func(Record) bool { return true }, -1); err != nil || &same[0] != &some[0] {
				t.Errorf("a batch that loses nothing was rewritten: %v", err)
			}
			none, err := some.Filter(func(Record) bool { return false }, -1)
			if err != nil || len(none) != BatchHeaderSize || !none.ChecksumValid() {
				t.Fatalf("emptied to %d bytes, error %v", len(none), err)
			}
			wantRecords(t, none, nil)
			if none.LastOffset() != b.LastOffset() || none.LastSequence() != b.LastSequence() || none.MaxTimestamp() != some.MaxTimestamp() {
				t.Errorf("an emptied batch lost its place: % x", none)
			}
		})
	}
}

func TestRecordsReportsDamageOnce(t *testing.T) {
	data := encodeRecords(numbered(3)...)
	for _, codec := range allCodecs {
		var failed []bool
		for _, err := range rawBatch(codec, 3, compress(codec, data[:len(data)-1])).Records() {
			failed = append(failed, err != nil)
		}
		if !slices.Equal(failed, []bool{false, false, true}) {
			t.Errorf("%v: steps failed as %v", codec, failed)
		}
	}
}
