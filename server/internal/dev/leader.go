package dev

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/api"
)

// AnyOther lets MoveLeader choose the broker.
const AnyOther int32 = -1

// MoveLeader makes a broker a partition's leader and preferred replica, and returns its
// id. If it has no replica, it takes over the leader's.
func (c *Controls) MoveLeader(ctx context.Context, topic string, partition, to int32) (leader int32, err error) {
	err = c.inTurn(ctx, func() error {
		brokers := c.reachable()
		if len(brokers) == 0 || !c.cluster.HasQuorum() {
			return conflict("no leader can move while most brokers are down or cut off")
		}
		m := move{brokers, topic, partition}
		state, err := m.stateIn(c.cluster.Image()) // A broker may not know of a new topic yet.
		if err != nil {
			return err
		}
		if leader, err = c.chooseLeader(m, state, to); err != nil {
			return err
		}
		return c.moveTo(ctx, m, state, leader)
	})
	return leader, err
}

type move struct {
	brokers []*api.Broker
	topic   string
	index   int32
}

func (m move) String() string { return fmt.Sprintf("%s-%d", m.topic, m.index) }

func (m move) stateIn(image *metadata.Image) (*metadata.Partition, error) {
	topic := image.Topic(m.topic)
	switch {
	case topic == nil:
		return nil, notFound("there is no topic %.300q", m.topic)
	case topic.Partition(m.index) == nil:
		return nil, notFound("topic %q has no partition %d, only 0 to %d", m.topic, m.index, len(topic.Partitions)-1)
	}
	return topic.Partition(m.index), nil
}

func (c *Controls) chooseLeader(m move, p *metadata.Partition, to int32) (int32, error) {
	if to != AnyOther {
		if _, err := c.stateOf(to); err != nil {
			return 0, err
		}
	}
	var inService []int32
	for _, b := range m.brokers {
		inService = append(inService, b.Node.ID)
	}
	switch {
	case p.Leader == metadata.NoLeader:
		return 0, conflict("%v has no leader; restart or heal its brokers", m)
	case p.Reassigning():
		return 0, conflict("%v is being reassigned", m)
	case to != AnyOther && !slices.Contains(inService, to):
		return 0, conflict("broker %d is down or cut off", to)
	case to != AnyOther:
		return to, nil
	}
	for _, id := range slices.Concat(p.ISR, inService) {
		if id != p.Leader && slices.Contains(inService, id) {
			return id, nil
		}
	}
	return 0, conflict("no other broker is in service to lead %v", m)
}

func (c *Controls) moveTo(ctx context.Context, m move, p *metadata.Partition, leader int32) error {
	replaced := p.Leader
	if slices.Contains(p.Replicas, leader) {
		replaced = leader
	}
	others := slices.DeleteFunc(slices.Clone(p.Replicas), func(id int32) bool { return id == replaced })
	if err := m.reassign(ctx, slices.Insert(others, 0, leader)); err != nil {
		return err
	}
	return c.poll(ctx, func() error {
		for _, b := range m.brokers {
			switch now, err := m.stateIn(b.Views.View().Image); {
			case err != nil:
				return err
			case now.Leader != leader || now.Replicas[0] != leader || now.Reassigning():
				m.elect(ctx)
				return fmt.Errorf("broker %d does not lead %v yet", leader, m)
			}
		}
		return nil
	})
}

func (m move) reassign(ctx context.Context, replicas []int32) error {
	req := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	req.Topics = []kmsg.AlterPartitionAssignmentsRequestTopic{{
		Topic: m.topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: m.index, Replicas: replicas}},
	}}
	answer, err := m.brokers[0].Control.Do(ctx, req)
	if err != nil {
		return err
	}
	resp := answer.(*kmsg.AlterPartitionAssignmentsResponse)
	if resp.ErrorCode != 0 {
		return kerr.ErrorForCode(resp.ErrorCode)
	}
	return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
}

// elect fails while the replica catches up. The metadata shows when it has not.
func (m move) elect(ctx context.Context) {
	req := kmsg.NewPtrElectLeadersRequest()
	req.Topics = []kmsg.ElectLeadersRequestTopic{{Topic: m.topic, Partitions: []int32{m.index}}}
	_, _ = m.brokers[0].Control.Do(ctx, req)
}
