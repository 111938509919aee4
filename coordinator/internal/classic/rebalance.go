package classic

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/incident"
	"github.com/klamm-broker/klamm/internal/shard"
)

// minRejoinWait keeps a group whose members ask for no rebalance timeout from
// spinning while it waits for static members.
const minRejoinWait = 100 * time.Millisecond

// initialDelay holds back the rebalance of a group that was empty, while
// members keep arriving.
type initialDelay struct {
	remaining    time.Duration // of the rebalance timeout
	sawNewMember bool
}

// Rebalance starts gathering joins, or ends that if all are in.
func (g *Group) Rebalance(s *shard.Step) {
	switch g.state {
	case empty:
		delay := g.settings().GroupInitialRebalanceDelay
		g.delay = &initialDelay{remaining: g.rebalanceTimeout() - delay}
		g.enter(s, preparing)
		s.Start(g.deadline, delay)
	case completing, stable:
		for _, m := range g.members {
			g.setOwesSync(m, false)
			if g.state == completing {
				m.assignment, m.target = nil, nil
				m.answerSync(s, FailedSync(kerr.RebalanceInProgress))
			}
		}
		g.enter(s, preparing)
		s.Start(g.deadline, g.rebalanceTimeout())
	}
	g.completeIfAllJoined(s)
}

func (g *Group) completeIfAllJoined(s *shard.Step) {
	if g.state == preparing && g.delay == nil && g.joining == len(g.members) && len(g.pending) == 0 {
		g.completeJoin(s)
	}
}

func (g *Group) rebalanceTimeout() time.Duration {
	var longest time.Duration
	for _, m := range g.members {
		longest = max(longest, m.rebalanceTimeout)
	}
	return longest
}

func (g *Group) deadlinePassed(s *shard.Step) {
	switch {
	case g.state != preparing:
		for _, m := range g.members {
			if m.owesSync {
				g.blame(m, incident.Late, nil)
				g.remove(s, m)
			}
		}
		g.Rebalance(s)
	case g.delay != nil && g.delay.sawNewMember && g.delay.remaining > 0:
		wait := min(g.settings().GroupInitialRebalanceDelay, g.delay.remaining)
		g.delay = &initialDelay{remaining: g.delay.remaining - wait}
		s.Start(g.deadline, wait)
	default:
		g.completeJoin(s)
	}
}

// completeJoin starts the next generation. Dynamic members that have not joined
// are left out; static ones stay until their sessions end.
func (g *Group) completeJoin(s *shard.Step) {
	g.delay = nil
	for _, m := range g.members {
		if m.join == nil && m.instanceID == nil {
			g.blame(m, incident.Late, nil)
			g.remove(s, m)
		}
	}
	switch {
	case len(g.members) == 0:
		g.becomeEmpty(s)
	case g.joining == 0:
		s.Start(g.deadline, max(g.rebalanceTimeout(), minRejoinWait))
	default:
		g.beginGeneration(s)
	}
}

func (g *Group) becomeEmpty(s *shard.Step) {
	s.Stop(g.deadline)
	g.generation++
	g.protocol, g.topics = "", nil
	g.enter(s, empty)
	// Too large only if the limit is smaller than the group's names. The members
	// last stored would then come back with a reload, and expire again.
	_ = g.Store(s)
}

func (g *Group) beginGeneration(s *shard.Step) {
	members := g.ordered()
	if g.leader == nil || g.leader.join == nil {
		g.leader = members[slices.IndexFunc(members, func(m *member) bool { return m.join != nil })]
	}
	g.generation++
	g.protocol = g.vote()
	g.topics = g.readSubscriptions()
	g.enter(s, completing)
	for _, m := range members {
		g.answerJoin(s, m, g.joined(m))
		m.extendSession(s)
		m.isNew = false
		g.setOwesSync(m, true)
	}
	s.Start(g.deadline, g.rebalanceTimeout())
}

// vote picks, of the protocols that all members offer, the one that most put
// first. The leader's order breaks a tie.
func (g *Group) vote() string {
	votes := make(map[string]int)
	for _, m := range g.members {
		votes[m.protocols[slices.IndexFunc(m.protocols, g.offeredByAll)].Name]++
	}
	winner := g.leader.protocols[0].Name
	for _, p := range g.leader.protocols {
		if votes[p.Name] > votes[winner] {
			winner = p.Name
		}
	}
	return winner
}
