// Package roster holds what consumer groups and share groups have in common:
// members with subscriptions and sessions, a group epoch that rises whenever the
// assignment may have to change, and the target assignment computed for an epoch.
// How a member gets from what it holds to its target is left to the kind of group.
//
// A Roster belongs to a shard's machine and takes no locks. Its records may span
// several batches, of which a failover may keep only the first, so they are
// written in an order in which every prefix is a sound state.
package roster

import (
	"cmp"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/coordinator/internal/assign"
	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/incident"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/order"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/wire"
)

// Broker gives a group the present state of the broker.
type Broker struct {
	Image    func() *metadata.Image
	Settings func() *config.Broker
	// ChecksACLs gives each member with a pattern a Sight.
	ChecksACLs bool
	Rebalanced func(incident.Rebalance)
}

// Member is a member of a group. Only its Roster changes it.
type Member struct {
	ID string
	record.Profile
	record.Current
	Target assign.Set
	Joined time.Time // zero if it was loaded

	// Either timer evicts the member. Deadline is for a step that it owes the group.
	Session, Deadline *shard.Timer

	sighting sighting
}

// Roster is the members and the assignment of one group.
type Roster struct {
	ID string
	Broker
	kind  record.Kind
	evict func(*shard.Step, *Member) error

	epoch       record.Epoch
	targetEpoch record.Epoch
	members     map[string]*Member

	// Indexes over the members.
	static        map[string]*Member
	holders       map[metadata.PartitionID]int // assigned or being revoked; only in consumer groups
	assignors     map[string]int               // the members that ask for each
	protocols     map[string]int               // the classic members that offer each
	classicLen    int
	subscriptions subscriptions
	followed      int32 // the epoch at the last FollowTopics
	turn          int   // how many members further on each one's partitions are to go, at the next Assign
}

// firstEpoch is that of a group that never had a subscriber. A member's epoch 0 means "joining".
const firstEpoch = 1

// New returns a roster without members, and writes nothing. evict is called
// when a member's time is up, and must remove it or fail.
func New(id string, kind record.Kind, broker Broker, evict func(*shard.Step, *Member) error) *Roster {
	return &Roster{
		ID: id, Broker: broker, kind: kind, evict: evict,
		epoch: record.Epoch{Number: firstEpoch}, targetEpoch: record.Epoch{Number: firstEpoch},
		members:       make(map[string]*Member),
		static:        make(map[string]*Member),
		holders:       make(map[metadata.PartitionID]int),
		assignors:     make(map[string]int),
		protocols:     make(map[string]int),
		subscriptions: subscriptions{names: make(map[string]int), patterns: make(map[string]*pattern)},
	}
}

// Epoch returns the group's epoch.
func (r *Roster) Epoch() int32 { return r.epoch.Number }

// TargetEpoch returns the epoch that the members' targets were computed for.
func (r *Roster) TargetEpoch() int32 { return r.targetEpoch.Number }

// Outdated reports whether the targets are to be computed anew.
func (r *Roster) Outdated() bool { return r.Epoch() > r.TargetEpoch() }

// Len returns the number of members.
func (r *Roster) Len() int { return len(r.members) }

// ClassicLen returns the number of members that speak the classic protocol.
func (r *Roster) ClassicLen() int { return r.classicLen }

// OfferedByAll reports whether every classic member offers a protocol.
func (r *Roster) OfferedByAll(protocol string) bool { return r.protocols[protocol] == r.classicLen }

// Member returns the member with that id, or nil.
func (r *Roster) Member(id string) *Member { return r.members[id] }

// Find is Member with an error for the client.
func (r *Roster) Find(id string) (*Member, error) {
	if m := r.members[id]; m != nil {
		return m, nil
	}
	return nil, wire.Errorf(kerr.UnknownMemberID, "group %q has no member %q", r.ID, id)
}

// Static returns the member with that instance id, or nil.
func (r *Roster) Static(instanceID *string) *Member {
	if instanceID == nil {
		return nil
	}
	return r.static[*instanceID]
}

// Members returns the members: static ones by instance id, and then the others by id.
func (r *Roster) Members() []*Member {
	return order.Sorted(maps.Values(r.members), func(a, b *Member) int {
		switch {
		case a.InstanceID != nil && b.InstanceID != nil:
			return cmp.Compare(*a.InstanceID, *b.InstanceID)
		case a.InstanceID != nil:
			return -1
		case b.InstanceID != nil:
			return 1
		}
		return cmp.Compare(a.ID, b.ID)
	})
}

// Holders returns how many members have a partition, or have yet to give it up.
func (r *Roster) Holders(p metadata.PartitionID) int { return r.holders[p] }

// Pace returns the group's timing.
func (r *Roster) Pace() config.Pace {
	settings := r.Settings().Group(r.Image().GroupConfigs(r.ID))
	if r.kind == record.Share {
		return settings.Share
	}
	return settings.Consumer
}

// ExtendSession gives a member a full session from now.
func (r *Roster) ExtendSession(s *shard.Step, m *Member) {
	s.Start(m.Session, r.SessionTimeout(m))
}

// SessionTimeout returns how long a member may be silent.
func (r *Roster) SessionTimeout(m *Member) time.Duration {
	if m.Classic != nil {
		return time.Duration(m.Classic.SessionTimeoutMillis) * time.Millisecond
	}
	return r.Pace().SessionTimeout
}

// eagerInterval is the most time between the heartbeats of a member that may be about to gain partitions.
const eagerInterval = 500 * time.Millisecond

// HeartbeatMillis returns when a member is to call again.
func (r *Roster) HeartbeatMillis(m *Member) int32 {
	interval := r.Pace().HeartbeatInterval
	if r.Outdated() || m.Progress == record.Awaiting {
		interval = min(interval, eagerInterval)
	}
	return int32(interval.Milliseconds())
}

// CheckDelete says why the group cannot be deleted, or returns nil.
func (r *Roster) CheckDelete() error {
	if r.Len() > 0 {
		return wire.Errorf(kerr.NonEmptyGroup, "group %q still has members", r.ID)
	}
	return nil
}

// add indexes a member, and gives it its timers.
func (r *Roster) add(m *Member) {
	timeUp := func(s *shard.Step) {
		if r.evict(s, m) != nil {
			r.ExtendSession(s, m) // Its tombstones did not fit a batch; the limit may be raised.
		}
	}
	m.Session, m.Deadline = shard.NewTimer(timeUp), shard.NewTimer(timeUp)
	r.members[m.ID] = m
	r.countProfile(m, &m.Profile, 1)
	r.countHoldings(m, 1)
}

func (r *Roster) drop(s *shard.Step, m *Member) {
	s.Stop(m.Session)
	s.Stop(m.Deadline)
	delete(r.members, m.ID)
	r.countProfile(m, &m.Profile, -1)
	r.countHoldings(m, -1)
}

func (r *Roster) countProfile(m *Member, p *record.Profile, delta int) {
	r.subscriptions.count(p, delta)
	count(r.assignors, p.Assignor, delta)
	if p.Classic != nil {
		r.classicLen += delta
		for _, protocol := range p.Classic.Protocols {
			count(r.protocols, protocol.Name, delta)
		}
	}
	switch {
	case p.InstanceID == nil:
	case delta < 0:
		delete(r.static, *p.InstanceID)
	default:
		r.static[*p.InstanceID] = m
	}
}

func (r *Roster) countHoldings(m *Member, delta int) {
	if r.kind == record.Share {
		return
	}
	for _, holding := range []record.Holding{m.Assigned, m.Revoked} {
		for p := range holding {
			count(r.holders, p, delta)
		}
	}
}

func count[K comparable](counts map[K]int, key K, delta int) {
	if counts[key] += delta; counts[key] == 0 {
		delete(counts, key)
	}
}
