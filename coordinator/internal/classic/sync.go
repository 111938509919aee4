package classic

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/wire"
)

// SyncReply is a SyncGroup request that waits for its answer.
type SyncReply = shard.Reply[*kmsg.SyncGroupResponse]

// FailedSync is the answer to a refused sync.
func FailedSync(err error) *kmsg.SyncGroupResponse {
	return &kmsg.SyncGroupResponse{ErrorCode: wire.ErrorCode(err)}
}

// Sync answers with the member's assignment, once the leader has sent it.
func (g *Group) Sync(s *shard.Step, req *kmsg.SyncGroupRequest, reply *SyncReply) {
	m, err := g.findCurrent(req.MemberID, req.InstanceID, req.Generation)
	switch {
	case err != nil:
		reply.Send(s, FailedSync(err))
	case Differs(req.ProtocolType, g.protocolType) || g.protocol != "" && Differs(req.Protocol, g.protocol):
		reply.Send(s, FailedSync(kerr.InconsistentGroupProtocol))
	case g.state == preparing:
		reply.Send(s, FailedSync(kerr.RebalanceInProgress))
	case g.state == stable:
		g.noteSync(s, m)
		reply.Send(s, g.synced(m))
	default:
		g.noteSync(s, m)
		m.answerSync(s, FailedSync(kerr.RebalanceInProgress))
		m.sync = reply
		if m == g.leader {
			g.assign(s, req.GroupAssignment)
		}
	}
}

// Differs reports whether a sync names a protocol, or its type, and that is not the actual one.
func Differs(claimed *string, actual string) bool { return claimed != nil && *claimed != actual }

func (g *Group) noteSync(s *shard.Step, m *member) {
	g.setOwesSync(m, false)
	if g.unsynced == 0 {
		s.Stop(g.deadline)
	}
}

// assign stores the leader's assignment and hands it out. A member that it
// leaves out gets no bytes.
func (g *Group) assign(s *shard.Step, assignments []kmsg.SyncGroupRequestGroupAssignment) {
	for _, m := range g.members {
		m.assignment, m.target = nil, nil
	}
	for _, a := range assignments {
		if m := g.members[a.MemberID]; m != nil {
			m.assignment = a.MemberAssignment
		}
	}
	if err := g.Store(s); err != nil {
		for _, m := range g.members {
			m.answerSync(s, FailedSync(err))
		}
		g.Rebalance(s)
		return
	}
	g.enter(s, stable)
	for _, m := range g.members {
		m.answerSync(s, g.synced(m))
	}
}

func (g *Group) synced(m *member) *kmsg.SyncGroupResponse {
	return &kmsg.SyncGroupResponse{ProtocolType: new(g.protocolType), Protocol: new(g.protocol), MemberAssignment: m.assignment}
}

func (m *member) answerSync(s *shard.Step, resp *kmsg.SyncGroupResponse) {
	if m.sync != nil {
		m.sync.Send(s, resp)
		m.sync = nil
		m.extendSession(s)
	}
}
