package protocol

import (
	"hash/crc32"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func messageOfMagic1() []byte {
	message := kmsg.MessageV1{Magic: 1, Timestamp: time.Now().UnixMilli(), Value: make([]byte, 100)}
	encoded := message.AppendTo(nil)
	message.MessageSize = int32(len(encoded) - batchPrefixSize)
	message.CRC = int32(crc32.ChecksumIEEE(encoded[batchPrefixSize+4:]))
	return message.AppendTo(nil)
}

func TestProduceRefusesMalformedBatches(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		valid := newBatch("a", "b").encode()
		for name, test := range map[string]struct {
			records []byte
			want    *kerr.Error
		}{
			"wrong CRC":        {patched(valid, crcStart, ^valid[crcStart]), kerr.CorruptMessage},
			"damaged record":   {patched(valid, len(valid)-2, 'x'), kerr.CorruptMessage},
			"no bytes":         {[]byte{}, kerr.InvalidRecord},
			"cut short":        {valid[:len(valid)-1], kerr.InvalidRecord},
			"cut in a header":  {valid[:10], kerr.InvalidRecord},
			"two batches":      {slices.Concat(valid, valid), kerr.InvalidRecord},
			"magic 1":          {messageOfMagic1(), kerr.InvalidRecord},
			"magic 3":          {patched(valid, crcStart-1, 3), kerr.CorruptMessage},
			"negative length":  {patched(valid, 8, 0xff), kerr.CorruptMessage},
			"length too small": {patched(valid, 8, 0, 0, 0, 5), kerr.CorruptMessage},
		} {
			c.wantRefused(name, c.produceBytes(9, topic, test.records), test.want)
		}
		equal(c, "end offset", c.offsetAt(topic, latest), 0)
	})
}

func TestProduceRefusesBatchesThatContradictThemselves(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		for name, spoil := range map[string]func(b *batch){
			"base offset 5":             func(b *batch) { b.FirstOffset = 5 },
			"no records":                func(b *batch) { b.records, b.NumRecords, b.LastOffsetDelta = nil, 0, -1 },
			"count of 0":                func(b *batch) { b.NumRecords = 0 },
			"negative count":            func(b *batch) { b.NumRecords = -1 },
			"last offset delta too big": func(b *batch) { b.LastOffsetDelta++ },
			"fewer records than stated": func(b *batch) { b.records = b.records[:2] },
			"more records than stated":  func(b *batch) { b.NumRecords, b.LastOffsetDelta = 2, 1 },
			"control bit":               func(b *batch) { b.Attributes |= controlBit },
			"producer with no sequence": func(b *batch) { b.from(7, 0, -1) },
		} {
			for _, codec := range []codec{uncompressed, gzip} {
				b := newBatch("a", "b", "c").compressed(codec)
				spoil(b)
				c.wantRefused(name+", "+codec.String(), c.produce(topic, b), kerr.InvalidRecord)
			}
		}
		equal(c, "end offset", c.offsetAt(topic, latest), 0)
	})
}

func badRecords(answer produced) (indexes []int32) {
	for _, record := range answer.ErrorRecords {
		indexes = append(indexes, record.RelativeOffset)
	}
	return indexes
}

func TestCompactedTopicRefusesRecordsWithoutKeys(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1, "cleanup.policy=compact")
		for codec := range codecCount {
			b := newBatch("a", "b", "c", "d").compressed(codec)
			b.records[1].Key, b.records[3].Key = nil, nil
			got := c.produce(topic, b)
			c.wantRefused(codec.String(), got, kerr.InvalidRecord)
			equal(c, "records at fault", badRecords(got), []int32{1, 3})
			c.wantRefused("before record errors existed", c.produceBytes(7, topic, b.encode()), kerr.InvalidRecord)
		}
		b := newBatch("a")
		b.records[0].Key = []byte{}
		c.wantStoredAt("empty key", c.produce(topic, b), 0)
	})
}

func TestProduceChecksTimestampsAgainstTheClock(t *testing.T) {
	standard.run(t, func(c *client) {
		now, minute := time.Now().UnixMilli(), time.Minute.Milliseconds()
		strict := c.newTopic(1, "message.timestamp.after.max.ms=600000", "message.timestamp.before.max.ms=600000")
		got := c.produce(strict, batchAt(now, now+20*minute, now))
		c.wantRefused("too far ahead", got, kerr.InvalidTimestamp)
		equal(c, "records at fault", badRecords(got), []int32{1})
		c.wantRefused("too far behind", c.produce(strict, batchAt(now-20*minute).compressed(lz4)), kerr.InvalidTimestamp)
		c.wantStoredAt("within bounds", c.produce(strict, batchAt(now-5*minute, now+5*minute)), 0)
		c.wantStoredAt("no timestamp", c.produce(strict, batchAt(-1)), 2)

		plain := c.newTopic(1)
		c.wantRefused("over an hour ahead, by default", c.produce(plain, batchAt(now+70*minute)), kerr.InvalidTimestamp)
		c.wantStoredAt("long ago, by default", c.produce(plain, batchAt(1, now+50*minute)), 0)
	})
}

func TestBrokerCorrectsTheGreatestTimestampOfABatch(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, now := c.newTopic(1), time.Now().UnixMilli()
		for codec := range codecCount {
			b := batchAt(now, now+20, now+10).compressed(codec)
			b.MaxTimestamp = -1 // as some clients leave it
			offset := c.produce(topic, b).BaseOffset
			equal(c, codec.String(), only(c, c.decodeBatches(c.read(topic, 0, offset))).MaxTimestamp, now+20)
		}
	})
}

func TestLogAppendTimeReplacesTheProducersTime(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1, "message.timestamp.type=LogAppendTime")
		for codec := range codecCount {
			before := time.Now().UnixMilli()
			got := c.produce(topic, batchAt(100, before+24*time.Hour.Milliseconds()).compressed(codec))
			c.wantStoredAt(codec.String(), got, 2*int64(codec))
			if after := time.Now().UnixMilli(); got.LogAppendTime < before || got.LogAppendTime > after {
				c.Errorf("log append time is %d, want from %d to %d", got.LogAppendTime, before, after)
			}
			stored := only(c, c.decodeBatches(c.read(topic, 0, got.BaseOffset)))
			equal(c, "attributes", stored.Attributes, logAppendTimeBit|int16(codec))
			equal(c, "greatest timestamp", stored.MaxTimestamp, got.LogAppendTime)
		}
		first := c.decodeBatches(c.read(topic, 0, 0))[0].MaxTimestamp
		equal(c, "by time", c.listOffset(7, topic, 101), listed{Offset: 0, Timestamp: first})
	})
}
