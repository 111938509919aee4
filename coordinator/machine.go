package coordinator

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/classic"
	"github.com/klamm-broker/klamm/coordinator/internal/offsets"
	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/wire"
)

// membership is what offsets and administration need from any kind of group.
type membership interface {
	Summary() kmsg.ListGroupsResponseGroup
	// Resume starts the timers of a group that was replayed.
	Resume(s *shard.Step)

	AdmitCommit(s *shard.Step, memberID string, instanceID *string, generation int32) error
	AdmitTransactionalCommit(memberID string, instanceID *string, generation int32) error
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
}

// classic returns the group with that id if it is a classic one, or nil.
func (m *machine) classic(id string) *classic.Group {
	if g := m.groups[id]; g != nil {
		members, _ := g.members.(*classic.Group)
		return members
	}
	return nil
}

func (m *machine) newClassic(id string, now time.Time) *classic.Group {
	return classic.New(id, m.coordinator.settings.Load, now)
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
	for _, g := range m.groups {
		g.members.Resume(s)
	}
	m.Refresh(s)
	m.planExpiry(s)
}

// Refresh drops the offsets of deleted topics.
func (m *machine) Refresh(s *shard.Step) {
	im := m.coordinator.image.Load()
	for id, g := range m.groups {
		m.reportCleanup(id, g.offsets.DropDeletedTopics(s, im))
	}
}

// reportCleanup logs a failure that has no client to hear of it.
func (m *machine) reportCleanup(id string, err error) {
	if err != nil {
		m.coordinator.logger.Warn("Cannot remove a group's obsolete records", "group", id, "error", err)
	}
}

// Replay applies a stored batch.
func (m *machine) Replay(b wire.Batch) error {
	if b.IsControl() {
		return m.applyMarker(b)
	}
	for r, err := range b.Records() {
		if err == nil {
			err = m.replayRecord(b, r)
		}
		if err != nil {
			return fmt.Errorf("replaying the batch at offset %d: %w", b.BaseOffset(), err)
		}
	}
	return nil
}

// replayRecord skips records of unknown types, as Kafka does.
func (m *machine) replayRecord(b wire.Batch, r wire.Record) error {
	kind, err := record.TypeOf(r.Key)
	switch {
	case err != nil:
		return err
	case kind == record.Offset, kind == record.LegacyOffset:
		return m.replayOffset(b, r)
	case kind == record.ClassicGroup:
		return m.replayClassic(r)
	}
	return nil
}

func (m *machine) replayOffset(b wire.Batch, r wire.Record) error {
	id, partition, err := record.ReadOffsetKey(r.Key)
	if err != nil {
		return err
	}
	g := m.groups[id]
	if g == nil {
		if r.Value == nil {
			return nil
		}
		g = m.put(id, m.newClassic(id, time.UnixMilli(r.Timestamp)))
	}
	if b.IsTransactional() && r.Value != nil {
		m.notePending(b.ProducerID(), b.ProducerEpoch(), id)
		return g.offsets.ReplayPending(b.ProducerID(), partition, r.Value)
	}
	return g.offsets.Replay(partition, r.Value)
}

func (m *machine) replayClassic(r wire.Record) error {
	id, err := record.ReadGroupKey(r.Key)
	if err != nil {
		return err
	}
	if r.Value != nil {
		members, err := classic.Load(id, m.coordinator.settings.Load, r.Value)
		if err == nil {
			m.put(id, members)
		}
		return err
	}
	// A tombstone ends the membership only; offsets have their own.
	if g := m.groups[id]; g != nil && !g.offsets.Empty() {
		g.members = m.newClassic(id, time.UnixMilli(r.Timestamp))
	} else {
		delete(m.groups, id)
	}
	return nil
}
