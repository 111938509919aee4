package control

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/internal/quorum"
)

const (
	// waitWarning is how often a node says that it finds no leader.
	waitWarning = 5 * time.Second
	// electionGrace lets an ordinary election pass without a search.
	electionGrace = 250 * time.Millisecond
)

// A search weighs the answers that a node gets while it looks for its leader.
type search struct {
	node       *Node
	seeds      []string
	latest     map[string]greeting // by address
	inUseSince time.Time
	warned     time.Time
}

func (n *Node) newSearch() *search {
	return &search{node: n, seeds: n.seeds(), latest: map[string]greeting{}, warned: time.Now()}
}

// weigh returns an error if the node must stop.
func (s *search) weigh(g greeting) error {
	earlier := s.latest[g.addr]
	s.latest[g.addr] = g
	if s.mustStop(g) {
		return fmt.Errorf("the controller at %s refused this node: %w", g.addr, g.err)
	}
	if disagrees(g) && !disagrees(earlier) {
		s.node.options.Logger.Warn("a controller refused this node", "address", g.addr, "reason", g.err)
	}
	if time.Since(s.warned) >= waitWarning {
		s.warned = time.Now()
		s.node.options.Logger.Warn("no active controller has accepted this node yet", "controllers", s.summary())
	}
	return nil
}

func (s *search) mustStop(g greeting) bool {
	switch {
	case errors.Is(g.err, kerr.DuplicateVoter):
		return true
	case errors.Is(g.err, kerr.DuplicateBrokerRegistration):
		if s.inUseSince.IsZero() {
			s.inUseSince = time.Now()
		}
		return time.Since(s.inUseSince) >= s.node.patienceWithDouble()
	default:
		return disagrees(g) && !s.node.established.get() && s.mostSeedsDisagree()
	}
}

// patienceWithDouble outlasts the session of a former process with this node's id.
func (n *Node) patienceWithDouble() time.Duration { return 2 * n.static.BrokerSessionTimeout }

func disagrees(g greeting) bool {
	return errors.Is(g.err, kerr.InconsistentClusterID) || errors.Is(g.err, kerr.InconsistentVoterSet)
}

// mostSeedsDisagree lets a leader speak for all its members, running or not.
func (s *search) mostSeedsDisagree() bool {
	against := map[string]bool{}
	for addr, g := range s.latest {
		if !disagrees(g) {
			continue
		}
		against[addr] = true
		if g.hello.Leading {
			for _, member := range g.hello.Members {
				against[member.Addr] = true
			}
		}
	}
	count := 0
	for _, seed := range s.seeds {
		if against[seed] {
			count++
		}
	}
	return count > len(s.seeds)/2
}

func (s *search) summary() (lines []string) {
	for _, addr := range slices.Sorted(maps.Keys(s.latest)) {
		switch g := s.latest[addr]; {
		case g.err != nil:
			lines = append(lines, g.err.Error())
		case g.hello.From.Founder == 0:
			lines = append(lines, addr+" has no metadata log")
		case g.hello.Leading:
			lines = append(lines, addr+" leads, and must be able to reach this node")
		default:
			lines = append(lines, addr+" does not lead")
		}
	}
	return lines
}

// checkSeeds greets each seed once. A lone voter leads by itself, and would
// otherwise never learn that its settings point at another cluster.
func (n *Node) checkSeeds(ctx context.Context) error {
	s := n.newSearch()
	if len(s.seeds) == 0 {
		return nil
	}
	for g := range n.greetings(ctx) {
		if err := s.weigh(g); err != nil {
			return err
		}
		if !slices.ContainsFunc(s.seeds, func(seed string) bool { return s.latest[seed].addr == "" }) {
			break
		}
	}
	return nil
}

// stayInQuorum searches whenever this controller has no place under a leader.
func (n *Node) stayInQuorum() {
	var s *search
	for n.life.Err() == nil {
		status, lasting := n.status.watch()
		ctx, cancel := within(n.life, lasting)
		if n.hasPlace(status) {
			s = nil
		} else if s != nil || !n.established.get() || sleep(ctx, electionGrace) {
			if s == nil {
				s = n.newSearch()
			}
			if err := n.seekQuorum(ctx, s); err != nil {
				n.fail(err)
			}
		}
		<-ctx.Done()
		cancel()
	}
}

func (n *Node) hasPlace(status quorum.Status) bool {
	_, recorded := findMember(status.Members, func(m peer.Member) bool { return m.ID == n.self.ID && m.Addr == n.self.Addr })
	return status.Leading || status.Leader.ID != 0 && recorded
}

// seekQuorum runs until ctx ends; a leader that accepts the node reaches it by Raft.
func (n *Node) seekQuorum(ctx context.Context, s *search) error {
	for g := range n.greetings(ctx) {
		if err := s.weigh(g); err != nil {
			return err
		}
		if err := n.formIfAllFresh(s); err != nil {
			return err
		}
	}
	return nil
}
