package control

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/peer"
)

// Serve answers one of peer.Requests, and keeps no reference to it. It may block
// until ctx ends. An error means that the connection should be closed.
func (n *Node) Serve(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	if n.quorum == nil {
		return nil, fmt.Errorf("node %d is not a controller", n.self.NodeID)
	}
	if raft, ok := req.(*peer.RaftRequest); ok { // a node that has failed may still hand over
		return &peer.RaftResponse{Result: peer.ResultOf(n.serveRaft(ctx, raft))}, nil
	}
	ctx, cancel := within(ctx, n.life)
	defer cancel()
	switch req := req.(type) {
	case *peer.HelloRequest:
		return n.serveHello(ctx, req), nil
	case *peer.FollowRequest:
		return n.serveFollow(ctx, req), nil
	case *peer.ForwardRequest:
		return n.serveForward(ctx, req), nil
	default:
		return nil, fmt.Errorf("API %d is not a message between nodes", req.Key())
	}
}

// serveRaft lets a missing cluster id pass, as a controller votes before it has
// a log. The Raft id that the request names is unique to this node.
func (n *Node) serveRaft(ctx context.Context, req *peer.RaftRequest) error {
	if req.ClusterID != "" && n.clusterID() != "" {
		if err := n.checkClusterID(req.ClusterID); err != nil {
			return err
		}
	}
	return n.quorum.Receive(ctx, req)
}

func (n *Node) serveForward(ctx context.Context, req *peer.ForwardRequest) *peer.ForwardResponse {
	refuse := func(err error) *peer.ForwardResponse { return &peer.ForwardResponse{Result: peer.ResultOf(err)} }
	if err := n.checkClusterID(req.ClusterID); err != nil {
		return refuse(err)
	}
	r, lasting := n.route.watch()
	if !r.known() { // Others hear of this node's election a moment before it leads.
		waiting, cancel := within(ctx, lasting)
		sleep(waiting, longestPause)
		cancel()
		r, lasting = n.route.watch()
	}
	if !r.local {
		return refuse(errNotController())
	}
	var p priority
	inner, err := req.InnerRequest(func(kind kmsg.Request) (err error) {
		p, _, err = classify(kind)
		return err
	})
	if err != nil {
		return refuse(err)
	}
	ctx, cancel := within(ctx, lasting)
	defer cancel()
	a, err := n.handle(ctx, r.term, p, req.Attempt, inner)
	if err != nil {
		return refuse(err)
	}
	return &peer.ForwardResponse{Index: a.index, Inner: encodeAnswer(inner, a.response)}
}

// handle answers a request as the active controller of term.
func (n *Node) handle(ctx context.Context, term uint64, p priority, attempt peer.Attempt, req kmsg.Request) (answer, error) {
	var resp kmsg.Response
	var err error
	switch req := req.(type) {
	case *kmsg.DescribeQuorumRequest:
		resp, err = n.describeQuorum(ctx, term, req)
	case *kmsg.AddRaftVoterRequest:
		resp, err = voterAnswer(req, n.addVoter(ctx, term, attempt.Repeat, req))
	case *kmsg.RemoveRaftVoterRequest:
		resp, err = voterAnswer(req, n.removeVoter(ctx, term, attempt.Repeat, req))
	case *kmsg.UnregisterControllerRequest:
		resp, err = voterAnswer(req, n.unregisterController(ctx, term, attempt.Repeat, req.ControllerID))
	default:
		return n.enqueue(ctx, p, &job{term: term, attempt: attempt, request: req, done: make(chan struct{})})
	}
	return answer{resp, n.Image().Index()}, err
}
