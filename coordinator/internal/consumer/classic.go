package consumer

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/classic"
	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/coordinator/internal/roster"
	"github.com/klamm-broker/klamm/internal/incident"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard"
)

// Classic serves a consumer group's classic members. A join is such a member's
// step towards its target, and its generation is its epoch. It is never the
// leader, and nothing waits for other members.
type Classic struct{ g *Group }

// Classic returns the group as those members see it.
func (g *Group) Classic() Classic { return Classic{g} }

// Join answers at once. The request's protocols must have unique names.
func (c Classic) Join(s *shard.Step, client classic.Client, req *kmsg.JoinGroupRequest, reply *classic.JoinReply) {
	err := c.checkJoin(req)
	if err == nil && req.MemberID == "" && req.InstanceID == nil && req.Version >= classic.FirstVersionWithPendingID {
		reply.Send(s, classic.FailedJoin(newMemberID(), kerr.MemberIDRequired))
		return
	}
	epoch := c.g.Epoch()
	var m *roster.Member
	if err == nil {
		m, err = c.join(s, client, req)
	}
	if err != nil {
		reply.Send(s, classic.FailedJoin("", err))
		return
	}
	reply.Send(s, &kmsg.JoinGroupResponse{Generation: m.Epoch, ProtocolType: new(protocolType), Protocol: new(req.Protocols[0].Name), MemberID: m.ID})
	c.g.tryDowngrade(s, epoch) // It may have replaced the last member of the other kind.
}

func (c Classic) checkJoin(req *kmsg.JoinGroupRequest) error {
	if settings := c.g.Settings(); !settings.UpgradeGroups && !settings.DowngradeGroups {
		return kerr.InconsistentGroupProtocol
	}
	if err := c.g.checkRoom(req.MemberID, req.InstanceID); err != nil {
		return err
	}
	if req.ProtocolType != protocolType || !slices.ContainsFunc(req.Protocols, func(p kmsg.JoinGroupRequestProtocol) bool { return c.g.OfferedByAll(p.Name) }) {
		return kerr.InconsistentGroupProtocol
	}
	return nil
}

func (c Classic) join(s *shard.Step, client classic.Client, req *kmsg.JoinGroupRequest) (*roster.Member, error) {
	g := c.g
	if req.MemberID != "" && req.InstanceID != nil {
		// A stranger is told so before its subscription is read.
		if _, err := g.find(req.MemberID, req.InstanceID); err != nil {
			return nil, err
		}
	}
	joiner := classic.MemberSnapshot{InstanceID: req.InstanceID, Client: client, Protocols: req.Protocols}
	joiner.SessionTimeout, joiner.RebalanceTimeout = classic.Timeouts(req)
	profile, owned, ok := readJoiner(g.Image(), joiner)
	if !ok {
		return nil, kerr.InconsistentGroupProtocol
	}
	replaces := g.Static(req.InstanceID) != nil
	m, err := c.sender(s, req)
	if err != nil {
		return nil, err
	}
	// What a join does not say stays as it was.
	profile.InstanceID, profile.Rack, profile.Assignor = cmp.Or(profile.InstanceID, m.InstanceID), cmp.Or(profile.Rack, m.Rack), m.Assignor
	m, resubscribed, err := g.Put(s, m.ID, profile)
	if err != nil {
		return nil, err
	}
	g.ExtendSession(s, m)
	if err := g.FollowTopics(s); err != nil {
		return nil, err
	}
	if replaces && g.canDowngrade() && g.Outdated() {
		return m, nil // The classic group that this one now becomes assigns for itself.
	}
	if err := g.Assign(s); err != nil {
		return nil, err
	}
	if _, err := g.reconcile(s, m, owned, resubscribed); err != nil {
		return nil, err
	}
	m.StartDeadline(s) // for its sync
	return m, nil
}

func (c Classic) sender(s *shard.Step, req *kmsg.JoinGroupRequest) (*roster.Member, error) {
	switch old := c.g.Static(req.InstanceID); {
	case req.MemberID == "" && old != nil:
		return c.g.succeed(s, old, newMemberID())
	case req.MemberID == "":
		return c.g.memberOrNew(newMemberID()), nil
	}
	return c.g.memberOrNew(req.MemberID), nil
}

// Sync answers at once with the member's partitions.
func (c Classic) Sync(s *shard.Step, req *kmsg.SyncGroupRequest, reply *classic.SyncReply) {
	switch m, err := c.findCurrent(req.MemberID, req.InstanceID, req.Generation); {
	case err != nil:
		reply.Send(s, classic.FailedSync(err))
	case classic.Differs(req.ProtocolType, protocolType) || classic.Differs(req.Protocol, m.Classic.Protocols[0].Name):
		reply.Send(s, classic.FailedSync(kerr.InconsistentGroupProtocol))
	case m.Epoch < c.g.TargetEpoch() && m.Progress != record.Revoking:
		reply.Send(s, classic.FailedSync(awaitJoin(s, m)))
	default:
		s.Stop(m.Deadline)
		c.g.ExtendSession(s, m)
		reply.Send(s, &kmsg.SyncGroupResponse{ProtocolType: req.ProtocolType, Protocol: req.Protocol, MemberAssignment: c.g.classicAssignment(m, m.Assigned.Set())})
	}
}

// Heartbeat asks the member to join again when that would take it a step further.
func (c Classic) Heartbeat(s *shard.Step, req *kmsg.HeartbeatRequest) error {
	g := c.g
	m, err := c.findCurrent(req.MemberID, req.InstanceID, req.Generation)
	if err != nil {
		return err
	}
	g.ExtendSession(s, m)
	if g.ClassicLen() == g.Len() { // Otherwise the heartbeats of the other members do it.
		if err := g.advance(s); err != nil {
			return err
		}
	}
	blocked := func(p metadata.PartitionID) bool { return !has(m.Assigned, p) && g.heldByOther(m, p) }
	if g.Reconciled(m) || m.Progress == record.Awaiting && m.Epoch == g.TargetEpoch() && slices.ContainsFunc(m.Target, blocked) {
		return nil
	}
	return awaitJoin(s, m)
}

func awaitJoin(s *shard.Step, m *roster.Member) error {
	if !m.Deadline.Running() {
		m.StartDeadline(s)
	}
	return kerr.RebalanceInProgress
}

func (c Classic) findCurrent(memberID string, instanceID *string, generation int32) (*roster.Member, error) {
	switch m, err := c.g.find(memberID, instanceID); {
	case err != nil:
		return nil, err
	case m.Classic == nil:
		return nil, kerr.UnknownMemberID
	case m.Epoch != generation:
		return nil, kerr.IllegalGeneration
	default:
		return m, nil
	}
}

// Leave removes members of either kind, since tools use it too, and returns each
// one's outcome. A static member may be named by its instance id alone.
func (c Classic) Leave(s *shard.Step, leavers []kmsg.LeaveGroupRequestMember) []error {
	errs := make([]error, len(leavers))
	found := make([]*roster.Member, len(leavers))
	for i, l := range leavers {
		if m := c.g.Static(l.InstanceID); m != nil && l.MemberID == "" {
			l.MemberID = m.ID
		}
		found[i], errs[i] = c.g.find(l.MemberID, l.InstanceID)
	}
	epoch := c.g.Epoch()
	for i, m := range found {
		if errs[i] == nil && c.g.Member(m.ID) != nil { // A repeat succeeds too.
			c.g.blame(m, incident.Left, 0, leavers[i].Reason)
			errs[i] = c.g.RemoveAt(s, m, epoch+1)
		}
	}
	c.g.tryDowngrade(s, epoch)
	return errs
}
