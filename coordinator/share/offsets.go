package share

import (
	"cmp"
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/share/internal/store"
	"github.com/klamm-broker/klamm/coordinator/share/internal/window"
	"github.com/klamm-broker/klamm/internal/metadata"
)

// Position is where a group is in a partition. Start and Lag are -1 until it has begun.
type Position struct {
	ID          metadata.PartitionID
	Start, Lag  int64
	LeaderEpoch int32
	Err         error
}

// Describe fills in positions whose ID is set. Any broker can be asked.
func (s *Service) Describe(ctx context.Context, group string, positions []*Position) {
	items := make([]*store.Item, len(positions))
	for i, p := range positions {
		items[i] = &store.Item{ID: p.ID}
	}
	s.states.Do(ctx, store.Summarize, group, items)

	image := s.view.Load().image
	byLeader := map[int32][]*Position{}
	for i, p := range positions {
		item := items[i]
		if p.Start, p.Lag, p.LeaderEpoch, p.Err = -1, -1, item.LeaderEpoch, item.Err; item.Err != nil || item.Start < 0 {
			continue
		}
		if _, partition := image.Partition(p.ID); partition != nil {
			p.Start, p.Lag = item.Start, -item.Start-int64(item.Finished)
			byLeader[partition.Leader] = append(byLeader[partition.Leader], p)
		}
	}
	var calls sync.WaitGroup
	for leader, positions := range byLeader {
		calls.Go(func() { s.addLogEnds(ctx, image, leader, positions) })
	}
	calls.Wait()
}

// addLogEnds completes lags that lack only their partition's end.
func (s *Service) addLogEnds(ctx context.Context, image *metadata.Image, leader int32, positions []*Position) {
	end := s.localEnd
	if leader != s.options.NodeID {
		end = s.remoteEnds(ctx, image, leader, positions)
	}
	for _, p := range positions {
		offset, err := end(p.ID)
		if p.Lag, p.Err = max(0, p.Lag+offset), err; err != nil {
			p.Lag = -1
		}
	}
}

func (s *Service) localEnd(id metadata.PartitionID) (int64, error) {
	p, err := s.options.Replicas.Partition(id)
	if err != nil {
		return -1, err
	}
	found, err := p.ListOffset(offsetQuery(latest))
	return found.Offset, err
}

func (s *Service) remoteEnds(ctx context.Context, image *metadata.Image, leader int32, positions []*Position) func(metadata.PartitionID) (int64, error) {
	req := &kmsg.ListOffsetsRequest{Version: 7, ReplicaID: -1}
	asked := map[metadata.PartitionID]bool{}
	for _, p := range positions {
		if !asked[p.ID] {
			asked[p.ID] = true
			req.Topics = append(req.Topics, kmsg.ListOffsetsRequestTopic{
				Topic:      image.TopicByID(p.ID.TopicID).Name,
				Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: p.ID.Index, CurrentLeaderEpoch: -1, Timestamp: latest}},
			})
		}
	}
	ends := map[metadata.PartitionID]kmsg.ListOffsetsResponseTopicPartition{}
	if resp, err := s.states.Call(ctx, leader, req); err == nil {
		for _, t := range resp.(*kmsg.ListOffsetsResponse).Topics {
			for _, p := range t.Partitions {
				if topic := image.Topic(t.Topic); topic != nil {
					ends[metadata.PartitionID{TopicID: topic.ID, Index: p.Partition}] = p
				}
			}
		}
	}
	return func(id metadata.PartitionID) (int64, error) {
		if p, ok := ends[id]; ok {
			return p.Offset, kerr.ErrorForCode(p.ErrorCode)
		}
		return -1, kerr.LeaderNotAvailable
	}
}

// Move starts a group afresh at each position's Start, and sets its Err. The epoch
// must be higher than that of any earlier move; the group's coordinator gives one
// with ClaimShareTopics.
func (s *Service) Move(ctx context.Context, group string, epoch int32, positions []*Position) {
	items := make([]*store.Item, len(positions))
	for i, p := range positions {
		start := p.Start
		if start < -1 {
			start = 0 // Only -1 leaves the start to share.auto.offset.reset. These lie before the log.
		}
		items[i] = &store.Item{ID: p.ID, State: store.State{StateEpoch: epoch, Progress: window.Progress{Start: start}}}
	}
	s.states.Do(ctx, store.Initialize, group, items)
	for i, p := range positions {
		p.Err = items[i].Err
	}
}

// Forget deletes a group's state in every partition of a topic.
func (s *Service) Forget(ctx context.Context, group string, topicID [16]byte) (err error) {
	topic := s.view.Load().image.TopicByID(topicID)
	if topic == nil {
		return nil // Its state goes with it.
	}
	items := make([]*store.Item, len(topic.Partitions))
	for i := range items {
		items[i] = &store.Item{ID: metadata.PartitionID{TopicID: topicID, Index: int32(i)}}
	}
	s.states.Do(ctx, store.Delete, group, items)
	for _, item := range items {
		err = cmp.Or(err, item.Err)
	}
	return err
}
