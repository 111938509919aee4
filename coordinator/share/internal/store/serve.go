package store

import (
	"context"
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/share/internal/window"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/wire"
)

// asked is a request's items, topic by topic.
type asked struct {
	items  []*Item
	topics [][]*Item
	byID   map[metadata.PartitionID]*Item
}

// add keeps only the last entry for a partition, since repeats could make a small request's answer huge.
func (a *asked) add(topicID [16]byte, index int32, state State) {
	item := &Item{ID: metadata.PartitionID{TopicID: topicID, Index: index}, State: state, Finished: -1}
	if earlier := a.byID[item.ID]; earlier != nil {
		*earlier = *item
		return
	}
	if a.byID == nil {
		a.byID = make(map[metadata.PartitionID]*Item)
	}
	a.byID[item.ID] = item
	if n := len(a.items); n == 0 || a.items[n-1].ID.TopicID != topicID {
		a.topics = append(a.topics, nil)
	}
	last := &a.topics[len(a.topics)-1]
	a.items, *last = append(a.items, item), append(*last, item)
}

func each[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, element := range list {
		converted[i] = convert(element)
	}
	return converted
}

// Serve answers a request of one of the five state APIs.
func (s *Store) Serve(ctx context.Context, req kmsg.Request) kmsg.Response {
	if isHollow(req) {
		return req.ResponseKind()
	}
	switch req := req.(type) {
	case *kmsg.InitializeShareGroupStateRequest:
		return s.serveInitialize(ctx, req)
	case *kmsg.ReadShareGroupStateRequest:
		return s.serveRead(ctx, req)
	case *kmsg.WriteShareGroupStateRequest:
		return s.serveWrite(ctx, req)
	case *kmsg.DeleteShareGroupStateRequest:
		return s.serveDelete(ctx, req)
	default:
		return s.serveSummary(ctx, req.(*kmsg.ReadShareGroupStateSummaryRequest))
	}
}

// isHollow tells a request without a group, or (unless it initializes) with a topic that has no
// partitions. Kafka answers it with nothing. The five requests have these fields in common, but no type.
func isHollow(req kmsg.Request) bool {
	fields := reflect.ValueOf(req).Elem()
	for _, topic := range fields.FieldByName("Topics").Seq2() {
		if topic.FieldByName("Partitions").Len() == 0 && req.Key() != kmsg.InitializeShareGroupState.Int16() {
			return true
		}
	}
	return fields.FieldByName("GroupID").Len() == 0
}

func (s *Store) serveInitialize(ctx context.Context, req *kmsg.InitializeShareGroupStateRequest) kmsg.Response {
	type topic = kmsg.InitializeShareGroupStateResponseTopic
	type partition = kmsg.InitializeShareGroupStateResponseTopicPartition
	var a asked
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			a.add(t.TopicID, p.Partition, State{StateEpoch: p.StateEpoch, Progress: window.Progress{Start: p.StartOffset}})
		}
	}
	s.Do(ctx, Initialize, req.GroupID, a.items)
	return &kmsg.InitializeShareGroupStateResponse{Topics: each(a.topics, func(items []*Item) topic {
		return topic{TopicID: items[0].ID.TopicID, Partitions: each(items, func(i *Item) partition {
			return partition{Partition: i.ID.Index, ErrorCode: wire.ErrorCode(i.Err), ErrorMessage: wire.ErrorMessage(i.Err)}
		})}
	})}
}

func (s *Store) serveRead(ctx context.Context, req *kmsg.ReadShareGroupStateRequest) kmsg.Response {
	type topic = kmsg.ReadShareGroupStateResponseTopic
	type partition = kmsg.ReadShareGroupStateResponseTopicPartition
	type batch = kmsg.ReadShareGroupStateResponseTopicPartitionStateBatch
	var a asked
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			a.add(t.TopicID, p.Partition, State{LeaderEpoch: p.LeaderEpoch})
		}
	}
	s.Do(ctx, Read, req.GroupID, a.items)
	return &kmsg.ReadShareGroupStateResponse{Topics: each(a.topics, func(items []*Item) topic {
		return topic{TopicID: items[0].ID.TopicID, Partitions: each(items, func(i *Item) partition {
			return partition{
				Partition: i.ID.Index, ErrorCode: wire.ErrorCode(i.Err), ErrorMessage: wire.ErrorMessage(i.Err),
				StateEpoch: i.StateEpoch, StartOffset: i.Start,
				StateBatches: each(i.Spans, func(s window.Span) batch {
					return batch{FirstOffset: s.First, LastOffset: s.Last, DeliveryState: int8(s.State), DeliveryCount: s.Deliveries}
				}),
			}
		})}
	})}
}

// serveWrite passes over DeliveryCompleteCount, which the stored spans give exactly.
func (s *Store) serveWrite(ctx context.Context, req *kmsg.WriteShareGroupStateRequest) kmsg.Response {
	type topic = kmsg.WriteShareGroupStateResponseTopic
	type partition = kmsg.WriteShareGroupStateResponseTopicPartition
	var a asked
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			spans := each(p.StateBatches, func(b kmsg.WriteShareGroupStateRequestTopicPartitionStateBatch) window.Span {
				// Kafka takes a batch that begins before any log does.
				return window.Span{First: max(b.FirstOffset, 0), Last: b.LastOffset, State: window.State(b.DeliveryState), Deliveries: b.DeliveryCount}
			})
			a.add(t.TopicID, p.Partition, State{p.StateEpoch, p.LeaderEpoch, window.Progress{Start: p.StartOffset, Spans: spans}})
		}
	}
	s.Do(ctx, Write, req.GroupID, a.items)
	return &kmsg.WriteShareGroupStateResponse{Topics: each(a.topics, func(items []*Item) topic {
		return topic{TopicID: items[0].ID.TopicID, Partitions: each(items, func(i *Item) partition {
			return partition{Partition: i.ID.Index, ErrorCode: wire.ErrorCode(i.Err), ErrorMessage: wire.ErrorMessage(i.Err)}
		})}
	})}
}

func (s *Store) serveDelete(ctx context.Context, req *kmsg.DeleteShareGroupStateRequest) kmsg.Response {
	type topic = kmsg.DeleteShareGroupStateResponseTopic
	type partition = kmsg.DeleteShareGroupStateResponseTopicPartition
	var a asked
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			a.add(t.TopicID, p.Partition, State{})
		}
	}
	s.Do(ctx, Delete, req.GroupID, a.items)
	return &kmsg.DeleteShareGroupStateResponse{Topics: each(a.topics, func(items []*Item) topic {
		return topic{TopicID: items[0].ID.TopicID, Partitions: each(items, func(i *Item) partition {
			return partition{Partition: i.ID.Index, ErrorCode: wire.ErrorCode(i.Err), ErrorMessage: wire.ErrorMessage(i.Err)}
		})}
	})}
}

func (s *Store) serveSummary(ctx context.Context, req *kmsg.ReadShareGroupStateSummaryRequest) kmsg.Response {
	type topic = kmsg.ReadShareGroupStateSummaryResponseTopic
	type partition = kmsg.ReadShareGroupStateSummaryResponseTopicPartition
	var a asked
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			a.add(t.TopicID, p.Partition, State{Progress: window.Progress{Start: -1}})
		}
	}
	s.Do(ctx, Summarize, req.GroupID, a.items)
	return &kmsg.ReadShareGroupStateSummaryResponse{Topics: each(a.topics, func(items []*Item) topic {
		return topic{TopicID: items[0].ID.TopicID, Partitions: each(items, func(i *Item) partition {
			if i.Err != nil {
				i.Start = 0
			}
			return partition{
				Partition: i.ID.Index, ErrorCode: wire.ErrorCode(i.Err), ErrorMessage: wire.ErrorMessage(i.Err),
				StateEpoch: i.StateEpoch, LeaderEpoch: i.LeaderEpoch, StartOffset: i.Start, DeliveryCompleteCount: i.Finished,
			}
		})}
	})}
}
