package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

func (b *Broker) offsetForLeaderEpoch(_ context.Context, _ *session.Request, req *kmsg.OffsetForLeaderEpochRequest) *kmsg.OffsetForLeaderEpochResponse {
	image := b.Views.View().Image
	resp := kmsg.NewPtrOffsetForLeaderEpochResponse()
	for _, t := range req.Topics {
		topic := kmsg.OffsetForLeaderEpochResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			end, err := b.endOfEpoch(image, t.Topic, p)
			if err != nil {
				end = wire.EpochEnd{Epoch: -1, EndOffset: -1}
			}
			topic.Partitions = append(topic.Partitions, kmsg.OffsetForLeaderEpochResponseTopicPartition{
				Partition: p.Partition, ErrorCode: wire.ErrorCode(err), LeaderEpoch: end.Epoch, EndOffset: end.EndOffset,
			})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
