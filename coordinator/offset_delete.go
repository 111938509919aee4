package coordinator

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/wire"
)

// OffsetDelete removes a group's offsets in topics that it does not consume.
func (c *Coordinator) OffsetDelete(ctx context.Context, req *kmsg.OffsetDeleteRequest) *kmsg.OffsetDeleteResponse {
	if req.Group == "" {
		return &kmsg.OffsetDeleteResponse{Version: req.Version, ErrorCode: kerr.InvalidGroupID.Code}
	}
	topics, err := shard.Call(c.shards.For(req.Group), func(m *machine, s *shard.Step) ([]kmsg.OffsetDeleteResponseTopic, error) {
		return m.deleteOffsets(s, req)
	}).Wait(ctx)
	return &kmsg.OffsetDeleteResponse{Version: req.Version, ErrorCode: wire.ErrorCode(err), Topics: topics}
}

func (m *machine) deleteOffsets(s *shard.Step, req *kmsg.OffsetDeleteRequest) ([]kmsg.OffsetDeleteResponseTopic, error) {
	g := m.groups[req.Group]
	if g == nil {
		return nil, kerr.GroupIDNotFound
	}
	if err := g.members.CheckOffsetDelete(); err != nil {
		return nil, err
	}
	im := m.coordinator.image.Load()
	answers := make([]kmsg.OffsetDeleteResponseTopic, len(req.Topics))
	for i, t := range req.Topics {
		answers[i].Topic = t.Topic
		topic := im.Topic(t.Topic)
		for _, p := range t.Partitions {
			var err error
			switch {
			case topic == nil || topic.Partition(p.Partition) == nil:
				err = kerr.UnknownTopicOrPartition
			case g.members.Subscribes(t.Topic):
				err = kerr.GroupSubscribedToTopic
			default:
				err = g.offsets.Delete(s, record.Partition{Topic: t.Topic, Index: p.Partition})
			}
			answers[i].Partitions = append(answers[i].Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: wire.ErrorCode(err)})
		}
	}
	return answers, nil
}
