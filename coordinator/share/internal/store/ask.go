package store

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/share/internal/window"
)

// encodeRequest gives each item a topic entry of its own. The answer keeps their order.
func encodeRequest(op Op, group string, items []*Item) kmsg.Request {
	switch op {
	case Initialize:
		type topic = kmsg.InitializeShareGroupStateRequestTopic
		return &kmsg.InitializeShareGroupStateRequest{GroupID: group, Topics: each(items, func(i *Item) topic {
			return topic{TopicID: i.ID.TopicID, Partitions: []kmsg.InitializeShareGroupStateRequestTopicPartition{
				{Partition: i.ID.Index, StateEpoch: i.StateEpoch, StartOffset: i.Start},
			}}
		})}
	case Read:
		type topic = kmsg.ReadShareGroupStateRequestTopic
		return &kmsg.ReadShareGroupStateRequest{GroupID: group, Topics: each(items, func(i *Item) topic {
			return topic{TopicID: i.ID.TopicID, Partitions: []kmsg.ReadShareGroupStateRequestTopicPartition{
				{Partition: i.ID.Index, LeaderEpoch: i.LeaderEpoch},
			}}
		})}
	case Write:
		return &kmsg.WriteShareGroupStateRequest{GroupID: group, Topics: each(items, encodeWrite)}
	case Delete:
		type topic = kmsg.DeleteShareGroupStateRequestTopic
		return &kmsg.DeleteShareGroupStateRequest{GroupID: group, Topics: each(items, func(i *Item) topic {
			return topic{TopicID: i.ID.TopicID, Partitions: []kmsg.DeleteShareGroupStateRequestTopicPartition{{Partition: i.ID.Index}}}
		})}
	default:
		type topic = kmsg.ReadShareGroupStateSummaryRequestTopic
		return &kmsg.ReadShareGroupStateSummaryRequest{Version: 1, GroupID: group, Topics: each(items, func(i *Item) topic {
			return topic{TopicID: i.ID.TopicID, Partitions: []kmsg.ReadShareGroupStateSummaryRequestTopicPartition{{Partition: i.ID.Index}}}
		})}
	}
}

func encodeWrite(i *Item) kmsg.WriteShareGroupStateRequestTopic {
	type batch = kmsg.WriteShareGroupStateRequestTopicPartitionStateBatch
	return kmsg.WriteShareGroupStateRequestTopic{TopicID: i.ID.TopicID, Partitions: []kmsg.WriteShareGroupStateRequestTopicPartition{{
		Partition: i.ID.Index, StateEpoch: i.StateEpoch, LeaderEpoch: i.LeaderEpoch, StartOffset: i.Start,
		StateBatches: each(i.Spans, func(s window.Span) batch {
			return batch{FirstOffset: s.First, LastOffset: s.Last, DeliveryState: int8(s.State), DeliveryCount: s.Deliveries}
		}),
	}}}
}

// decodeResponse returns the outcomes in order, without their ids.
func decodeResponse(resp kmsg.Response) (outcomes []Item) {
	add := func(code int16, outcome Item) {
		outcome.Err = kerr.ErrorForCode(code)
		outcomes = append(outcomes, outcome)
	}
	switch resp := resp.(type) {
	case *kmsg.InitializeShareGroupStateResponse:
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				add(p.ErrorCode, Item{})
			}
		}
	case *kmsg.ReadShareGroupStateResponse:
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				progress := window.Progress{Start: p.StartOffset, Spans: each(p.StateBatches, decodeSpan)}
				add(p.ErrorCode, Item{State: State{StateEpoch: p.StateEpoch, Progress: progress}})
			}
		}
	case *kmsg.WriteShareGroupStateResponse:
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				add(p.ErrorCode, Item{})
			}
		}
	case *kmsg.DeleteShareGroupStateResponse:
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				add(p.ErrorCode, Item{})
			}
		}
	case *kmsg.ReadShareGroupStateSummaryResponse:
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				add(p.ErrorCode, Item{State: State{p.StateEpoch, p.LeaderEpoch, window.Progress{Start: p.StartOffset}}, Finished: p.DeliveryCompleteCount})
			}
		}
	}
	return outcomes
}

func decodeSpan(b kmsg.ReadShareGroupStateResponseTopicPartitionStateBatch) window.Span {
	return window.Span{First: b.FirstOffset, Last: b.LastOffset, State: window.State(b.DeliveryState), Deliveries: b.DeliveryCount}
}
