package quorum

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kbin"
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/klamm-broker/klamm/internal/peer"
)

// advance carries out all that Raft has ready, and reports the result.
func (n *Node) advance() error {
	for n.raft.HasReady() || n.electAlone() {
		ready := n.raft.Ready()
		if err := n.store.save(ready.HardState, ready.Snapshot, ready.Entries); err != nil {
			return err
		}
		if len(ready.Messages) > 0 || len(ready.CommittedEntries) > 0 || !raft.IsEmptySnap(ready.Snapshot) {
			if err := n.store.flush(); err != nil {
				return err
			}
		}
		refused, err := n.send(ready.Messages)
		if err != nil {
			return err
		}
		if err := n.apply(ready); err != nil {
			return err
		}
		n.raft.Advance(ready)
		for _, message := range refused {
			n.reportSent(message.GetTo(), message.GetType() == raftpb.MsgSnap, false)
		}
		n.confirmReads(ready.ReadStates)
	}
	if err := n.store.flush(); err != nil {
		return err
	}
	n.noteTerm()
	n.publishStatus()
	n.settleWaits()
	if n.logBytes >= n.options.SnapshotBytes && n.logBytes > 0 || n.applied-n.store.snapIndex >= snapshotEntries {
		n.logBytes = 0
		return n.store.compact()
	}
	return nil
}

func (n *Node) apply(ready raft.Ready) error {
	if !raft.IsEmptySnap(ready.Snapshot) {
		if err := n.restore(ready.Snapshot); err != nil {
			return err
		}
	}
	for _, entry := range ready.CommittedEntries {
		if err := n.applyEntry(entry); err != nil {
			return unreadable("entry", entry.GetIndex(), err)
		}
		n.applied, n.appliedTerm = entry.GetIndex(), entry.GetTerm()
		n.logBytes += int64(len(entry.GetData()))
		n.noteApplied(entry)
	}
	return nil
}

func (n *Node) applyEntry(entry *raftpb.Entry) error {
	if entry.GetType() == raftpb.EntryNormal {
		return n.options.Machine.Apply(entry.GetIndex(), entry.GetData())
	}
	if err := n.applyChange(entry.GetData()); err != nil {
		return err
	}
	return n.options.Machine.Apply(entry.GetIndex(), nil)
}

func (n *Node) capture() *raftpb.Snapshot {
	return n.newSnapshot(n.applied, n.appliedTerm, n.conf, n.members, n.options.Machine.Snapshot())
}

// newSnapshot lays out its data as the founder, the members and the state.
func (n *Node) newSnapshot(index, term uint64, conf *raftpb.ConfState, members []peer.Member, state []byte) *raftpb.Snapshot {
	founder := binary.BigEndian.AppendUint64(nil, n.founder.Load())
	return &raftpb.Snapshot{
		Data:     append(peer.AppendMembers(founder, members), state...),
		Metadata: &raftpb.SnapshotMetadata{Index: new(index), Term: new(term), ConfState: conf},
	}
}

func (n *Node) restore(snapshot *raftpb.Snapshot) error {
	at := snapshot.GetMetadata()
	data := kbin.Reader{Src: snapshot.GetData()}
	n.founder.Store(uint64(data.Int64()))
	members, state, err := peer.CutMembers(data.Src)
	if err == nil {
		err = n.options.Machine.Restore(at.GetIndex(), state)
	}
	if err != nil {
		return unreadable("snapshot", at.GetIndex(), err)
	}
	n.applied, n.appliedTerm, n.logBytes = at.GetIndex(), at.GetTerm(), 0
	n.conf = at.GetConfState()
	n.setMembers(members)
	return nil
}
