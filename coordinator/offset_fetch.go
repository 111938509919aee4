package coordinator

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/consumer"
	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/wire"
)

const firstFetchVersionWithMember = 9

type (
	fetchedTopic     = kmsg.OffsetFetchResponseGroupTopic
	fetchedPartition = kmsg.OffsetFetchResponseGroupTopicPartition
)

// OffsetFetch returns groups' offsets: those asked for, or all if a group's
// topics are nil. An unknown group has no offsets, and is no error.
func (c *Coordinator) OffsetFetch(ctx context.Context, req *kmsg.OffsetFetchRequest) *kmsg.OffsetFetchResponse {
	if req.Version >= 8 {
		return &kmsg.OffsetFetchResponse{Version: req.Version, Groups: c.fetchGroups(ctx, req, req.Groups)}
	}
	asked := kmsg.OffsetFetchRequestGroup{Group: req.Group}
	if req.Topics != nil || req.Version < 2 {
		asked.Topics = make([]kmsg.OffsetFetchRequestGroupTopic, len(req.Topics))
		for i, t := range req.Topics {
			asked.Topics[i] = kmsg.OffsetFetchRequestGroupTopic{Topic: t.Topic, Partitions: t.Partitions}
		}
	}
	found := c.fetchGroups(ctx, req, []kmsg.OffsetFetchRequestGroup{asked})[0]
	if found.ErrorCode != 0 && req.Version < 2 {
		// The response has no error field of its own yet.
		for _, t := range asked.Topics {
			found.Topics = append(found.Topics, withoutOffsets(t, found.ErrorCode))
		}
		found.ErrorCode = 0
	}
	resp := &kmsg.OffsetFetchResponse{Version: req.Version, ErrorCode: found.ErrorCode}
	for _, t := range found.Topics {
		topic := kmsg.OffsetFetchResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseTopicPartition(p))
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func (c *Coordinator) fetchGroups(ctx context.Context, req *kmsg.OffsetFetchRequest, asked []kmsg.OffsetFetchRequestGroup) []kmsg.OffsetFetchResponseGroup {
	ids := make([]string, len(asked))
	for i := range asked {
		ids[i] = asked[i].Group
	}
	outcomes := forGroups(ctx, c, ids, func(m *machine, _ *shard.Step, i int) ([]fetchedTopic, error) {
		if g, ok := as[*consumer.Group](m, ids[i]); ok && req.Version >= firstFetchVersionWithMember {
			if err := g.AdmitFetch(asked[i].MemberID, asked[i].MemberEpoch); err != nil {
				return nil, err
			}
		}
		if asked[i].Topics == nil {
			return fetchAll(c.image.Load(), m.groups[ids[i]], req.RequireStable), nil
		}
		return fetchNamed(c.image.Load(), m.groups[ids[i]], req, asked[i].Topics), nil
	})
	groups := make([]kmsg.OffsetFetchResponseGroup, len(asked))
	for i, o := range outcomes {
		groups[i] = kmsg.OffsetFetchResponseGroup{Group: ids[i], Topics: o.value, ErrorCode: wire.ErrorCode(o.err)}
	}
	return groups
}

// fetchNamed and fetchAll compare topic ids, as a topic's deletion reaches the
// image a moment before its offsets are dropped. g may be nil.
func fetchNamed(im *metadata.Image, g *group, req *kmsg.OffsetFetchRequest, asked []kmsg.OffsetFetchRequestGroupTopic) []fetchedTopic {
	topics := make([]fetchedTopic, len(asked))
	for i, t := range asked {
		topic, missing := findTopic(im, req.Version, t.Topic, t.TopicID)
		if topic == nil && req.Version >= firstVersionWithTopicIDs {
			topics[i] = withoutOffsets(t, missing.Code)
			continue
		}
		topics[i] = withoutOffsets(t, 0)
		if topic == nil || g == nil {
			continue
		}
		for n, index := range t.Partitions {
			p := record.Partition{Topic: topic.Name, Index: index}
			if req.RequireStable && g.offsets.Unstable(p) {
				topics[i].Partitions[n] = unstable(index)
			} else if c, ok := g.offsets.Get(p); ok && c.TopicID == topic.ID {
				topics[i].Partitions[n] = fetched(index, c)
			}
		}
	}
	return topics
}

func fetchAll(im *metadata.Image, g *group, requireStable bool) []fetchedTopic {
	if g == nil {
		return nil
	}
	var topics []fetchedTopic
	for _, e := range g.offsets.Sorted() {
		if im.TopicByID(e.Commit.TopicID) == nil {
			continue
		}
		if len(topics) == 0 || topics[len(topics)-1].TopicID != e.Commit.TopicID {
			topics = append(topics, fetchedTopic{Topic: e.Partition.Topic, TopicID: e.Commit.TopicID})
		}
		last := &topics[len(topics)-1]
		answer := fetched(e.Partition.Index, e.Commit)
		if requireStable && g.offsets.Unstable(e.Partition) {
			answer = unstable(e.Partition.Index)
		}
		last.Partitions = append(last.Partitions, answer)
	}
	return topics
}

func fetched(index int32, c record.Commit) fetchedPartition {
	return fetchedPartition{Partition: index, Offset: c.Offset, LeaderEpoch: c.LeaderEpoch, Metadata: new(c.Metadata)}
}

func unstable(index int32) fetchedPartition {
	return fetchedPartition{Partition: index, Offset: -1, LeaderEpoch: -1, Metadata: new(""), ErrorCode: kerr.UnstableOffsetCommit.Code}
}

// withoutOffsets answers for each partition asked; clients fail on a missing
// entry or null metadata.
func withoutOffsets(t kmsg.OffsetFetchRequestGroupTopic, code int16) fetchedTopic {
	topic := fetchedTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: make([]fetchedPartition, len(t.Partitions))}
	noMetadata := new("")
	for i, index := range t.Partitions {
		topic.Partitions[i] = fetchedPartition{Partition: index, Offset: -1, LeaderEpoch: -1, Metadata: noMetadata, ErrorCode: code}
	}
	return topic
}
