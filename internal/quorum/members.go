package quorum

import (
	"context"
	"errors"
	"slices"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/klamm-broker/klamm/internal/peer"
)

// ErrBusy says that nothing changed, because another change of the members is
// in flight or came first.
var ErrBusy = errors.New("another change of the quorum's members is in progress")

// Form starts a new quorum of voters, this node among them, whose state is the
// given snapshot. Only one of them may call it; the others receive the snapshot
// from their first leader. It does nothing on a node that has a log.
func (n *Node) Form(ctx context.Context, voters []peer.Member, state []byte) error {
	return n.await(ctx, func(done func(error)) {
		err := n.advance()
		if err == nil && n.applied == 0 {
			err = n.formWith(voters, state)
		}
		n.check(err)
		done(err)
	})
}

func (n *Node) formWith(voters []peer.Member, state []byte) error {
	snapshot, err := n.saveFirstSnapshot(voters, state)
	if err != nil {
		return err
	}
	if err := n.store.flush(); err != nil {
		return err
	}
	if err := n.restore(snapshot); err != nil {
		return err
	}
	if err := n.startRaft(); err != nil {
		return err
	}
	n.campaign()
	return nil
}

// formAlone leaves the flush to the election: if that fails, so does Open.
func (n *Node) formAlone() error {
	state, err := n.options.FormAlone()
	if err != nil {
		return err
	}
	snapshot, err := n.saveFirstSnapshot([]peer.Member{n.self}, state)
	if err != nil {
		return err
	}
	return n.restore(snapshot)
}

func (n *Node) saveFirstSnapshot(voters []peer.Member, state []byte) (*raftpb.Snapshot, error) {
	voters = slices.Clone(voters)
	conf := raftpb.EnsureConfState(nil)
	for i := range voters {
		voters[i].Voter = true
		conf.Voters = append(conf.Voters, voters[i].ID)
	}
	n.founder.Store(n.self.ID)
	snapshot := n.newSnapshot(1, 1, conf, voters, state)
	hard := &raftpb.HardState{Term: new(max(1, n.store.hard.GetTerm())), Vote: new(n.store.hard.GetVote()), Commit: new(uint64(1))}
	return snapshot, n.store.save(hard, snapshot, nil)
}

// Reconfigure changes the members in one step, from a list that Status gave to
// another with at least one voter, if this node leads in term. It returns once
// the change is complete here.
func (n *Node) Reconfigure(ctx context.Context, term uint64, from, to []peer.Member) error {
	change := &raftpb.ConfChangeV2{Changes: differences(from, to), Context: peer.AppendMembers(nil, to)}
	if len(change.Changes) == 0 {
		return nil
	}
	return n.await(ctx, func(done func(error)) {
		if n.isJoint() || !slices.Equal(from, n.members) || slices.ContainsFunc(n.waits, func(w *wait) bool { return w.leavesOld }) {
			done(ErrBusy)
			return
		}
		n.propose(&wait{term: term, leavesOld: true, done: done}, func() error { return n.raft.ProposeConfChange(change) })
	})
}

func differences(from, to []peer.Member) (changes []*raftpb.ConfChangeSingle) {
	add := func(kind raftpb.ConfChangeType, member peer.Member) {
		changes = append(changes, &raftpb.ConfChangeSingle{Type: kind.Enum(), NodeId: new(member.ID)})
	}
	for _, member := range to {
		switch old, found := findMember(from, member.ID); {
		case member == old:
		case found && member.Voter == old.Voter:
			add(raftpb.ConfChangeUpdateNode, member)
		case member.Voter:
			add(raftpb.ConfChangeAddNode, member)
		default:
			add(raftpb.ConfChangeAddLearnerNode, member)
		}
	}
	for _, member := range from {
		if _, found := findMember(to, member.ID); !found {
			add(raftpb.ConfChangeRemoveNode, member)
		}
	}
	return changes
}

func findMember(members []peer.Member, id uint64) (peer.Member, bool) {
	if i := slices.IndexFunc(members, func(m peer.Member) bool { return m.ID == id }); i >= 0 {
		return members[i], true
	}
	return peer.Member{}, false
}

func (n *Node) applyChange(data []byte) error {
	change := new(raftpb.ConfChangeV2)
	if err := proto.Unmarshal(data, change); err != nil {
		return err
	}
	members := n.members
	if !change.LeaveJoint() {
		var err error
		if members, _, err = peer.CutMembers(change.GetContext()); err != nil {
			return err
		}
	}
	n.conf = n.raft.ApplyConfChange(change)
	n.setMembers(members)
	return nil
}

func (n *Node) setMembers(members []peer.Member) {
	for _, old := range n.members {
		if _, found := findMember(members, old.ID); !found {
			delete(n.contacts, old.ID)
		}
	}
	for _, member := range members {
		if n.contacts[member.ID] == nil {
			n.contacts[member.ID] = &contact{heard: n.election.now}
		}
	}
	n.members = members
	n.pruneLanes()
}

// isJoint reports whether the voters from before a change still have a say.
func (n *Node) isJoint() bool { return len(n.conf.GetVotersOutgoing()) > 0 }
