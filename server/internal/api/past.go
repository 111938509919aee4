package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

// askToRejoin tells a member whose group a restore has removed to join again. Clients
// take GROUP_ID_NOT_FOUND as fatal.
func (b *Broker) askToRejoin(memberEpoch int32, code *int16) {
	if b.Past != nil && memberEpoch > 0 && *code == kerr.GroupIDNotFound.Code {
		*code = kerr.UnknownMemberID.Code
	}
}

func (b *Broker) offsetCommit(ctx context.Context, _ *session.Request, req *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitResponse {
	resp := b.Groups.OffsetCommit(ctx, req)
	if b.Past != nil {
		for _, topic := range resp.Topics {
			for i := range topic.Partitions {
				b.askToRejoin(req.Generation, &topic.Partitions[i].ErrorCode)
			}
		}
	}
	return resp
}

func (b *Broker) endOfEpoch(image *metadata.Image, topic string, p kmsg.OffsetForLeaderEpochRequestTopicPartition) (wire.EpochEnd, error) {
	partition, err := b.hosted(image, topic, p.Partition)
	if err != nil {
		return wire.EpochEnd{}, err
	}
	present := func(epoch int32) (wire.EpochEnd, error) { return partition.EndOfEpoch(p.CurrentLeaderEpoch, epoch) }
	if b.Past == nil {
		return present(p.LeaderEpoch)
	}
	return b.Past.EndOfEpoch(metadata.PartitionID{TopicID: image.Topic(topic).ID, Index: p.Partition}, p.LeaderEpoch, present)
}
