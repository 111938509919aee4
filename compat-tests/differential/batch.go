package differential

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"iter"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The layout of a record batch.
const (
	lengthAt         = 8
	lengthEnd        = 12
	crcAt            = 17
	attributesAt     = 21
	firstTimestampAt = 27
	maxTimestampAt   = 35
	producerIDAt     = 43
	headerSize       = 61

	codecMask        = 0x07
	logAppendTimeBit = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
)

func holdsBatches(field string) bool { return field == "Records" || field == "RecordBatches" }

func checksum(batch []byte) uint32 {
	return crc32.Checksum(batch[attributesAt:], crc32.MakeTable(crc32.Castagnoli))
}

// wholeBatches stops at the first batch that is cut off.
func wholeBatches(data []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(data) >= headerSize {
			size := lengthEnd + int(int32(binary.BigEndian.Uint32(data[lengthAt:])))
			if size < headerSize || size > len(data) || !yield(data[:size]) {
				return
			}
			data = data[size:]
		}
	}
}

// editBatches changes one number in each batch's header. A checksum stays as right or wrong as it was.
func editBatches(data []byte, at int, edit func(int64) int64) {
	for b := range wholeBatches(data) {
		flaw := binary.BigEndian.Uint32(b[crcAt:]) ^ checksum(b)
		binary.BigEndian.PutUint64(b[at:], uint64(edit(int64(binary.BigEndian.Uint64(b[at:])))))
		binary.BigEndian.PutUint32(b[crcAt:], checksum(b)^flaw)
	}
}

// batch is what a consumer sees of a record batch. Its size is left out, as compressors differ.
type batch struct {
	FirstOffset, FirstTimestamp, MaxTimestamp, ProducerID   int64
	LeaderEpoch, LastOffsetDelta, FirstSequence, NumRecords int32
	Attributes, ProducerEpoch                               int16
	Magic                                                   int8
	Corrupt                                                 bool
	Contents                                                []byte
}

// batches is a field of record batches.
type batches struct {
	Null    bool
	Batches []batch
}

// readBatches drops a last batch that is cut off, as consumers do.
func readBatches(data []byte) batches {
	all := batches{Null: data == nil}
	for raw := range wholeBatches(data) {
		var b kmsg.RecordBatch
		headerErr := b.ReadFrom(raw)
		contents, err := kgo.DefaultDecompressor().Decompress(b.Records, kgo.CompressionCodecType(b.Attributes&codecMask))
		all.Batches = append(all.Batches, batch{
			b.FirstOffset, b.FirstTimestamp, b.MaxTimestamp, b.ProducerID,
			b.PartitionLeaderEpoch, b.LastOffsetDelta, b.FirstSequence, b.NumRecords, b.Attributes, b.ProducerEpoch, b.Magic,
			headerErr != nil || err != nil || uint32(b.CRC) != checksum(raw), contents,
		})
	}
	return all
}

func encodeRecords(records []kmsg.Record, codec int16) []byte {
	var data []byte
	for _, r := range records {
		r.Length = int32(len(r.AppendTo(nil)) - 1) // A length of 0 takes one byte.
		data = r.AppendTo(data)
	}
	if codec == 0 {
		return data
	}
	codecs := []kgo.CompressionCodec{1: kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
	compressor, err := kgo.DefaultCompressor(codecs[codec])
	if err != nil {
		panic(err)
	}
	data, _ = compressor.Compress(new(bytes.Buffer), data)
	return data
}

// seal encodes a batch with its length and checksum.
func seal(b *kmsg.RecordBatch) []byte {
	data := b.AppendTo(nil)
	binary.BigEndian.PutUint32(data[lengthAt:], uint32(len(data)-lengthEnd))
	binary.BigEndian.PutUint32(data[crcAt:], checksum(data))
	return data
}
