package coordinator

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/classic"
	"github.com/klamm-broker/klamm/coordinator/internal/consumer"
	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/wire"
)

// ConsumerGroupHeartbeat joins, keeps up or ends a membership of a consumer
// group, and returns the member's partitions when they change.
func (c *Coordinator) ConsumerGroupHeartbeat(ctx context.Context, client Client, req *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	var resp *kmsg.ConsumerGroupHeartbeatResponse
	err := cmp.Or(c.checkGroupVersion(), checkIDs(req.Group, req.MemberID), consumer.CheckHeartbeat(req, c.settings.Load()))
	if err == nil {
		badPattern := consumer.CheckPattern(req)
		resp, err = shard.Call(c.shards.For(req.Group), func(m *machine, s *shard.Step) (*kmsg.ConsumerGroupHeartbeatResponse, error) {
			if badPattern != nil {
				return nil, cmp.Or(m.checkConsumer(s, req), badPattern)
			}
			g, err := m.consumerGroup(s, req.Group, req.MemberEpoch == consumer.Joining)
			if err != nil {
				return nil, err
			}
			return g.Heartbeat(s, client.described(), client.MayDescribe, req)
		}).Wait(ctx)
	}
	if err != nil {
		resp = &kmsg.ConsumerGroupHeartbeatResponse{ErrorCode: wire.ErrorCode(err), ErrorMessage: wire.ErrorMessage(err)}
	}
	resp.Version = req.Version
	return resp
}

func (c *Coordinator) checkGroupVersion() error {
	if c.image.Load().Feature(metadata.GroupVersion) == 0 {
		return wire.Errorf(kerr.UnsupportedVersion, "consumer groups are off, because the cluster's %s is 0", metadata.GroupVersion)
	}
	return nil
}

// checkIDs refuses what a record's key cannot hold.
func checkIDs(group, member string) error {
	if max(len(group), len(member)) > record.MaxString {
		return wire.Errorf(kerr.InvalidRequest, "a group or member id is longer than %d bytes", record.MaxString)
	}
	return nil
}

func (m *machine) newConsumer(id string) *consumer.Group {
	return consumer.New(id, m.coordinator.broker(), func(successor *classic.Group) { m.put(id, successor) })
}

// checkConsumer says why a heartbeat's sender would be refused, and stores nothing.
func (m *machine) checkConsumer(s *shard.Step, req *kmsg.ConsumerGroupHeartbeatRequest) error {
	if g, ok := as[*consumer.Group](m, req.Group); ok {
		return g.CheckSender(req)
	}
	switch old, isClassic := as[*classic.Group](m, req.Group); {
	case req.MemberEpoch != consumer.Joining || !isClassic && m.groups[req.Group] != nil:
		return notFound("consumer", req.Group)
	case isClassic:
		return m.newConsumer(req.Group).CheckUpgrade(s, old)
	}
	return nil
}

// consumerGroup finds a group. For a joiner it makes one, also out of a classic group.
func (m *machine) consumerGroup(s *shard.Step, id string, joining bool) (*consumer.Group, error) {
	if g, ok := as[*consumer.Group](m, id); ok {
		return g, nil
	}
	old, isClassic := as[*classic.Group](m, id)
	if !joining || !isClassic && m.groups[id] != nil {
		return nil, notFound("consumer", id)
	}
	g := m.newConsumer(id)
	if isClassic {
		if err := g.Upgrade(s, old); err != nil {
			return nil, err
		}
	}
	m.create(s, id, g)
	return g, nil
}

func notFound(kind, id string) error {
	return wire.Errorf(kerr.GroupIDNotFound, "there is no %s group %.200q", kind, id)
}

// ConsumerGroupDescribe describes consumer groups, in the request's order. It
// leaves their authorized operations unset.
func (c *Coordinator) ConsumerGroupDescribe(ctx context.Context, req *kmsg.ConsumerGroupDescribeRequest) *kmsg.ConsumerGroupDescribeResponse {
	resp := &kmsg.ConsumerGroupDescribeResponse{Version: req.Version}
	for i, o := range describeAll(ctx, c, "consumer", req.Groups, (*consumer.Group).Describe) {
		if o.err = cmp.Or(c.checkGroupVersion(), o.err); o.err != nil {
			o.value = kmsg.NewConsumerGroupDescribeResponseGroup()
			o.value.Group, o.value.ErrorCode, o.value.ErrorMessage = req.Groups[i], wire.ErrorCode(o.err), wire.ErrorMessage(o.err)
		}
		resp.Groups = append(resp.Groups, o.value)
	}
	return resp
}

func describeAll[G membership, T any](ctx context.Context, c *Coordinator, kind string, ids []string, describe func(G) T) []outcome[T] {
	outcomes := forGroups(ctx, c, ids, func(m *machine, _ *shard.Step, i int) (none T, _ error) {
		if g, ok := as[G](m, ids[i]); ok {
			return describe(g), nil
		}
		return none, notFound(kind, ids[i])
	})
	for i, id := range ids {
		if id == "" {
			outcomes[i].err = kerr.InvalidGroupID
		}
	}
	return outcomes
}
