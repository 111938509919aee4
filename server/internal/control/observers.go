package control

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/wire"
)

const (
	// pollWait is how long a poll for metadata waits for an entry.
	pollWait = 500 * time.Millisecond
	// pollGap is how soon after an answer a running node polls again.
	pollGap      = 200 * time.Millisecond
	maxPollBytes = 1 << 20
)

// observers is what the leader knows of broker-only nodes from their polls.
type observers struct {
	mu   sync.Mutex
	byID map[int32]observer
}

type observer struct {
	incarnation, directory [16]byte
	index                  uint64
	polled, caughtUp       time.Time
	heldUntil              time.Time // its node id counts as in use
}

func (o *observers) notePoll(req *peer.FollowRequest, committed uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	id := req.From.Member.NodeID
	old, known := o.byID[id]
	if !known {
		o.prune()
	}
	next := observer{incarnation: req.From.Incarnation, directory: req.From.Member.Directory, index: req.After, polled: time.Now(), caughtUp: old.caughtUp}
	next.heldUntil = next.polled.Add(pollWait + pollGap)
	if req.After >= committed {
		next.caughtUp = next.polled
	}
	if o.byID == nil {
		o.byID = map[int32]observer{}
	}
	o.byID[id] = next
}

func (o *observers) notePollEnd(from peer.Identity, hungUp bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if known, ok := o.byID[from.Member.NodeID]; ok && known.incarnation == from.Incarnation {
		if known.heldUntil = time.Now(); !hungUp {
			known.heldUntil = known.heldUntil.Add(pollGap)
		}
		o.byID[from.Member.NodeID] = known
	}
}

func (o *observers) prune() {
	maps.DeleteFunc(o.byID, func(_ int32, known observer) bool { return time.Since(known.polled) > absenteeLifetime })
}

// heldByAnother reports whether another process polls under that node id.
func (o *observers) heldByAnother(nodeID int32, incarnation [16]byte) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	known, ok := o.byID[nodeID]
	return ok && known.incarnation != incarnation && time.Now().Before(known.heldUntil)
}

func (o *observers) describe() (states []replicaState) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.prune()
	for id, known := range o.byID {
		state := replicaState{
			ReplicaID: id, ReplicaDirectoryID: known.directory, LogEndOffset: int64(known.index) + 1,
			LastFetchTimestamp: known.polled.UnixMilli(), LastCaughtUpTimestamp: -1,
		}
		if !known.caughtUp.IsZero() {
			state.LastCaughtUpTimestamp = known.caughtUp.UnixMilli()
		}
		states = append(states, state)
	}
	return states
}

func (n *Node) serveFollow(ctx context.Context, req *peer.FollowRequest) *peer.FollowResponse {
	r, lasting := n.route.watch()
	err := disagreement(req.From, n.identity())
	if err == nil && !r.local {
		err = errNotController()
	}
	if err == nil && req.After > n.Image().Index() {
		err = n.checkNotRolledBack(ctx, r.term, req.After)
	}
	if err != nil {
		return &peer.FollowResponse{Result: peer.ResultOf(err)}
	}
	n.observers.notePoll(req, n.Image().Index())

	onRoute, leave := within(ctx, lasting)
	defer leave()
	waiting, cancel := context.WithTimeout(onRoute, pollWait)
	defer cancel()
	image, nothingNew := n.awaitImage(waiting, func(im *metadata.Image) bool { return im.Index() > req.After })
	n.observers.notePollEnd(req.From, ctx.Err() != nil)
	if onRoute.Err() != nil {
		return &peer.FollowResponse{Result: peer.ResultOf(errNotController())}
	}
	resp := &peer.FollowResponse{Members: n.status.get().Members}
	if nothingNew != nil {
		return resp
	}
	var kept bool
	if resp.Entries, kept = n.quorum.Committed(req.After, image.Index(), maxPollBytes); !kept {
		resp.SnapshotIndex, resp.Snapshot = image.Index(), image.Snapshot()
	}
	return resp
}

// checkNotRolledBack judges a broker that has a later entry than this node. A
// deposed leader may be behind; a confirmed one has all that was ever committed.
func (n *Node) checkNotRolledBack(ctx context.Context, term, brokerIndex uint64) error {
	if n.quorum.Confirm(ctx, term) != nil {
		return errNotController()
	}
	if own := n.Image().Index(); own < brokerIndex {
		return wire.Errorf(kerr.OffsetOutOfRange,
			"the cluster's metadata is older than what this broker has acted on: it ends at entry %d, not %d; an older copy may have been restored", own, brokerIndex)
	}
	return nil
}
