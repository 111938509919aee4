package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
)

// Membership is one run of a broker, from its registration on.
type Membership struct {
	node    *Node
	epoch   int64
	applied func() uint64

	wake     chan struct{} // asks for a heartbeat now
	awaited  atomic.Bool   // the broker wants to be unfenced
	leaving  atomic.Bool
	answered chan struct{} // signals each heartbeat that was answered
	left     chan struct{} // closed when the controller lets the broker stop
	leftAt   uint64        // the index of the image that shows it
}

// Register registers this node's broker, once and after Ready, and returns when
// Image holds the registration. cleanEpoch is the epoch of the last run if its
// logs are complete, and else -1. The broker stays fenced until applied, the
// index of the last image that it has acted on, reaches that image. If it is
// later unregistered or superseded, the node fails.
func (n *Node) Register(ctx context.Context, endpoints []metadata.Endpoint, cleanEpoch int64, missing peer.MissingLogs, applied func() uint64) (*Membership, error) {
	ctx, cancel := n.whileStarting(ctx)
	defer cancel()
	req := n.registration(endpoints, cleanEpoch)
	missing.AddTo(req)
	for giveUp := time.Now().Add(n.patienceWithDouble()); ; sleep(ctx, longestPause) {
		answer, err := n.Do(ctx, req)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err != nil {
			return nil, fmt.Errorf("register broker %d: %w", req.BrokerID, err)
		}
		resp := answer.(*kmsg.BrokerRegistrationResponse)
		switch err := kerr.ErrorForCode(resp.ErrorCode); {
		case err == nil:
			m := &Membership{
				node: n, epoch: resp.BrokerEpoch, applied: applied,
				wake: make(chan struct{}, 1), answered: make(chan struct{}, 1), left: make(chan struct{}),
			}
			n.memberships <- m
			return m, nil
		case !errors.Is(err, kerr.DuplicateBrokerRegistration):
			return nil, fmt.Errorf("the controller refused to register broker %d: %w", req.BrokerID, err)
		case time.Now().After(giveUp):
			return nil, fmt.Errorf("the controller refused this node: %w", errIDInUse(req.BrokerID))
		}
	}
}

func (n *Node) registration(endpoints []metadata.Endpoint, cleanEpoch int64) *kmsg.BrokerRegistrationRequest {
	node, folders := n.options.Node, n.options.Folders
	req := kmsg.NewPtrBrokerRegistrationRequest()
	req.Version = req.MaxVersion()
	req.BrokerID, req.ClusterID, req.IncarnationID = node.ID, n.clusterID(), n.incarnation
	req.Rack, req.PreviousBrokerEpoch = node.Rack, cleanEpoch
	for _, dir := range append([]string{node.MetadataDir}, node.LogDirs...) {
		if id := folders.ID(dir); id != [16]byte{} && !slices.Contains(req.LogDirs, id) {
			req.LogDirs = append(req.LogDirs, id)
		}
	}
	for _, e := range endpoints {
		at := len(req.Listeners)
		if e.Listener == node.InterBrokerListener {
			at = 0 // controllers watch the first
		}
		listener := kmsg.BrokerRegistrationRequestListener{Name: e.Listener, Host: e.Host, Port: uint16(e.Port), SecurityProtocol: e.Protocol}
		req.Listeners = slices.Insert(req.Listeners, at, listener)
	}
	return req
}

// Epoch returns the broker epoch of this run.
func (m *Membership) Epoch() int64 { return m.epoch }

// AwaitUnfenced sends a heartbeat now, and returns when Image shows the broker
// unfenced.
func (m *Membership) AwaitUnfenced(ctx context.Context) error {
	m.awaited.Store(true)
	signal(m.wake)
	_, err := m.node.awaitImage(ctx, m.isUnfenced)
	return err
}

func (m *Membership) isUnfenced(image *metadata.Image) bool {
	own := image.Broker(m.node.self.NodeID)
	return own != nil && own.Epoch == m.epoch && !own.Fenced
}
