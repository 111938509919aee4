// Package classic runs a group on the JoinGroup and SyncGroup protocol. The
// members' leader computes assignments, so protocol types, and eager and
// cooperative rebalancing, all look the same from here.
//
// A Group belongs to a shard's machine and takes no locks. It keeps the byte
// fields of the requests it is given, and never changes them.
package classic

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/incident"
	"github.com/klamm-broker/klamm/internal/order"
	"github.com/klamm-broker/klamm/internal/shard"
)

// state is a group's phase, named as clients see it.
type state string

const (
	empty      state = "Empty"
	preparing  state = "PreparingRebalance"  // gathering joins
	completing state = "CompletingRebalance" // waiting for the leader's assignment
	stable     state = "Stable"
)

// Group is a classic group. One that has never had a member only holds offsets.
type Group struct {
	id         string
	settings   func() *config.Broker
	rebalanced func(incident.Rebalance)

	state        state
	since        time.Time // of the state; zero if a stored group did not say
	generation   int32
	protocolType string // "" until a member joins
	protocol     string
	leader       *member
	topics       map[string]struct{} // the generation's subscriptions; nil if unknown

	members     map[string]*member
	static      map[string]*member      // by instance id
	pending     map[string]*shard.Timer // ids given out and not yet joined with
	offered     map[string]int          // how many members offer each protocol
	admitted    uint64                  // members ever added
	joining     int                     // members with a parked join
	sameMembers bool                    // none has come or gone since a rejoin last began a rebalance
	unsynced    int                     // members that owe this generation a sync

	deadline *shard.Timer // of the joins while preparing, and then of the syncs
	delay    *initialDelay
}

// New returns an empty group.
func New(id string, broker Broker, now time.Time) *Group {
	return &Group{id: id, settings: broker.Settings, rebalanced: broker.Rebalanced, state: empty, since: now}
}

// prepareForMembers allocates what groups that only hold offsets never need.
func (g *Group) prepareForMembers() {
	if g.members == nil {
		g.members = make(map[string]*member)
		g.static = make(map[string]*member)
		g.pending = make(map[string]*shard.Timer)
		g.offered = make(map[string]int)
		g.deadline = shard.NewTimer(g.deadlinePassed)
	}
}

func (g *Group) enter(s *shard.Step, next state) {
	g.state, g.since = next, s.Now()
}

// ordered returns the members, the longest-standing first.
func (g *Group) ordered() []*member {
	return order.Sorted(maps.Values(g.members), func(a, b *member) int { return cmp.Compare(a.number, b.number) })
}

// find returns the member that a request claims to come from.
func (g *Group) find(memberID string, instanceID *string) (*member, error) {
	m := g.members[memberID]
	if instanceID != nil {
		m = g.static[*instanceID]
	}
	switch {
	case m == nil:
		return nil, kerr.UnknownMemberID
	case m.id != memberID:
		return nil, kerr.FencedInstanceID
	}
	return m, nil
}

// findCurrent is find for a request that must be of this generation.
func (g *Group) findCurrent(memberID string, instanceID *string, generation int32) (*member, error) {
	m, err := g.find(memberID, instanceID)
	if err == nil && generation != g.generation {
		return nil, kerr.IllegalGeneration
	}
	return m, err
}

// Heartbeat extends a member's session, and tells it of a rebalance.
func (g *Group) Heartbeat(s *shard.Step, req *kmsg.HeartbeatRequest) error {
	m, err := g.findCurrent(req.MemberID, req.InstanceID, req.Generation)
	if err != nil {
		return err
	}
	m.extendSession(s)
	if g.state == preparing {
		return kerr.RebalanceInProgress
	}
	return nil
}

// Leave removes members and returns each one's outcome. A static member may be
// named by its instance id alone.
func (g *Group) Leave(s *shard.Step, leavers []kmsg.LeaveGroupRequestMember) []error {
	errs := make([]error, len(leavers))
	for i, l := range leavers {
		errs[i] = g.leave(s, l.MemberID, l.InstanceID, l.Reason)
	}
	if slices.Contains(errs, nil) && g.state != empty {
		g.Rebalance(s)
	}
	return errs
}

func (g *Group) leave(s *shard.Step, memberID string, instanceID, reason *string) error {
	if g.dropPending(s, memberID) {
		return nil
	}
	if memberID == "" && instanceID != nil && g.static[*instanceID] != nil {
		memberID = g.static[*instanceID].id
	}
	m, err := g.find(memberID, instanceID)
	if err == nil {
		g.blame(m, incident.Left, reason)
		g.remove(s, m)
	}
	return err
}

// Summary is the group's entry in ListGroups.
func (g *Group) Summary() kmsg.ListGroupsResponseGroup {
	return kmsg.ListGroupsResponseGroup{Group: g.id, ProtocolType: g.protocolType, GroupState: string(g.state), GroupType: "classic"}
}

// Describe is the group's entry in DescribeGroups. It shows the protocol and
// the members' metadata only while the group is stable.
func (g *Group) Describe() kmsg.DescribeGroupsResponseGroup {
	d := kmsg.NewDescribeGroupsResponseGroup()
	d.Group, d.State, d.ProtocolType = g.id, string(g.state), g.protocolType
	if g.state == stable {
		d.Protocol = g.protocol
	}
	for _, m := range g.ordered() {
		described := kmsg.DescribeGroupsResponseGroupMember{
			MemberID:         m.id,
			InstanceID:       m.instanceID,
			ClientID:         m.client.ID,
			ClientHost:       m.client.Host,
			MemberAssignment: m.describedAssignment(),
		}
		if g.state == stable {
			described.ProtocolMetadata = m.metadata(g.protocol)
		}
		d.Members = append(d.Members, described)
	}
	return d
}
