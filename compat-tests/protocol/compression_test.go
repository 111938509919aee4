package protocol

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// richBatch spans several blocks of the codecs, and uses every field of a record.
func richBatch() *batch {
	now := time.Now().UnixMilli()
	b := batchAt(now, now+20, now+10)
	b.records[0].Value = []byte(strings.Repeat("compressible ", 10_000))
	b.records[1].Key, b.records[1].Value = nil, nil
	b.records[2].Headers = []kmsg.Header{{Key: "h", Value: []byte("v")}}
	return b
}

func TestCompressedBatchesAreStoredAsSent(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		batches := map[string]*batch{"xerial snappy": richBatch().inXerialFrames()}
		for codec := range codecCount {
			batches[codec.String()] = richBatch().compressed(codec)
		}
		for name, b := range batches {
			got := c.produce(topic, b)
			c.mustSucceed(name, got.ErrorCode)
			b.FirstOffset, b.PartitionLeaderEpoch = got.BaseOffset, 0
			equal(c, name, c.read(topic, 0, got.BaseOffset), b.encode())
		}
	})
}

func TestCompressionTypeConvertsEveryCodec(t *testing.T) {
	standard.run(t, func(c *client) {
		for target := range codecCount {
			c.subtest(target.String(), func(c *client) {
				topic, producer := c.newTopic(1, "compression.type="+target.String()), c.newProducerID()
				for source := range codecCount {
					offset := 3 * int64(source)
					sent := richBatch().compressed(source).from(producer, 0, int32(offset))
					c.wantStoredAt("from "+source.String(), c.produce(topic, sent), offset)

					stored := only(c, c.decodeBatches(c.read(topic, 0, offset)))
					equal(c, "records from "+source.String(), stored.plainRecords(), sent.plainRecords())
					want := sent.compressed(target).RecordBatch
					want.FirstOffset, want.PartitionLeaderEpoch = offset, 0
					want.Length, want.CRC, want.Records = stored.Length, stored.CRC, stored.Records
					equal(c, "header from "+source.String(), stored.RecordBatch, want)
				}
			})
		}
	})
}

func TestBrokerWritesSnappyWithABigEndianXerialHeader(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1, "compression.type=snappy")
		c.fill(topic, 0, "a")
		const header = "\x82SNAPPY\x00" + "\x00\x00\x00\x01" + "\x00\x00\x00\x01"
		if packed := string(only(c, c.decodeBatches(c.read(topic, 0, 0))).Records); !strings.HasPrefix(packed, header) {
			c.Errorf("the records are %q, want them to begin with %q", packed, header)
		}
	})
}

func TestZstdNeedsARecentVersionOnlyToProduce(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1, "compression.type=zstd")
		packed := newBatch("a").compressed(zstd).encode()
		c.wantRefused("Produce v6", c.produceBytes(6, topic, packed), kerr.UnsupportedCompressionType)
		c.wantStoredAt("Produce v7", c.produceBytes(7, topic, packed), 0)
		for codec := range zstd {
			c.wantStoredAt("Produce v3", c.produceBytes(3, topic, newBatch("a").compressed(codec).encode()), 1+int64(codec))
		}
		stored := c.decodeBatches(c.fetch(9, topic.fetchFrom(0, 0)).RecordBatches)
		equal(c, "batches for a Fetch older than zstd", len(stored), 1+int(zstd))
	})
}

func TestProduceRefusesWhatDoesNotDecompress(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		for codec := range codec(codecMask + 1) {
			b := newBatch("a").compressed(codec)
			b.Records = []byte("this is not what any of the codecs writes")
			want := kerr.UnknownServerError
			if codec == uncompressed {
				want = kerr.InvalidRecord
			}
			c.wantRefused(fmt.Sprint("codec ", int(codec)), c.produce(topic, b), want)
		}
		equal(c, "end offset", c.offsetAt(topic, latest), 0)
	})
}
