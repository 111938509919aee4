package txn

import (
	"fmt"
	"time"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/wire"
)

const (
	// decisionBytes is more than a batch's header, a record's framing and the fields
	// that a decision adds, so that an open transaction can always be decided.
	decisionBytes = 160
	// rewriteDelay is the pause after the topic's limit has refused a record that
	// no client asked for.
	rewriteDelay = 10 * time.Second
)

// machine holds the transactional ids of one partition.
type machine struct {
	coordinator *Coordinator
	epoch       int32 // the partition's leader epoch, which markers carry
	entries     map[string]*entry
}

type entry struct {
	state
	// timer aborts an open transaction, and expires an idle id.
	timer *shard.Timer
	// finished is closed when a decided transaction is worth another look.
	finished <-chan struct{}
}

// Replay applies a stored batch.
func (m *machine) Replay(b wire.Batch) error {
	if b.IsControl() {
		return nil
	}
	for r, err := range b.Records() {
		if err == nil {
			err = m.replayRecord(r)
		}
		if err != nil {
			return fmt.Errorf("replaying the batch at offset %d: %w", b.BaseOffset(), err)
		}
	}
	return nil
}

func (m *machine) replayRecord(r wire.Record) error {
	id, known, err := decodeKey(r.Key)
	switch {
	case !known || err != nil:
	case r.Value == nil:
		delete(m.entries, id)
	default:
		m.entry(id).state, err = decodeState(r.Value)
	}
	return err
}

// entry returns the entry of an id, made if need be.
func (m *machine) entry(id string) *entry {
	if m.entries == nil {
		m.entries = make(map[string]*entry)
	}
	e := m.entries[id]
	if e == nil {
		e = &entry{timer: shard.NewTimer(func(s *shard.Step) { m.lapse(s, id) })}
		m.entries[id] = e
	}
	return e
}

// Resume restarts the timers, and finishes what was decided. The wall clock only
// shortens a wait here; after that, timers run on the monotonic one.
func (m *machine) Resume(s *shard.Step) {
	for id, e := range m.entries {
		since := e.updatedAt
		if e.status == ongoing {
			since = e.startedAt
		}
		m.watch(s, id, e, max(0, s.Now().Sub(time.UnixMilli(since))))
	}
}

// DropDeletedTopics has nothing to do: markers look partitions up when they are sent.
func (m *machine) DropDeletedTopics(*shard.Step) {}

// watch starts what leads out of a state that began some time ago.
func (m *machine) watch(s *shard.Step, id string, e *entry, elapsed time.Duration) {
	switch {
	case e.decided():
		s.Stop(e.timer)
		e.finished = m.coordinator.startFinishing(m, id, e.state)
	case e.status == ongoing:
		s.Start(e.timer, time.Duration(e.timeout)*time.Millisecond-elapsed)
	default:
		s.Start(e.timer, m.coordinator.settings.Load().TransactionalIDExpiration-elapsed)
	}
}

func (m *machine) level() int16 {
	return m.coordinator.image.Load().Feature(metadata.TransactionVersion)
}

func (m *machine) store(s *shard.Step, id string, next state) error {
	next.updatedAt = s.Now().UnixMilli()
	r := shard.Record{Key: encodeKey(id), Value: next.encode(m.level())}
	if next.status == ongoing {
		if err := s.CheckSize(len(r.Key) + len(r.Value) + decisionBytes); err != nil {
			return err
		}
	}
	if err := s.Write(r); err != nil {
		return err
	}
	e := m.entry(id)
	staysOpen := e.status == ongoing && next.status == ongoing
	e.state = next
	if !staysOpen {
		m.watch(s, id, e, 0)
	}
	return nil
}

// verdict is the state that a rule left, or what to wait for before trying it again.
type verdict struct {
	state
	await <-chan struct{}
}

// apply refuses at once what the completion of a decided transaction would refuse.
func (m *machine) apply(s *shard.Step, id string, spareID int64, r rule) (verdict, error) {
	e, next := m.entries[id], unknown()
	if e != nil {
		next = e.completed()
	}
	changed, err := r(&next, input{now: s.Now().UnixMilli(), level: m.level(), spareID: spareID})
	switch {
	case err != nil:
		return verdict{}, err
	case e != nil && e.decided():
		return verdict{await: e.finished}, nil
	case changed:
		err = m.store(s, id, next)
	}
	return verdict{state: next}, err
}

// lapse is an entry's timer.
func (m *machine) lapse(s *shard.Step, id string) {
	e := m.entries[id]
	var err error
	if next := e.state; next.status == ongoing {
		next.fence(m.level())
		if err = m.store(s, id, next); err == nil {
			m.coordinator.options.Logger.Info("aborting a transaction that timed out", "transactional_id", id, "timeout_ms", next.timeout)
		}
	} else if err = s.Write(shard.Record{Key: encodeKey(id)}); err == nil {
		delete(m.entries, id)
	}
	if err != nil {
		m.coordinator.options.Logger.Warn("cannot record that a transactional id's time is up", "transactional_id", id, "error", err)
		s.Start(e.timer, rewriteDelay)
	}
}
