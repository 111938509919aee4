package workload

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/faults/history"
)

// pollers ask each node for the latest offsets of the partitions that it believes it leads.
type pollers struct {
	stream *stream

	answers *history.Counter
	marks   [2][streamPartitions]*history.Watermark // by isolation level
}

func (w *pollers) Start(_ context.Context, env *Env) error {
	nodes, err := env.Direct()
	if err != nil {
		return err
	}
	w.answers = env.History.Counter("latest offsets listed", 10)
	for level, name := range []string{"the high watermark of ", "the last stable offset of "} {
		for p := range streamPartitions {
			w.marks[level][p] = env.History.Watermark(name + w.stream.partitionName(p))
		}
	}
	for id, node := range nodes {
		env.Every(pollPause, func(ctx context.Context) {
			if epochs := ledBy(ctx, id, node, w.stream.topic); len(epochs) > 0 {
				for level := range w.marks {
					w.poll(ctx, node, epochs, level)
				}
			}
		})
	}
	return nil
}

func (w *pollers) poll(ctx context.Context, node *kgo.Broker, epochs map[int32]int32, level int) {
	const latest = -1
	req := kmsg.NewPtrListOffsetsRequest()
	req.IsolationLevel, req.TimeoutMillis = int8(level), 1000
	req.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: w.stream.topic}}
	for p, epoch := range epochs {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions,
			kmsg.ListOffsetsRequestTopicPartition{Partition: p, CurrentLeaderEpoch: epoch, Timestamp: latest})
	}
	resp, err := req.RequestWith(ctx, node)
	if err != nil {
		return
	}
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			if p.ErrorCode == 0 {
				w.marks[level][p.Partition].Observe(epochs[p.Partition], p.Offset)
				w.answers.Add(1)
			}
		}
	}
}

func (w *pollers) Drain(context.Context) error { return nil }
func (w *pollers) Check(context.Context) error { return nil }

// ledBy returns the leader epochs of the partitions of topic that a node says it leads: none if it is silent.
func ledBy(ctx context.Context, id int32, node *kgo.Broker, topic string) map[int32]int32 {
	req := kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}
	resp, err := req.RequestWith(ctx, node)
	if err != nil {
		return nil
	}
	epochs := map[int32]int32{}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if p.Leader == id {
				epochs[p.Partition] = p.LeaderEpoch
			}
		}
	}
	return epochs
}
