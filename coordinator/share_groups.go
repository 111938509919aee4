package coordinator

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/sharegroup"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/wire"
)

// ShareGroupHeartbeat joins, keeps up or ends a membership of a share group, and
// returns the member's partitions when they change.
func (c *Coordinator) ShareGroupHeartbeat(ctx context.Context, client Client, req *kmsg.ShareGroupHeartbeatRequest) *kmsg.ShareGroupHeartbeatResponse {
	var resp *kmsg.ShareGroupHeartbeatResponse
	err := cmp.Or(checkIDs(req.GroupID, req.MemberID), sharegroup.CheckHeartbeat(req))
	beat := func(g *sharegroup.Group, s *shard.Step) (*kmsg.ShareGroupHeartbeatResponse, error) {
		return g.Heartbeat(s, client.described(), req)
	}
	if err == nil {
		resp, err = inShareGroup(ctx, c, req.GroupID, req.MemberEpoch == sharegroup.Joining, beat)
	}
	if errors.Is(err, sharegroup.ErrAdded) && c.beginAdded(ctx, req.GroupID) == nil {
		resp, err = inShareGroup(ctx, c, req.GroupID, false, beat)
	}
	if err != nil {
		resp = &kmsg.ShareGroupHeartbeatResponse{ErrorCode: wire.ErrorCode(err), ErrorMessage: wire.ErrorMessage(err)}
	}
	resp.Version = req.Version
	return resp
}

// beginAdded saves a group's start in added partitions. They are listed only
// afterwards, so after a failure the next heartbeat does it again.
func (c *Coordinator) beginAdded(ctx context.Context, group string) error {
	added, err := inShareGroup(ctx, c, group, false, func(g *sharegroup.Group, _ *shard.Step) ([]metadata.PartitionID, error) { return g.Added(), nil })
	if err == nil {
		err = c.beginState(ctx, group, added)
	}
	if err == nil {
		_, err = inShareGroup(ctx, c, group, false, func(g *sharegroup.Group, s *shard.Step) (none struct{}, _ error) { return none, g.Begun(s, added) })
	}
	return err
}

// inShareGroup runs a step on a share group. With create it makes one if the id is free.
func inShareGroup[T any](ctx context.Context, c *Coordinator, id string, create bool, step func(*sharegroup.Group, *shard.Step) (T, error)) (T, error) {
	return shard.Call(c.shards.For(id), func(m *machine, s *shard.Step) (none T, _ error) {
		if create && m.groups[id] == nil {
			g := sharegroup.New(id, c.broker())
			result, err := step(g, s)
			if err == nil || g.Len() > 0 {
				m.create(s, id, g)
			}
			return result, err
		}
		if g, ok := as[*sharegroup.Group](m, id); ok {
			return step(g, s)
		}
		return none, notFound("share", id)
	}).Wait(ctx)
}

// ShareGroupDescribe describes share groups, in the request's order. It leaves
// their authorized operations unset.
func (c *Coordinator) ShareGroupDescribe(ctx context.Context, req *kmsg.ShareGroupDescribeRequest) *kmsg.ShareGroupDescribeResponse {
	resp := &kmsg.ShareGroupDescribeResponse{Version: req.Version}
	for i, o := range describeAll(ctx, c, "share", req.GroupIDs, (*sharegroup.Group).Describe) {
		if o.err != nil {
			o.value = kmsg.NewShareGroupDescribeResponseGroup()
			o.value.GroupID, o.value.ErrorCode, o.value.ErrorMessage = req.GroupIDs[i], wire.ErrorCode(o.err), wire.ErrorMessage(o.err)
		}
		resp.Groups = append(resp.Groups, o.value)
	}
	return resp
}

// ShareTopics returns, in order of name, the ids of the topics that a share group has
// subscribed to or had its offsets set in.
func (c *Coordinator) ShareTopics(ctx context.Context, group string) ([][16]byte, error) {
	return inShareGroup(ctx, c, group, false, func(g *sharegroup.Group, _ *shard.Step) ([][16]byte, error) { return listedTopics(g), nil })
}

func listedTopics(g *sharegroup.Group) (ids [][16]byte) {
	for _, t := range g.Listed() {
		ids = append(ids, t.ID)
	}
	return ids
}

// ClaimShareTopics prepares for setting the offsets of a share group that has no
// members. It makes the group if that is missing and ids is not empty, and returns an
// epoch above all earlier ones of the group. Unknown topics are left out.
func (c *Coordinator) ClaimShareTopics(ctx context.Context, group string, ids [][16]byte) (epoch int32, err error) {
	if group == "" || checkIDs(group, "") != nil {
		return 0, kerr.InvalidGroupID
	}
	var topics []*metadata.Topic
	for _, id := range ids {
		if t := c.image.Load().TopicByID(id); t != nil {
			topics = append(topics, t)
		}
	}
	if len(ids) == 0 {
		exists, err := shard.Call(c.shards.For(group), func(m *machine, _ *shard.Step) (bool, error) { return m.groups[group] != nil, nil }).Wait(ctx)
		if !exists {
			return 0, err
		}
	}
	return inShareGroup(ctx, c, group, true, func(g *sharegroup.Group, s *shard.Step) (int32, error) {
		err := g.Claim(s, topics)
		return g.Epoch(), err
	})
}

// DeleteShareTopics deletes the state that a share group without members has in
// these topics, and returns each one's outcome.
func (c *Coordinator) DeleteShareTopics(ctx context.Context, group string, ids [][16]byte) ([]error, error) {
	if group == "" {
		return nil, kerr.InvalidGroupID
	}
	named := make(map[[16]byte]bool)
	for _, id := range ids {
		named[id] = true
	}
	outcomes, err := c.deleteShareState(ctx, group, func(id [16]byte) bool { return named[id] })
	if err != nil {
		return nil, err
	}
	errs := make([]error, len(ids))
	for i, id := range ids {
		var listed bool
		if errs[i], listed = outcomes[id]; !listed {
			errs[i] = wire.Errorf(kerr.UnknownTopicOrPartition, "group %.200q has no offsets in that topic", group)
		}
	}
	return errs, nil
}

// deleteShareState keeps members out while the state goes, which happens on
// other brokers. A topic stays listed unless its state is known to be gone.
func (c *Coordinator) deleteShareState(ctx context.Context, group string, chosen func([16]byte) bool) (map[[16]byte]error, error) {
	// A step that was given up on may still run, and then nobody would release its hold.
	toTheEnd := context.WithoutCancel(ctx)
	var held *sharegroup.Group
	topics, err := inShareGroup(toTheEnd, c, group, false, func(g *sharegroup.Group, _ *shard.Step) ([][16]byte, error) {
		held = g
		return listedTopics(g), g.Hold()
	})
	if err != nil {
		return nil, err
	}
	outcomes, gone := make(map[[16]byte]error), make(map[[16]byte]bool)
	for _, id := range topics {
		if chosen(id) {
			outcomes[id] = c.deleteState(ctx, group, id)
			gone[id] = outcomes[id] == nil
		}
	}
	_, err = inShareGroup(toTheEnd, c, group, false, func(g *sharegroup.Group, s *shard.Step) (none struct{}, _ error) {
		if g != held {
			return none, kerr.CoordinatorNotAvailable // It was loaded anew, without the hold.
		}
		return none, g.Release(s, gone)
	})
	return outcomes, err
}

// errShareStateRemains has DeleteGroups take the longer way. Should a client see it, it tries again.
var errShareStateRemains = wire.Errorf(kerr.CoordinatorNotAvailable, "the share group gained state while it was being deleted")

func (c *Coordinator) deleteShareGroup(ctx context.Context, id string) error {
	outcomes, err := c.deleteShareState(ctx, id, func([16]byte) bool { return true })
	for _, outcome := range outcomes {
		err = cmp.Or(err, outcome)
	}
	if err != nil {
		return err
	}
	return shard.Do(ctx, c.shards.For(id), func(m *machine, s *shard.Step) error { return m.deleteGroup(s, id) })
}
