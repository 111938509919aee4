package guard

import (
	"reflect"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/wire"
)

// FindCoordinator needs Describe on what is coordinated. Only brokers look for a share coordinator.
func FindCoordinator() Rule {
	const groups, transactions, shares, firstWithShares = 0, 1, 2, 6
	return typed("Describe on each group or transactional id; ClusterAction on the cluster for share state",
		func(c Caller, req *kmsg.FindCoordinatorRequest, serve func() *kmsg.FindCoordinatorResponse) *kmsg.FindCoordinatorResponse {
			check := func(key string) error {
				switch kind := req.CoordinatorType; {
				case kind == groups:
					return c.Check(Describe, Group, key)
				case kind == transactions:
					return c.Check(Describe, TransactionalID, key)
				case kind == shares && req.Version >= firstWithShares:
					return c.Check(ClusterAction, Cluster, "")
				default:
					return wire.Errorf(kerr.InvalidRequest, "FindCoordinator v%d has no coordinator of type %d", req.Version, kind)
				}
			}
			if req.Version < 4 {
				if err := check(req.CoordinatorKey); err != nil {
					return refusal(req, err).(*kmsg.FindCoordinatorResponse)
				}
				return serve()
			}
			removed := sift(listOf(&req.CoordinatorKeys), func(key reflect.Value) error { return check(key.String()) })
			resp := new(kmsg.FindCoordinatorResponse)
			if len(req.CoordinatorKeys) > 0 { // The handler would create the coordinators' topic.
				resp = serve()
			}
			removed.restore(listOf(&resp.Coordinators))
			return resp
		})
}

// ListGroups leaves out the groups that the caller may not describe.
func ListGroups() Rule {
	return typed("Describe on a group to list it", func(c Caller, _ *kmsg.ListGroupsRequest, serve func() *kmsg.ListGroupsResponse) *kmsg.ListGroupsResponse {
		resp := serve()
		resp.Groups = hide(c, resp.Groups, Group)
		return resp
	})
}

// Subscriptions refuses a heartbeat that names a topic which the caller may not describe.
func Subscriptions() Rule {
	return Rule{"Describe on all subscribed topics", func(c Caller, req kmsg.Request, serve Handler) kmsg.Response {
		for _, name := range field(fieldsOf(req), "SubscribedTopicNames").Seq2() {
			if err := c.Check(Describe, Topic, name.String()); err != nil {
				return refusal(req, err)
			}
		}
		return serve()
	}}
}

// Assignments refuses to describe a group in which a member has, or is to get, a
// topic that the caller may not describe.
func Assignments() Rule {
	return Rule{"Describe on all its assigned topics", func(c Caller, _ kmsg.Request, serve Handler) kmsg.Response {
		resp := serve()
		for _, group := range field(fieldsOf(resp), "Groups").Seq2() {
			if err := c.checkAssignments(group); err != nil {
				group.Set(refusedEntry(group.Type(), group, err))
			}
		}
		return resp
	}}
}

func (c Caller) checkAssignments(group reflect.Value) error {
	for _, member := range field(group, "Members").Seq2() {
		for _, assignment := range []reflect.Value{field(member, "Assignment"), field(member, "TargetAssignment")} {
			if !assignment.IsValid() { // A share group shows no targets.
				continue
			}
			for _, t := range field(assignment, "TopicPartitions").Seq2() {
				if err := c.Check(Describe, Topic, nameIn(t, Topic)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// GroupOffsets is for the requests that ask for the offsets of several groups, each
// in some topics or in all.
func GroupOffsets() Rule {
	return OnEach(Group, Describe).Then(Rule{needs(Describe, "each", Topic), func(c Caller, req kmsg.Request, serve Handler) kmsg.Response {
		var amendments []func(reflect.Value)
		for _, group := range field(fieldsOf(req), "Groups").Seq2() {
			amendments = append(amendments, c.siftOffsets(group))
		}
		resp := serve()
		for i, group := range field(fieldsOf(resp), "Groups").Seq2() {
			amendments[i.Int()](group)
		}
		return resp
	}})
}

// siftOffsets checks the topics of one group, and returns what amends that group's answer.
func (c Caller) siftOffsets(asked reflect.Value) func(answer reflect.Value) {
	topics := field(asked, "Topics")
	if topics.IsNil() {
		return func(answer reflect.Value) {
			sift(field(answer, "Topics"), func(t reflect.Value) error {
				if !c.May(Describe, Topic, nameIn(t, Topic)) {
					return kerr.TopicAuthorizationFailed
				}
				return nil
			})
		}
	}
	removed := sift(topics, func(t reflect.Value) error { return c.checkEntry(Describe, Topic, t) })
	return func(answer reflect.Value) {
		if !failed(answer) {
			removed.restore(field(answer, "Topics"))
		}
	}
}

// OffsetFetch is GroupOffsets, also for the versions that ask about one group.
func OffsetFetch() Rule {
	several := GroupOffsets()
	return Rule{several.Needs, func(c Caller, asked kmsg.Request, serve Handler) kmsg.Response {
		req := asked.(*kmsg.OffsetFetchRequest)
		if req.Version >= 8 {
			return several.Apply(c, req, serve)
		}
		err := c.Check(Describe, Group, req.Group)
		switch {
		case err == nil:
			amend := c.siftOffsets(fieldsOf(req))
			resp := serve()
			amend(fieldsOf(resp))
			return resp
		case req.Version >= 2:
			return refusal(req, err)
		default: // The answer has no code of its own yet.
			resp := new(kmsg.OffsetFetchResponse)
			sift(listOf(&req.Topics), func(reflect.Value) error { return err }).restore(listOf(&resp.Topics))
			return resp
		}
	}}
}
