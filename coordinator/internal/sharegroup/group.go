// Package sharegroup runs the membership of a share group (KIP-932). Members may
// share a partition, so each is simply told its latest target. The records of those
// partitions are handed out by their leaders, not here.
//
// A Group belongs to a shard's machine and takes no locks.
package sharegroup

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/classic"
	"github.com/klamm-broker/klamm/coordinator/internal/offsets"
	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/coordinator/internal/roster"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/wire"
)

// Member epochs with a meaning of their own.
const (
	Joining = 0
	leaving = -1
)

// Group is a share group.
type Group struct {
	*roster.Roster
	listed  []record.SharedTopic // by name
	claimed int32                // the epoch of the last claim, or more if that is not known
	holds   int                  // deletions of its state that are under way
}

// New returns an empty group.
func New(id string, broker roster.Broker) *Group {
	g := new(Group)
	g.Roster = roster.New(id, record.Share, broker, func(s *shard.Step, m *roster.Member) error { return g.Remove(s, m) })
	return g
}

// CheckHeartbeat finds the faults that do not depend on the group.
func CheckHeartbeat(req *kmsg.ShareGroupHeartbeatRequest) error {
	blank := func(s *string) bool { return s != nil && strings.TrimSpace(*s) == "" }
	var fault string
	switch {
	case blank(&req.MemberID):
		fault = "the member id is empty"
	case blank(&req.GroupID):
		fault = "the group id is empty"
	case blank(req.RackID):
		fault = "a rack must be null rather than empty"
	case req.MemberEpoch == Joining && len(req.SubscribedTopicNames) == 0:
		fault = "a joining member must subscribe to a topic"
	case req.MemberEpoch < leaving:
		fault = "the member epoch is below -1"
	default:
		return nil
	}
	return wire.Errorf(kerr.InvalidRequest, "%s", fault)
}

// Heartbeat serves a request that has passed CheckHeartbeat.
func (g *Group) Heartbeat(s *shard.Step, client classic.Client, req *kmsg.ShareGroupHeartbeatRequest) (*kmsg.ShareGroupHeartbeatResponse, error) {
	m, err := g.sender(req)
	if err != nil {
		return nil, err
	}
	if req.MemberEpoch == leaving {
		return &kmsg.ShareGroupHeartbeatResponse{MemberID: &req.MemberID, MemberEpoch: leaving}, g.Remove(s, m)
	}
	profile := m.Profile
	profile.ClientID, profile.ClientHost = client.ID, client.Host
	if req.RackID != nil {
		profile.Rack = *req.RackID
	}
	if req.SubscribedTopicNames != nil {
		profile.Topics = roster.TopicSet(req.SubscribedTopicNames)
	}
	m, resubscribed, err := g.Put(s, m.ID, profile)
	if err != nil {
		return nil, err
	}
	g.ExtendSession(s, m)
	changed, err := g.reconcile(s, m, resubscribed)
	if err != nil {
		return nil, err
	}
	resp := &kmsg.ShareGroupHeartbeatResponse{MemberID: &req.MemberID, MemberEpoch: m.Epoch, HeartbeatIntervalMillis: g.HeartbeatMillis(m)}
	if changed || req.SubscribedTopicNames != nil {
		resp.Assignment = new(kmsg.ShareGroupHeartbeatResponseAssignment)
		for _, t := range record.ByTopic(m.Assigned.Set()) {
			resp.Assignment.TopicPartitions = append(resp.Assignment.TopicPartitions, kmsg.ShareGroupHeartbeatResponseAssignmentTopicPartition{TopicID: t.ID, Partitions: t.Indexes})
		}
	}
	return resp, nil
}

// sender returns the member that a heartbeat is from. A new one is not in the roster yet.
func (g *Group) sender(req *kmsg.ShareGroupHeartbeatRequest) (*roster.Member, error) {
	epoch, limit := req.MemberEpoch, g.Settings().ShareGroupMaxSize
	switch m, err := g.Find(req.MemberID); {
	case err == nil && (epoch <= Joining || epoch == m.Epoch || epoch == m.PreviousEpoch):
		return m, nil
	case err == nil:
		return nil, wire.Errorf(kerr.FencedMemberEpoch, "the member is at epoch %d, not %d; it must join again", m.Epoch, epoch)
	case epoch != leaving && g.Len() >= limit:
		return nil, wire.Errorf(kerr.GroupMaxSizeReached, "group %q has the %d members that group.share.max.size allows", g.ID, limit)
	case epoch != Joining:
		return nil, err
	}
	return &roster.Member{ID: req.MemberID}, g.checkNotHeld()
}

// reconcile gives a member its latest target, and reports whether its partitions changed.
func (g *Group) reconcile(s *shard.Step, m *roster.Member, resubscribed bool) (changed bool, err error) {
	if err := g.FollowTopics(s); err != nil {
		return false, err
	}
	if g.Outdated() {
		if err := g.list(s, g.Topics(), true); err != nil {
			return false, err
		}
	}
	if err := g.Assign(s); err != nil || g.Reconciled(m) && !resubscribed {
		return false, err
	}
	if len(g.Added()) > 0 {
		return false, ErrAdded
	}
	wanted := g.Wanted(m)
	next := record.Current{Epoch: g.TargetEpoch(), PreviousEpoch: m.Epoch, Assigned: make(record.Holding, len(wanted))}
	for _, p := range wanted {
		next.Assigned[p] = next.Epoch
	}
	changed = !slices.Equal(wanted, m.Assigned.Set())
	return changed, g.SetCurrent(s, m, next)
}

func (g *Group) state() string {
	if g.Len() == 0 {
		return "Empty"
	}
	return "Stable"
}

// Summary is the group's entry in ListGroups.
func (g *Group) Summary() kmsg.ListGroupsResponseGroup {
	return kmsg.ListGroupsResponseGroup{Group: g.ID, ProtocolType: "share", GroupState: g.state(), GroupType: "share"}
}

// Describe is the group's entry in ShareGroupDescribe.
func (g *Group) Describe() kmsg.ShareGroupDescribeResponseGroup {
	d := kmsg.NewShareGroupDescribeResponseGroup()
	d.GroupID, d.GroupState, d.GroupEpoch, d.AssignmentEpoch, d.Assignor = g.ID, g.state(), g.Epoch(), g.TargetEpoch(), g.AssignorName()
	for _, m := range g.Members() {
		described := kmsg.ShareGroupDescribeResponseGroupMember{
			MemberID: m.ID, RackID: record.Nullable(m.Rack), MemberEpoch: m.Epoch,
			ClientID: m.ClientID, ClientHost: m.ClientHost, SubscribedTopicNames: m.Topics,
		}
		for name, t := range g.Named(m.Assigned.Set()) {
			described.Assignment.TopicPartitions = append(described.Assignment.TopicPartitions,
				kmsg.ShareGroupDescribeResponseGroupMemberAssignmentTopicPartition{TopicID: t.ID, Topic: name, Partitions: t.Indexes})
		}
		d.Members = append(d.Members, described)
	}
	return d
}

// AdmitCommit refuses, as a share group has no committed offsets.
func (g *Group) AdmitCommit(*shard.Step, *kmsg.OffsetCommitRequest, []offsets.Entry) error {
	return kerr.GroupIDNotFound
}

// AdmitTransactionalCommit refuses likewise.
func (g *Group) AdmitTransactionalCommit(*kmsg.TxnOffsetCommitRequest, []offsets.Entry) error {
	return kerr.GroupIDNotFound
}

// CheckOffsetDelete refuses likewise.
func (g *Group) CheckOffsetDelete() error { return kerr.GroupIDNotFound }

// Expiry has nothing to expire.
func (g *Group) Expiry() offsets.Expiry { return offsets.Expiry{} }

// Idle is false: the group's state in its partitions lasts until it is deleted.
func (g *Group) Idle() bool { return false }
