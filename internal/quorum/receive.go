package quorum

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/wire"
)

// Receive takes in messages from another node of this cluster. It keeps no
// reference to req.
func (n *Node) Receive(ctx context.Context, req *peer.RaftRequest) error {
	if req.To != n.self.ID || req.From.ID == n.self.ID || req.From.ID == 0 {
		return wire.Errorf(kerr.InvalidVoterKey, "the messages are not for node %d with its present metadata log", n.self.NodeID)
	}
	if !n.sharesLog(req.Founder) {
		return wire.Errorf(kerr.InconsistentClusterID, "node %d belongs to a quorum that was formed separately", n.self.NodeID)
	}
	messages := make([]*raftpb.Message, len(req.Messages))
	for i, data := range req.Messages {
		m := new(raftpb.Message)
		if proto.Unmarshal(data, m) != nil || m.GetFrom() != req.From.ID || m.GetTerm() == 0 || !travels(m.GetType()) {
			return wire.Errorf(kerr.InvalidRequest, "node %d sent a malformed Raft message", req.From.NodeID)
		}
		messages[i] = m
	}
	from, founder := req.From, req.Founder
	return n.submit(ctx, func() {
		if !n.sharesLog(founder) { // this node's log arrived meanwhile
			return
		}
		n.meet(from)
		for _, m := range messages {
			n.step(m)
		}
		n.noteContact(from.ID)
	})
}

// sharesLog guards Raft, which would take equal indexes and terms in the logs of
// two quorums for equal entries.
func (n *Node) sharesLog(founder uint64) bool {
	own := n.founder.Load()
	return own == 0 || founder == 0 || own == founder
}

// Introduce tells the node where a member says it listens. That address is
// tried if the recorded one fails, so a quorum can meet after its nodes moved.
func (n *Node) Introduce(ctx context.Context, member peer.Member) error {
	return n.submit(ctx, func() {
		if _, found := findMember(n.members, member.ID); found && member.ID != n.self.ID {
			n.meet(member)
		}
	})
}

// travels reports whether members send each other that kind of message.
func travels(kind raftpb.MessageType) bool {
	switch kind {
	case raftpb.MsgApp, raftpb.MsgAppResp, raftpb.MsgHeartbeat, raftpb.MsgHeartbeatResp, raftpb.MsgSnap,
		raftpb.MsgPreVote, raftpb.MsgPreVoteResp, raftpb.MsgVote, raftpb.MsgVoteResp, raftpb.MsgTimeoutNow:
		return true
	default:
		return false
	}
}

func (n *Node) step(m *raftpb.Message) {
	kind, before := m.GetType(), n.raft.BasicStatus()
	current := m.GetTerm() >= before.GetTerm()
	if kind == raftpb.MsgHeartbeat && current && m.GetCommit() > n.store.lastIndex() {
		n.check(fmt.Errorf("the metadata log %s lacks entries that this node once acknowledged, as if it were an old copy; "+
			"move %s away and this node will copy the log from the other controllers", n.store.wal.path, walFolder))
		return
	}
	if kind == raftpb.MsgPreVote && m.GetFrom() == before.Lead && m.GetTerm() > before.GetTerm() {
		_ = n.raft.ForgetLeader() // it restarted or stepped down, so its lease is void
		n.election.due = n.election.now + ballotTicks + n.turn()
	}
	_ = n.raft.Step(m) // fails only for an answer from a member that was removed
	if current && (kind == raftpb.MsgApp || kind == raftpb.MsgHeartbeat || kind == raftpb.MsgSnap) {
		n.heardLeader(m.GetFrom())
		n.endHandover(nil)
	}
}
