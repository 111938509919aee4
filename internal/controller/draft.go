package controller

import (
	"slices"

	"github.com/klamm-broker/klamm/internal/metadata"
)

// A draft is a partition being changed. Every change ends in commit, which
// restores the rules that keep committed records safe:
//
//   - The high watermark moves only while the ISR has its minimum size. A
//     replica that leaves a smaller ISR thus stays complete, and joins the ELR.
//   - A member of either that may have lost data moves to LastKnownELR.
//   - Both lists end when the ISR regains its minimum.
//
// So the three lists together hold at least min.insync.replicas replicas that
// once had every committed record, and all but one of them may lose data.
type draft struct {
	metadata.Partition
	policy
	b      *batch
	id     metadata.PartitionID
	before *metadata.Partition

	raiseEpoch bool // write a record even if nothing changes
}

func (b *batch) draft(t *metadata.Topic, index int32) *draft {
	p := b.partition(t, index)
	return &draft{Partition: *p, policy: b.policyOf(t), b: b, id: metadata.PartitionID{TopicID: t.ID, Index: index}, before: p}
}

// commit settles the partition and adds its record, if it changed.
func (d *draft) commit() {
	d.dropUnavailable()
	d.completeReassignment()
	if !slices.Contains(d.ISR, d.Leader) {
		d.Leader = metadata.NoLeader
		d.elect()
		d.completeReassignment()
	}
	d.trimLists()

	// Losing a replica ends the leader epoch too, so that the leader cannot
	// credit it with its old progress should it be added again.
	if d.Leader != d.before.Leader || !containsAll(d.Replicas, d.before.Replicas) {
		d.LeaderEpoch++
	} else if !d.raiseEpoch && sameLists(&d.Partition, d.before) {
		return
	}
	d.PartitionEpoch++
	if d.Leader != metadata.NoLeader {
		d.forgetLogEnds()
	}
	if d.b.changed == nil {
		d.b.changed = make(map[metadata.PartitionID]*metadata.Partition)
	}
	d.b.changed[d.id] = &d.Partition
	d.b.records = append(d.b.records, metadata.PartitionRecord{ID: d.id, Partition: d.Partition})
}

func sameLists(a, b *metadata.Partition) bool {
	return slices.Equal(a.Replicas, b.Replicas) && slices.Equal(a.ISR, b.ISR) &&
		slices.Equal(a.ELR, b.ELR) && slices.Equal(a.LastKnownELR, b.LastKnownELR) &&
		slices.Equal(a.Adding, b.Adding) && slices.Equal(a.Removing, b.Removing) &&
		slices.Equal(a.Offline, b.Offline)
}

// available reports whether a replica may lead or join the ISR.
func (d *draft) available(id int32) bool {
	return d.b.Image.Broker(id).Active() && !slices.Contains(d.Offline, id)
}

// setISR keeps those that leave eligible; trimLists decides whether that lasts.
func (d *draft) setISR(isr []int32) {
	d.ELR = with(d.ELR, without(d.ISR, isr...)...)
	d.ISR = isr
}

// distrust takes note that a replica may have lost records.
func (d *draft) distrust(id int32) {
	if slices.Contains(d.ISR, id) || slices.Contains(d.ELR, id) {
		d.ISR, d.ELR, d.LastKnownELR = without(d.ISR, id), without(d.ELR, id), with(d.LastKnownELR, id)
	}
}

// dropUnavailable takes fenced and stopping brokers out of the ISR. A stopping
// leader with no successor there serves on until it is fenced.
func (d *draft) dropUnavailable() {
	isr := filter(d.ISR, d.available)
	leader := d.b.Image.Broker(d.Leader)
	if len(isr) == 0 && slices.Contains(d.ISR, d.Leader) && leader != nil && !leader.Fenced {
		isr = []int32{d.Leader}
	}
	d.setISR(isr)
}

func (d *draft) trimLists() {
	d.Offline = within(d.Offline, d.Replicas)
	if len(d.ISR) >= min(d.minISR, len(d.Replicas)) {
		d.ELR, d.LastKnownELR = nil, nil
		return
	}
	outside := without(d.Replicas, d.ISR...)
	d.ELR, d.LastKnownELR = within(d.ELR, outside), within(d.LastKnownELR, outside)
}
