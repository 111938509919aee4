package cluster

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

// topic has a name of its own, so that tests can share a cluster. Methods that take no partition mean the first.
type topic struct {
	*client
	name       string
	id         [16]byte
	partitions int32
}

type partitionState = kmsg.MetadataResponseTopicPartition

func createRequest(partitions int32, replicas int16, configs map[string]string) *kmsg.CreateTopicsRequest {
	t := kmsg.CreateTopicsRequestTopic{Topic: "topic-" + rand.Text()[:8], NumPartitions: partitions, ReplicationFactor: replicas}
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: new(configs[name])})
	}
	return &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: patienceMillis, Topics: []kmsg.CreateTopicsRequestTopic{t}}
}

// placedTopic leaves placement to the cluster.
func (c *client) placedTopic(partitions int32, replicas int16, configs map[string]string) *topic {
	c.Helper()
	return c.create(createRequest(partitions, replicas, configs), partitions)
}

// topicOn has a partition for each list of replicas.
func (c *client) topicOn(configs map[string]string, replicas ...[]int32) *topic {
	c.Helper()
	req := createRequest(-1, -1, configs)
	for p, ids := range replicas {
		req.Topics[0].ReplicaAssignment = append(req.Topics[0].ReplicaAssignment,
			kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(p), Replicas: ids})
	}
	return c.create(req, int32(len(replicas)))
}

func (c *client) create(req *kmsg.CreateTopicsRequest, partitions int32) *topic {
	c.Helper()
	created := ask(c, c.home, req).Topics[0]
	c.wantCode("creating a topic", created.ErrorCode, nil)
	t := &topic{c, created.Topic, created.TopicID, partitions}
	for _, id := range liveBrokers(c.metadata(c.home)) {
		if c.cluster.Node(id).Running() { // A killed broker may still be listed.
			c.eventually(func() error { return kerr.ErrorForCode(c.metadata(id, t.name).Topics[0].ErrorCode) })
		}
	}
	return t
}

// awaitApplied waits until a broker has acted on every change of metadata so far, by making a later
// one. What Kafka shows in Metadata runs ahead of its replicas.
func (c *client) awaitApplied(id int32) {
	c.Helper()
	c.topicOn(nil, []int32{id}).write(id, 0, "applied")
}

// states returns the partitions in order, as a broker sees them.
func (t *topic) states(id int32) []partitionState {
	t.Helper()
	return slices.SortedFunc(slices.Values(t.metadata(id, t.name).Topics[0].Partitions),
		func(a, b partitionState) int { return cmp.Compare(a.Partition, b.Partition) })
}

// await waits until a broker sees a partition with that leader and those replicas in sync.
func (t *topic) await(id, partition, leader int32, isr ...int32) (state partitionState) {
	t.Helper()
	t.eventually(func() error {
		state = t.states(id)[partition]
		return errors.Join(differs("the leader", state.Leader, leader), differs("the ISR", sorted(state.ISR), sorted(isr)))
	})
	return state
}

const (
	allReplicas = -1
	leaderOnly  = 1
)

func (t *topic) produceRequest(partition int32, acks int16, values ...string) *kmsg.ProduceRequest {
	var records [][]byte
	for _, value := range values {
		records = append(records, []byte(value))
	}
	return &kmsg.ProduceRequest{Version: 12, Acks: acks, TimeoutMillis: patienceMillis / 2, Topics: []kmsg.ProduceRequestTopic{{
		Topic: t.name, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: broker.Batch(records...)}},
	}}}
}

func produced(resp *kmsg.ProduceResponse) kmsg.ProduceResponseTopicPartition {
	return resp.Topics[0].Partitions[0]
}

// write waits until the broker knows that it leads, and has it commit one batch.
func (t *topic) write(leader, partition int32, values ...string) {
	t.Helper()
	var code int16
	t.eventually(func() error {
		code = produced(ask(t.client, leader, t.produceRequest(partition, allReplicas, values...))).ErrorCode
		if code == kerr.NotLeaderForPartition.Code || code == kerr.UnknownTopicOrPartition.Code {
			return kerr.ErrorForCode(code)
		}
		return nil
	})
	t.wantCode("producing", code, nil)
}

func (t *topic) fetchRequest(leaderEpoch int32) *kmsg.FetchRequest {
	req, p := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	p.CurrentLeaderEpoch, p.PartitionMaxBytes = leaderEpoch, 1<<20
	req.Version, req.Topics = 17, []kmsg.FetchRequestTopic{{TopicID: t.id, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	return req
}

// awaitValues waits until one replica, leader or not, shows consumers exactly these values.
func (t *topic) awaitValues(id int32, want ...string) {
	t.Helper()
	t.eventually(func() error {
		answer := ask(t.client, id, t.fetchRequest(-1)).Topics[0].Partitions[0]
		fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &answer, kgo.DefaultDecompressor(), nil)
		var got []string
		for _, r := range fetched.Records {
			got = append(got, string(r.Value))
		}
		return errors.Join(fetched.Err, differs(fmt.Sprint("the values on node ", id), got, want))
	})
}

// reassign cancels if replicas is nil.
func (t *topic) reassign(partition int32, replicas []int32) (code int16) {
	t.Helper()
	resp := ask(t.client, t.home, &kmsg.AlterPartitionAssignmentsRequest{
		TimeoutMillis: patienceMillis, AllowReplicationFactorChange: true,
		Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{
			Topic: t.name, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: partition, Replicas: replicas}},
		}},
	})
	t.wantCode("reassigning", resp.ErrorCode, nil)
	return resp.Topics[0].Partitions[0].ErrorCode
}

const (
	preferredElection = 0
	uncleanElection   = 1
)

func (t *topic) elect(kind int8) (code int16) {
	t.Helper()
	resp := ask(t.client, t.home, &kmsg.ElectLeadersRequest{
		Version: 2, ElectionType: kind, TimeoutMillis: patienceMillis,
		Topics: []kmsg.ElectLeadersRequestTopic{{Topic: t.name, Partitions: []int32{0}}},
	})
	t.wantCode("electing", resp.ErrorCode, nil)
	return resp.Topics[0].Partitions[0].ErrorCode
}
