package control

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/wire"
)

// A priority has its own connections and its own queue, so that no request waits
// behind a less urgent one.
type priority int

const (
	heartbeats priority = iota
	fromBrokers
	fromClients
	priorities
)

// classify also reports whether running a request twice is harmless.
func classify(req kmsg.Request) (p priority, repeatable bool, err error) {
	switch req.(type) {
	case *kmsg.BrokerHeartbeatRequest:
		return heartbeats, true, nil
	case *kmsg.BrokerRegistrationRequest, *kmsg.AllocateProducerIDsRequest, *peer.ReplicaReportRequest:
		return fromBrokers, true, nil
	case *kmsg.AlterPartitionRequest:
		return fromBrokers, false, nil
	case *kmsg.DescribeQuorumRequest, *kmsg.ListPartitionReassignmentsRequest:
		return fromClients, true, nil
	case *kmsg.CreateTopicsRequest, *kmsg.CreatePartitionsRequest, *kmsg.DeleteTopicsRequest,
		*kmsg.AlterConfigsRequest, *kmsg.IncrementalAlterConfigsRequest,
		*kmsg.ElectLeadersRequest, *kmsg.AlterPartitionAssignmentsRequest, *kmsg.UnregisterBrokerRequest,
		*kmsg.UpdateFeaturesRequest, *kmsg.AddRaftVoterRequest, *kmsg.RemoveRaftVoterRequest, *kmsg.UnregisterControllerRequest,
		*kmsg.CreateACLsRequest, *kmsg.DeleteACLsRequest, *kmsg.AlterUserSCRAMCredentialsRequest,
		*kmsg.AlterClientQuotasRequest, *peer.TokenRequest:
		return fromClients, false, nil
	default:
		return 0, false, wire.Errorf(kerr.InvalidRequest, "the controller does not handle API %d", req.Key())
	}
}

// answer is a response, and the index of an image that holds its outcome.
type answer struct {
	response kmsg.Response
	index    uint64
}

// An attempt that fails with one of these two is made again.
func errNotController() error {
	return wire.Errorf(kerr.NotController, "this node is not the active controller")
}

func errInterrupted(cause error) error {
	return wire.Errorf(kerr.NetworkException, "the request may have taken effect: %v", cause)
}

// Do has the active controller handle req, wherever it is, trying until ctx ends
// (REQUEST_TIMED_OUT). The request takes effect at most once. When Do returns a
// response, Image holds its outcome. Refusal turns an error into a response.
func (n *Node) Do(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	a, err := n.ask(ctx, req)
	if err != nil {
		return nil, err
	}
	if _, err := n.awaitImage(ctx, func(im *metadata.Image) bool { return im.Index() >= a.index }); err != nil {
		return nil, n.gaveUp("the controller handled the request, but its outcome did not reach this node in time")
	}
	return a.response, nil
}

func (n *Node) ask(ctx context.Context, req kmsg.Request) (answer, error) {
	p, repeatable, err := classify(req)
	if err != nil {
		return answer{}, err
	}
	attempt := peer.Attempt{After: n.Image().Index()}
	if !repeatable {
		rand.Read(attempt.ID[:])
	}
	ctx, cancel := within(ctx, n.life)
	defer cancel()
	for pause := firstPause; ; pause = nextPause(pause) {
		r, lasting := n.route.watch()
		onRoute, leave := within(ctx, lasting)
		a, err := n.attempt(onRoute, r, p, attempt, req)
		attempt.Repeat = attempt.Repeat || errors.Is(err, kerr.NetworkException)
		again := errors.Is(err, kerr.NetworkException) || errors.Is(err, kerr.NotController) || errors.Is(err, kerr.InconsistentClusterID)
		if again && r.known() {
			sleep(onRoute, pause)
		} else if again {
			<-onRoute.Done()
		}
		leave()
		if !again {
			return a, err
		}
		if ctx.Err() != nil {
			return answer{}, n.gaveUp("no active controller answered in time; a majority of the voters may be down")
		}
	}
}

func (n *Node) attempt(ctx context.Context, r route, p priority, attempt peer.Attempt, req kmsg.Request) (answer, error) {
	switch {
	case r.local:
		return n.handle(ctx, r.term, p, attempt, req)
	case r.known():
		return n.forward(ctx, r.leader.Addr, p, attempt, req)
	default:
		return answer{}, errNotController()
	}
}

func (n *Node) gaveUp(why string) error {
	code, cause := kerr.RequestTimedOut, context.Cause(n.life)
	if cause == nil {
		return wire.Errorf(code, "%s", why)
	}
	if errors.Is(cause, kerr.KafkaStorageError) {
		code = kerr.KafkaStorageError
	}
	return wire.Errorf(code, "the request's outcome is unknown: %v", cause)
}

// A line is one connection to the active controller, held by one request.
type line struct {
	addr   string
	client *peer.Client
}

func (l *line) close() {
	if l.client != nil {
		l.client.Close()
		l.client = nil
	}
}

func (n *Node) makeLines() {
	for p, count := range [priorities]int{heartbeats: 1, fromBrokers: 3, fromClients: 8} {
		n.lines[p] = make(chan *line, count)
		for range count {
			n.lines[p] <- new(line)
		}
	}
}

// closeLines waits for the requests in flight, which have been cancelled.
func (n *Node) closeLines() {
	for _, lines := range n.lines {
		held := make([]*line, cap(lines))
		for i := range held {
			held[i] = <-lines
			held[i].close()
		}
		for _, l := range held {
			lines <- l
		}
	}
}

func (n *Node) forward(ctx context.Context, addr string, p priority, attempt peer.Attempt, req kmsg.Request) (answer, error) {
	var l *line
	select {
	case l = <-n.lines[p]:
		defer func() { n.lines[p] <- l }()
	case <-ctx.Done():
		return answer{}, errNotController()
	}
	if l.client == nil || l.addr != addr {
		l.close()
		l.addr, l.client = addr, peer.NewClient(addr, n.options.Dial, n.clientID)
	}
	resp, err := l.client.Call(ctx, &peer.ForwardRequest{
		ClusterID: n.clusterID(), Attempt: attempt,
		InnerKey: req.Key(), InnerVersion: req.GetVersion(), Inner: req.AppendTo(nil),
	})
	if err != nil {
		return answer{}, errInterrupted(err)
	}
	forwarded := resp.(*peer.ForwardResponse)
	if err := forwarded.Err(); err != nil {
		return answer{}, err
	}
	return decodeAnswer(req, forwarded.Inner, forwarded.Index)
}

func decodeAnswer(req kmsg.Request, body []byte, index uint64) (answer, error) {
	resp := req.ResponseKind()
	resp.SetVersion(req.GetVersion())
	if err := resp.ReadFrom(bytes.Clone(body)); err != nil {
		return answer{}, wire.Errorf(kerr.UnknownServerError, "the controller's answer is malformed: %v", err)
	}
	return answer{resp, index}, nil
}

func encodeAnswer(req kmsg.Request, resp kmsg.Response) []byte {
	resp.SetVersion(req.GetVersion())
	return resp.AppendTo(nil)
}
