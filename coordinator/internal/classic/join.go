package classic

import (
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/wire"
)

const (
	// newMemberTimeout ends the first join of a member whose client may be long
	// gone, so that retries do not pile up in a slow rebalance.
	newMemberTimeout = 5 * time.Minute

	// MaxMemberIDPrefix is the longest client or instance id whose member id fits a record.
	MaxMemberIDPrefix = record.MaxString - len("-00000000-0000-0000-0000-000000000000")

	// FirstVersionWithPendingID is the first JoinGroup in which a new member must ask for its id.
	FirstVersionWithPendingID = 4

	firstVersionWithSkipAssignment = 9
)

// JoinReply is a JoinGroup request that waits for its answer.
type JoinReply = shard.Reply[*kmsg.JoinGroupResponse]

// FailedJoin is the answer to a refused join.
func FailedJoin(memberID string, err error) *kmsg.JoinGroupResponse {
	return &kmsg.JoinGroupResponse{ErrorCode: wire.ErrorCode(err), Generation: -1, MemberID: memberID}
}

// Join answers now or when the rebalance has gathered its members. The
// request's protocols must have unique names.
func (g *Group) Join(s *shard.Step, client Client, req *kmsg.JoinGroupRequest, reply *JoinReply) {
	g.prepareForMembers()
	switch {
	case !g.hasRoomFor(req.MemberID):
		reply.Send(s, FailedJoin("", kerr.GroupMaxSizeReached))
		if g.leave(s, req.MemberID, nil, nil) == nil {
			g.completeIfAllJoined(s)
		}
	case !g.sharesProtocol(req):
		reply.Send(s, FailedJoin(req.MemberID, kerr.InconsistentGroupProtocol))
	case req.MemberID == "":
		g.joinWithoutID(s, client, req, reply)
	case g.pending[req.MemberID] == nil:
		g.rejoin(s, req, reply)
	case req.InstanceID != nil:
		// A pending id is never a static member's. The code is Kafka's.
		reply.Send(s, FailedJoin("", kerr.UnknownServerError))
	default:
		g.dropPending(s, req.MemberID)
		g.admit(s, req.MemberID, client, req, reply)
	}
}

func (g *Group) hasRoomFor(memberID string) bool {
	m, limit := g.members[memberID], g.settings().GroupMaxSize
	switch g.state {
	case empty:
		return true
	case preparing:
		// Counting joins lets a group that is over the limit shrink to it.
		return m != nil && m.join != nil || g.joining < limit
	default:
		return m != nil || len(g.members) < limit
	}
}

// sharesProtocol reports whether the joiner offers a protocol that every member does.
func (g *Group) sharesProtocol(req *kmsg.JoinGroupRequest) bool {
	if req.ProtocolType == "" || g.state != empty && req.ProtocolType != g.protocolType {
		return false
	}
	return slices.ContainsFunc(req.Protocols, g.offeredByAll)
}

func (g *Group) offeredByAll(p kmsg.JoinGroupRequestProtocol) bool {
	return g.offered[p.Name] == len(g.members)
}

func (g *Group) joinWithoutID(s *shard.Step, client Client, req *kmsg.JoinGroupRequest, reply *JoinReply) {
	switch {
	case req.InstanceID != nil && g.static[*req.InstanceID] != nil:
		g.replaceStatic(s, g.static[*req.InstanceID], req, reply)
	case req.InstanceID != nil:
		g.admit(s, newMemberID(*req.InstanceID), client, req, reply)
	case req.Version < FirstVersionWithPendingID:
		g.admit(s, newMemberID(client.ID), client, req, reply)
	default:
		id := newMemberID(client.ID)
		g.addPending(s, id, millis(req.SessionTimeoutMillis))
		reply.Send(s, FailedJoin(id, kerr.MemberIDRequired))
	}
}

func (g *Group) admit(s *shard.Step, id string, client Client, req *kmsg.JoinGroupRequest, reply *JoinReply) {
	m := &member{id: id, instanceID: req.InstanceID, client: client, joined: s.Now(), isNew: true}
	g.protocolType = req.ProtocolType
	g.add(m, termsOf(req))
	g.parkJoin(s, m, reply)
	s.Start(m.session, newMemberTimeout)
	if g.delay != nil {
		g.delay.sawNewMember = true
	}
	g.Rebalance(s)
}

func (g *Group) rejoin(s *shard.Step, req *kmsg.JoinGroupRequest, reply *JoinReply) {
	m, err := g.find(req.MemberID, req.InstanceID)
	if err != nil {
		reply.Send(s, FailedJoin(req.MemberID, err))
		return
	}
	// A member that changes nothing has only missed its answer. The leader of a
	// stable group is the exception: it rejoins to assign afresh.
	if (g.state == completing || g.state == stable && m != g.leader) && m.offersExactly(req.Protocols) {
		reply.Send(s, g.joined(m))
		return
	}
	g.blameRejoin(m, req.Reason)
	g.setTerms(m, termsOf(req))
	g.parkJoin(s, m, reply)
	g.Rebalance(s)
}

// replaceStatic gives a restarted static member a new id, which fences its former self.
func (g *Group) replaceStatic(s *shard.Step, m *member, req *kmsg.JoinGroupRequest, reply *JoinReply) {
	g.answerJoin(s, m, FailedJoin(m.id, kerr.FencedInstanceID))
	m.answerSync(s, FailedSync(kerr.FencedInstanceID))
	oldID, oldTerms := m.id, m.terms
	g.rename(m, newMemberID(*m.instanceID))
	g.setTerms(m, termsOf(req))
	m.isNew = false
	m.extendSession(s)
	if g.state != stable || g.vote() != g.protocol {
		g.parkJoin(s, m, reply)
		g.Rebalance(s)
		return
	}
	resp := g.joined(m)
	switch err := g.Store(s); {
	case err != nil:
		g.rename(m, oldID)
		g.setTerms(m, oldTerms)
		m.extendSession(s)
		resp.ErrorCode, resp.MemberID, resp.LeaderID, resp.Members = wire.ErrorCode(err), "", g.leader.id, nil
	case m == g.leader && req.Version >= firstVersionWithSkipAssignment:
		resp.SkipAssignment = true
	case m == g.leader:
		// An older client must not learn that it leads, or it would assign in vain.
		resp.LeaderID, resp.Members = oldID, nil
	}
	reply.Send(s, resp)
}

// parkJoin holds a member's join. One that it sent earlier is told to try again.
func (g *Group) parkJoin(s *shard.Step, m *member, reply *JoinReply) {
	g.answerJoin(s, m, FailedJoin(m.id, kerr.RebalanceInProgress))
	m.join = reply
	g.joining++
}

func (g *Group) answerJoin(s *shard.Step, m *member, resp *kmsg.JoinGroupResponse) {
	if m.join != nil {
		m.join.Send(s, resp)
		m.join = nil
		g.joining--
	}
}

// joined is a member's answer for this generation. Only the leader's lists the members.
func (g *Group) joined(m *member) *kmsg.JoinGroupResponse {
	resp := &kmsg.JoinGroupResponse{
		Generation:   g.generation,
		ProtocolType: new(g.protocolType),
		Protocol:     new(g.protocol),
		LeaderID:     g.leader.id,
		MemberID:     m.id,
	}
	if m == g.leader {
		for _, other := range g.ordered() {
			resp.Members = append(resp.Members, kmsg.JoinGroupResponseMember{
				MemberID:         other.id,
				InstanceID:       other.instanceID,
				ProtocolMetadata: other.metadata(g.protocol),
			})
		}
	}
	return resp
}

func termsOf(req *kmsg.JoinGroupRequest) terms {
	session, rebalance := Timeouts(req)
	return terms{req.Protocols, session, rebalance}
}

// Timeouts returns what a joiner asks for.
func Timeouts(req *kmsg.JoinGroupRequest) (session, rebalance time.Duration) {
	if req.Version == 0 {
		return millis(req.SessionTimeoutMillis), millis(req.SessionTimeoutMillis)
	}
	return millis(req.SessionTimeoutMillis), millis(req.RebalanceTimeoutMillis)
}

func millis(n int32) time.Duration { return time.Duration(n) * time.Millisecond }

// newMemberID ends in a random UUID, as tools that parse Kafka's ids expect.
func newMemberID(prefix string) string {
	var u [16]byte
	_, _ = rand.Read(u[:]) // never fails
	u[6], u[8] = u[6]&0x0f|0x40, u[8]&0x3f|0x80
	return fmt.Sprintf("%s-%x-%x-%x-%x-%x", prefix, u[:4], u[4:6], u[6:8], u[8:10], u[10:])
}
