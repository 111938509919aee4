package store

import (
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/coordinator/share/internal/window"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/wire"
)

// trimDelay spaces out a busy partition's trims, each of which syncs a file.
const trimDelay = time.Second

// machine holds the states of one partition of the topic.
type machine struct {
	store   *Store
	entries map[Key]*entry
	records int // since all entries were last written whole
	trim    *shard.Timer
}

func (m *machine) Replay(b wire.Batch) error {
	if b.IsControl() {
		return nil
	}
	for r, err := range b.Records() {
		if err == nil {
			err = m.replay(r.Key, r.Value)
		}
		if err != nil {
			return fmt.Errorf("share state in the batch at offset %d: %w", b.BaseOffset(), err)
		}
	}
	return nil
}

func (m *machine) replay(key, value []byte) error {
	m.records++
	kind, k, err := decodeKey(key)
	if err != nil || kind != snapshotRecord && kind != updateRecord {
		return err
	}
	if value == nil {
		delete(m.entries, k)
		return nil
	}
	read, err := decodeValue(kind, value)
	if err != nil {
		return err
	}
	change := read.Progress
	if kind == snapshotRecord {
		read.Spans, m.entries[k] = nil, read
	}
	// An update whose snapshot was trimmed away is covered by a later snapshot.
	if e := m.entries[k]; e != nil {
		e.LeaderEpoch = max(e.LeaderEpoch, read.LeaderEpoch)
		e.Merge(change)
	}
	return nil
}

func (m *machine) Resume(s *shard.Step) {
	m.DropDeletedTopics(s)
	m.planTrim(s)
}

// DropDeletedTopics removes their states.
func (m *machine) DropDeletedTopics(s *shard.Step) {
	image := m.store.image.Load()
	for k := range m.entries {
		if image.TopicByID(k.ID.TopicID) == nil {
			_ = m.remove(s, k) // A tombstone is smaller than the snapshot that fitted.
		}
	}
}

func (m *machine) planTrim(s *shard.Step) {
	if !m.trim.Running() && m.records > m.store.settings.Load().ShareState.UpdatesPerSnapshot*max(1, len(m.entries)) {
		s.Start(m.trim, trimDelay)
	}
}

func (m *machine) write(s *shard.Step, r shard.Record) error {
	m.records++
	m.planTrim(s)
	return s.Write(r)
}

// snapshotAll makes every earlier record redundant.
func (m *machine) snapshotAll(s *shard.Step) error {
	m.records = 0
	s.Stop(m.trim)
	for k, e := range m.entries {
		e.snapshotEpoch++
		if err := s.Write(encodeSnapshot(k, e, s.Now().UnixMilli())); err != nil {
			return err
		}
	}
	return nil
}

func (m *machine) do(s *shard.Step, op Op, k Key, given State) (State, error) {
	e := m.entries[k]
	if err := m.check(op, k, given, e); err != nil {
		return State{}, err
	}
	var err error
	switch {
	case op == Initialize:
		return State{}, m.initialize(s, k, given, e)
	case e == nil:
		return State{Progress: window.Progress{Start: -1}}, nil
	case op == Delete:
		return State{}, m.remove(s, k)
	case op == Write:
		given.LeaderEpoch = e.LeaderEpoch // Only a read raises it.
		return State{}, m.update(s, k, *e, given)
	case op == Read && given.LeaderEpoch > e.LeaderEpoch:
		// From here on, the partition's earlier leaders can write no more.
		err = m.update(s, k, *e, State{LeaderEpoch: given.LeaderEpoch, Progress: window.Progress{Start: -1}})
	}
	return m.entries[k].State, err
}

func (m *machine) check(op Op, k Key, given State, e *entry) error {
	fromLeader, hasStateEpoch := op == Read || op == Write, op == Initialize || op == Write
	_, partition := m.store.image.Load().Partition(k.ID)
	switch {
	case k.ID.Index < 0 || fromLeader && given.LeaderEpoch < 0 || hasStateEpoch && given.StateEpoch < 0:
		return wire.Errorf(kerr.InvalidRequest, "a partition index or an epoch is negative")
	case slices.ContainsFunc(given.Spans, outOfRange):
		return wire.Errorf(kerr.InvalidRequest, "a state batch has an offset that no log can hold")
	case fromLeader && e == nil:
		return wire.Errorf(kerr.InvalidRequest, "the group's state for this partition is not initialized")
	case fromLeader && given.LeaderEpoch < e.LeaderEpoch:
		return kerr.FencedLeaderEpoch
	case hasStateEpoch && e != nil && given.StateEpoch < e.StateEpoch:
		return kerr.FencedStateEpoch
	case partition == nil:
		return kerr.UnknownTopicOrPartition
	}
	return nil
}

func outOfRange(s window.Span) bool { return s.First < 0 || s.Last >= window.MaxOffset }

func (m *machine) initialize(s *shard.Step, k Key, given State, old *entry) error {
	e := &entry{created: s.Now().UnixMilli()}
	e.StateEpoch, e.Start = given.StateEpoch, given.Start
	if old != nil {
		if old.StateEpoch == given.StateEpoch && given.Start < 0 {
			return nil // A late copy of a leader's first request must not undo its work.
		}
		e.snapshotEpoch, e.LeaderEpoch = old.snapshotEpoch+1, old.LeaderEpoch
	}
	err := m.write(s, encodeSnapshot(k, e, e.created))
	if err == nil {
		m.entries[k] = e
	}
	return err
}

// update replaces the entry with a changed copy, since answers share its spans.
func (m *machine) update(s *shard.Step, k Key, e entry, change State) error {
	if err := s.CheckSize(len(change.Spans) * spanSize); err != nil {
		return err
	}
	e.LeaderEpoch, e.Spans = change.LeaderEpoch, slices.Clone(e.Spans)
	e.Merge(change.Progress)
	err := m.write(s, encodeUpdate(k, &e, change.Spans))
	if err == nil {
		m.entries[k] = &e
	}
	return err
}

func (m *machine) remove(s *shard.Step, k Key) error {
	err := m.write(s, shard.Record{Key: encodeKey(snapshotRecord, k)})
	if err == nil {
		delete(m.entries, k)
	}
	return err
}
