package control

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/internal/quorum"
	"github.com/klamm-broker/klamm/wire"
)

// maxMembers bounds the controllers of a cluster, voters or not.
const maxMembers = 32

// greeters remembers the last few processes that said Hello.
type greeters struct {
	mu           sync.Mutex
	incarnations [][16]byte
}

// add reports whether the process is new.
func (g *greeters) add(incarnation [16]byte) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if slices.Contains(g.incarnations, incarnation) {
		return false
	}
	g.incarnations = append(g.incarnations[max(0, len(g.incarnations)-maxMembers):], incarnation)
	return true
}

func (g *greeters) has(incarnation [16]byte) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Contains(g.incarnations, incarnation)
}

func (n *Node) serveHello(ctx context.Context, req *peer.HelloRequest) *peer.HelloResponse {
	status := n.status.get()
	own := n.identity() // read second, so that a leader always names its cluster
	resp := &peer.HelloResponse{From: own, Leading: status.Leading, Members: status.Members}
	if req.Probe || req.From.Incarnation == n.incarnation {
		return resp
	}
	err := disagreement(req.From, own)
	if err == nil && status.Leading {
		err = n.admit(ctx, status.Term, req.From)
	}
	if err == nil && req.From.Member.ID != 0 {
		if n.accepted.add(req.From.Incarnation) {
			n.newcomer.set(req.From.Incarnation)
		}
		err = attemptError(n.quorum.Introduce(ctx, req.From.Member))
	}
	if err != nil && !errors.Is(err, kerr.NotController) && !errors.Is(err, kerr.NetworkException) && n.refused.add(req.From.Incarnation) {
		n.options.Logger.Warn("refused a node", "node", req.From.Member.NodeID, "reason", err)
	}
	resp.Result = peer.ResultOf(err)
	return resp
}

// admit lets a node into the cluster, as the leader of term. DUPLICATE_VOTER is
// final; DUPLICATE_BROKER_REGISTRATION ends if the id's holder proves dead.
func (n *Node) admit(ctx context.Context, term uint64, newcomer peer.Identity) error {
	nodeID, isController := newcomer.Member.NodeID, newcomer.Member.ID != 0
	if !isController && newcomer.Established {
		return nil
	}
	progress, err := n.quorum.Progress(ctx, term)
	if err != nil {
		return attemptError(err)
	}
	for _, p := range progress {
		if p.NodeID == nodeID && (p.Voter && !isController || n.runsElsewhere(ctx, p.Member, newcomer.Incarnation)) {
			// A deposed leader's members may be out of date.
			if err := n.quorum.Confirm(ctx, term); err != nil {
				return attemptError(err)
			}
			return wire.Errorf(kerr.DuplicateVoter, "the node id %d is in use by the controller at %s", nodeID, p.Addr)
		}
	}
	if !newcomer.Established && n.observers.heldByAnother(nodeID, newcomer.Incarnation) {
		return errIDInUse(nodeID)
	}
	if !isController {
		return nil
	}
	return n.admitController(ctx, term, progress, newcomer.Member)
}

func errIDInUse(nodeID int32) error {
	return wire.Errorf(kerr.DuplicateBrokerRegistration, "the node id %d is in use by a running node", nodeID)
}

// runsElsewhere reports whether member answers, and is not the given process.
func (n *Node) runsElsewhere(ctx context.Context, member peer.Member, incarnation [16]byte) bool {
	if member.ID == n.self.ID {
		return true
	}
	if member.Addr == "" {
		return false
	}
	found, err := n.probe(ctx, member.Addr)
	return err == nil && found.Member.ID == member.ID && found.Incarnation != incarnation
}

// admitController records a member's new address, or adds a learner.
func (n *Node) admitController(ctx context.Context, term uint64, progress []quorum.Progress, newcomer peer.Member) error {
	members := membersOf(progress)
	next := members
	newcomer.Voter = false
	for _, p := range progress {
		switch {
		case p.ID == newcomer.ID:
			newcomer.Voter = p.Voter
		case p.NodeID != newcomer.NodeID || p.Voter:
		case p.Answering:
			return errIDInUse(p.NodeID)
		default:
			next = without(next, p.ID) // the learner that it was before it lost its log
		}
	}
	if next = with(next, newcomer); len(next) > maxMembers {
		return wire.Errorf(kerr.InvalidRequest, "a cluster can have at most %d controllers", maxMembers)
	}
	return attemptError(n.quorum.Reconfigure(ctx, term, members, next))
}
