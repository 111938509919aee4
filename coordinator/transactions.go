package coordinator

import (
	"context"
	"errors"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/offsets"
	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/wire"
)

// maxEnlistments bounds how often markers may overtake one commit.
const maxEnlistments = 3

// enlister is the argument of TxnOffsetCommit.
type enlister = func(partition int32) (holds func() bool, err error)

// openTransaction is a producer's transaction with offsets in this partition.
type openTransaction struct {
	epoch  int16
	groups map[string]struct{}
}

// TxnOffsetCommit stores offsets that take effect when their transaction commits.
//
// enlist confirms that a partition of __consumer_offsets is in the producer's
// transaction. The function that it returns reports, without waiting, whether no
// marker has ended that transaction on the partition since.
func (c *Coordinator) TxnOffsetCommit(ctx context.Context, req *kmsg.TxnOffsetCommitRequest,
	enlist func(partition int32) (holds func() bool, err error),
) *kmsg.TxnOffsetCommitResponse {
	im := c.image.Load()
	plain, entries, anyKnown := planCommit(im, c.settings.Load().OffsetMetadataMaxBytes, asPlainCommit(req))
	if anyKnown {
		err := c.commitPending(ctx, im, req, entries, enlist)
		switch {
		case errors.Is(err, kerr.CoordinatorLoadInProgress) && req.Version < 2:
			err = kerr.CoordinatorNotAvailable
		case errors.Is(err, kerr.StaleMemberEpoch) && req.Version < 6:
			err = kerr.IllegalGeneration
		}
		refuseCommit(plain, err)
	}
	resp := &kmsg.TxnOffsetCommitResponse{Version: req.Version}
	for _, t := range plain.Topics {
		topic := kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.TxnOffsetCommitResponseTopicPartition(p))
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

// asPlainCommit returns an OffsetCommit that names the same offsets the same way.
func asPlainCommit(req *kmsg.TxnOffsetCommitRequest) *kmsg.OffsetCommitRequest {
	plain := &kmsg.OffsetCommitRequest{Version: firstVersionWithTopicIDs - 1}
	if req.Version >= 6 {
		plain.Version = firstVersionWithTopicIDs
	}
	for _, t := range req.Topics {
		topic := kmsg.OffsetCommitRequestTopic{Topic: t.Topic, TopicID: t.TopicID}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{
				Partition: p.Partition, Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: p.Metadata,
			})
		}
		plain.Topics = append(plain.Topics, topic)
	}
	return plain
}

func (c *Coordinator) commitPending(ctx context.Context, im *metadata.Image, req *kmsg.TxnOffsetCommitRequest, entries []offsets.Entry, enlist enlister) error {
	sh, topic := c.shards.For(req.Group), im.Topic(metadata.OffsetsTopic)
	switch {
	case req.Group == "" || len(req.Group) > record.MaxString:
		return kerr.InvalidGroupID
	case sh == nil || topic == nil:
		return kerr.NotCoordinator
	}
	for range maxEnlistments {
		holds, err := enlist(shard.PartitionFor(req.Group, len(topic.Partitions)))
		if err != nil {
			return err
		}
		// Markers are steps too, so none comes between the check and the write.
		held, err := shard.Call(sh, func(m *machine, s *shard.Step) (bool, error) {
			if !holds() {
				return false, nil
			}
			return true, m.commitPending(s, im, req, entries)
		}).Wait(ctx)
		if held || err != nil {
			return err
		}
	}
	return kerr.ConcurrentTransactions
}

func (m *machine) commitPending(s *shard.Step, planned *metadata.Image, req *kmsg.TxnOffsetCommitRequest, entries []offsets.Entry) error {
	g := m.groups[req.Group]
	switch {
	case g != nil:
	case req.Generation < 0:
		g = m.create(s, req.Group, m.newClassic(req.Group, s.Now()))
	case req.Version >= 6:
		return kerr.GroupIDNotFound
	default:
		return kerr.IllegalGeneration
	}
	if err := g.members.AdmitTransactionalCommit(req, entries); err != nil {
		return err
	}
	if entries = m.withoutDeletedTopics(planned, entries); len(entries) == 0 {
		return nil
	}
	if err := g.offsets.CommitPending(s, req.ProducerID, req.ProducerEpoch, entries); err != nil {
		return err
	}
	m.notePending(req.ProducerID, req.ProducerEpoch, req.Group)
	return nil
}

func (m *machine) notePending(producerID int64, epoch int16, group string) {
	if m.transactions == nil {
		m.transactions = make(map[int64]*openTransaction)
	}
	t := m.transactions[producerID]
	if t == nil {
		t = &openTransaction{groups: make(map[string]struct{})}
		m.transactions[producerID] = t
	}
	t.epoch, t.groups[group] = epoch, struct{}{}
}

// WriteMarker ends a transaction in one partition of __consumer_offsets, and takes
// over the batch. raisesEpoch says that the marker is of transaction version 2.
// The result waits until the marker is committed, and its offsets can be fetched.
func (c *Coordinator) WriteMarker(partition int32, marker wire.Batch, raisesEpoch bool) (wait func(context.Context) error) {
	reply := shard.Call(c.shards.At(partition), func(m *machine, s *shard.Step) (none struct{}, _ error) {
		id, epoch := marker.ProducerID(), marker.ProducerEpoch()
		if t := m.transactions[id]; raisesEpoch && t != nil && t.epoch == epoch && epoch != math.MaxInt16 {
			return none, wire.Errorf(kerr.InvalidProducerEpoch, "a marker in epoch %d cannot end the transaction that producer %d began in it", epoch, id)
		}
		if err := s.WriteBatch(marker); err != nil {
			return none, err
		}
		return none, m.applyMarker(marker)
	})
	return func(ctx context.Context) error {
		_, err := reply.Wait(ctx)
		return err
	}
}

func (m *machine) applyMarker(b wire.Batch) error {
	t := m.transactions[b.ProducerID()]
	if t == nil {
		return nil // which also covers markers that compaction has emptied
	}
	marker, err := b.Marker()
	if err != nil {
		return err
	}
	for id := range t.groups {
		if g := m.groups[id]; g != nil {
			g.offsets.EndTransaction(b.ProducerID(), marker.Commit)
		}
	}
	delete(m.transactions, b.ProducerID())
	return nil
}
