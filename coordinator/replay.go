package coordinator

import (
	"fmt"
	"time"

	"github.com/klamm-broker/klamm/coordinator/internal/classic"
	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/coordinator/internal/sharegroup"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/wire"
)

// replayed is a consumer or share group that is being read from the log.
type replayed interface {
	membership
	Replay(key record.RosterKey, value []byte) error
}

type rosterID struct {
	kind  record.Kind
	group string
}

// loading keeps consumer and share groups aside until the log's end, as only
// then is it known which kind of group an id names.
type loading struct {
	rosters map[rosterID]replayed
	classic map[string]bool // the groups whose classic record stands
}

func newLoading() *loading {
	return &loading{rosters: make(map[rosterID]replayed), classic: make(map[string]bool)}
}

// finishLoading removes what an interrupted change of kind has left behind.
func (m *machine) finishLoading(s *shard.Step) {
	for id, members := range m.loading.rosters {
		if m.loading.classic[id.group] {
			members.Resume(s)
			m.reportCleanup(id.group, members.Delete(s))
		} else {
			m.put(id.group, members)
		}
	}
	m.loading = nil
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
	return m.replayRoster(r)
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
	if b.IsTransactional() && b.ProducerID() >= 0 && r.Value != nil {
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
		members, err := classic.Load(id, m.coordinator.classicBroker(), r.Value)
		if err == nil {
			m.put(id, members)
			m.loading.classic[id] = true
		}
		return err
	}
	delete(m.loading.classic, id)
	// A tombstone ends the membership only; offsets have their own.
	if g := m.groups[id]; g != nil && !g.offsets.Empty() {
		g.members = m.newClassic(id, time.UnixMilli(r.Timestamp))
	} else {
		delete(m.groups, id)
	}
	return nil
}

func (m *machine) replayRoster(r wire.Record) error {
	key, ok, err := record.ReadRosterKey(r.Key)
	if !ok || err != nil {
		return err
	}
	id := rosterID{key.Kind, key.Group}
	members := m.loading.rosters[id]
	switch {
	case r.Value == nil && key.Part == record.EpochPart:
		// This is a group's last tombstone. Its offsets may have made a classic one.
		delete(m.loading.rosters, id)
		if g := m.groups[key.Group]; g != nil && g.offsets.Empty() && !m.loading.classic[key.Group] {
			delete(m.groups, key.Group)
		}
		return nil
	case members != nil:
	case r.Value == nil:
		return nil
	case key.Kind == record.Share:
		members = sharegroup.New(key.Group, m.coordinator.broker())
	default:
		members = m.newConsumer(key.Group)
	}
	m.loading.rosters[id] = members
	return members.Replay(key, r.Value)
}
