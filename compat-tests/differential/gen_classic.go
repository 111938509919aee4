package differential

import (
	"cmp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// classicMember is a member that speaks JoinGroup and SyncGroup, or has been given an id to.
type classicMember struct {
	group, id, protocol string
	instance            *string
	generation          int32
	protocols           []kmsg.JoinGroupRequestProtocol
	// waiting says that its last JoinGroup has had no answer.
	waiting bool
}

var classicGenerators = []registration{
	on((*world).joinGroup),
	on(func(w *world, req *kmsg.SyncGroupRequest) {
		m := w.classic()
		req.Group, req.MemberID, req.InstanceID, req.Generation = m.group, m.id, m.instance, m.generation
		req.ProtocolType, req.Protocol = new("consumer"), &m.protocol
		for i, other := range w.classics {
			if !w.chance(15) {
				share := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: topicNames[0], Partitions: []int32{int32(i)}}}}
				a := add(&req.GroupAssignment)
				a.MemberID, a.MemberAssignment = other.id, share.AppendTo(nil)
			}
		}
	}),
	on(func(w *world, req *kmsg.HeartbeatRequest) {
		m := w.classic()
		req.Group, req.MemberID, req.InstanceID, req.Generation = m.group, m.id, m.instance, m.generation
	}),
	on(func(w *world, req *kmsg.LeaveGroupRequest) {
		for range mostly(w, 1, 2) {
			m, leaver := w.classic(), add(&req.Members)
			req.Group, req.MemberID = m.group, m.id
			leaver.MemberID, leaver.InstanceID = mostly(w, m.id, ""), m.instance
		}
	}),
	on(func(w *world, req *kmsg.DescribeGroupsRequest) {
		req.Groups, req.IncludeAuthorizedOperations = some(w, 2, groupNames...), w.chance(30)
	}),
	on(func(w *world, req *kmsg.ListGroupsRequest) {
		if w.chance(30) {
			req.StatesFilter = some(w, 3, "Empty", "Stable", "stable", "PreparingRebalance", "CompletingRebalance", "Reconciling", "Assigning", "Dead", "Nonsense")
		}
		if w.chance(30) {
			req.TypesFilter = some(w, 2, "classic", "Consumer", "share", "streams", "nonsense")
		}
	}),
	on(func(w *world, req *kmsg.DeleteGroupsRequest) { req.Groups = some(w, 2, groupNames...) }),
	on(func(w *world, req *kmsg.FindCoordinatorRequest) {
		req.CoordinatorType = pick[int8](w, 0, 0, 1, 2)
		req.CoordinatorKeys = some(w, 2, groupNames[0], transactionalIDs[0], groupNames[0]+":AAAAAAAAAAAAAAAAAAAAAQ:0", groupNames[0]+":x:y")
		req.CoordinatorKey = req.CoordinatorKeys[0]
	}),
}

// classic is mostly a member that is not waiting for an answer.
func (w *world) classic() *classicMember {
	free := slices.DeleteFunc(slices.Clone(w.classics), func(m *classicMember) bool { return m.waiting && !w.chance(10) })
	if len(free) == 0 {
		return &classicMember{group: w.group(), id: "stranger", protocol: "range"}
	}
	return pick(w, free...)
}

func (w *world) joinGroup(req *kmsg.JoinGroupRequest) {
	req.SessionTimeoutMillis, req.RebalanceTimeoutMillis = mostly[int32](w, longTimeout, longTimeout, longTimeout+1, 1, 1<<30), longTimeout
	req.ProtocolType = mostly(w, "consumer", "consumer", "consumer", "connect")
	m := w.classic()
	if m.id == "stranger" || len(w.classics) < 3 && w.chance(20) {
		m = &classicMember{group: w.group(), instance: pick(w, nil, nil, nil, new("one"), new("two"))}
	}
	req.Group, req.MemberID, req.InstanceID, req.Protocols = m.group, m.id, m.instance, m.protocols
	if m.instance != nil && w.chance(25) {
		req.MemberID = "" // as after a restart
	}
	if req.Protocols == nil || w.chance(15) {
		req.Protocols = nil
		subscription := kmsg.ConsumerMemberMetadata{Version: pick[int16](w, 0, 1, 3), Topics: some(w, 2, topicNames[:2]...), Generation: -1}
		for _, name := range mostly(w, []string{"range"}, []string{"range", "sticky"}, []string{"sticky", "range"}, []string{"sticky"}) {
			p := add(&req.Protocols)
			p.Name, p.Metadata = name, subscription.AppendTo(nil)
		}
	}
	m.waiting = true
}

func (w *world) observeClassic(req kmsg.Request, resp kmsg.Response) {
	forget := func(id string) {
		w.classics = slices.DeleteFunc(w.classics, func(m *classicMember) bool { return m.id == id })
	}
	switch resp := resp.(type) {
	case *kmsg.JoinGroupResponse:
		req := req.(*kmsg.JoinGroupRequest)
		for _, m := range w.classics {
			m.waiting = m.waiting && m.id != req.MemberID && req.MemberID != ""
		}
		switch resp.ErrorCode {
		case kerr.UnknownMemberID.Code, kerr.FencedInstanceID.Code:
			forget(req.MemberID)
		case 0, kerr.MemberIDRequired.Code:
			forget(resp.MemberID)
			w.classics = append(w.classics, &classicMember{
				group: req.Group, id: resp.MemberID, instance: req.InstanceID, generation: resp.Generation,
				protocols: req.Protocols, protocol: *cmp.Or(resp.Protocol, new("range")),
			})
		}
	case *kmsg.LeaveGroupResponse:
		if resp.ErrorCode == 0 {
			forget(req.(*kmsg.LeaveGroupRequest).MemberID)
		}
		for _, m := range resp.Members {
			if m.ErrorCode == 0 {
				forget(m.MemberID)
			}
		}
	}
}

var offsetGenerators = []registration{
	on(func(w *world, req *kmsg.OffsetCommitRequest) {
		req.Group, req.MemberID, req.InstanceID, req.Generation = w.committer()
		req.RetentionTimeMillis = mostly[int64](w, -1, 100*longTimeout)
		fillTopics(w.partitions(), &req.Topics, func(p *kmsg.OffsetCommitRequestTopicPartition, _ partition) {
			p.Offset, p.LeaderEpoch, p.Metadata = w.commit()
		})
	}),
	on(func(w *world, req *kmsg.OffsetFetchRequest) {
		req.Group, req.RequireStable = w.group(), w.chance(40)
		if w.chance(70) {
			fillNumbers(w, &req.Topics)
		}
		for _, name := range some(w, 2, groupNames[0], w.group()) {
			g := add(&req.Groups)
			if g.Group = name; len(w.consumers) > 0 && w.chance(50) {
				m := pick(w, w.consumers...)
				g.MemberID, g.MemberEpoch = &m.id, m.epoch
			}
			if w.chance(70) {
				fillNumbers(w, &g.Topics)
			}
		}
	}),
	on(func(w *world, req *kmsg.OffsetDeleteRequest) {
		req.Group = w.group()
		fillTopics[kmsg.OffsetDeleteRequestTopicPartition](w.partitions(), &req.Topics, nil)
	}),
}

// committer is a member of either protocol, or a client that is none.
func (w *world) committer() (group, id string, instance *string, generation int32) {
	switch {
	case len(w.consumers) > 0 && w.chance(70):
		m := pick(w, w.consumers...)
		return m.group, m.id, m.instance, mostly(w, m.epoch, m.epoch-1)
	case len(w.classics) > 0 && w.chance(80):
		m := w.classic()
		return m.group, m.id, m.instance, m.generation
	}
	return w.group(), "", nil, -1
}

func (w *world) commit() (offset int64, leaderEpoch int32, metadata *string) {
	return w.Int64N(50), pick[int32](w, -1, 0, 3), mostly(w, new("note"), nil, new(""), new(strings.Repeat("m", 4097)))
}
