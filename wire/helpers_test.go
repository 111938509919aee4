package wire

import (
	"bytes"
	stdgzip "compress/gzip"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/golang/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const testNow = 1_700_000_000_000

var allCodecs = []Codec{CodecNone, CodecGzip, CodecSnappy, CodecLZ4, CodecZstd}

func openRules() Rules {
	return Rules{MaxBatchBytes: 64 << 20, MaxBefore: math.MaxInt64, MaxAfter: math.MaxInt64, Now: testNow}
}

// encodeRecords uses kmsg, so that the package is not checked against itself.
func encodeRecords(records ...kmsg.Record) []byte {
	var data []byte
	for _, r := range records {
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		data = r.AppendTo(data)
	}
	return data
}

// numbered returns n records with keys, one millisecond apart.
func numbered(n int) []kmsg.Record {
	records := make([]kmsg.Record, n)
	for i := range records {
		records[i] = kmsg.Record{OffsetDelta: int32(i), TimestampDelta64: int64(i), Key: fmt.Append(nil, "k", i), Value: fmt.Append(nil, "v", i)}
	}
	return records
}

// wordy returns n records whose values compress about as text does.
func wordy(n, size int) []kmsg.Record {
	random := rand.New(rand.NewPCG(1, 2))
	records := numbered(n)
	for i := range records {
		var value []byte
		for len(value) < size {
			value = fmt.Appendf(value, `"field%d":%d,`, random.IntN(12), random.IntN(1000))
		}
		records[i].Value = value[:size]
	}
	return records
}

func lz4Frame(data []byte, options ...lz4.Option) []byte {
	var out bytes.Buffer
	w := lz4.NewWriter(&out)
	must(w.Apply(append([]lz4.Option{lz4.BlockSizeOption(lz4.Block64Kb)}, options...)...))
	_, err := w.Write(data)
	must(err)
	must(w.Close())
	return out.Bytes()
}

// zstdStream declares no content size, as Java producers do not.
func zstdStream(data []byte, window int) []byte {
	var out bytes.Buffer
	w, err := zstd.NewWriter(&out, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false))
	must(err)
	_, err = w.Write(data)
	must(err)
	must(w.Flush())
	must(w.Close())
	frame := out.Bytes()
	frame[5] = byte(math.Log2(float64(window))-10) << 3
	return frame
}

func xerialFrame(blocks ...[]byte) []byte {
	out := []byte(xerialHeader)
	for _, block := range blocks {
		block = snappy.Encode(nil, block)
		out = append(binary.BigEndian.AppendUint32(out, uint32(len(block))), block...)
	}
	return out
}

func compress(codec Codec, data []byte) []byte {
	switch codec {
	case CodecGzip:
		var out bytes.Buffer
		w, err := stdgzip.NewWriterLevel(&out, stdgzip.BestSpeed)
		must(err)
		_, err = w.Write(data)
		must(err)
		must(w.Close())
		return out.Bytes()
	case CodecSnappy:
		return snappy.Encode(nil, data)
	case CodecLZ4:
		return lz4Frame(data)
	case CodecZstd:
		return zstdStream(data, 2<<20)
	}
	return data
}

// rawBatch wraps payload, which is already in codec, in a valid header, as edit leaves it.
func rawBatch(codec Codec, count int, payload []byte, edits ...func(*kmsg.RecordBatch)) Batch {
	header := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, Attributes: int16(codec), LastOffsetDelta: int32(count - 1),
		FirstTimestamp: testNow, MaxTimestamp: testNow + int64(count-1),
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: int32(count), Records: payload,
	}
	for _, edit := range edits {
		edit(&header)
	}
	b := Batch(header.AppendTo(nil))
	b.seal()
	return b
}

func makeBatch(codec Codec, records []kmsg.Record, edits ...func(*kmsg.RecordBatch)) Batch {
	return rawBatch(codec, len(records), compress(codec, encodeRecords(records...)), edits...)
}

// consume decodes b as the franz-go client does, which also checks its length and CRC.
func consume(t *testing.T, b Batch) []*kgo.Record {
	t.Helper()
	partition := kmsg.NewFetchResponseTopicPartition()
	partition.RecordBatches, partition.HighWatermark = b, b.LastOffset()+1
	fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{KeepControlRecords: true}, &partition, kgo.DefaultDecompressor(), nil)
	if fetched.Err != nil {
		t.Fatalf("a client cannot read the batch: %v", fetched.Err)
	}
	return fetched.Records
}

func produce(records []byte, version int16, r Rules) (Batch, error) {
	b, err := CheckProduced(records, version)
	if err != nil {
		return nil, err
	}
	return Admit(b, r)
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func allocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}
