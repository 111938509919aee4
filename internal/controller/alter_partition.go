package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/wire"
)

// alterPartitions takes leaders' proposals for their ISRs.
func (b *batch) alterPartitions(req *kmsg.AlterPartitionRequest) (kmsg.Response, error) {
	if _, err := b.registered(req.BrokerID, req.BrokerEpoch); err != nil {
		return nil, err
	}
	resp := kmsg.NewPtrAlterPartitionResponse()
	for _, topic := range req.Topics {
		answers := kmsg.AlterPartitionResponseTopic{TopidID: topic.TopicID}
		for _, proposal := range topic.Partitions {
			answer, err := b.alterPartition(req.BrokerID, topic.TopicID, proposal)
			answer.Partition, answer.ErrorCode = proposal.Partition, wire.ErrorCode(err)
			answers.Partitions = append(answers.Partitions, answer)
		}
		resp.Topics = append(resp.Topics, answers)
	}
	return resp, nil
}

func (b *batch) alterPartition(leader int32, topicID [16]byte, proposal kmsg.AlterPartitionRequestTopicPartition) (kmsg.AlterPartitionResponseTopicPartition, error) {
	var answer kmsg.AlterPartitionResponseTopicPartition
	t := b.Image.TopicByID(topicID)
	if t == nil {
		return answer, kerr.UnknownTopicID
	}
	if t.Partition(proposal.Partition) == nil {
		return answer, kerr.UnknownTopicOrPartition
	}
	d := b.draft(t, proposal.Partition)
	isr, err := d.checkProposal(leader, proposal)
	if err != nil {
		return answer, err
	}

	// The partition epoch rises whatever the verdict. That tells the leader that
	// no delayed copy of this proposal can be accepted any more.
	d.raiseEpoch = true
	if slices.ContainsFunc(proposal.NewEpochISR, d.ineligible) {
		d.commit()
		return answer, kerr.IneligibleReplica
	}
	d.setISR(isr)
	d.commit()
	if d.Leader != leader {
		return answer, kerr.NewLeaderElected
	}
	answer.LeaderID, answer.LeaderEpoch, answer.PartitionEpoch, answer.ISR = d.Leader, d.LeaderEpoch, d.PartitionEpoch, d.ISR
	return answer, nil
}

// checkProposal returns the proposed ISR if it is well formed and was made by
// the leader from the partition's present state.
func (d *draft) checkProposal(leader int32, proposal kmsg.AlterPartitionRequestTopicPartition) ([]int32, error) {
	switch {
	case proposal.LeaderEpoch > d.LeaderEpoch || proposal.PartitionEpoch > d.PartitionEpoch:
		return nil, kerr.NotController // the broker has heard from a later one
	case proposal.LeaderEpoch < d.LeaderEpoch:
		return nil, kerr.FencedLeaderEpoch
	case leader != d.Leader:
		return nil, kerr.InvalidRequest
	case proposal.PartitionEpoch < d.PartitionEpoch:
		return nil, kerr.InvalidUpdateVersion
	}
	var isr []int32
	for _, member := range proposal.NewEpochISR {
		isr = append(isr, member.BrokerID)
	}
	if hasRepeats(isr) || !containsAll(d.Replicas, isr) || !slices.Contains(isr, leader) {
		return nil, kerr.InvalidRequest
	}
	return isr, nil
}

// ineligible reports whether a proposed member is out of service, or has
// restarted since the fetch that qualified it. A stopping leader may still name
// itself, so that it can bring in a successor.
func (d *draft) ineligible(member kmsg.AlterPartitionRequestTopicPartitionNewEpochISR) bool {
	if member.BrokerID != d.Leader && !d.available(member.BrokerID) {
		return true
	}
	// Only a replica that is in the ISR already may go without an epoch.
	if member.BrokerEpoch == -1 {
		return !slices.Contains(d.ISR, member.BrokerID)
	}
	return member.BrokerEpoch != d.b.Image.Broker(member.BrokerID).Epoch
}
