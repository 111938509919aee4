package coordinator

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/classic"
	"github.com/klamm-broker/klamm/coordinator/internal/consumer"
	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/wire"
)

// classicServer serves members that speak JoinGroup and SyncGroup.
type classicServer interface {
	Join(s *shard.Step, client classic.Client, req *kmsg.JoinGroupRequest, reply *classic.JoinReply)
	Sync(s *shard.Step, req *kmsg.SyncGroupRequest, reply *classic.SyncReply)
	Heartbeat(s *shard.Step, req *kmsg.HeartbeatRequest) error
	Leave(s *shard.Step, leavers []kmsg.LeaveGroupRequestMember) []error
}

// classic returns the group with that id if it can have such members, or nil.
func (m *machine) classic(id string) classicServer {
	if g, ok := as[*classic.Group](m, id); ok {
		return g
	}
	if g, ok := as[*consumer.Group](m, id); ok && g.Len() > 0 {
		return g.Classic()
	}
	return nil
}

// JoinGroup returns when the group's rebalance has gathered its members.
func (c *Coordinator) JoinGroup(ctx context.Context, client Client, req *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	resp := c.join(ctx, client, req)
	resp.Version = req.Version
	if record.OrEmpty(resp.Protocol) == "" {
		resp.Protocol = nil
		if req.Version < 7 {
			resp.Protocol = new("") // not yet nullable
		}
	}
	return resp
}

func (c *Coordinator) join(ctx context.Context, client Client, req *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	if err := c.checkJoin(client, req); err != nil {
		return classic.FailedJoin(req.MemberID, err)
	}
	own := *req
	own.Protocols = copyProtocols(req.Protocols)
	resp, err := shard.Park(c.shards.For(req.Group), func(m *machine, s *shard.Step, reply *classic.JoinReply) {
		if g, err := m.groupToJoin(s, &own); errors.Is(err, kerr.InconsistentGroupProtocol) {
			reply.Send(s, classic.FailedJoin("", err))
		} else if err != nil {
			reply.Send(s, classic.FailedJoin(own.MemberID, err))
		} else {
			g.Join(s, client.described(), &own, reply)
		}
	}).Wait(ctx)
	if err != nil {
		return classic.FailedJoin("", err)
	}
	return resp
}

func (c *Coordinator) checkJoin(client Client, req *kmsg.JoinGroupRequest) error {
	settings := c.settings.Load()
	session := time.Duration(req.SessionTimeoutMillis) * time.Millisecond
	prefix := client.ID
	if req.InstanceID != nil {
		prefix = *req.InstanceID
	}
	longName := func(p kmsg.JoinGroupRequestProtocol) bool { return len(p.Name) > record.MaxString }
	switch {
	case req.Group == "" || len(req.Group) > record.MaxString:
		return kerr.InvalidGroupID
	case session < settings.GroupMinSessionTimeout || session > settings.GroupMaxSessionTimeout:
		return kerr.InvalidSessionTimeout
	case len(prefix) > classic.MaxMemberIDPrefix || len(req.MemberID) > record.MaxString || len(req.ProtocolType) > record.MaxString || slices.ContainsFunc(req.Protocols, longName):
		return kerr.InvalidRequest
	}
	return nil
}

// copyProtocols keeps the first protocol of each name, with metadata of its own.
func copyProtocols(protocols []kmsg.JoinGroupRequestProtocol) []kmsg.JoinGroupRequestProtocol {
	var own []kmsg.JoinGroupRequestProtocol
	seen := make(map[string]bool)
	for _, p := range protocols {
		if !seen[p.Name] {
			seen[p.Name] = true
			own = append(own, kmsg.JoinGroupRequestProtocol{Name: p.Name, Metadata: bytes.Clone(p.Metadata)})
		}
	}
	return own
}

// groupToJoin makes the group if the joiner is new too, also in place of an empty consumer group.
func (m *machine) groupToJoin(s *shard.Step, req *kmsg.JoinGroupRequest) (classicServer, error) {
	if g := m.classic(req.Group); g != nil {
		return g, nil
	}
	vacant, replaces := as[*consumer.Group](m, req.Group)
	if !replaces && m.groups[req.Group] != nil {
		return nil, kerr.InconsistentGroupProtocol
	}
	if req.MemberID != "" {
		return nil, kerr.UnknownMemberID
	}
	g := m.newClassic(req.Group, s.Now())
	if err := g.Store(s); err != nil {
		return nil, err
	}
	if replaces {
		m.reportCleanup(req.Group, vacant.Delete(s))
	}
	m.create(s, req.Group, g)
	return g, nil
}

// SyncGroup returns when the group's leader has sent the assignment.
func (c *Coordinator) SyncGroup(ctx context.Context, req *kmsg.SyncGroupRequest) *kmsg.SyncGroupResponse {
	resp, err := c.sync(ctx, req)
	if err != nil {
		resp = classic.FailedSync(err)
	}
	resp.Version = req.Version
	return resp
}

func (c *Coordinator) sync(ctx context.Context, req *kmsg.SyncGroupRequest) (*kmsg.SyncGroupResponse, error) {
	switch {
	case req.Version >= 5 && (req.ProtocolType == nil || req.Protocol == nil):
		return nil, kerr.InconsistentGroupProtocol
	case req.Group == "":
		return nil, kerr.InvalidGroupID
	}
	own := *req
	own.GroupAssignment = make([]kmsg.SyncGroupRequestGroupAssignment, len(req.GroupAssignment))
	for i, a := range req.GroupAssignment {
		own.GroupAssignment[i] = kmsg.SyncGroupRequestGroupAssignment{MemberID: a.MemberID, MemberAssignment: bytes.Clone(a.MemberAssignment)}
	}
	return shard.Park(c.shards.For(req.Group), func(m *machine, s *shard.Step, reply *classic.SyncReply) {
		if g := m.classic(own.Group); g != nil {
			g.Sync(s, &own, reply)
		} else {
			reply.Send(s, classic.FailedSync(kerr.UnknownMemberID))
		}
	}).Wait(ctx)
}

// Heartbeat keeps a member's session alive.
func (c *Coordinator) Heartbeat(ctx context.Context, req *kmsg.HeartbeatRequest) *kmsg.HeartbeatResponse {
	if req.Group == "" {
		return &kmsg.HeartbeatResponse{Version: req.Version, ErrorCode: kerr.InvalidGroupID.Code}
	}
	err := shard.Do(ctx, c.shards.For(req.Group), func(m *machine, s *shard.Step) error {
		if g := m.classic(req.Group); g != nil {
			return g.Heartbeat(s, req)
		}
		return kerr.UnknownMemberID
	})
	if errors.Is(err, kerr.CoordinatorLoadInProgress) {
		err = nil // clients do not expect that code here, and sessions restart after a load
	}
	return &kmsg.HeartbeatResponse{Version: req.Version, ErrorCode: wire.ErrorCode(err)}
}

// LeaveGroup removes members from a group.
func (c *Coordinator) LeaveGroup(ctx context.Context, req *kmsg.LeaveGroupRequest) *kmsg.LeaveGroupResponse {
	resp := &kmsg.LeaveGroupResponse{Version: req.Version}
	if req.Group == "" {
		resp.ErrorCode = kerr.InvalidGroupID.Code
		return resp
	}
	leavers, batched := req.Members, req.Version >= 3
	if !batched {
		leavers = []kmsg.LeaveGroupRequestMember{{MemberID: req.MemberID}}
	}
	errs, err := shard.Call(c.shards.For(req.Group), func(m *machine, s *shard.Step) ([]error, error) {
		if g := m.classic(req.Group); g != nil {
			return g.Leave(s, leavers), nil
		}
		return slices.Repeat([]error{kerr.UnknownMemberID}, len(leavers)), nil
	}).Wait(ctx)
	switch {
	case err != nil:
		resp.ErrorCode = wire.ErrorCode(err)
	case !batched:
		resp.ErrorCode = wire.ErrorCode(errs[0])
	default:
		for i, l := range leavers {
			resp.Members = append(resp.Members, kmsg.LeaveGroupResponseMember{MemberID: l.MemberID, InstanceID: l.InstanceID, ErrorCode: wire.ErrorCode(errs[i])})
		}
	}
	return resp
}
