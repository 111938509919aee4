package quorum

import (
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/klamm-broker/klamm/wire"
)

const (
	// snapshotEntries bounds the entries between snapshots, whatever their
	// size, and with them the memory in use and the time that a start takes.
	snapshotEntries = 4096
	// trailingEntries outlast a snapshot in memory, to spare members that are
	// only a little behind from being sent it.
	trailingEntries = 64
)

// store is Raft's log: all of it in memory, and on disk as of the last flush.
type store struct {
	*raft.MemoryStorage
	wal     *wal
	hard    *raftpb.HardState
	capture func() *raftpb.Snapshot // the state machine as it is now

	// What the next flush must write:
	dirty     bool
	rewrite   bool
	snapshot  *raftpb.Snapshot
	firstNew  uint64 // the lowest index that changed; 0 if none did
	snapIndex uint64 // of the newest snapshot
}

// load replays the file's frames, and returns their snapshot if there is one.
func (s *store) load(frames []*raftpb.Message) (*raftpb.Snapshot, error) {
	if len(frames) == 0 {
		s.dirty, s.rewrite = true, true
		return nil, nil
	}
	for _, frame := range frames {
		hard := &raftpb.HardState{Term: frame.Term, Vote: frame.Vote, Commit: frame.Commit}
		if err := s.save(hard, frame.GetSnapshot(), frame.GetEntries()); err != nil {
			return nil, err
		}
	}
	snapshot := s.snapshot
	s.markClean()
	return snapshot, nil
}

// save changes the log in memory. Any argument may be empty.
func (s *store) save(hard *raftpb.HardState, snapshot *raftpb.Snapshot, entries []*raftpb.Entry) error {
	if !raft.IsEmptySnap(snapshot) {
		if err := s.ApplySnapshot(&raftpb.Snapshot{Metadata: snapshot.GetMetadata()}); err != nil {
			return err
		}
		s.startFrom(snapshot)
	}
	if len(entries) > 0 {
		if err := s.Append(entries); err != nil {
			return err
		}
		if first := entries[0].GetIndex(); s.firstNew == 0 || first < s.firstNew {
			s.firstNew = first
		}
		s.dirty = true
	}
	if raft.IsEmptyHardState(hard) {
		return nil
	}
	// A commit index alone can be learnt again, and waits for the next write.
	s.dirty = s.dirty || raft.MustSync(hard, s.hard, 0)
	s.hard = hard
	return s.SetHardState(hard)
}

func (s *store) startFrom(snapshot *raftpb.Snapshot) {
	s.snapshot, s.snapIndex = snapshot, snapshot.GetMetadata().GetIndex()
	s.dirty, s.rewrite = true, true
	s.firstNew = s.snapIndex + 1
}

// compact replaces the applied entries by a snapshot.
func (s *store) compact() error {
	keepAfter := s.snapIndex
	s.startFrom(s.capture())
	if err := s.flush(); err != nil {
		return err
	}
	keepAfter = max(keepAfter, s.snapIndex-min(s.snapIndex, trailingEntries))
	if first, _ := s.FirstIndex(); keepAfter < first {
		return nil
	}
	return s.Compact(keepAfter)
}

// flush makes all that was saved durable.
func (s *store) flush() (err error) {
	if !s.dirty {
		return nil
	}
	frame := &raftpb.Message{
		Term: new(s.hard.GetTerm()), Vote: new(s.hard.GetVote()), Commit: new(s.hard.GetCommit()),
		Snapshot: s.snapshot,
	}
	if last := s.lastIndex(); s.firstNew != 0 && s.firstNew <= last {
		if frame.Entries, err = s.Entries(s.firstNew, last+1, math.MaxUint64); err != nil {
			return err
		}
	}
	if s.rewrite {
		err = s.wal.replace(frame)
	} else {
		err = s.wal.append(frame)
	}
	if err != nil {
		return wire.Errorf(kerr.KafkaStorageError, "cannot write the metadata log %s: %v", s.wal.path, err)
	}
	s.markClean()
	return nil
}

func (s *store) markClean() {
	s.dirty, s.rewrite, s.snapshot, s.firstNew = false, false, nil, 0
}

// seal ends the file with a frame that nothing depends on, so that later damage
// to the one before it is not taken for a torn write.
func (s *store) seal() error {
	s.dirty = true
	return s.flush()
}

func (s *store) lastIndex() uint64 {
	last, _ := s.LastIndex() // never fails in memory
	return last
}

// Snapshot gives Raft a fresh snapshot to send, rather than the stored one: a
// new member refuses any from before it was added.
func (s *store) Snapshot() (*raftpb.Snapshot, error) {
	return s.capture(), nil
}

// Committed returns the entries in (after, through], or a first part of them
// near maxBytes. Those that hold nothing for the state machine are nil. It
// reports false if they have been compacted. through must have been applied.
func (n *Node) Committed(after, through uint64, maxBytes int) ([][]byte, bool) {
	entries, err := n.store.Entries(after+1, through+1, uint64(maxBytes))
	if err != nil {
		return nil, false
	}
	payloads := make([][]byte, len(entries))
	for i, entry := range entries {
		if entry.GetType() == raftpb.EntryNormal {
			payloads[i] = entry.GetData()
		}
	}
	return payloads, true
}

func unreadable(what string, index uint64, err error) error {
	return fmt.Errorf("cannot apply %s %d of the metadata log: %w", what, index, err)
}
