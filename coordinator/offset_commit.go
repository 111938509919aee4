package coordinator

import (
	"context"
	"math"
	"slices"
	"time"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/offsets"
	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/wire"
)

// firstVersionWithTopicIDs holds for OffsetCommit and OffsetFetch.
const firstVersionWithTopicIDs = 10

// OffsetCommit stores a group's offsets.
func (c *Coordinator) OffsetCommit(ctx context.Context, req *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitResponse {
	im := c.image.Load()
	resp, entries, anyKnown := planCommit(im, c.settings.Load().OffsetMetadataMaxBytes, req)
	if !anyKnown {
		return resp
	}
	err := shard.Do(ctx, c.shards.For(req.Group), func(m *machine, s *shard.Step) error { return m.commit(s, im, req, entries) })
	refuseCommit(resp, err)
	return resp
}

// refuseCommit puts the group's fault, if any, into a planned answer. Only an
// unknown partition is a worse one.
func refuseCommit(resp *kmsg.OffsetCommitResponse, err error) {
	if err == nil {
		return
	}
	for _, topic := range resp.Topics {
		for i := range topic.Partitions {
			if code := &topic.Partitions[i].ErrorCode; *code == 0 || *code == kerr.OffsetMetadataTooLarge.Code {
				*code = wire.ErrorCode(err)
			}
		}
	}
}

// planCommit does what needs no group: it returns the answer in case the group
// takes the commit, the offsets to store, and whether any partition exists.
func planCommit(im *metadata.Image, maxMetadata int, req *kmsg.OffsetCommitRequest) (resp *kmsg.OffsetCommitResponse, entries []offsets.Entry, anyKnown bool) {
	count := 0
	for i := range req.Topics {
		count += len(req.Topics[i].Partitions)
	}
	entries = make([]offsets.Entry, 0, count)
	resp = &kmsg.OffsetCommitResponse{Version: req.Version, Topics: make([]kmsg.OffsetCommitResponseTopic, 0, len(req.Topics))}
	now := time.Now().UnixMilli()
	for _, t := range req.Topics {
		topic, missing := findTopic(im, req.Version, t.Topic, t.TopicID)
		answers := make([]kmsg.OffsetCommitResponseTopicPartition, len(t.Partitions))
		for i, p := range t.Partitions {
			answers[i].Partition = p.Partition
			switch {
			case topic == nil:
				answers[i].ErrorCode = missing.Code
			case topic.Partition(p.Partition) == nil:
				answers[i].ErrorCode = kerr.UnknownTopicOrPartition.Code
			case p.Metadata != nil && !metadataFits(*p.Metadata, maxMetadata):
				answers[i].ErrorCode, anyKnown = kerr.OffsetMetadataTooLarge.Code, true
			default:
				entries, anyKnown = append(entries, newEntry(req, topic, &p, now)), true
			}
		}
		if len(answers) > 0 {
			resp.Topics = append(resp.Topics, kmsg.OffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: answers})
		}
	}
	return resp, entries, anyKnown
}

// findTopic looks a topic up as the version names it. missing is the code for a nil topic.
func findTopic(im *metadata.Image, version int16, name string, id [16]byte) (topic *metadata.Topic, missing *kerr.Error) {
	if version >= firstVersionWithTopicIDs {
		return im.TopicByID(id), kerr.UnknownTopicID
	}
	return im.Topic(name), kerr.UnknownTopicOrPartition
}

// metadataFits counts UTF-16 units, as Kafka does despite the setting's name.
func metadataFits(text string, limit int) bool {
	if len(text) > record.MaxString {
		return false
	}
	return len(text) <= limit || len(utf16.Encode([]rune(text))) <= limit
}

func newEntry(req *kmsg.OffsetCommitRequest, topic *metadata.Topic, p *kmsg.OffsetCommitRequestTopicPartition, now int64) offsets.Entry {
	c := record.Commit{Offset: p.Offset, LeaderEpoch: -1, CommittedAt: now, ExpiresAt: record.NoExpiry, TopicID: topic.ID}
	if req.Version >= 6 {
		c.LeaderEpoch = p.LeaderEpoch
	}
	if p.Metadata != nil {
		c.Metadata = *p.Metadata
	}
	if req.Version <= 4 && req.RetentionTimeMillis != -1 {
		c.ExpiresAt = max(0, now+min(req.RetentionTimeMillis, math.MaxInt64-now))
	}
	return offsets.Entry{Partition: record.Partition{Topic: topic.Name, Index: p.Partition}, Commit: c}
}

// commit stores entries that were checked against the image planned.
func (m *machine) commit(s *shard.Step, planned *metadata.Image, req *kmsg.OffsetCommitRequest, entries []offsets.Entry) error {
	g, err := m.groupToCommit(s, req)
	if err != nil {
		return err
	}
	if err := g.members.AdmitCommit(s, req, entries); err != nil {
		return err
	}
	return g.offsets.Commit(s, m.withoutDeletedTopics(planned, entries))
}

// withoutDeletedTopics leaves out topics deleted since the image planned, as their
// offsets may have been dropped already.
func (m *machine) withoutDeletedTopics(planned *metadata.Image, entries []offsets.Entry) []offsets.Entry {
	im := m.coordinator.image.Load()
	if im == planned {
		return entries
	}
	return slices.DeleteFunc(entries, func(e offsets.Entry) bool { return im.TopicByID(e.Commit.TopicID) == nil })
}

// groupToCommit makes a group for a client that commits without joining one.
func (m *machine) groupToCommit(s *shard.Step, req *kmsg.OffsetCommitRequest) (*group, error) {
	switch g := m.groups[req.Group]; {
	case g != nil:
		return g, nil
	case len(req.Group) > record.MaxString:
		return nil, kerr.InvalidGroupID
	case req.Generation < 0:
		return m.create(s, req.Group, m.newClassic(req.Group, s.Now())), nil
	case req.Version >= 9:
		return nil, kerr.GroupIDNotFound
	}
	return nil, kerr.IllegalGeneration
}
