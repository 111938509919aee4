package controller

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAnISRChangeKeepsTheLeaderEpoch(t *testing.T) {
	c := replicated(t)
	answer := c.succeed(c.proposal(1, 3)).(*kmsg.AlterPartitionResponse).Topics[0].Partitions[0]
	c.expect("leader 1, isr [1 3]")
	if answer.LeaderID != 1 || answer.LeaderEpoch != 0 || answer.PartitionEpoch != 1 || !slices.Equal(answer.ISR, []int32{1, 3}) {
		t.Errorf("answer %+v", answer)
	}
}

func TestProposalsFromAnotherStateAreRefused(t *testing.T) {
	type proposal = kmsg.AlterPartitionRequestTopicPartition
	c := replicated(t)
	c.kill(1)
	before := c.partition()
	for _, tc := range []struct {
		change func(*proposal)
		want   *kerr.Error
	}{
		{func(p *proposal) { p.LeaderEpoch-- }, kerr.FencedLeaderEpoch},
		{func(p *proposal) { p.PartitionEpoch-- }, kerr.InvalidUpdateVersion},
		{func(p *proposal) { p.LeaderEpoch++ }, kerr.NotController},
		{func(p *proposal) { p.PartitionEpoch++ }, kerr.NotController},
		{func(p *proposal) { p.Partition = 1 }, kerr.UnknownTopicOrPartition},
	} {
		req := c.proposal(2)
		tc.change(&req.Topics[0].Partitions[0])
		c.refuse(req, tc.want)
	}
	c.refuse(altered(c.proposal(2), func(r *kmsg.AlterPartitionRequest) { r.Topics[0].TopicID[0]++ }), kerr.UnknownTopicID)
	c.refuse(altered(c.proposal(3), func(r *kmsg.AlterPartitionRequest) { r.BrokerID, r.BrokerEpoch = 3, c.epoch(3) }), kerr.InvalidRequest)
	for _, isr := range [][]int32{{}, {3}, {2, 2}, {2, 4}} {
		c.refuse(c.proposal(isr...), kerr.InvalidRequest)
	}
	if c.partition() != before {
		t.Errorf("the partition changed to %+v", c.partition())
	}
}

func TestAReplicaThatRestartedSinceItsFetchCannotJoin(t *testing.T) {
	c := replicated(t)
	c.kill(3)
	delayed := c.proposal(1, 2, 3)
	c.startOnNewDisks(3)
	c.refuse(delayed, kerr.IneligibleReplica)

	unchecked := c.proposal(1, 2, 3)
	unchecked.Topics[0].Partitions[0].NewEpochISR[2].BrokerEpoch = -1
	c.refuse(unchecked, kerr.IneligibleReplica)
	c.expect("leader 1, isr [1 2]")
}

func TestARefusedExpansionCannotSucceedLater(t *testing.T) {
	c := replicated(t)
	c.kill(3)
	req := c.proposal(1, 2, 3)
	c.refuse(req, kerr.IneligibleReplica)
	c.proveAlive(3)
	c.refuse(req, kerr.InvalidUpdateVersion)
	c.succeed(c.proposal(1, 2, 3))
}
