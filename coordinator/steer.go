package coordinator

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/classic"
	"github.com/klamm-broker/klamm/coordinator/internal/consumer"
	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/coordinator/internal/roster"
	"github.com/klamm-broker/klamm/coordinator/internal/sharegroup"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/wire"
)

// Member names a member of any kind of group. Only a static one has an InstanceID.
type Member struct{ ID, InstanceID, ClientID string }

// Standing is how far a group of any kind has come.
type Standing struct {
	Share   bool // it is a share group
	Members []Member
	// State is as clients see it, but "Reconciling" for as long as a member lacks its final partitions.
	State string
	// Topics are those that the members subscribe to, as far as that is known.
	Topics []string
	// Offsets are the committed ones.
	Offsets map[metadata.PartitionID]int64
}

// inGroup runs a step on a group that exists.
func inGroup[T any](ctx context.Context, c *Coordinator, id string, step func(*group, *shard.Step) (T, error)) (T, error) {
	return shard.Call(c.shards.For(id), func(m *machine, s *shard.Step) (none T, _ error) {
		if g := m.groups[id]; g != nil {
			return step(g, s)
		}
		return none, wire.Errorf(kerr.GroupIDNotFound, "there is no group %.200q", id)
	}).Wait(ctx)
}

// roster is nil for a classic group.
func (g *group) roster() *roster.Roster {
	switch members := g.members.(type) {
	case *consumer.Group:
		return members.Roster
	case *sharegroup.Group:
		return members.Roster
	}
	return nil
}

func (g *group) list() (members []Member) {
	if r := g.roster(); r != nil {
		for _, m := range r.Members() {
			members = append(members, Member{m.ID, record.OrEmpty(m.InstanceID), m.ClientID})
		}
		return members
	}
	for _, m := range g.members.(*classic.Group).Describe().Members {
		members = append(members, Member{m.MemberID, record.OrEmpty(m.InstanceID), m.ClientID})
	}
	return members
}

// Standing describes a group of any kind. Its offsets change, and it becomes stable,
// only with a write to its partition, so a caller that waits need watch only that.
func (c *Coordinator) Standing(ctx context.Context, id string) (Standing, error) {
	const reconciling = "Reconciling"
	return inGroup(ctx, c, id, func(g *group, s *shard.Step) (Standing, error) {
		st := Standing{Members: g.list(), State: g.members.Summary().GroupState, Offsets: map[metadata.PartitionID]int64{}}
		_, st.Share = g.members.(*sharegroup.Group)
		for _, e := range g.offsets.Sorted() {
			st.Offsets[metadata.PartitionID{TopicID: e.Commit.TopicID, Index: e.Partition.Index}] = e.Commit.Offset
		}
		if members, ok := g.members.(*classic.Group); ok {
			if st.Topics = members.Topics(); members.HandsOver(c.image.Load()) {
				st.State = reconciling
			}
		} else if r := g.roster(); r.Len() > 0 {
			if err := r.FollowTopics(s); err != nil { // or a topic's growth would show only after a heartbeat
				return st, err
			}
			for topic := range r.Topics() {
				st.Topics = append(st.Topics, topic.Name)
			}
			if slices.Sort(st.Topics); r.Outdated() || slices.ContainsFunc(r.Members(), func(m *roster.Member) bool { return !r.Reconciled(m) }) {
				st.State = reconciling
			}
		}
		return st, nil
	})
}

// Rebalance makes a group rebalance. A classic group's members join again. In the
// other kinds, each member's partitions go to the next. A group without members
// gives UNKNOWN_MEMBER_ID.
func (c *Coordinator) Rebalance(ctx context.Context, id string) error {
	_, err := inGroup(ctx, c, id, func(g *group, s *shard.Step) (none struct{}, _ error) {
		if len(g.list()) == 0 {
			return none, wire.Errorf(kerr.UnknownMemberID, "group %.200q has no members", id)
		}
		if r := g.roster(); r != nil {
			return none, r.Rotate(s)
		}
		g.members.(*classic.Group).Rebalance(s)
		return none, nil
	})
	return err
}

// Expel removes the chosen members as if they had left, and returns how many.
// An id that a classic group has only given out counts as a member.
func (c *Coordinator) Expel(ctx context.Context, id string, chosen func(Member) bool) (int, error) {
	return inGroup(ctx, c, id, func(g *group, s *shard.Step) (int, error) {
		members := g.list()
		if old, ok := g.members.(*classic.Group); ok {
			for _, pending := range old.Pending() {
				members = append(members, Member{ID: pending})
			}
		}
		var errs []error
		for _, m := range members {
			if chosen(m) {
				errs = append(errs, g.expel(s, m.ID))
			}
		}
		return len(errs), errors.Join(errs...)
	})
}

// expel looks at the group's kind each time, since the loss of a member may change it.
func (g *group) expel(s *shard.Step, memberID string) error {
	leaver := []kmsg.LeaveGroupRequestMember{{MemberID: memberID}}
	switch members := g.members.(type) {
	case *sharegroup.Group:
		return members.Remove(s, members.Member(memberID))
	case *consumer.Group:
		return members.Classic().Leave(s, leaver)[0]
	case *classic.Group:
		// The loss of another member may have ended a rebalance that this one had not joined.
		_ = members.Leave(s, leaver)
	}
	return nil
}
