package quorum

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"
)

// Raft's own timer waits anywhere from one lease to two before it campaigns.
// This node campaigns when the lease ends, or when the leader is known to be
// dead, and the voters take turns so as not to split the vote.
const (
	ticksPerTimeout = 20 // in Options.ElectionTimeout
	heartbeatTicks  = 2
	leaseTicks      = 2 * ticksPerTimeout
	turnTicks       = 2 // between one voter's campaign and the next's
	retryTicks      = 3 // a PreVote that fails disturbs nobody, so it is soon repeated
	ballotTicks     = 8 // for a real vote, which needs syncs; doubled after each failure
)

// election is the state of the timer that starts campaigns. Times are in ticks.
type election struct {
	now      int64
	due      int64 // when to campaign
	ledFrom  int64 // when this node last took over
	term     uint64
	ballots  int    // terms in a row that ended with no leader
	followed uint64 // the last other node that led
	handover *handover
}

func (n *Node) tickInterval() time.Duration {
	return max(time.Millisecond, n.options.ElectionTimeout/ticksPerTimeout)
}

func (n *Node) needsTicks() bool { return len(n.members) > 1 || n.isJoint() }

func (n *Node) tick() {
	n.election.now++
	n.raft.Tick()
	n.continueHandover()
	if n.raft.BasicStatus().RaftState == raft.StateLeader {
		n.election.due = n.election.now + ballotTicks
	} else if n.election.now >= n.election.due {
		n.campaign()
	}
}

// campaign only forgets the leader on a node that does not vote.
func (n *Node) campaign() {
	_ = n.raft.ForgetLeader() // neither step can fail
	if slices.Contains(n.conf.GetVoters(), n.self.ID) || slices.Contains(n.conf.GetVotersOutgoing(), n.self.ID) {
		_ = n.raft.Campaign()
	}
	n.election.due = n.election.now + retryTicks + rand.Int64N(turnTicks)
}

// electAlone starts the election of a lone voter, and reports whether it did.
func (n *Node) electAlone() bool {
	alone := slices.Equal(n.conf.GetVoters(), []uint64{n.self.ID}) && !n.isJoint()
	if !alone || n.raft.BasicStatus().RaftState != raft.StateFollower {
		return false
	}
	n.campaign()
	return n.raft.HasReady()
}

// turn is how long this node lets the voters before it campaign first.
func (n *Node) turn() (ticks int64) {
	for _, member := range n.members {
		if member.Voter && member.ID != n.election.followed && member.NodeID < n.self.NodeID {
			ticks += turnTicks
		}
	}
	return ticks
}

func (n *Node) heardLeader(id uint64) {
	e := &n.election
	e.followed, e.ballots = id, 0
	e.due = e.now + leaseTicks + 1 + n.turn()
}

// noteTerm gives a ballot that has begun the time to finish.
func (n *Node) noteTerm() {
	e, status := &n.election, n.raft.BasicStatus()
	if status.GetTerm() != e.term && status.Lead == raft.None {
		e.due = e.now + ballotTicks<<min(e.ballots, 3) + n.turn() + rand.Int64N(turnTicks)
		e.ballots++
	}
	e.term = status.GetTerm()
}

// contact is the last sign of life from a member.
type contact struct {
	heard    int64     // in ticks
	caughtUp time.Time // when this node, leading, last knew it to have all committed entries
}

func (n *Node) noteContact(id uint64) {
	c := n.contacts[id]
	if c == nil {
		return
	}
	c.heard = n.election.now
	if n.status.Leading {
		n.raft.WithProgress(func(tracked uint64, _ raft.ProgressType, p tracker.Progress) {
			if tracked == id && p.Match >= n.applied {
				c.caughtUp = time.Now()
			}
		})
	}
}

// tookOver restarts the members' silences, as followers do not hear each other.
func (n *Node) tookOver() {
	e := &n.election
	e.followed, e.ballots, e.ledFrom = raft.None, 0, e.now
	for _, c := range n.contacts {
		*c = contact{heard: e.now}
	}
}

func (n *Node) silence(id uint64) time.Duration {
	c, found := n.contacts[id]
	if !found || id == n.self.ID {
		return 0
	}
	return time.Duration(n.election.now-c.heard) * n.tickInterval()
}

// LeaderGone tells the node that a member's process has died. If that member is
// its leader, it gives up the lease and soon campaigns. Being wrong does no
// harm: voters that still hear the leader ignore the campaign.
func (n *Node) LeaderGone(ctx context.Context, id uint64) {
	_ = n.submit(ctx, func() { n.leaderGone(id) }) // the lease would end by itself
}

func (n *Node) leaderGone(id uint64) {
	if id == n.self.ID || n.raft.BasicStatus().Lead != id {
		return
	}
	if turn := n.turn(); turn > 0 {
		_ = n.raft.ForgetLeader()
		n.election.due = n.election.now + turn
	} else {
		n.campaign()
	}
}
