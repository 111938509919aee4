package consumer

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/offsets"
	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/coordinator/internal/roster"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard"
)

// firstVersionWithMemberEpoch is OffsetCommit's.
const firstVersionWithMemberEpoch = 9

// AdmitCommit says why a client may not commit these offsets, or returns nil.
func (g *Group) AdmitCommit(_ *shard.Step, req *kmsg.OffsetCommitRequest, entries []offsets.Entry) error {
	if m := g.Member(req.MemberID); m != nil && m.Classic == nil && req.Version < firstVersionWithMemberEpoch {
		return kerr.UnsupportedVersion
	}
	return g.admit(req.MemberID, req.Generation, entries)
}

// AdmitTransactionalCommit is AdmitCommit for a producer, which need not name a member.
func (g *Group) AdmitTransactionalCommit(req *kmsg.TxnOffsetCommitRequest, entries []offsets.Entry) error {
	if req.Generation == -1 && req.MemberID == "" && req.InstanceID == nil {
		return nil
	}
	return g.admit(req.MemberID, req.Generation, entries)
}

// admit allows an older epoch for partitions that the member has held ever since.
func (g *Group) admit(memberID string, epoch int32, entries []offsets.Entry) error {
	if epoch < 0 && g.Len() == 0 {
		return nil
	}
	m, err := g.Find(memberID)
	switch {
	case err != nil || epoch == m.Epoch:
		return err
	case epoch > m.Epoch:
		return wrongEpoch(m)
	}
	for _, e := range entries {
		p := metadata.PartitionID{TopicID: e.Commit.TopicID, Index: e.Partition.Index}
		since, held := m.Assigned[p]
		if !held {
			since, held = m.Revoked[p]
		}
		if !held || epoch < since {
			return wrongEpoch(m)
		}
	}
	return nil
}

// AdmitFetch says why a client may not read the offsets, or returns nil. Tools name no member.
func (g *Group) AdmitFetch(memberID *string, epoch int32) error {
	if memberID == nil && epoch < 0 {
		return nil
	}
	m, err := g.Find(record.OrEmpty(memberID))
	if err == nil && epoch != m.Epoch {
		return wrongEpoch(m)
	}
	return err
}

func wrongEpoch(m *roster.Member) error {
	if m.Classic != nil {
		return kerr.IllegalGeneration
	}
	return kerr.StaleMemberEpoch
}

// CheckOffsetDelete never refuses, as the group knows all its topics.
func (g *Group) CheckOffsetDelete() error { return nil }

// Expiry counts retention from each commit, in topics that no member subscribes to.
func (g *Group) Expiry() offsets.Expiry {
	return offsets.Expiry{Unused: func(topic string) bool { return !g.Subscribes(topic) }}
}

// Idle reports whether the group has no members.
func (g *Group) Idle() bool { return g.Len() == 0 }
