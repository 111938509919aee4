package differential

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// member is a member of a consumer or share group.
type member struct {
	group, id string
	instance  *string
	epoch     int32
	assigned  []kmsg.ConsumerGroupHeartbeatRequestTopic

	sessionEpoch int32 // for the next share fetch
	acquired     []acquired
}

var memberGenerators = []registration{
	on((*world).consumerHeartbeat),
	on(func(w *world, req *kmsg.ConsumerGroupDescribeRequest) {
		req.Groups, req.IncludeAuthorizedOperations = some(w, 2, groupNames...), w.chance(30)
	}),
	on(func(w *world, req *kmsg.ShareGroupHeartbeatRequest) {
		if len(w.sharers) == 0 || w.chance(8) {
			req.GroupID, req.MemberID, req.RackID = w.group(), pick(w, "s1", "s2"), mostly(w, nil, new("rack"))
			req.SubscribedTopicNames = w.subscription()
			return
		}
		m := pick(w, w.sharers...)
		req.GroupID, req.MemberID, req.MemberEpoch = m.group, m.id, mostly(w, m.epoch, -1, -1, m.epoch-1)
		if w.chance(15) {
			req.SubscribedTopicNames = w.subscription()
		}
	}),
	on(func(w *world, req *kmsg.ShareGroupDescribeRequest) {
		req.GroupIDs, req.IncludeAuthorizedOperations = some(w, 2, groupNames...), w.chance(30)
	}),
}

func (w *world) subscription() []string {
	if w.strict {
		return topicNames[:2]
	}
	return some(w, 2, topicNames...)
}

func (w *world) consumerHeartbeat(req *kmsg.ConsumerGroupHeartbeatRequest) {
	if len(w.consumers) == 0 || w.chance(15) {
		req.Group, req.MemberID = w.group(), pick(w, "m1", "m2", "m3")
		if req.Version == 0 && w.chance(50) {
			req.MemberID = ""
		}
		req.InstanceID, req.RackID = pick(w, nil, nil, nil, new("one"), new("two")), mostly(w, nil, new("rack"))
		req.RebalanceTimeoutMillis, req.Topics = mostly[int32](w, longTimeout, longTimeout, -1), []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		w.subscribe(req)
		return
	}
	m := pick(w, w.consumers...)
	req.Group, req.MemberID, req.InstanceID = m.group, m.id, pick(w, nil, m.instance)
	req.MemberEpoch = mostly(w, m.epoch, -1, -1, -2, -2, m.epoch-1, 0)
	if w.chance(70) {
		req.Topics = append([]kmsg.ConsumerGroupHeartbeatRequestTopic{}, m.assigned...)
	}
	if w.chance(15) {
		w.subscribe(req)
	}
}

func (w *world) subscribe(req *kmsg.ConsumerGroupHeartbeatRequest) {
	req.SubscribedTopicNames, req.ServerAssignor = w.subscription(), mostly(w, nil, new("uniform"), new("range"), new("range"), new("other"))
	if w.chance(6) {
		req.SubscribedTopicRegex = new(pick(w, mark+"[ab]", mark+"z.*", "(", ""))
	}
}

// heard updates a list of members from a heartbeat's answer, and returns the member if it is one.
func heard(members *[]*member, sent member, code int16, id *string, epoch int32) *member {
	sent.id = *cmp.Or(id, &sent.id)
	i := slices.IndexFunc(*members, func(m *member) bool { return m.group == sent.group && m.id == sent.id })
	switch {
	case i >= 0 && (code == kerr.UnknownMemberID.Code || code == kerr.FencedMemberEpoch.Code || code == 0 && epoch < 0):
		*members = slices.Delete(*members, i, i+1)
		return nil
	case code != 0 || epoch < 0:
		return nil
	case i < 0:
		i, *members = len(*members), append(*members, &sent)
	}
	(*members)[i].epoch = epoch
	return (*members)[i]
}

func (w *world) observeMembers(req kmsg.Request, resp kmsg.Response) {
	switch resp := resp.(type) {
	case *kmsg.ConsumerGroupHeartbeatResponse:
		req := req.(*kmsg.ConsumerGroupHeartbeatRequest)
		m := heard(&w.consumers, member{group: req.Group, id: req.MemberID, instance: req.InstanceID}, resp.ErrorCode, resp.MemberID, resp.MemberEpoch)
		if m != nil && resp.Assignment != nil {
			m.assigned = nil
			for _, t := range resp.Assignment.Topics {
				m.assigned = append(m.assigned, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: t.TopicID, Partitions: t.Partitions})
			}
		}
	case *kmsg.ShareGroupHeartbeatResponse:
		req := req.(*kmsg.ShareGroupHeartbeatRequest)
		heard(&w.sharers, member{group: req.GroupID, id: req.MemberID}, resp.ErrorCode, resp.MemberID, resp.MemberEpoch)
	case *kmsg.ShareFetchResponse:
		req := req.(*kmsg.ShareFetchRequest)
		if m := w.inSession(req.MemberID, req.ShareSessionEpoch, resp.ErrorCode); m != nil {
			for _, t := range resp.Topics {
				for _, p := range t.Partitions {
					for _, r := range p.AcquiredRecords {
						m.acquired = append(m.acquired, acquired{w.find("", t.TopicID, p.Partition), r.FirstOffset, r.LastOffset})
					}
				}
			}
		}
	case *kmsg.ShareAcknowledgeResponse:
		req := req.(*kmsg.ShareAcknowledgeRequest)
		w.inSession(req.MemberID, req.ShareSessionEpoch, resp.ErrorCode)
	}
}

// inSession moves a member's share session on, and returns the member.
func (w *world) inSession(id *string, sent int32, code int16) *member {
	for _, m := range w.sharers {
		switch {
		case id == nil || m.id != *id:
		case code == 0:
			m.sessionEpoch = sent + 1
			return m
		case code == kerr.ShareSessionNotFound.Code:
			m.sessionEpoch = 0
		}
	}
	return nil
}
