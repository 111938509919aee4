package coordinator

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/classic"
	"github.com/klamm-broker/klamm/coordinator/internal/offsets"
	"github.com/klamm-broker/klamm/internal/shard"
)

// membership is what offsets and administration need from any kind of group.
type membership interface {
	Summary() kmsg.ListGroupsResponseGroup
	// Resume starts the timers of a group that was replayed.
	Resume(s *shard.Step)

	AdmitCommit(s *shard.Step, req *kmsg.OffsetCommitRequest, entries []offsets.Entry) error
	AdmitTransactionalCommit(req *kmsg.TxnOffsetCommitRequest, entries []offsets.Entry) error
	CheckOffsetDelete() error
	Subscribes(topic string) bool
	Expiry() offsets.Expiry

	// Idle reports whether the group may go once it has no offsets.
	Idle() bool
	CheckDelete() error
	// Delete writes the membership's tombstones and stops its timers.
	Delete(s *shard.Step) error
}

// group keeps offsets apart from membership, so that they stay when the group
// changes its kind.
type group struct {
	members membership
	offsets offsets.Table
}

// machine holds the groups of one partition. Without groups it has no timer.
type machine struct {
	coordinator  *Coordinator
	groups       map[string]*group
	transactions map[int64]*openTransaction // by producer id
	expiry       *shard.Timer
	loading      *loading // nil once the log is replayed
}

// as returns the group with that id, if it is of that kind.
func as[G membership](m *machine, id string) (members G, ok bool) {
	if g := m.groups[id]; g != nil {
		members, ok = g.members.(G)
	}
	return members, ok
}

func (m *machine) newClassic(id string, now time.Time) *classic.Group {
	return classic.New(id, m.coordinator.classicBroker(), now)
}

// put sets a group's membership, and makes the group if it is new.
func (m *machine) put(id string, members membership) *group {
	if m.groups == nil {
		m.groups = make(map[string]*group)
		m.expiry = shard.NewTimer(m.expire)
	}
	g := m.groups[id]
	if g == nil {
		g = &group{offsets: offsets.NewTable(id)}
		m.groups[id] = g
	}
	g.members = members
	return g
}

// create is put for a step.
func (m *machine) create(s *shard.Step, id string, members membership) *group {
	g := m.put(id, members)
	m.planExpiry(s)
	return g
}

func (m *machine) delete(s *shard.Step, id string, g *group) error {
	if err := g.offsets.DeleteAll(s); err != nil {
		return err
	}
	if err := g.members.Delete(s); err != nil {
		return err
	}
	delete(m.groups, id)
	return nil
}

func (m *machine) planExpiry(s *shard.Step) {
	if len(m.groups) > 0 && !m.expiry.Running() {
		s.Start(m.expiry, m.coordinator.settings.Load().OffsetsRetentionCheckInterval)
	}
}

func (m *machine) expire(s *shard.Step) {
	retention := m.coordinator.settings.Load().OffsetsRetention
	for id, g := range m.groups {
		err := g.offsets.Expire(s, g.members.Expiry(), retention)
		if err == nil && g.offsets.Empty() && g.members.Idle() {
			err = m.delete(s, id, g)
		}
		m.reportCleanup(id, err)
	}
	m.planExpiry(s)
}

// Resume also catches up with topics deleted while the partition was not loaded.
func (m *machine) Resume(s *shard.Step) {
	m.finishLoading(s)
	for _, g := range m.groups {
		g.members.Resume(s)
	}
	m.DropDeletedTopics(s)
	m.planExpiry(s)
}

// DropDeletedTopics removes their offsets.
func (m *machine) DropDeletedTopics(s *shard.Step) {
	im := m.coordinator.image.Load()
	for id, g := range m.groups {
		m.reportCleanup(id, g.offsets.DropDeletedTopics(s, im))
	}
}

// reportCleanup logs a failure that has no client to hear of it.
func (m *machine) reportCleanup(id string, err error) {
	if err != nil {
		m.coordinator.logger.Warn("cannot remove a group's obsolete records", "group", id, "error", err)
	}
}
