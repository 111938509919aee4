package quorum

import (
	"context"
	"encoding/binary"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
)

// A wait is a request that ends with an event in its term, or with the term.
type wait struct {
	term      uint64
	index     uint64 // of the awaited entry, or 0
	readID    uint64 // of the awaited confirmation, or 0
	leavesOld bool   // it also awaits the end of a joint configuration
	reached   bool
	done      func(error)
}

// Propose appends an entry if this node leads in term, and returns once the
// entry is committed and applied here.
func (n *Node) Propose(ctx context.Context, term uint64, data []byte) error {
	return n.await(ctx, func(done func(error)) {
		n.propose(&wait{term: term, done: done}, func() error { return n.raft.Propose(data) })
	})
}

// Confirm returns once a majority has said, since the call, that this node
// still leads in term. It writes nothing.
func (n *Node) Confirm(ctx context.Context, term uint64) error {
	return n.await(ctx, func(done func(error)) {
		if !n.leadsIn(term) {
			done(ErrNotLeader)
			return
		}
		n.lastWaitID++
		n.waits = append(n.waits, &wait{term: term, readID: n.lastWaitID, done: done})
		n.raft.ReadIndex(binary.BigEndian.AppendUint64(nil, n.lastWaitID))
	})
}

func (n *Node) propose(w *wait, appendEntry func() error) {
	if !n.leadsIn(w.term) || appendEntry() != nil {
		w.done(ErrNotLeader)
		return
	}
	// Raft does not say where it put the entry, but it is the last one, and
	// every earlier proposal is stored or in n.waits.
	w.index = n.store.lastIndex() + 1
	for _, earlier := range n.waits {
		if earlier.term == w.term {
			w.index = max(w.index, earlier.index+1)
		}
	}
	n.waits = append(n.waits, w)
}

// leadsIn reports whether this node leads, and has applied all earlier terms.
func (n *Node) leadsIn(term uint64) bool {
	status := n.raft.BasicStatus()
	return status.RaftState == raft.StateLeader && status.GetTerm() == term && n.appliedTerm == term
}

func (n *Node) noteApplied(entry *raftpb.Entry) {
	for _, w := range n.waits {
		w.reached = w.reached || w.index == entry.GetIndex() && w.term == entry.GetTerm()
	}
}

func (n *Node) confirmReads(reads []raft.ReadState) {
	for _, read := range reads {
		id := binary.BigEndian.Uint64(read.RequestCtx)
		for _, w := range n.waits {
			w.reached = w.reached || w.readID == id
		}
	}
}

func (n *Node) settleWaits() {
	n.waits = slices.DeleteFunc(n.waits, func(w *wait) bool {
		switch {
		case w.reached && (!w.leavesOld || !n.isJoint()):
			w.done(nil)
		case n.leadsIn(w.term):
			return false
		case w.index == 0:
			w.done(ErrNotLeader)
		default:
			w.done(ErrDeposed)
		}
		return true
	})
}
