package quorum

import (
	"context"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/klamm-broker/klamm/internal/peer"
)

// Status is a node's view of the quorum.
type Status struct {
	Founder uint64 // the member that formed the quorum; 0 until the node has a log
	Members []peer.Member
	Term    uint64
	Leader  peer.Member // its ID is 0 if none is known
	// Leading says that this node leads, and has applied an entry of its term.
	Leading bool
	// Predecessor, while Leading, is the last leader that this node followed,
	// if any, and Silence how long it had gone unheard when this node took over.
	Predecessor peer.Member
	Silence     time.Duration
}

func (n *Node) publishStatus() {
	basic := n.raft.BasicStatus()
	next := Status{Founder: n.founder.Load(), Members: n.members, Term: basic.GetTerm(), Leading: n.leadsIn(basic.GetTerm())}
	if basic.RaftState != raft.StateLeader || next.Leading {
		next.Leader, _ = findMember(n.members, basic.Lead)
	}
	old := n.status
	if next.Term == old.Term && next.Leader == old.Leader && slices.Equal(next.Members, old.Members) {
		return
	}
	switch {
	case next.Leading && old.Leading && next.Term == old.Term:
		next.Predecessor, next.Silence = old.Predecessor, old.Silence
	case next.Leading:
		next.Predecessor, _ = findMember(n.members, n.election.followed)
		next.Silence = n.silence(n.election.followed)
		n.tookOver()
	}
	n.status = next
	n.options.OnStatus(next)
}

// Progress is the leader's view of a member.
type Progress struct {
	peer.Member
	Match    uint64 // the last index known to be in its log
	CaughtUp bool   // it has all but the newest few committed entries
	// CaughtUpAt is when it last had every committed entry; zero if unknown.
	CaughtUpAt time.Time
	// Silence is how long it has not been heard from, within this leadership
	// and while this process ran.
	Silence time.Duration
	// Answering says that it has been heard from within the election timeout.
	Answering bool
	// Awaited says that it has not answered this leader, which took over less
	// than the election timeout ago.
	Awaited bool
}

// Progress describes every member, if this node leads in term.
func (n *Node) Progress(ctx context.Context, term uint64) ([]Progress, error) {
	var all []Progress
	err := n.await(ctx, func(done func(error)) {
		if !n.leadsIn(term) {
			done(ErrNotLeader)
			return
		}
		all = n.progress()
		done(nil)
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

func (n *Node) progress() []Progress {
	tracked := map[uint64]tracker.Progress{}
	n.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) { tracked[id] = p })
	newLeader := n.election.now-n.election.ledFrom < ticksPerTimeout
	all := make([]Progress, len(n.members))
	for i, member := range n.members {
		p, silence := tracked[member.ID], n.silence(member.ID)
		answering := p.Match > 0 && silence < n.options.ElectionTimeout
		all[i] = Progress{
			Member: member, Match: p.Match, Silence: silence, Answering: answering, Awaited: p.Match == 0 && newLeader,
			CaughtUp:   answering && p.State == tracker.StateReplicate && p.Match+trailingEntries >= n.applied,
			CaughtUpAt: n.contacts[member.ID].caughtUp,
		}
		if member.ID == n.self.ID {
			all[i].CaughtUpAt = time.Now()
		}
	}
	return all
}
