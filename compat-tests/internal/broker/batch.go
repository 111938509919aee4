package broker

import (
	"encoding/binary"
	"hash/crc32"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Batch returns an uncompressed batch with a record for each value and no producer id, for a hand-made Produce request.
func Batch(values ...[]byte) []byte {
	const lengthEnd, crcStart, crcEnd = 12, 17, 21
	var records []byte
	for i, value := range values {
		record := kmsg.Record{OffsetDelta: int32(i), Value: value}
		record.Length = int32(len(record.AppendTo(nil)) - 1) // A length of 0 takes one byte.
		records = record.AppendTo(records)
	}
	now := time.Now().UnixMilli()
	batch := (&kmsg.RecordBatch{
		Magic: 2, PartitionLeaderEpoch: -1, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		FirstTimestamp: now, MaxTimestamp: now, LastOffsetDelta: int32(len(values) - 1), NumRecords: int32(len(values)), Records: records,
	}).AppendTo(nil)
	binary.BigEndian.PutUint32(batch[lengthEnd-4:], uint32(len(batch)-lengthEnd))
	binary.BigEndian.PutUint32(batch[crcStart:], crc32.Checksum(batch[crcEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return batch
}
