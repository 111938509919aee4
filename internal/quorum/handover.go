package quorum

import (
	"cmp"
	"context"
	"errors"

	"go.etcd.io/raft/v3"

	"github.com/klamm-broker/klamm/internal/order"
)

var errNoSuccessor = errors.New("no other voter can take the lead of the quorum")

// successorTicks is how long one voter gets to take over.
const successorTicks = ticksPerTimeout / 2

// handover is an attempt to pass the lead on, to each candidate in turn.
type handover struct {
	candidates []uint64 // the first is being tried
	giveUp     int64    // on the first, at this tick
	done       func(error)
}

// HandOver passes the lead to another voter, and returns when that one leads,
// or within about an election timeout for each voter that fails to. It returns
// nil at once on a node that does not lead.
func (n *Node) HandOver(ctx context.Context) error {
	return n.await(ctx, func(done func(error)) {
		switch {
		case n.raft.BasicStatus().RaftState != raft.StateLeader:
			done(nil)
		case n.election.handover != nil:
			done(ErrBusy)
		default:
			n.election.handover = &handover{candidates: n.successors(), done: done}
			n.trySuccessor()
		}
	})
}

// successors lists the voters that answer, those with the longest logs first.
func (n *Node) successors() (ids []uint64) {
	all := n.progress()
	order.SortStable(all, func(a, b Progress) int { return cmp.Compare(b.Match, a.Match) })
	for _, p := range all {
		if p.Voter && p.Answering && p.ID != n.self.ID {
			ids = append(ids, p.ID)
		}
	}
	return ids
}

func (n *Node) trySuccessor() {
	h := n.election.handover
	if len(h.candidates) == 0 || n.raft.BasicStatus().RaftState != raft.StateLeader {
		n.endHandover(errNoSuccessor)
		return
	}
	h.giveUp = n.election.now + successorTicks
	n.raft.TransferLeader(h.candidates[0])
}

// skipSuccessor moves on if id is the voter being tried.
func (n *Node) skipSuccessor(id uint64) {
	if h := n.election.handover; h != nil && h.candidates[0] == id {
		h.candidates = h.candidates[1:]
		n.trySuccessor()
	}
}

func (n *Node) continueHandover() {
	if h := n.election.handover; h != nil && n.election.now >= h.giveUp {
		n.skipSuccessor(h.candidates[0])
	}
}

func (n *Node) endHandover(err error) {
	if h := n.election.handover; h != nil {
		n.election.handover = nil
		h.done(err)
	}
}
