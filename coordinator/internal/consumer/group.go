// Package consumer runs a group on the ConsumerGroupHeartbeat protocol (KIP-848).
// The broker computes a target for each member, and each moves towards its own
// without waiting for the rest. A member is given a partition only after its last
// holder has confirmed giving it up or has been removed, so it never has two owners.
//
// Members that speak JoinGroup and SyncGroup are served too, so that an
// application can change its protocol one process at a time.
//
// A Group belongs to a shard's machine and takes no locks.
package consumer

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/assign"
	"github.com/klamm-broker/klamm/coordinator/internal/classic"
	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/coordinator/internal/roster"
	"github.com/klamm-broker/klamm/internal/incident"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/wire"
)

const protocolType = "consumer"

// Group is a consumer group.
type Group struct {
	*roster.Roster
	downgraded func(*classic.Group)
}

// New returns an empty group. downgraded is given the group that takes its place
// when only classic members are left.
func New(id string, broker roster.Broker, downgraded func(*classic.Group)) *Group {
	g := &Group{downgraded: downgraded}
	g.Roster = roster.New(id, record.Consumer, broker, g.evict)
	return g
}

func (g *Group) evict(s *shard.Step, m *roster.Member) error {
	if m.Session.Running() { // So it was the other timer.
		g.blame(m, incident.Late, time.Duration(m.RebalanceTimeoutMillis)*time.Millisecond, nil)
	} else {
		g.blame(m, incident.Silent, g.SessionTimeout(m), nil)
	}
	return g.remove(s, m)
}

// blame reports a member, before it is removed, as the cause of a rebalance.
func (g *Group) blame(m *roster.Member, kind incident.Kind, timeout time.Duration, reason *string) {
	g.Rebalanced(incident.Rebalance{
		Kind: kind, Group: g.ID, Member: m.ID, Reason: record.OrEmpty(reason), Timeout: timeout,
		ClientID: m.ClientID, Host: m.ClientHost, Joined: m.Joined, Alone: g.Len() == 1,
	})
}

func (g *Group) remove(s *shard.Step, m *roster.Member) error {
	epoch := g.Epoch()
	err := g.Remove(s, m)
	g.tryDowngrade(s, epoch)
	return err
}

// find returns the member that a request claims to come from.
func (g *Group) find(memberID string, instanceID *string) (*roster.Member, error) {
	if instanceID == nil {
		return g.Find(memberID)
	}
	switch m := g.Static(instanceID); {
	case m == nil:
		return nil, wire.Errorf(kerr.UnknownMemberID, "group %q has no instance %q", g.ID, *instanceID)
	case m.ID != memberID:
		return nil, wire.Errorf(kerr.FencedInstanceID, "instance %q is now member %q", *instanceID, m.ID)
	default:
		return m, nil
	}
}

func (g *Group) checkRoom(memberID string, instanceID *string) error {
	limit := g.Settings().ConsumerGroupMaxSize
	if g.Len() < limit || g.Member(memberID) != nil || g.Static(instanceID) != nil {
		return nil
	}
	return wire.Errorf(kerr.GroupMaxSizeReached, "group %q has the %d members that group.consumer.max.size allows", g.ID, limit)
}

// succeed gives a static member's place to the member with that id.
func (g *Group) succeed(s *shard.Step, old *roster.Member, id string) (*roster.Member, error) {
	if other := g.Member(id); other != nil && other != old {
		return nil, wire.Errorf(kerr.FencedInstanceID, "member %q is in the group already, and is not instance %q", id, *old.InstanceID)
	}
	return g.Replace(s, old, id)
}

// advance brings the targets up to date, as far as the assignment interval allows.
func (g *Group) advance(s *shard.Step) error {
	if err := g.FollowTopics(s); err != nil {
		return err
	}
	return g.Assign(s)
}

// state is the group's phase, named as clients see it.
func (g *Group) state() string {
	switch {
	case g.Len() == 0:
		return "Empty"
	case g.Outdated():
		return "Assigning"
	case !g.settled():
		return "Reconciling"
	}
	return "Stable"
}

func (g *Group) settled() bool {
	return !g.Outdated() && !slices.ContainsFunc(g.Members(), func(m *roster.Member) bool { return !g.Reconciled(m) })
}

// Summary is the group's entry in ListGroups.
func (g *Group) Summary() kmsg.ListGroupsResponseGroup {
	return kmsg.ListGroupsResponseGroup{Group: g.ID, ProtocolType: protocolType, GroupState: g.state(), GroupType: "consumer"}
}

// Describe is the group's entry in ConsumerGroupDescribe.
func (g *Group) Describe() kmsg.ConsumerGroupDescribeResponseGroup {
	const classicMember, consumerMember = 0, 1
	d := kmsg.NewConsumerGroupDescribeResponseGroup()
	d.Group, d.State, d.Epoch, d.AssignmentEpoch, d.AssignorName = g.ID, g.state(), g.Epoch(), g.TargetEpoch(), g.AssignorName()
	for _, m := range g.Members() {
		held := make(record.Holding) // A member holds a partition until it confirms giving it up.
		maps.Copy(held, m.Assigned)
		maps.Copy(held, m.Revoked)
		described := kmsg.ConsumerGroupDescribeResponseGroupMember{
			MemberID: m.ID, InstanceID: m.InstanceID, RackID: record.Nullable(m.Rack), MemberEpoch: m.Epoch,
			ClientID: m.ClientID, ClientHost: m.ClientHost, SubscribedTopics: m.Topics, SubscribedTopicRegex: new(m.Pattern),
			Assignment: g.describeSet(held.Set()), TargetAssignment: g.describeSet(m.Target), MemberType: consumerMember,
		}
		if m.Classic != nil {
			described.MemberType = classicMember
		}
		d.Members = append(d.Members, described)
	}
	return d
}

func (g *Group) describeSet(set assign.Set) (a kmsg.Assignment) {
	for name, t := range g.Named(set) {
		a.TopicPartitions = append(a.TopicPartitions, kmsg.AssignmentTopicPartition{TopicID: t.ID, Topic: name, Partitions: t.Indexes})
	}
	return a
}
