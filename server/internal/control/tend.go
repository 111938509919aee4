package control

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/internal/quorum"
)

// absenteeLifetime is how long a silent node that does not vote stays listed.
const absenteeLifetime = 5 * time.Minute

// tendMembers makes the changes of membership that need no request, as the
// leader of term.
func (n *Node) tendMembers(ctx context.Context, term uint64) {
	firstSeen := map[uint64]time.Time{} // of each learner that has a voter's node id
	for {
		if _, err := n.status.await(ctx, func(s quorum.Status) bool { return slices.ContainsFunc(s.Members, n.needsTending) }); err != nil {
			return
		}
		if progress, err := n.quorum.Progress(ctx, term); err == nil {
			members := membersOf(progress)
			maps.DeleteFunc(firstSeen, func(id uint64, _ time.Time) bool {
				return !slices.ContainsFunc(members, func(m peer.Member) bool { return m.ID == id && !m.Voter })
			})
			// A change that fails is planned again from what is true then.
			next, replaced := n.plan(progress, firstSeen)
			if n.quorum.Reconfigure(ctx, term, members, next) == nil && replaced != nil {
				n.options.Logger.Info("replaced a voter that lost its metadata log", "node", replaced.NodeID)
			}
		}
		if !sleep(ctx, longestPause) {
			return
		}
	}
}

func (n *Node) needsTending(m peer.Member) bool {
	return !m.Voter || m.ID == n.self.ID && m.Addr != n.self.Addr
}

// plan returns the members after the first change that is due, and the voter
// that it replaces, if any.
func (n *Node) plan(progress []quorum.Progress, firstSeen map[uint64]time.Time) ([]peer.Member, *quorum.Progress) {
	members, quiet := membersOf(progress), n.static.QuorumElectionTimeout
	for _, p := range progress {
		if !n.needsTending(p.Member) {
			continue
		}
		if p.ID == n.self.ID {
			p.Addr = n.self.Addr
			return with(members, p.Member), nil
		}
		if p.Silence >= absenteeLifetime {
			return without(members, p.ID), nil
		}
		i := slices.IndexFunc(progress, func(v quorum.Progress) bool { return v.Voter && v.NodeID == p.NodeID })
		if i < 0 {
			continue
		}
		if firstSeen[p.ID].IsZero() {
			firstSeen[p.ID] = time.Now()
		}
		switch voter := progress[i]; {
		case voter.Silence >= quiet && p.CaughtUp:
			p.Voter = true
			return with(without(members, voter.ID), p.Member), &voter
		case voter.Answering && time.Since(firstSeen[p.ID]) >= 2*quiet:
			return without(members, p.ID), nil // a double; its next Hello is refused
		}
	}
	return members, nil
}
