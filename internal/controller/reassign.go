package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/wire"
)

func (b *batch) alterReassignments(req *kmsg.AlterPartitionAssignmentsRequest) kmsg.Response {
	resp := kmsg.NewPtrAlterPartitionAssignmentsResponse()
	resp.AllowReplicationFactorChange = req.Version == 0 || req.AllowReplicationFactorChange || len(req.Topics) == 0
	for _, topic := range req.Topics {
		answers := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: topic.Topic}
		for _, target := range topic.Partitions {
			d, err := b.draftOf(topic.Topic, target.Partition)
			if err == nil && target.Replicas == nil {
				err = d.cancelReassignment()
			} else if err == nil {
				err = d.reassign(target.Replicas, resp.AllowReplicationFactorChange)
			}
			answers.Partitions = append(answers.Partitions, reassignmentAnswer(target.Partition, err))
		}
		resp.Topics = append(resp.Topics, answers)
	}
	return resp
}

func reassignmentAnswer(index int32, err error) kmsg.AlterPartitionAssignmentsResponseTopicPartition {
	return kmsg.AlterPartitionAssignmentsResponseTopicPartition{Partition: index, ErrorCode: wire.ErrorCode(err), ErrorMessage: wire.ErrorMessage(err)}
}

// targetReplicas returns the replicas that p will have once it is not being reassigned.
func targetReplicas(p *metadata.Partition) []int32 { return without(p.Replicas, p.Removing...) }

// reassign starts a move to target, in place of any that is under way. Old and
// new replicas serve together until the move completes.
func (d *draft) reassign(target []int32, allowResize bool) error {
	if err := checkAssignment(d.b.Image, target); err != nil {
		return err
	}
	original := without(d.Replicas, d.Adding...)
	if factor := len(targetReplicas(&d.Partition)); !allowResize && len(target) != factor {
		return wire.Errorf(kerr.InvalidReplicationFactor, "the request does not allow the replication factor to go from %d to %d", factor, len(target))
	}
	d.Adding = slices.Sorted(slices.Values(without(target, original...)))
	d.Removing = slices.Sorted(slices.Values(without(d.Replicas, target...)))
	d.Replicas = slices.Concat(target, d.Removing)
	d.commit()
	return nil
}

func (d *draft) cancelReassignment() error {
	if !d.Reassigning() {
		return wire.Errorf(kerr.NoReassignmentInProgress, "the partition is not being reassigned")
	}
	isr := without(d.ISR, d.Adding...)
	if len(isr) == 0 && !d.unclean {
		return wire.Errorf(kerr.InvalidReplicaAssignment, "none of the original replicas is in sync, so going back to them could lose records")
	}
	// Records may have been committed with new replicas making up the minimum.
	original, holders := without(d.Replicas, d.Adding...), slices.Concat(d.ISR, d.ELR, d.LastKnownELR)
	if kept := len(within(holders, original)); kept < min(len(holders), d.minISR, len(original)) && !d.unclean {
		return wire.Errorf(kerr.InvalidReplicaAssignment, "only %d of the original replicas hold every committed record, fewer than %s; try again when more are in sync", kept, minISRKey)
	}
	d.Replicas = original
	d.ISR, d.ELR = isr, without(d.ELR, d.Adding...)
	d.Adding, d.Removing = nil, nil
	d.commit()
	return nil
}

// completeReassignment lets the old replicas go once the new ones are in sync
// and enough copies remain: the minimum ISR, or all of them where the
// replication factor falls.
func (d *draft) completeReassignment() {
	if !d.Reassigning() {
		return
	}
	target := targetReplicas(&d.Partition)
	isr := within(d.ISR, target)
	needed := min(d.minISR, len(target))
	if len(d.Adding) < len(d.Removing) {
		needed = len(target)
	}
	if len(isr) >= needed && containsAll(isr, d.Adding) {
		d.Replicas, d.ISR, d.Adding, d.Removing = target, isr, nil, nil
	}
}

func listReassignments(im *metadata.Image, req *kmsg.ListPartitionReassignmentsRequest) kmsg.Response {
	resp := kmsg.NewPtrListPartitionReassignmentsResponse()
	list := func(t *metadata.Topic, indexes []int32) {
		answer := kmsg.ListPartitionReassignmentsResponseTopic{Topic: t.Name}
		for _, i := range indexes {
			if p := t.Partition(i); p != nil && p.Reassigning() {
				answer.Partitions = append(answer.Partitions, kmsg.ListPartitionReassignmentsResponseTopicPartition{
					Partition: i, Replicas: p.Replicas, AddingReplicas: p.Adding, RemovingReplicas: p.Removing,
				})
			}
		}
		if len(answer.Partitions) > 0 {
			resp.Topics = append(resp.Topics, answer)
		}
	}
	if req.Topics == nil {
		for t := range im.Topics() {
			list(t, indexes(t))
		}
	}
	for _, topic := range req.Topics {
		if t := im.Topic(topic.Topic); t != nil {
			list(t, topic.Partitions)
		}
	}
	return resp
}
