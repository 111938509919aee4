package consumer

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/classic"
	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/coordinator/internal/roster"
	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/incident"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/wire"
)

// Member epochs with a meaning of their own.
const (
	Joining = 0
	leaving = -1
	pausing = -2 // a static member that will come back keeps its partitions meanwhile
)

const unchangedTimeout = -1

// CheckHeartbeat finds the faults that do not depend on the group.
func CheckHeartbeat(req *kmsg.ConsumerGroupHeartbeatRequest, settings *config.Broker) error {
	blank := func(s *string) bool { return s != nil && strings.TrimSpace(*s) == "" }
	joining := req.MemberEpoch == Joining
	var fault string
	switch {
	case blank(&req.MemberID) && (req.Version >= 1 || req.MemberEpoch > 0 || req.MemberEpoch == leaving):
		fault = "the member id is empty"
	case blank(&req.Group):
		fault = "the group id is empty"
	case blank(req.InstanceID) || blank(req.RackID):
		fault = "an instance id or rack must be null rather than empty"
	case joining && req.RebalanceTimeoutMillis == unchangedTimeout:
		fault = "a joining member must give its rebalance timeout"
	case joining && (req.Topics == nil || len(req.Topics) > 0):
		fault = "a joining member must list its partitions as empty"
	case joining && req.SubscribedTopicNames == nil && req.SubscribedTopicRegex == nil:
		fault = "a joining member must subscribe to topics or to a pattern"
	case req.MemberEpoch == pausing && req.InstanceID == nil:
		fault = "only a static member can leave with epoch -2"
	case req.MemberEpoch < pausing:
		fault = "the member epoch is below -2"
	case req.ServerAssignor != nil && !slices.Contains(settings.ConsumerAssignors, *req.ServerAssignor):
		return wire.Errorf(kerr.UnsupportedAssignor, "there is no assignor %.100q; this broker has %s", *req.ServerAssignor, strings.Join(settings.ConsumerAssignors, " and "))
	default:
		return nil
	}
	return wire.Errorf(kerr.InvalidRequest, "%s", fault)
}

// CheckPattern finds the fault that is named last, after those of CheckUpgrade and CheckSender.
func CheckPattern(req *kmsg.ConsumerGroupHeartbeatRequest) error {
	if req.SubscribedTopicRegex == nil || req.MemberEpoch < 0 {
		return nil
	}
	return roster.CheckPattern(*req.SubscribedTopicRegex)
}

// Heartbeat serves a request that has passed CheckHeartbeat and CheckPattern.
func (g *Group) Heartbeat(s *shard.Step, client classic.Client, sight roster.Sight, req *kmsg.ConsumerGroupHeartbeatRequest) (*kmsg.ConsumerGroupHeartbeatResponse, error) {
	if req.MemberEpoch < 0 {
		return &kmsg.ConsumerGroupHeartbeatResponse{MemberID: &req.MemberID, MemberEpoch: req.MemberEpoch}, g.leave(s, req)
	}
	epoch := g.Epoch()
	resp, err := g.keepUp(s, client, sight, req)
	if err != nil && req.MemberEpoch == Joining {
		g.tryDowngrade(s, epoch) // The group may have been upgraded for this member alone.
	}
	return resp, err
}

func (g *Group) keepUp(s *shard.Step, client classic.Client, sight roster.Sight, req *kmsg.ConsumerGroupHeartbeatRequest) (*kmsg.ConsumerGroupHeartbeatResponse, error) {
	m, err := g.sender(s, req)
	if err != nil {
		return nil, err
	}
	wasClassic := m.Classic != nil
	m, resubscribed, err := g.Put(s, m.ID, updated(m.Profile, client, req))
	if err != nil {
		return nil, err
	}
	g.ExtendSession(s, m)
	if err := g.FollowSight(s, m, sight); err != nil {
		return nil, err
	}
	if err := g.advance(s); err != nil {
		return nil, err
	}
	before := m.Assigned
	changed, err := g.reconcile(s, m, reported(req.Topics), resubscribed)
	if err != nil {
		return nil, err
	}
	if m.Progress != record.Revoking {
		s.Stop(m.Deadline)
	} else if changed || wasClassic || !m.Deadline.Running() {
		m.StartDeadline(s)
	}
	resp := &kmsg.ConsumerGroupHeartbeatResponse{MemberID: new(m.ID), MemberEpoch: m.Epoch, HeartbeatIntervalMillis: g.HeartbeatMillis(m)}
	if isFull(req) || changed && !maps.Equal(before, m.Assigned) {
		resp.Assignment = new(kmsg.ConsumerGroupHeartbeatResponseAssignment)
		for _, t := range record.ByTopic(m.Assigned.Set()) {
			resp.Assignment.Topics = append(resp.Assignment.Topics, kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{TopicID: t.ID, Partitions: t.Indexes})
		}
	}
	return resp, nil
}

// isFull reports whether a request repeats all its fields, as a client does when it may have missed an answer.
func isFull(req *kmsg.ConsumerGroupHeartbeatRequest) bool {
	return req.RebalanceTimeoutMillis != unchangedTimeout && req.Topics != nil && (req.SubscribedTopicNames != nil || req.SubscribedTopicRegex != nil)
}

// CheckSender says why the member may not send this heartbeat, and changes nothing.
func (g *Group) CheckSender(req *kmsg.ConsumerGroupHeartbeatRequest) error {
	if err := g.checkRoom(req.MemberID, req.InstanceID); err != nil {
		return err
	}
	if req.MemberEpoch != Joining {
		m, err := g.find(req.MemberID, req.InstanceID)
		if err != nil {
			return err
		}
		return checkEpoch(m, req)
	}
	if old := g.Static(req.InstanceID); old != nil && old.Classic == nil && old.Epoch != pausing {
		return wire.Errorf(kerr.UnreleasedInstanceID, "member %q has not given up instance id %q", old.ID, *old.InstanceID)
	}
	return nil
}

// sender returns the member that a heartbeat is from. A new one is not in the roster yet.
func (g *Group) sender(s *shard.Step, req *kmsg.ConsumerGroupHeartbeatRequest) (*roster.Member, error) {
	if err := g.CheckSender(req); err != nil {
		return nil, err
	}
	id := req.MemberID
	if id == "" {
		id = newMemberID()
	}
	if old := g.Static(req.InstanceID); old != nil && req.MemberEpoch == Joining {
		return g.succeed(s, old, id)
	}
	return g.memberOrNew(id), nil
}

func (g *Group) memberOrNew(id string) *roster.Member {
	if m := g.Member(id); m != nil {
		return m
	}
	return &roster.Member{ID: id}
}

// checkEpoch allows the previous epoch, as the answer that raised it may have
// been lost, if the member claims nothing that is no longer its own.
func checkEpoch(m *roster.Member, req *kmsg.ConsumerGroupHeartbeatRequest) error {
	if req.MemberEpoch == m.Epoch || req.MemberEpoch < m.Epoch && req.MemberEpoch == m.PreviousEpoch && reported(req.Topics).within(m.Assigned) {
		return nil
	}
	return wire.Errorf(kerr.FencedMemberEpoch, "the member is at epoch %d, not %d; it must drop its partitions and join again", m.Epoch, req.MemberEpoch)
}

// updated lays the fields that a heartbeat sets over a profile.
func updated(p record.Profile, client classic.Client, req *kmsg.ConsumerGroupHeartbeatRequest) record.Profile {
	set := func(field, value *string) {
		if value != nil {
			*field = *value
		}
	}
	p.ClientID, p.ClientHost, p.Classic = client.ID, client.Host, nil
	p.InstanceID = cmp.Or(req.InstanceID, p.InstanceID)
	set(&p.Rack, req.RackID)
	set(&p.Pattern, req.SubscribedTopicRegex)
	set(&p.Assignor, req.ServerAssignor)
	if req.SubscribedTopicNames != nil {
		p.Topics = roster.TopicSet(req.SubscribedTopicNames)
	}
	if req.RebalanceTimeoutMillis != unchangedTimeout {
		p.RebalanceTimeoutMillis = req.RebalanceTimeoutMillis
	}
	return p
}

func reported(topics []kmsg.ConsumerGroupHeartbeatRequestTopic) claim {
	if topics == nil {
		return nil
	}
	owned := claim{}
	for _, t := range topics {
		for _, index := range t.Partitions {
			owned = append(owned, metadata.PartitionID{TopicID: t.TopicID, Index: index})
		}
	}
	return owned
}

func (g *Group) leave(s *shard.Step, req *kmsg.ConsumerGroupHeartbeatRequest) error {
	m, err := g.find(req.MemberID, req.InstanceID)
	if err != nil {
		return err
	}
	if req.MemberEpoch == leaving {
		g.blame(m, incident.Left, 0, nil)
		return g.remove(s, m)
	}
	// Its successor starts at epoch 0, and may commit for all that it inherits.
	paused := record.Current{Epoch: pausing, PreviousEpoch: m.PreviousEpoch, Assigned: make(record.Holding, len(m.Assigned))}
	for p := range m.Assigned {
		paused.Assigned[p] = 0
	}
	if err := g.SetCurrent(s, m, paused); err != nil {
		return err
	}
	s.Stop(m.Deadline)
	return nil
}

// newMemberID looks like the ids that clients make for themselves.
func newMemberID() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // never fails
	id[0] &= 0x7f           // A leading dash would read as a flag.
	return base64.RawURLEncoding.EncodeToString(id[:])
}
