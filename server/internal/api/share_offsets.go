package api

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/share"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/wire"
)

func (b *Broker) describeShareGroupOffsets(ctx context.Context, req *kmsg.DescribeShareGroupOffsetsRequest) *kmsg.DescribeShareGroupOffsetsResponse {
	resp := kmsg.NewPtrDescribeShareGroupOffsetsResponse()
	for _, g := range req.Groups {
		topics, err := b.describeShareOffsets(ctx, g.GroupID, g.Topics)
		resp.Groups = append(resp.Groups, kmsg.DescribeShareGroupOffsetsResponseGroup{
			GroupID: g.GroupID, Topics: topics, ErrorCode: wire.ErrorCode(err), ErrorMessage: wire.ErrorMessage(err),
		})
	}
	return resp
}

// describeShareOffsets takes nil for all of the group's topics.
func (b *Broker) describeShareOffsets(ctx context.Context, group string, wanted []kmsg.DescribeShareGroupOffsetsRequestGroupTopic,
) (topics []kmsg.DescribeShareGroupOffsetsResponseGroupTopic, err error) {
	if err := b.checkShareVersion(); err != nil {
		return nil, err
	}
	image := b.Views.View().Image
	if wanted == nil {
		if wanted, err = b.allSharePartitions(ctx, image, group); err != nil {
			return nil, err
		}
	}
	wanted = withoutRepeats(image, wanted)
	var all, known []*share.Position
	for _, t := range wanted {
		for _, index := range t.Partitions {
			p := newPosition(image, t.Topic, index, -1)
			if all = append(all, p); p.Err == nil {
				known = append(known, p)
			} else if image.Topic(t.Topic) == nil {
				p.Err = nil // As in OffsetFetch, a topic that does not exist has no offsets.
			}
		}
	}
	b.Shares.Describe(ctx, group, known)
	for _, t := range wanted {
		topic := kmsg.DescribeShareGroupOffsetsResponseGroupTopic{Topic: t.Topic, TopicID: idOfTopic(image, t.Topic)}
		for _, p := range all[:len(t.Partitions)] {
			topic.Partitions = append(topic.Partitions, kmsg.DescribeShareGroupOffsetsResponseGroupTopicPartition{
				Partition: p.ID.Index, StartOffset: p.Start, LeaderEpoch: p.LeaderEpoch, Lag: p.Lag,
				ErrorCode: wire.ErrorCode(p.Err), ErrorMessage: wire.ErrorMessage(p.Err),
			})
		}
		topics, all = append(topics, topic), all[len(t.Partitions):]
	}
	return topics, nil
}

// withoutRepeats names each partition of an existing topic once, as Kafka's answer does.
func withoutRepeats(image *metadata.Image, wanted []kmsg.DescribeShareGroupOffsetsRequestGroupTopic) (kept []kmsg.DescribeShareGroupOffsetsRequestGroupTopic) {
	seen := map[namedPartition]bool{}
	for _, t := range wanted {
		if len(t.Partitions) > 0 && image.Topic(t.Topic) != nil {
			keepLast(seen, &t.Partitions, func(index int32) namedPartition { return namedPartition{t.Topic, index} })
			if len(t.Partitions) == 0 {
				continue
			}
		}
		kept = append(kept, t)
	}
	return kept
}

func (b *Broker) allSharePartitions(ctx context.Context, image *metadata.Image, group string) (all []kmsg.DescribeShareGroupOffsetsRequestGroupTopic, err error) {
	listed, err := b.Groups.ShareTopics(ctx, group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil, nil
	}
	for _, id := range listed {
		if topic := image.TopicByID(id); topic != nil {
			indexes := make([]int32, len(topic.Partitions))
			for i := range indexes {
				indexes[i] = int32(i)
			}
			all = append(all, kmsg.DescribeShareGroupOffsetsRequestGroupTopic{Topic: topic.Name, Partitions: indexes})
		}
	}
	return all, err
}

// newPosition has an error if there is no such partition.
func newPosition(image *metadata.Image, topic string, index int32, start int64) *share.Position {
	_, err := topicRef{name: topic}.resolve(image, index)
	return &share.Position{ID: metadata.PartitionID{TopicID: idOfTopic(image, topic), Index: index}, Start: start, Lag: -1, Err: err}
}

// idOfTopic is zero if there is no such topic.
func idOfTopic(image *metadata.Image, name string) (id [16]byte) {
	if topic := image.Topic(name); topic != nil {
		id = topic.ID
	}
	return id
}

func (b *Broker) alterShareGroupOffsets(ctx context.Context, req *kmsg.AlterShareGroupOffsetsRequest) *kmsg.AlterShareGroupOffsetsResponse {
	if err := b.checkShareVersion(); err != nil {
		return &kmsg.AlterShareGroupOffsetsResponse{ErrorCode: wire.ErrorCode(err), ErrorMessage: wire.ErrorMessage(err)}
	}
	image := b.Views.View().Image
	var all, known []*share.Position
	var topicIDs [][16]byte
	for _, t := range req.Topics {
		before := len(known)
		for _, wanted := range t.Partitions {
			p := newPosition(image, t.Topic, wanted.Partition, wanted.StartOffset)
			if all = append(all, p); p.Err == nil {
				known = append(known, p)
			}
		}
		if len(known) > before {
			topicIDs = append(topicIDs, known[before].ID.TopicID)
		} else if image.Topic(t.Topic) != nil {
			topicIDs = append(topicIDs, [16]byte{}) // As in Kafka, this makes the group, but gives it no topic.
		}
	}
	epoch, err := b.Groups.ClaimShareTopics(ctx, req.GroupID, topicIDs)
	resp := &kmsg.AlterShareGroupOffsetsResponse{ErrorCode: wire.ErrorCode(err), ErrorMessage: wire.ErrorMessage(err)}
	if err != nil {
		return resp
	}
	b.Shares.Move(ctx, req.GroupID, epoch, known)
	for _, t := range req.Topics {
		topic := kmsg.AlterShareGroupOffsetsResponseTopic{Topic: t.Topic, TopicID: idOfTopic(image, t.Topic)}
		for _, p := range all[:len(t.Partitions)] {
			topic.Partitions = append(topic.Partitions, kmsg.AlterShareGroupOffsetsResponseTopicPartition{
				Partition: p.ID.Index, ErrorCode: wire.ErrorCode(p.Err), ErrorMessage: wire.ErrorMessage(p.Err),
			})
		}
		resp.Topics, all = append(resp.Topics, topic), all[len(t.Partitions):]
	}
	return resp
}

func (b *Broker) deleteShareGroupOffsets(ctx context.Context, req *kmsg.DeleteShareGroupOffsetsRequest) *kmsg.DeleteShareGroupOffsetsResponse {
	if err := b.checkShareVersion(); err != nil {
		return &kmsg.DeleteShareGroupOffsetsResponse{ErrorCode: wire.ErrorCode(err), ErrorMessage: wire.ErrorMessage(err)}
	}
	image := b.Views.View().Image
	ids := make([][16]byte, len(req.Topics))
	for i, t := range req.Topics {
		ids[i] = idOfTopic(image, t.Topic)
	}
	outcomes, err := b.Groups.DeleteShareTopics(ctx, req.GroupID, ids)
	resp := &kmsg.DeleteShareGroupOffsetsResponse{ErrorCode: wire.ErrorCode(err), ErrorMessage: wire.ErrorMessage(err)}
	if err != nil {
		return resp
	}
	answered := map[[16]byte]bool{}
	for i, t := range req.Topics {
		if errors.Is(outcomes[i], kerr.UnknownTopicOrPartition) {
			ids[i] = [16]byte{}
		} else if answered[ids[i]] {
			continue // Kafka repeats only a refusal.
		}
		answered[ids[i]] = true
		resp.Topics = append(resp.Topics, kmsg.DeleteShareGroupOffsetsResponseTopic{
			Topic: t.Topic, TopicID: ids[i], ErrorCode: wire.ErrorCode(outcomes[i]), ErrorMessage: wire.ErrorMessage(outcomes[i]),
		})
	}
	return resp
}
