package protocol

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type (
	groupBeat   = kmsg.ConsumerGroupHeartbeatRequest
	ownedTopics = []kmsg.ConsumerGroupHeartbeatRequestTopic
)

func groupResource(group string) resource {
	return resource{kmsg.ConfigResourceTypeGroupConfig, group}
}

// newPromptGroup returns a group id for which each change is assigned at once.
func (c *client) newPromptGroup() string {
	c.Helper()
	group := c.newGroup()
	c.mustSucceed("IncrementalAlterConfigs", c.editConfigs(groupResource(group), set("consumer.assignment.interval.ms=0"), set("share.assignment.interval.ms=0")))
	c.catchUp()
	return group
}

// consumer is a member of a consumer group. It owns what it was last assigned.
type consumer struct {
	*client
	group, id string
	instance  *string
	topics    []string
	epoch     int32
	owned     ownedTopics
}

func (c *client) newConsumer(group, id string, topics ...topic) *consumer {
	m := &consumer{client: c, group: group, id: id, topics: []string{}, owned: ownedTopics{}}
	for _, t := range topics {
		m.topics = append(m.topics, t.name)
	}
	return m
}

// fullBeat has all the fields that a join needs.
func (m *consumer) fullBeat() *groupBeat {
	req := m.bareBeat(m.epoch)
	req.RebalanceTimeoutMillis, req.SubscribedTopicNames, req.Topics = forever, m.topics, m.owned
	return req
}

// bareBeat says that nothing has changed.
func (m *consumer) bareBeat(epoch int32) *groupBeat {
	return &groupBeat{Version: 1, Group: m.group, MemberID: m.id, InstanceID: m.instance, MemberEpoch: epoch, RebalanceTimeoutMillis: -1}
}

func (m *consumer) beat() *consumer {
	m.Helper()
	m.beatWith(m.fullBeat())
	return m
}

func (m *consumer) beatWith(req *groupBeat) *kmsg.ConsumerGroupHeartbeatResponse {
	m.Helper()
	resp := call(m.client, req)
	m.mustSucceed("ConsumerGroupHeartbeat of "+m.id, resp.ErrorCode)
	m.id, m.epoch = *resp.MemberID, resp.MemberEpoch
	if resp.Assignment != nil {
		m.owned = ownedTopics{}
		for _, t := range resp.Assignment.Topics {
			m.owned = append(m.owned, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: t.TopicID, Partitions: t.Partitions})
		}
	}
	return resp
}

func (m *consumer) partitions(of topic) []int32 {
	for _, t := range m.owned {
		if t.TopicID == of.id {
			return slices.Sorted(slices.Values(t.Partitions))
		}
	}
	return nil
}

func (m *consumer) want(epoch int32, of topic, count int) {
	m.Helper()
	equal(m.client, "epoch and number of partitions of "+m.id, [2]int{int(m.epoch), len(m.partitions(of))}, [2]int{int(epoch), count})
}

func (m *consumer) commitAt(version int16, epoch int32, to topic, partition int32) int16 {
	m.Helper()
	req := (&member{group: m.group, id: m.id, generation: epoch}).commitRequest(version, to, 5)
	req.Topics[0].Partitions[0].Partition = partition
	return m.commitCode(req)
}

// consumerPair returns two members that have half of a topic each, at epoch 3.
func (c *client) consumerPair(t topic) (a, b *consumer) {
	c.Helper()
	group := c.newPromptGroup()
	a, b = c.newConsumer(group, "a", t).beat(), c.newConsumer(group, "b", t).beat()
	a.beat().beat()
	return a, b.beat()
}

func (c *client) describeConsumerGroup(group string) kmsg.ConsumerGroupDescribeResponseGroup {
	c.Helper()
	return only(c, call(c, &kmsg.ConsumerGroupDescribeRequest{Version: 1, Groups: []string{group}}).Groups)
}

// described returns the member as its group's description shows it.
func (m *consumer) described() kmsg.ConsumerGroupDescribeResponseGroupMember {
	m.Helper()
	others := func(other kmsg.ConsumerGroupDescribeResponseGroupMember) bool { return other.MemberID != m.id }
	return only(m.client, slices.DeleteFunc(m.describeConsumerGroup(m.group).Members, others))
}

// wantListed checks a group's type and state.
func (c *client) wantListed(group, kind, state string) {
	c.Helper()
	req := &kmsg.ListGroupsRequest{Version: 5, TypesFilter: []string{kind}, StatesFilter: []string{state}}
	if len(c.listGroups(req, group)) == 0 {
		c.Errorf("the group is not listed as %s and %s", kind, state)
	}
}
