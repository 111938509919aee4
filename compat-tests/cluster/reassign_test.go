package cluster

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

type reassignment struct{ Replicas, Adding, Removing []int32 }

func (t *topic) reassignments() map[int32]reassignment {
	t.Helper()
	resp := ask(t.client, t.home, &kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: patienceMillis})
	t.wantCode("listing reassignments", resp.ErrorCode, nil)
	listed := map[int32]reassignment{}
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			if topic.Topic == t.name {
				listed[p.Partition] = reassignment{sorted(p.Replicas), p.AddingReplicas, p.RemovingReplicas}
			}
		}
	}
	return listed
}

// awaitReplicas waits until a partition is on just those brokers, in that order, and all are in sync.
func (t *topic) awaitReplicas(partition int32, replicas ...int32) {
	t.Helper()
	t.eventually(func() error {
		state := t.states(t.home)[partition]
		return errors.Join(differs("the replicas", state.Replicas, replicas), differs("the ISR", sorted(state.ISR), sorted(replicas)))
	})
}

// awaitStored waits until a broker's folders hold, or do not hold, a partition.
func (t *topic) awaitStored(id, partition int32, want bool) {
	t.Helper()
	t.eventually(func() error {
		_, stored := t.folderOf(id, partition)
		return differs(fmt.Sprintf("whether node %d stores partition %d", id, partition), stored, want)
	})
}

func (c *client) setBrokerConfig(id int32, change kadm.AlterConfig) {
	c.Helper()
	results, err := c.admin().AlterBrokerConfigs(c.patient(), []kadm.AlterConfig{change}, id)
	c.must(err)
	c.must(results[0].Err)
}

// moveToFourthBroker takes a cluster whose brokers are 1 to 4.
func moveToFourthBroker(t *topic, l *load) {
	const rate = "follower.replication.throttled.rate"
	unthrottled := t.bulkyTopic(nil)
	t.setBrokerConfig(4, kadm.AlterConfig{Name: rate, Value: new("1000")})
	t.awaitApplied(4)
	t.wantCode("moving the leader's replica", t.reassign(0, []int32{4, 2, 3}), nil)
	t.wantCode("moving a follower's replica", t.reassign(1, []int32{2, 4, 1}), nil)
	t.awaitStored(4, 0, true)
	// But for the throttle, those two would not be overtaken by moves of the same size.
	for p, replicas := range [][]int32{{4, 2, 3}, {2, 4, 1}} {
		t.wantCode("moving an unthrottled replica", unthrottled.reassign(int32(p), replicas), nil)
		unthrottled.awaitReplicas(int32(p), replicas...)
	}
	l.awaitProgress()
	wantEqual(t.client, "the throttled reassignments", t.reassignments(), map[int32]reassignment{
		0: {[]int32{1, 2, 3, 4}, []int32{4}, []int32{1}},
		1: {[]int32{1, 2, 3, 4}, []int32{4}, []int32{3}},
	})

	t.wantCode("cancelling", t.reassign(1, nil), nil)
	t.wantCode("cancelling again", t.reassign(1, nil), kerr.NoReassignmentInProgress)
	t.eventually(func() error {
		return differs("the replicas after the cancel", sorted(t.states(1)[1].Replicas), []int32{1, 2, 3})
	})
	t.awaitStored(4, 1, false)

	t.setBrokerConfig(4, kadm.AlterConfig{Op: kadm.DeleteConfig, Name: rate})
	t.awaitReplicas(0, 4, 2, 3)
	wantEqual(t.client, "the leader after the move", t.states(1)[0].Leader, 4)
	t.awaitStored(1, 0, false)
	l.awaitProgress()

	for _, replicas := range [][]int32{{2, 3, 1, 4}, {4, 3}} {
		t.wantCode("changing the replication factor", t.reassign(1, replicas), nil)
		t.awaitReplicas(1, replicas...)
		l.awaitProgress()
	}
	t.wantCode("naming an unknown broker", t.reassign(1, []int32{3, 9}), kerr.InvalidReplicaAssignment)
	wantEqual(t.client, "the reassignments in the end", t.reassignments(), nil)
	l.finish()
}

// bulkyTopic has two partitions on brokers 1 to 3, each too large for a few fetches.
func (c *client) bulkyTopic(configs map[string]string) *topic {
	c.Helper()
	t := c.topicOn(configs, []int32{1, 2, 3}, []int32{2, 3, 1})
	for range 16 {
		t.write(1, 0, strings.Repeat("x", 500_000))
		t.write(2, 1, strings.Repeat("x", 500_000))
	}
	return t
}

// loadedTopic is a bulky one that is throttled on broker 4.
func (c *client) loadedTopic() (*topic, *load) {
	c.Helper()
	t := c.bulkyTopic(map[string]string{"min.insync.replicas": "2", "follower.replication.throttled.replicas": "0:4,1:4"})
	return t, t.startLoad()
}

func TestReassignmentFailsNoProduce(t *testing.T) {
	onBoth(t, func(c *client) { moveToFourthBroker(c.loadedTopic()) })
}

func TestBrokerJoinsWhileServing(t *testing.T) {
	onKlamm(t, threeNodes(nil), func(c *client) {
		topic, load := c.loadedTopic()
		c.must(c.addNode(broker.BrokerOnly, nil).Start(c.patient()))
		c.awaitHealth(1, 2, 3, 4)
		moveToFourthBroker(topic, load)
	})
}
