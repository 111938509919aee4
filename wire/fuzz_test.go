package wire

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func FuzzRequest(f *testing.F) {
	for _, r := range []kmsg.Request{
		produceRequest(3, 2, []byte("r")), produceRequest(9, 2, []byte("r")), produceRequest(13, 1, []byte{}),
		&kmsg.MetadataRequest{Version: 12}, &kmsg.FetchRequest{Version: 17}, &kmsg.JoinGroupRequest{Version: 5},
	} {
		f.Add(frameOf(r))
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		r, err := decodeFrame(frame)
		if err != nil || r.Key() == kmsg.ControlledShutdown.Int16() { // whose v0 header kmsg writes differently
			return
		}
		if _, err := decodeFrame(frameOf(r)); err != nil {
			t.Fatalf("a decoded request does not decode again: %v", err)
		}
	})
}

// checkAdmitted demands that whatever is admitted can be read back and compacted.
func checkAdmitted(t *testing.T, b Batch) {
	rules := openRules()
	rules.MaxBatchBytes = 1 << 20
	b, err := produce(b, 11, rules)
	if err != nil {
		return
	}
	if _, rest, err := SplitBatch(b); err != nil || len(rest) > 0 || !b.ChecksumValid() {
		t.Fatalf("admitted an unsound batch: %v", err)
	}
	next := int64(0)
	rest, err := b.Filter(func(r Record) bool {
		if r.Offset != next || r.Timestamp > b.MaxTimestamp() {
			t.Fatalf("record %d has offset %d and time %d", next, r.Offset, r.Timestamp)
		}
		next++
		return r.Offset > 0
	}, -1)
	if err != nil || next != int64(b.RecordCount()) || rest.RecordCount() != b.RecordCount()-1 {
		t.Fatalf("read %d of %d records: %v", next, b.RecordCount(), err)
	}
}

func FuzzBatch(f *testing.F) {
	for _, v := range slices.Concat(headerVerdicts(), recordVerdicts(CodecNone)) {
		f.Add(v.records)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		data = bytes.Clone(data)
		if b, _, err := SplitBatch(data); err == nil {
			for _, err := range b.Records() {
				if _, coded := errors.AsType[*Error](err); err != nil && !coded {
					t.Fatalf("an error without a code: %v", err)
				}
			}
			_, _ = b.Marker()
			b.seal() // or the checksum would hide the rest
		}
		checkAdmitted(t, data)
	})
}

func FuzzCodecFraming(f *testing.F) {
	data := encodeRecords(wordy(3, 40)...)
	for _, codec := range allCodecs {
		f.Add(uint8(codec), uint8(3), compress(codec, data))
	}
	f.Add(uint8(CodecSnappy), uint8(3), xerialFrame(data[:9], data[9:]))
	f.Add(uint8(CodecLZ4), uint8(3), lz4Frame(data, lz4.BlockChecksumOption(true), lz4.SizeOption(uint64(len(data)))))
	f.Fuzz(func(t *testing.T, codec, count uint8, payload []byte) {
		checkAdmitted(t, rawBatch(Codec(codec%5), int(count), payload))
	})
}

func FuzzSkimAgreesWithTheFullReader(f *testing.F) {
	for _, r := range varied()[:9] {
		f.Add(encodeRecords(r))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var got outline
		n := skim(data, &got)
		if n == 0 {
			return
		}
		var r Record
		c := cursor{window: data}
		size := c.recordSize()
		c.readRecord(&r, size)
		if want := (outline{size, r.Timestamp, r.Offset, r.Key == nil}); c.err != nil || c.pos != n || got != want {
			t.Fatalf("skimmed %+v in %d bytes; read %+v in %d, error %v", got, n, want, c.pos, c.err)
		}
	})
}
