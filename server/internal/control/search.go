package control

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/internal/quorum"
)

const (
	// waitWarning is how long a node looks for a leader before it says so.
	waitWarning = 1500 * time.Millisecond
	// electionGrace lets an ordinary election pass without a search.
	electionGrace = 250 * time.Millisecond
)

// A search weighs the answers that a node gets while it looks for its leader.
type search struct {
	node       *Node
	seeds      []string
	latest     map[string]greeting // by address
	inUseSince time.Time
	began      time.Time
	warned     bool
}

func (n *Node) newSearch() *search {
	return &search{node: n, seeds: n.seeds(), latest: map[string]greeting{}, began: time.Now()}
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
	if !s.warned && time.Since(s.began) >= waitWarning {
		s.warned = true
		s.node.options.Logger.Warn("waiting for "+s.need(), "controllers", s.summary())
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

// need says what would end the search.
func (s *search) need() string {
	formed, answered := s.node.status.get().Founder != 0, false
	for _, g := range s.latest {
		answered = answered || g.hello != nil
		formed = formed || g.hello != nil && g.hello.From.Founder != 0
	}
	switch {
	case formed:
		return "a majority of the voters"
	case !answered:
		return "the controllers: a majority of the voters, or all if the cluster is new"
	case len(s.node.options.Node.Voters) == 0:
		return "a cluster to form, which takes controller.quorum.voters on its first controllers"
	default:
		return "all voters, as the cluster is new"
	}
}

// summary gives the state of each controller other than this node.
func (s *search) summary() string {
	addrs := slices.AppendSeq(slices.Clone(s.seeds), maps.Keys(s.latest))
	slices.Sort(addrs)
	var states []string
	for _, addr := range slices.Compact(addrs) {
		if g := s.latest[addr]; g.hello == nil || g.hello.From.Incarnation != s.node.incarnation {
			states = append(states, addr+" "+g.state())
		}
	}
	return strings.Join(states, "; ")
}

func (g greeting) state() string {
	switch {
	case g.hello == nil && g.err != nil:
		return fmt.Sprintf("does not answer (%v)", errors.Unwrap(g.err))
	case g.hello == nil:
		return "does not answer"
	case g.err != nil:
		return fmt.Sprintf("refuses this node (%v)", g.err)
	case g.hello.From.Founder == 0:
		return "is up, with no metadata log"
	case g.hello.Leading:
		return "leads, and must be able to reach this node"
	default:
		return "is up"
	}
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
