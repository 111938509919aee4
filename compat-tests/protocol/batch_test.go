package protocol

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"strings"
	"time"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The layout of a record batch.
const (
	batchPrefixSize = 12 // base offset and length
	crcStart        = 17
	crcEnd          = 21

	codecMask        = 0x07
	logAppendTimeBit = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
)

// codec is a compression type, numbered as in a batch's attributes.
type codec int16

const (
	uncompressed codec = iota
	gzip
	snappy
	lz4
	zstd
	codecCount
)

// String returns the codec's name in compression.type.
func (c codec) String() string {
	return [...]string{"uncompressed", "gzip", "snappy", "lz4", "zstd"}[c]
}

// batch is a record batch in which a test may make any field wrong.
// Encoding fills in only Length, CRC and, if it is nil, Records.
type batch struct {
	kmsg.RecordBatch
	records []kmsg.Record
}

// newBatch returns a valid batch of keyed records, stamped now.
func newBatch(values ...string) *batch {
	now := time.Now().UnixMilli()
	b := &batch{RecordBatch: kmsg.RecordBatch{
		Magic: 2, PartitionLeaderEpoch: -1, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		FirstTimestamp: now, MaxTimestamp: now,
		NumRecords: int32(len(values)), LastOffsetDelta: int32(len(values)) - 1,
	}}
	for i, value := range values {
		b.records = append(b.records, kmsg.Record{OffsetDelta: int32(i), Key: []byte("key"), Value: []byte(value)})
	}
	return b
}

// batchOfSize returns a batch of one record that encodes to exactly size bytes.
func batchOfSize(size int) *batch {
	for n := size - 100; ; n++ {
		if b := newBatch(strings.Repeat("x", n)); len(b.encode()) >= size {
			return b
		}
	}
}

// batchAt returns a batch with one record for each timestamp.
func batchAt(timestamps ...int64) *batch {
	b := newBatch(make([]string, len(timestamps))...)
	b.FirstTimestamp, b.MaxTimestamp = timestamps[0], timestamps[0]
	for i, timestamp := range timestamps {
		b.records[i].TimestampDelta64 = timestamp - b.FirstTimestamp
		b.MaxTimestamp = max(b.MaxTimestamp, timestamp)
	}
	return b
}

func (b *batch) compressed(with codec) *batch {
	b.Attributes = b.Attributes&^codecMask | int16(with)
	return b
}

func (b *batch) from(producerID int64, epoch int16, sequence int32) *batch {
	b.ProducerID, b.ProducerEpoch, b.FirstSequence = producerID, epoch, sequence
	return b
}

func (b *batch) codec() codec { return codec(b.Attributes & codecMask) }

func (b *batch) plainRecords() []byte {
	var out []byte
	for _, record := range b.records {
		record.Length = 0
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		out = record.AppendTo(out)
	}
	return out
}

func (b *batch) encode() []byte {
	header := b.RecordBatch
	if header.Records == nil {
		header.Records = compress(b.codec(), b.plainRecords())
	}
	out := header.AppendTo(nil)
	binary.BigEndian.PutUint32(out[8:], uint32(len(out)-batchPrefixSize))
	binary.BigEndian.PutUint32(out[crcStart:], batchCRC(out))
	return out
}

func batchCRC(encoded []byte) uint32 {
	return crc32.Checksum(encoded[crcEnd:], crc32.MakeTable(crc32.Castagnoli))
}

func compress(with codec, plain []byte) []byte {
	if with == uncompressed {
		return plain
	}
	compressor, err := kgo.DefaultCompressor([]kgo.CompressionCodec{
		gzip: kgo.GzipCompression(), snappy: kgo.SnappyCompression(),
		lz4: kgo.Lz4Compression(), zstd: kgo.ZstdCompression(),
	}[with])
	if err != nil {
		panic(err)
	}
	packed, _ := compressor.Compress(new(bytes.Buffer), plain)
	return packed
}

// inXerialFrames compresses the batch as the Java client does, rather than as one raw snappy block.
func (b *batch) inXerialFrames() *batch {
	b.Records = xerial.Encode(nil, b.plainRecords())
	return b.compressed(snappy)
}

// decodeBatches checks and decodes fetched batches. Like a consumer, it drops a partial last one.
func (c *client) decodeBatches(data []byte) []*batch {
	c.Helper()
	var batches []*batch
	for len(data) >= batchPrefixSize {
		size := batchPrefixSize + int(binary.BigEndian.Uint32(data[8:]))
		if size > len(data) {
			break
		}
		b := new(batch)
		c.must(b.ReadFrom(data[:size]))
		equal(c, "CRC of a fetched batch", uint32(b.CRC), batchCRC(data[:size]))
		plain, err := kgo.DefaultDecompressor().Decompress(b.Records, kgo.CompressionCodecType(b.codec()))
		c.must(err)
		b.records = make([]kmsg.Record, b.NumRecords)
		for i := range b.records {
			c.must(b.records[i].ReadFrom(plain))
			length, prefix := binary.Varint(plain)
			plain = plain[prefix+int(length):]
		}
		equal(c, "bytes after the last record", len(plain), 0)
		batches, data = append(batches, b), data[size:]
	}
	return batches
}

// values returns the record values in fetched batches.
func (c *client) values(data []byte) []string {
	c.Helper()
	var values []string
	for _, b := range c.decodeBatches(data) {
		for _, record := range b.records {
			values = append(values, string(record.Value))
		}
	}
	return values
}
