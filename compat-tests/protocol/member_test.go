package protocol

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// newGroup returns a fresh group id whose coordinator is ready.
func (c *client) newGroup() string {
	c.Helper()
	group := freshName()
	c.waitForCoordinator(group)
	return group
}

func (c *client) waitForCoordinator(group string) {
	c.Helper()
	// Kafka creates the offsets topic after its first answer; a broker may also do so before.
	c.eventually("the group has a coordinator", func() bool {
		code := call(c, &kmsg.FindCoordinatorRequest{CoordinatorKey: group}).ErrorCode
		c.wantCode("FindCoordinator", code, nil, kerr.CoordinatorNotAvailable)
		return code == 0
	})
	c.eventually("the coordinator has loaded", func() bool {
		return call(c, &kmsg.OffsetFetchRequest{Version: 7, Group: group}).ErrorCode == 0
	})
}

// member is a member of a classic group, with its own connection, since joins and syncs block one.
// Its fields are what its next request will say.
type member struct {
	*client
	name             string // shows in its metadata and assignment
	group, id        string
	instance         *string
	generation       int32
	protocolType     string
	protocols        []kmsg.JoinGroupRequestProtocol
	sessionTimeout   int32
	rebalanceTimeout int32
}

// newMember offers the given protocols, or "range". It has not joined yet.
func (c *client) newMember(group, name string, protocols ...string) *member {
	c.Helper()
	m := &member{
		client: c.another(), name: name, group: group, generation: -1,
		protocolType: "custom", sessionTimeout: forever, rebalanceTimeout: forever,
	}
	if len(protocols) == 0 {
		protocols = []string{"range"}
	}
	for _, protocol := range protocols {
		m.protocols = append(m.protocols, kmsg.JoinGroupRequestProtocol{Name: protocol, Metadata: m.metadata(protocol)})
	}
	return m
}

// static gives the member its name as an instance id.
func (m *member) static() *member {
	m.instance = &m.name
	return m
}

// subscribed makes the member a consumer, whose metadata a coordinator can read.
func (m *member) subscribed(topics ...string) *member {
	m.protocolType = "consumer"
	m.protocols[0].Metadata = (&kmsg.ConsumerMemberMetadata{Topics: topics}).AppendTo(nil)
	return m
}

func (m *member) metadata(protocol string) []byte { return []byte("\x00\xff" + m.name + protocol) }
func (m *member) assignment() []byte              { return []byte("\xfe for " + m.name) }

// with returns a copy of the member, on the same connection, that differs by change.
func (m *member) with(change func(*member)) *member {
	changed := *m
	change(&changed)
	return &changed
}

func (m *member) joinRequest(version int16) *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Version: version, Group: m.group, MemberID: m.id, InstanceID: m.instance,
		SessionTimeoutMillis: m.sessionTimeout, RebalanceTimeoutMillis: m.rebalanceTimeout,
		ProtocolType: m.protocolType, Protocols: m.protocols,
	}
}

// beginJoin sends a join, whose success the result awaits.
func (m *member) beginJoin() func() *kmsg.JoinGroupResponse {
	m.Helper()
	req := m.joinRequest(9)
	// Asking for an id first would leave a new group empty for a moment, in which it may be cleaned away.
	if m.id == "" && m.instance == nil {
		req.Version = 3
	}
	answer := send(m.client, req)
	return func() *kmsg.JoinGroupResponse {
		m.Helper()
		resp := answer()
		m.mustSucceed("JoinGroup of "+m.name, resp.ErrorCode)
		m.id, m.generation = resp.MemberID, resp.Generation
		return resp
	}
}

func (m *member) join() *kmsg.JoinGroupResponse {
	m.Helper()
	return m.beginJoin()()
}

// syncRequest assigns to each of the given members its own assignment.
func (m *member) syncRequest(version int16, assignees ...*member) *kmsg.SyncGroupRequest {
	req := &kmsg.SyncGroupRequest{
		Version: version, Group: m.group, Generation: m.generation, MemberID: m.id, InstanceID: m.instance,
		ProtocolType: &m.protocolType, Protocol: &m.protocols[0].Name,
	}
	for _, to := range assignees {
		req.GroupAssignment = append(req.GroupAssignment,
			kmsg.SyncGroupRequestGroupAssignment{MemberID: to.id, MemberAssignment: to.assignment()})
	}
	return req
}

func (m *member) sync(assignees ...*member) *kmsg.SyncGroupResponse {
	m.Helper()
	return call(m.client, m.syncRequest(4, assignees...))
}

func (m *member) heartbeatRequest(version int16) *kmsg.HeartbeatRequest {
	return &kmsg.HeartbeatRequest{Version: version, Group: m.group, Generation: m.generation, MemberID: m.id, InstanceID: m.instance}
}

func (m *member) heartbeat() int16 {
	m.Helper()
	return call(m.client, m.heartbeatRequest(4)).ErrorCode
}

func (m *member) leaveRequest(version int16) *kmsg.LeaveGroupRequest {
	return &kmsg.LeaveGroupRequest{
		Version: version, Group: m.group, MemberID: m.id,
		Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.id, InstanceID: m.instance, Reason: new("done")}},
	}
}

func (m *member) leave() int16 {
	m.Helper()
	resp := call(m.client, m.leaveRequest(5))
	m.mustSucceed("LeaveGroup", resp.ErrorCode)
	return only(m.client, resp.Members).ErrorCode
}

func (m *member) waitForRebalance() {
	m.Helper()
	m.eventually("a rebalance begins", func() bool {
		code := m.heartbeat()
		if code != kerr.RebalanceInProgress.Code {
			m.mustSucceed("Heartbeat of "+m.name, code)
		}
		return code != 0
	})
}

// joinAll brings members into a new group one by one, so that the first leads and the generation is
// their number. It returns their last join answers, and leaves the group waiting for the leader's sync.
func (c *client) joinAll(members ...*member) []*kmsg.JoinGroupResponse {
	c.Helper()
	var answers []*kmsg.JoinGroupResponse
	for i, newcomer := range members {
		last := newcomer.beginJoin()
		if i > 0 {
			members[0].waitForRebalance()
		}
		var pending []func() *kmsg.JoinGroupResponse
		for _, m := range members[:i] {
			pending = append(pending, m.beginJoin())
		}
		answers = nil
		for _, answer := range append(pending, last) {
			answers = append(answers, answer())
		}
	}
	return answers
}

// stabilize is joinAll, and then a sync of each member.
func (c *client) stabilize(members ...*member) {
	c.Helper()
	c.joinAll(members...)
	c.mustSucceed("the leader's SyncGroup", members[0].sync(members...).ErrorCode)
	for _, m := range members[1:] {
		c.mustSucceed("a follower's SyncGroup", m.sync().ErrorCode)
	}
}

// stablePair returns the members of a new, stable group at generation 2.
func (c *client) stablePair() (leader, follower *member) {
	c.Helper()
	group := c.newGroup()
	leader, follower = c.newMember(group, "leader"), c.newMember(group, "follower")
	c.stabilize(leader, follower)
	return leader, follower
}

// stableMember returns the only member of a new, stable group at generation 1.
func (c *client) stableMember() *member {
	c.Helper()
	m := c.newMember(c.newGroup(), "only")
	c.stabilize(m)
	return m
}

// wantMembers checks who is listed in a leader's join answer.
func (c *client) wantMembers(resp *kmsg.JoinGroupResponse, want ...*member) {
	c.Helper()
	var got, ids []string
	for _, m := range resp.Members {
		got = append(got, m.MemberID)
	}
	for _, m := range want {
		ids = append(ids, m.id)
	}
	slices.Sort(got)
	slices.Sort(ids)
	equal(c, "members", got, ids)
}
