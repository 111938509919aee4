package console

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/server/internal/web"
	"github.com/klamm-broker/klamm/wire"
)

const (
	maxFetchBytes = 1 << 20
	// A fetch ends with the batch that inflates it past maxInflation times its limit of bytes.
	maxInflation     = 4
	maxBatchInflated = 32 << 20
	// Decoding costs about 170 bytes for a record and 40 for a header, however small they are.
	maxRecords, headersPerRecord = 200_000, 4
)

var errInflatedEnough = errors.New("the fetch has inflated to its limit")

// fetcher reads a topic with single Fetch requests. A consumer would read ahead,
// and could not go backwards or say how many bytes it took.
type fetcher struct {
	caller    *web.Caller
	topic     kadm.TopicDetail
	committed bool
	maxBytes  int32

	client *kgo.Client // made for the first fetch, which a quiet tail never needs
	bytes  int64       // read so far, after decompression
}

// fetch returns records from the batch that has offset on, but none below floor,
// and the offset at which to go on. That is past offset unless there is an error.
func (f *fetcher) fetch(ctx context.Context, partition int32, offset, floor int64) (records []*kgo.Record, next int64, err error) {
	if f.client == nil {
		if f.client, err = f.caller.NewClient(kgo.MaxDecompressBatchBytes(maxBatchInflated)); err != nil {
			return nil, 0, err
		}
	}
	options := kgo.ProcessFetchPartitionOpts{Offset: floor, Topic: f.topic.Topic, Partition: partition}
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, offset, f.maxBytes
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{{Topic: f.topic.Topic, TopicID: f.topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	if f.committed {
		request.IsolationLevel, options.IsolationLevel = 1, kgo.ReadCommitted()
	}
	answer, err := request.RequestWith(ctx, f.client.Broker(int(f.topic.Partitions[partition].Leader)))
	if err != nil {
		return nil, 0, err
	}
	if len(answer.Topics) == 0 || len(answer.Topics[0].Partitions) == 0 {
		return nil, 0, errors.Join(errors.New("the broker sent nothing; a quota may hold this user back"), kerr.ErrorForCode(answer.ErrorCode))
	}
	sent := &answer.Topics[0].Partitions[0]
	// Only the first batch can be over maxBytes, and the inflater does not see a plain one.
	if first, _, err := wire.SplitBatch(sent.RecordBatches); err == nil && first.Codec() == wire.CodecNone && weigh(first[wire.BatchHeaderSize:]) > maxRecords {
		return nil, 0, &kgo.ErrDecompressTooLarge{Offset: first.BaseOffset(), NextOffset: first.LastOffset() + 1}
	}
	inflater := &inflater{Decompressor: f.client.OptValue(kgo.WithDecompressor).(kgo.Decompressor), room: maxInflation * int(f.maxBytes)}
	fetched, next := kgo.ProcessFetchPartition(options, sent, inflater, func(m kgo.FetchBatchMetrics) {
		f.bytes += int64(m.UncompressedBytes)
	})
	switch {
	case next > offset: // A later batch's error comes up again when its turn comes.
		return fetched.Records, next, nil
	case fetched.Err != nil:
		return nil, 0, fetched.Err
	}
	return nil, 0, kerr.OffsetNotAvailable
}

// inflater bounds what the batches of one fetch decompress and decode to.
type inflater struct {
	kgo.Decompressor
	room    int
	records int
}

func (i *inflater) Decompress(data []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if i.room <= 0 || i.records >= maxRecords {
		return nil, errInflatedEnough
	}
	plain, err := i.Decompressor.Decompress(data, codec)
	weight := weigh(plain)
	if weight > maxRecords {
		return nil, kgo.ErrMaxDecompress
	}
	i.room, i.records = i.room-len(plain), i.records+weight
	return plain, err
}

// weigh counts encoded records, and their headers as fractions of one, without decoding them.
func weigh(encoded []byte) int {
	records, headers := 0, 0
	for all := (kbin.Reader{Src: encoded}); len(all.Src) > 0; records++ {
		record := kbin.Reader{Src: all.VarintBytes()}
		record.Int8()        // attributes
		record.Varlong()     // timestamp
		record.Varint()      // offset
		record.VarintBytes() // key
		record.VarintBytes() // value
		headers += max(0, int(record.VarintArrayLen()))
	}
	return records + headers/headersPerRecord
}

// leftOut says which records the console does not show, and how to see them.
func leftOut(partition int32, batch *kgo.ErrDecompressTooLarge) string {
	return fmt.Sprintf("Offsets %d to %d of partition %d are left out: their batch inflates to more than %d MiB, or has too many records or headers. klamm consume prints them.",
		batch.Offset, batch.NextOffset-1, partition, maxBatchInflated>>20)
}
