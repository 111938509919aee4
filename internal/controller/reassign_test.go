package controller

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c *cluster) expectReplicas(want ...int32) {
	c.t.Helper()
	if got := c.partition().Replicas; !slices.Equal(got, want) {
		c.t.Fatalf("replicas %v, want %v", got, want)
	}
}

func (c *cluster) listed(topics []kmsg.ListPartitionReassignmentsRequestTopic) (list string) {
	for _, t := range c.succeed(&kmsg.ListPartitionReassignmentsRequest{Topics: topics}).(*kmsg.ListPartitionReassignmentsResponse).Topics {
		for _, p := range t.Partitions {
			list += fmt.Sprintf("%s-%d %v +%v -%v", t.Topic, p.Partition, p.Replicas, p.AddingReplicas, p.RemovingReplicas)
		}
	}
	return list
}

func TestAReassignmentCompletesWhenTheNewReplicaIsInSync(t *testing.T) {
	c := replicated(t, minISR2)
	c.succeed(move(subject, 4, 2, 3))
	c.expect("leader 1, isr [1 2 3], adding [4], removing [1]")
	named := []kmsg.ListPartitionReassignmentsRequestTopic{{Topic: "unknown", Partitions: []int32{0}}, {Topic: subject, Partitions: []int32{0, 5}}}
	if want := "t-0 [4 2 3 1] +[4] -[1]"; c.listed(nil) != want || c.listed(named) != want || c.listed(named[:0]) != "" {
		t.Errorf("listed %q, %q and %q", c.listed(nil), c.listed(named), c.listed(named[:0]))
	}

	c.refuse(c.proposal(1, 2, 3, 4), kerr.NewLeaderElected)
	c.expect("leader 4, isr [2 3 4]")
	c.expectReplicas(4, 2, 3)
	if list := c.listed(nil); list != "" {
		t.Errorf("still listed: %s", list)
	}
}

func TestAReassignmentWaitsRatherThanLeaveTooFewCopies(t *testing.T) {
	c := replicated(t, minISR2)
	c.succeed(move(subject, 4, 2, 3))
	c.succeed(c.proposal(1, 4))
	c.expect("leader 1, isr [1 4], adding [4], removing [1]")
	c.succeed(edit(ofTopic, subject, opSet, "min.insync.replicas=1"))
	c.expect("leader 4, isr [4]")
}

func TestALowerFactorWaitsForAllThatRemain(t *testing.T) {
	c := replicated(t)
	c.succeed(c.proposal(1, 3))
	c.succeed(move(subject, 1, 2))
	c.expect("leader 1, isr [1 3], removing [3]")
	c.succeed(c.proposal(1, 3, 2))
	c.expect("leader 1, isr [1 2]")
	if c.partition().LeaderEpoch != 1 {
		t.Errorf("leader epoch %d after a replica went", c.partition().LeaderEpoch)
	}
}

func TestTheFactorChangesOnlyIfAllowed(t *testing.T) {
	c := replicated(t)
	strict := func(replicas ...int32) *kmsg.AlterPartitionAssignmentsRequest {
		return altered(move(subject, replicas...), func(r *kmsg.AlterPartitionAssignmentsRequest) { r.AllowReplicationFactorChange = false })
	}
	c.refuse(strict(1, 2), kerr.InvalidReplicationFactor)
	c.succeed(strict(1, 2, 4))
	c.refuse(strict(1, 2, 3, 4), kerr.InvalidReplicationFactor)
	c.succeed(altered(strict(1, 2, 3, 4), func(r *kmsg.AlterPartitionAssignmentsRequest) { r.Version = 0 }))
	c.expect("leader 1, isr [1 2 3], adding [4]")
}

func TestCancellingRestoresTheOriginalReplicas(t *testing.T) {
	c := replicated(t)
	c.start(5)
	c.succeed(move(subject, 4, 5, 3))
	c.succeed(c.proposal(1, 2, 3, 4))
	c.kill(1)
	c.expect("leader 4, isr [2 3 4], adding [4 5], removing [1 2]")
	c.succeed(move(subject))
	c.expect("leader 3, isr [2 3]")
	c.expectReplicas(3, 1, 2)
}

func TestCancellingIsRefusedIfOnlyNewReplicasAreInSync(t *testing.T) {
	c := replicated(t)
	c.start(5)
	c.succeed(move(subject, 4, 5))
	c.succeed(c.proposal(1, 4))
	c.kill(1)
	c.refuse(move(subject), kerr.InvalidReplicaAssignment)
	c.succeed(edit(ofTopic, subject, opSet, "unclean.leader.election.enable=true"))
	c.succeed(move(subject))
	c.expect("leader 2, isr [2]")
}

func TestCancellingWaitsRatherThanLeaveTooFewCopies(t *testing.T) {
	c := replicated(t, minISR2)
	c.succeed(move(subject, 4, 2, 3))
	c.succeed(c.proposal(1, 4))
	c.refuse(move(subject), kerr.InvalidReplicaAssignment)
	c.kill(4)
	c.expect("leader 1, isr [1], elr [4], adding [4], removing [1]")
	c.refuse(move(subject), kerr.InvalidReplicaAssignment)
	c.succeed(c.proposal(1, 2))
	c.succeed(move(subject))
	c.expect("leader 1, isr [1 2]")
}

func TestANewTargetReplacesTheOneUnderWay(t *testing.T) {
	c := replicated(t)
	c.start(5)
	c.succeed(move(subject, 1, 2, 4))
	c.succeed(move(subject, 1, 2, 5))
	c.expect("leader 1, isr [1 2 3], adding [5], removing [3 4]")
	c.succeed(move(subject, 3, 2, 1))
	c.expect("leader 1, isr [1 2 3]")
	c.expectReplicas(3, 2, 1)
}
