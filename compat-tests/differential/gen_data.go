package differential

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var dataGenerators = []registration{
	on((*world).produce),
	on((*world).fetch),
	on(func(w *world, req *kmsg.ListOffsetsRequest) {
		req.IsolationLevel, req.TimeoutMillis = pick[int8](w, 0, 1), longTimeout
		fillTopics(w.partitions(), &req.Topics, func(p *kmsg.ListOffsetsRequestTopicPartition, _ partition) {
			p.CurrentLeaderEpoch = pick[int32](w, -1, 0)
			p.Timestamp = pick(w, -1, -1, -2, -3, -4, -5, -6, 0, recordTime+w.Int64N(100), recordTime+w.Int64N(100))
		})
	}),
	on(func(w *world, req *kmsg.OffsetForLeaderEpochRequest) {
		req.ReplicaID = -1
		fillTopics(w.partitions(), &req.Topics, func(p *kmsg.OffsetForLeaderEpochRequestTopicPartition, _ partition) {
			p.CurrentLeaderEpoch, p.LeaderEpoch = pick[int32](w, -1, 0), mostly[int32](w, 0, -1, 1)
		})
	}),
	on(func(w *world, req *kmsg.DeleteRecordsRequest) {
		req.TimeoutMillis = longTimeout
		fillTopics(w.partitions(), &req.Topics, func(p *kmsg.DeleteRecordsRequestTopicPartition, at partition) { p.Offset = w.offset(at) })
	}),
	on(func(w *world, req *kmsg.DescribeProducersRequest) { fillNumbers(w, &req.Topics) }),
}

func (w *world) produce(req *kmsg.ProduceRequest) {
	req.Acks, req.TimeoutMillis = mostly[int16](w, -1, 1, 1, 0), longTimeout
	var by *producer
	chosen := w.partitions()
	if len(w.producers) > 0 && !w.chance(25) {
		by = pick(w, w.producers...)
		req.TransactionID = by.transactionalID
		if len(by.enlisted) > 0 && w.chance(60) {
			chosen = [][]partition{{pick(w, by.enlisted...)}}
		}
	}
	fillTopics(chosen, &req.Topics, func(p *kmsg.ProduceRequestTopicPartition, at partition) { p.Records = w.batch(by, at) })
}

func (w *world) batch(by *producer, at partition) []byte {
	records := make([]kmsg.Record, 1+w.IntN(3))
	b := &kmsg.RecordBatch{
		Magic: 2, PartitionLeaderEpoch: -1, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, Attributes: pick[int16](w, 0, 0, 0, 0, 1, 2, 3, 4),
		FirstTimestamp: recordTime + w.Int64N(90), NumRecords: int32(len(records)), LastOffsetDelta: int32(len(records) - 1),
	}
	for i := range records {
		r := &records[i]
		r.OffsetDelta, r.TimestampDelta64 = int32(i), int64(i)*w.Int64N(5)
		r.Key, r.Value = mostly(w, []byte("k"), nil), mostly(w, fmt.Append(nil, "v", w.IntN(100)), nil, []byte{})
		r.Headers = mostly(w, nil, []kmsg.Header{{Key: "h", Value: []byte("v")}}, []kmsg.Header{{}})
		b.MaxTimestamp = max(b.MaxTimestamp, b.FirstTimestamp+r.TimestampDelta64)
	}
	b.Records = encodeRecords(records, b.Attributes)
	if by != nil {
		next := by.sequences[at]
		b.ProducerID, b.ProducerEpoch = by.id, mostly(w, by.epoch, by.epoch, by.epoch-1, by.epoch+1)
		b.FirstSequence = mostly(w, next, max(next-b.NumRecords, 0), next+1, 0)
		if by.transactionalID != nil && !w.chance(4) {
			b.Attributes |= transactionalBit
		}
	}
	if w.chance(8) {
		return w.flawed(b)
	}
	return seal(b)
}

func (w *world) flawed(b *kmsg.RecordBatch) []byte {
	whole := seal(b)
	switch w.IntN(14) {
	case 0:
		whole[crcAt]++
		return whole
	case 1:
		return whole[:w.IntN(len(whole))]
	case 2:
		return slices.Concat(whole, whole[:pick(w, 5, 30, len(whole))])
	case 3:
		b.Magic = pick[int8](w, 0, 1, 3)
	case 4:
		b.NumRecords += pick(w, 1, -1, -b.NumRecords)
	case 5:
		b.LastOffsetDelta += pick[int32](w, 1, -1)
	case 6:
		b.FirstOffset = pick[int64](w, 5, -1)
	case 7:
		b.Attributes ^= pick[int16](w, logAppendTimeBit, transactionalBit, controlBit)
	case 8:
		b.MaxTimestamp += pick[int64](w, 7, -7)
	case 9:
		b.FirstTimestamp = pick[int64](w, -1, 0, 2*recordTime)
	case 10:
		b.FirstSequence = pick[int32](w, -1, -2, 3)
	case 11:
		b.ProducerID, b.ProducerEpoch = firstNumber+1, pick[int16](w, -1, 0)
	case 12:
		b.Records = b.Records[:len(b.Records)-1]
	case 13:
		b.PartitionLeaderEpoch = 7
	}
	return seal(b)
}

// fetchByID is the first version of Fetch that names topics by id.
const fetchByID = 13

// fetchSession is the last session that the broker opened.
type fetchSession struct {
	id, epoch int32
	byID      bool
}

func (w *world) fetch(req *kmsg.FetchRequest) {
	req.MinBytes, req.MaxBytes, req.IsolationLevel = pick[int32](w, 0, 1), mostly[int32](w, 1<<20, 0, 1), pick[int8](w, 0, 1)
	req.SessionEpoch = pick[int32](w, -1, 0)
	if w.session.id != 0 && (w.session.byID == (req.Version >= fetchByID) && w.chance(80) || w.chance(5)) {
		req.SessionID, req.SessionEpoch = w.session.id, mostly(w, w.session.epoch, -1, 0)
		if w.chance(25) {
			fillNumbers(w, &req.ForgottenTopics)
		}
		if w.chance(40) {
			return
		}
	}
	fillTopics(w.partitions(), &req.Topics, func(p *kmsg.FetchRequestTopicPartition, at partition) {
		p.FetchOffset, p.PartitionMaxBytes = w.offset(at), mostly[int32](w, 1<<20, 0, 1)
		p.CurrentLeaderEpoch, p.LastFetchedEpoch = pick[int32](w, -1, 0), mostly[int32](w, -1, 0, 1)
	})
}

func (w *world) observeData(req kmsg.Request, resp kmsg.Response) {
	switch resp := resp.(type) {
	case *kmsg.ProduceResponse:
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				if p.ErrorCode == 0 {
					w.noteProduced(req.(*kmsg.ProduceRequest), w.find(t.Topic, t.TopicID, p.Partition), p.BaseOffset)
				}
			}
		}
	case *kmsg.FetchResponse:
		if req := req.(*kmsg.FetchRequest); resp.ErrorCode == 0 && resp.SessionID != 0 {
			w.session = fetchSession{resp.SessionID, req.SessionEpoch + 1, req.Version >= fetchByID}
		}
	}
}

func (w *world) noteProduced(req *kmsg.ProduceRequest, at partition, base int64) {
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			if w.find(t.Topic, t.TopicID, p.Partition) != at {
				continue
			}
			for _, b := range readBatches(p.Records).Batches {
				w.ends[at] = max(w.ends[at], base+int64(b.NumRecords))
				if by := w.producerWithID(b.ProducerID); by != nil {
					by.sequences[at] = b.FirstSequence + b.NumRecords
				}
			}
		}
	}
}
