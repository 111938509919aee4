package workload

import (
	"context"
	"maps"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/faults/history"
)

const (
	sharePause = 250 * time.Millisecond
	// poisonEvery spaces the records that are always released, and so reach the delivery limit.
	poisonEvery = 101
)

// What a member does with a record. All but ignore are the protocol's acknowledge types.
const (
	ignore  int8 = -1 // which leaves its lock to expire
	accept  int8 = 1
	release int8 = 2
	reject  int8 = 3
)

func verdict(offset int64) int8 {
	switch luck := rand.IntN(200); {
	case offset%poisonEvery == 0 || luck < 16:
		return release
	case luck < 26:
		return reject
	case luck < 27:
		return ignore
	}
	return accept
}

// shareSession is a member's dealings with one node, about the partitions that it says it leads.
type shareSession struct {
	*shareMember
	nodeID int32
	node   *kgo.Broker

	sessionEpoch int32           // of the next request; 0 opens a session
	led          map[int32]int32 // leader epochs
}

func (s *shareSession) round(ctx context.Context) {
	if !s.assigned.Load() {
		return
	}
	if led := ledBy(ctx, s.nodeID, s.node, s.stream.topic); !maps.Equal(led, s.led) {
		s.sessionEpoch, s.led = 0, led
	}
	if len(s.led) == 0 {
		return
	}
	if acquired := s.fetch(ctx); len(acquired) > 0 {
		s.acknowledge(ctx, acquired)
	}
}

func (s *shareSession) fetch(ctx context.Context) map[int32][]history.Acquired {
	req := kmsg.NewPtrShareFetchRequest()
	req.GroupID, req.MemberID, req.ShareSessionEpoch = new(shareGroup), &s.id, s.sessionEpoch
	req.MaxWaitMillis, req.MinBytes, req.MaxBytes, req.MaxRecords, req.BatchSize = 100, 1, 1<<20, 500, 500
	req.Topics = []kmsg.ShareFetchRequestTopic{{TopicID: s.stream.id}}
	ended := map[int32]func([]history.Acquired, bool){}
	for p, epoch := range s.led {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.ShareFetchRequestTopicPartition{Partition: p})
		ended[p] = s.deliveries[p].Fetch(epoch)
	}
	acquired := map[int32][]history.Acquired{}
	resp, err := req.RequestWith(ctx, s.node)
	if s.advance(err == nil && resp.ErrorCode == 0) {
		for _, topic := range resp.Topics {
			for _, p := range topic.Partitions {
				if len(p.AcquiredRecords) > 0 {
					acquired[p.Partition] = s.receive(p)
				}
			}
		}
	}
	for p, end := range ended {
		end(acquired[p], err == nil)
	}
	return acquired
}

func (s *shareSession) advance(succeeded bool) bool {
	if s.sessionEpoch++; !succeeded {
		s.sessionEpoch = 0
	}
	return succeeded
}

// receive checks that the acquired records came with the answer, and are the stream's.
func (s *shareSession) receive(p kmsg.ShareFetchResponseTopicPartition) (acquired []history.Acquired) {
	fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &kmsg.FetchResponseTopicPartition{RecordBatches: p.Records}, kgo.DefaultDecompressor(), nil)
	came := map[int64]bool{}
	for _, r := range fetched.Records {
		s.stream.ledgers[p.Partition].Read("the share group", r.Offset, valueOf(r))
		came[r.Offset] = true
	}
	for _, a := range p.AcquiredRecords {
		for offset := a.FirstOffset; offset <= a.LastOffset; offset++ {
			if !came[offset] {
				s.stream.env.History.Violatef(history.NoneSkipped, "offset %d of %s was acquired, but not sent", offset, s.stream.partitionName(int(p.Partition)))
				return acquired
			}
			if a.DeliveryCount > 1 {
				s.redelivered.Add(1)
			}
			if a.DeliveryCount == deliveryLimit {
				s.exhausted.Add(1)
			}
		}
		acquired = append(acquired, history.Acquired{First: a.FirstOffset, Last: a.LastOffset, Count: a.DeliveryCount})
	}
	return acquired
}

func (s *shareSession) acknowledge(ctx context.Context, acquired map[int32][]history.Acquired) {
	req := kmsg.NewPtrShareAcknowledgeRequest()
	req.GroupID, req.MemberID, req.ShareSessionEpoch = new(shareGroup), &s.id, s.sessionEpoch
	req.Topics = []kmsg.ShareAcknowledgeRequestTopic{{TopicID: s.stream.id}}
	succeeded := map[int32]func(epoch int32){}
	for p, ranges := range acquired {
		partition := kmsg.ShareAcknowledgeRequestTopicPartition{Partition: p}
		partition.AcknowledgementBatches, succeeded[p] = s.decide(p, ranges)
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, partition)
	}
	resp, err := req.RequestWith(ctx, s.node)
	if !s.advance(err == nil && resp.ErrorCode == 0) {
		return
	}
	led := ledBy(ctx, s.nodeID, s.node, s.stream.topic)
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			epoch, leads := led[p.Partition]
			if !leads {
				epoch = history.UnknownEpoch
			}
			if p.ErrorCode == 0 {
				succeeded[p.Partition](epoch)
			}
		}
	}
}

func (s *shareSession) decide(partition int32, ranges []history.Acquired) (batches []kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch, succeeded func(epoch int32)) {
	offsets := map[int8][]int64{}
	for _, a := range ranges {
		for offset := a.First; offset <= a.Last; offset++ {
			kind := verdict(offset)
			if kind == ignore {
				continue
			}
			offsets[kind] = append(offsets[kind], offset)
			if len(batches) == 0 || batches[len(batches)-1].LastOffset != offset-1 {
				batches = append(batches, kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{FirstOffset: offset})
			}
			b := &batches[len(batches)-1]
			b.LastOffset, b.AcknowledgeTypes = offset, append(b.AcknowledgeTypes, kind)
		}
	}
	finished := s.deliveries[partition].Finish(append(offsets[accept], offsets[reject]...))
	return batches, func(epoch int32) {
		finished(epoch)
		s.accepted.Add(int64(len(offsets[accept])))
		s.rejected.Add(int64(len(offsets[reject])))
		s.released.Add(int64(len(offsets[release])))
	}
}
