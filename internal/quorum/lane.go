package quorum

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/klamm-broker/klamm/internal/peer"
)

const (
	queuedMessages = 256
	// maxOutsiders bounds the lanes to nodes that are not members as far as this
	// node knows, such as the leader of one that has no log yet.
	maxOutsiders = 16
	// slowestLink, in bytes a second, lengthens the timeout of a large request.
	slowestLink = 1 << 20
)

// A lane carries messages to one other node, in order. Raft copes with loss.
type lane struct {
	to       uint64
	queue    chan outgoing
	stop     context.CancelFunc
	recorded atomic.Pointer[string] // its address among the members
	claimed  atomic.Pointer[string] // its address in its own last message

	addr   string // the rest belongs to the lane's goroutine
	client *peer.Client
}

type outgoing struct {
	data       []byte
	isSnapshot bool
}

// send returns the messages that it had no room or no address for.
func (n *Node) send(messages []*raftpb.Message) (refused []*raftpb.Message, err error) {
	for _, m := range messages {
		data, err := proto.Marshal(m)
		if err != nil {
			return nil, err
		}
		var queue chan outgoing
		if l := n.lanes[m.GetTo()]; l != nil {
			queue = l.queue
		}
		select {
		case queue <- outgoing{data, m.GetType() == raftpb.MsgSnap}:
		default:
			refused = append(refused, m)
		}
	}
	return refused, nil
}

func (n *Node) reportSent(to uint64, hadSnapshot, delivered bool) {
	if !delivered {
		n.raft.ReportUnreachable(to)
		n.skipSuccessor(to)
	}
	if hadSnapshot && delivered {
		n.raft.ReportSnapshot(to, raft.SnapshotFinish)
	} else if hadSnapshot {
		n.raft.ReportSnapshot(to, raft.SnapshotFailure)
	}
}

// meet notes the address that a node gives for itself.
func (n *Node) meet(sender peer.Member) {
	if n.lanes[sender.ID] == nil && len(n.lanes) >= len(n.members)+maxOutsiders {
		n.pruneLanes()
	}
	n.laneTo(sender).claimed.Store(&sender.Addr)
}

// pruneLanes leaves a lane to each other member, and no others.
func (n *Node) pruneLanes() {
	for id, l := range n.lanes {
		if _, found := findMember(n.members, id); !found && id != n.election.followed {
			l.stop()
			delete(n.lanes, id)
		}
	}
	for _, member := range n.members {
		if member.ID != n.self.ID {
			n.laneTo(member).recorded.Store(&member.Addr)
		}
	}
}

func (n *Node) laneTo(member peer.Member) *lane {
	if l := n.lanes[member.ID]; l != nil {
		return l
	}
	ctx, stop := context.WithCancel(n.life)
	l := &lane{to: member.ID, queue: make(chan outgoing, queuedMessages), stop: stop}
	l.recorded.Store(&member.Addr)
	l.claimed.Store(&member.Addr)
	n.lanes[member.ID] = l
	n.running.Go(func() { n.runLane(ctx, l) })
	return l
}

func (n *Node) runLane(ctx context.Context, l *lane) {
	defer l.disconnect()
	for {
		batch, size, hasSnapshot := l.nextBatch(ctx)
		if ctx.Err() != nil {
			return
		}
		req := &peer.RaftRequest{ClusterID: n.options.ClusterID(), Founder: n.founder.Load(), From: n.self, To: l.to, Messages: batch}
		timeout := n.options.RequestTimeout + time.Duration(size/slowestLink)*time.Second
		err := n.deliver(ctx, l, req, timeout)
		if err != nil && !errors.Is(err, context.DeadlineExceeded) {
			err = n.deliver(ctx, l, req, timeout) // the connection may only have been stale
		}
		if err != nil || hasSnapshot {
			_ = n.submit(ctx, func() { n.reportSent(l.to, hasSnapshot, err == nil) }) // fails only as the lane ends
		}
	}
}

func (l *lane) nextBatch(ctx context.Context) (batch [][]byte, size int, hasSnapshot bool) {
	for len(batch) == 0 || len(l.queue) > 0 && size < maxMessageBytes {
		select {
		case m := <-l.queue:
			batch, size, hasSnapshot = append(batch, m.data), size+len(m.data), hasSnapshot || m.isSnapshot
		case <-ctx.Done():
			return nil, 0, false
		}
	}
	return batch, size, hasSnapshot
}

// deliver keeps to an address that works, and after a failure tries the other.
func (n *Node) deliver(ctx context.Context, l *lane, req *peer.RaftRequest, timeout time.Duration) error {
	if l.client == nil {
		if recorded := *l.recorded.Load(); l.addr != recorded {
			l.addr = recorded
		} else {
			l.addr = *l.claimed.Load()
		}
		if l.addr == "" {
			return errors.New("the member has no controller listener")
		}
		l.client = peer.NewClient(l.addr, n.options.Dial, n.options.ClientID)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	resp, err := l.client.Call(ctx, req)
	if err == nil {
		err = resp.(*peer.RaftResponse).Err()
	}
	if err != nil {
		l.disconnect()
	}
	return err
}

func (l *lane) disconnect() {
	if l.client != nil {
		l.client.Close()
		l.client = nil
	}
}
