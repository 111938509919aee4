package seed

import (
	"encoding/binary"
	"hash/crc32"
	"iter"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/server/internal/api"
	"github.com/klamm-broker/klamm/wire"
)

const (
	usualBatchBytes = 64 << 10
	// fieldOverhead is more than a record, or a header, adds to its content.
	fieldOverhead = 40
)

// inBatches cuts records into runs that each fit a batch, or are one record.
func inBatches(records []record, settings *config.Topic) iter.Seq[[]record] {
	room := min(usualBatchBytes, settings.MaxMessageBytes) - wire.BatchHeaderSize
	return func(yield func([]record) bool) {
		start, size := 0, 0
		for i, r := range records {
			if size += r.size(); size > room && i > start {
				if !yield(records[start:i]) {
					return
				}
				start, size = i, r.size()
			}
		}
		if start < len(records) {
			yield(records[start:])
		}
	}
}

func (r record) size() int {
	size := fieldOverhead + len(r.key) + len(r.value)
	for _, h := range r.headers {
		size += fieldOverhead + len(h.Key) + len(h.Value)
	}
	return size
}

// newBatch returns the batch to store, after the checks that a producer's would meet.
func newBatch(records []record, settings *config.Topic, now int64) (wire.Batch, error) {
	batch := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		NumRecords: int32(len(records)), LastOffsetDelta: int32(len(records) - 1),
	}
	for i, r := range records {
		if r.timestamp == timeOfSeeding {
			r.timestamp = now
		}
		if i == 0 {
			batch.FirstTimestamp = r.timestamp
		}
		batch.MaxTimestamp = max(batch.MaxTimestamp, r.timestamp)
		encoded := (&kmsg.Record{
			TimestampDelta64: r.timestamp - batch.FirstTimestamp, OffsetDelta: int32(i), Key: r.key, Value: r.value, Headers: r.headers,
		}).AppendTo(nil)[1:] // without its length, which was left at 0
		batch.Records = append(binary.AppendVarint(batch.Records, int64(len(encoded))), encoded...)
	}
	const afterLength, atChecksum, afterChecksum = 12, 17, 21
	batch.Length = int32(wire.BatchHeaderSize - afterLength + len(batch.Records))
	encoded := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[atChecksum:], crc32.Checksum(encoded[afterChecksum:], crc32.MakeTable(crc32.Castagnoli)))
	return wire.Admit(encoded, api.BatchRules(settings, nil))
}
