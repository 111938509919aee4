package coordinator

import (
	"bytes"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// client plays a member. By default it joins without first asking for an id.
type client struct {
	r          *rig
	req        kmsg.JoinGroupRequest
	generation int32
}

func subscription(topics ...string) []byte {
	return (&kmsg.ConsumerMemberMetadata{Version: 3, Topics: topics}).AppendTo(nil)
}

// client consumes "orders", with the protocol "range" unless others are named.
func (r *rig) client(group string, protocols ...string) *client {
	c := &client{r: r, req: kmsg.JoinGroupRequest{
		Version:                3,
		Group:                  group,
		SessionTimeoutMillis:   int32(sessionTimeout.Milliseconds()),
		RebalanceTimeoutMillis: int32(rebalanceTimeout.Milliseconds()),
		ProtocolType:           "consumer",
	}}
	if protocols == nil {
		protocols = []string{"range"}
	}
	for _, name := range protocols {
		c.req.Protocols = append(c.req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: subscription("orders")})
	}
	return c
}

func (r *rig) static(group, instance string, protocols ...string) *client {
	c := r.client(group, protocols...)
	c.req.Version, c.req.InstanceID = 9, &instance
	return c
}

// tryJoin wipes the request's bytes afterwards, as a reused frame would be.
func (c *client) tryJoin() <-chan *kmsg.JoinGroupResponse {
	req := c.req
	req.Protocols = slices.Clone(req.Protocols)
	for i := range req.Protocols {
		req.Protocols[i].Metadata = bytes.Clone(req.Protocols[i].Metadata)
	}
	return begin(func() *kmsg.JoinGroupResponse {
		resp := c.r.JoinGroup(c.r.t.Context(), Client{ID: "app", Host: "/127.0.0.1"}, &req)
		for _, p := range req.Protocols {
			clear(p.Metadata)
		}
		return resp
	})
}

func (c *client) joined(answer <-chan *kmsg.JoinGroupResponse) *kmsg.JoinGroupResponse {
	c.r.t.Helper()
	resp := <-answer
	wantCode(c.r.t, resp.ErrorCode, nil)
	c.req.MemberID, c.generation = resp.MemberID, resp.Generation
	return resp
}

func (c *client) join() *kmsg.JoinGroupResponse {
	c.r.t.Helper()
	return c.joined(c.tryJoin())
}

// askForID makes the client a pending member.
func (c *client) askForID() {
	c.r.t.Helper()
	c.req.Version = 4
	resp := <-c.tryJoin()
	wantCode(c.r.t, resp.ErrorCode, kerr.MemberIDRequired)
	wantEqual(c.r.t, resp.Generation, -1)
	c.req.MemberID = resp.MemberID
}

// syncRequest assigns each of members its own id.
func (c *client) syncRequest(members ...*client) *kmsg.SyncGroupRequest {
	req := &kmsg.SyncGroupRequest{Version: 3, Group: c.req.Group, Generation: c.generation, MemberID: c.req.MemberID, InstanceID: c.req.InstanceID}
	for _, m := range members {
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: m.req.MemberID, MemberAssignment: []byte(m.req.MemberID)})
	}
	return req
}

func (r *rig) trySync(req *kmsg.SyncGroupRequest) <-chan *kmsg.SyncGroupResponse {
	return begin(func() *kmsg.SyncGroupResponse {
		resp := r.SyncGroup(r.t.Context(), req)
		for _, a := range req.GroupAssignment {
			clear(a.MemberAssignment)
		}
		return resp
	})
}

func (c *client) trySync(members ...*client) <-chan *kmsg.SyncGroupResponse {
	return c.r.trySync(c.syncRequest(members...))
}

func (c *client) sync(members ...*client) string {
	c.r.t.Helper()
	resp := <-c.trySync(members...)
	wantCode(c.r.t, resp.ErrorCode, nil)
	return string(resp.MemberAssignment)
}

func (c *client) heartbeat() int16 {
	req := &kmsg.HeartbeatRequest{Version: 4, Group: c.req.Group, Generation: c.generation, MemberID: c.req.MemberID, InstanceID: c.req.InstanceID}
	return c.r.Heartbeat(c.r.t.Context(), req).ErrorCode
}

func (c *client) leave() int16 {
	return c.r.LeaveGroup(c.r.t.Context(), &kmsg.LeaveGroupRequest{Version: 2, Group: c.req.Group, MemberID: c.req.MemberID}).ErrorCode
}

func (c *client) commit(topic string, offset int64) int16 {
	req := commitRequest(8, c.req.Group, topic, 0, offset)
	req.Generation, req.MemberID, req.InstanceID = c.generation, c.req.MemberID, c.req.InstanceID
	return c.r.commit(req)
}

// gather takes new clients of an empty group to the end of a join. The first leads.
func (r *rig) gather(clients ...*client) (leaders *kmsg.JoinGroupResponse) {
	r.t.Helper()
	leaders = clients[0].join()
	if len(clients) == 1 {
		return leaders
	}
	var answers []<-chan *kmsg.JoinGroupResponse
	for _, c := range clients[1:] {
		answers = append(answers, c.tryJoin())
	}
	leaders = clients[0].join()
	for i, c := range clients[1:] {
		c.joined(answers[i])
	}
	return leaders
}

// form takes new clients of an empty group to a stable one.
func (r *rig) form(clients ...*client) {
	r.t.Helper()
	r.gather(clients...)
	for _, c := range clients {
		wantEqual(r.t, c.sync(clients...), c.req.MemberID)
	}
}
