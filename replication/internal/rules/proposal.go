package rules

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Proposal is an ISR that the leader asks the controller for. No answer settles it,
// because another copy of the request may still be on its way: it is pending until
// the image shows a higher partition epoch.
type Proposal struct {
	leaderEpoch, partitionEpoch int32
	members                     []member
}

type member = kmsg.AlterPartitionRequestTopicPartitionNewEpochISR

// Request returns the proposal as one partition of an AlterPartition request.
func (p *Proposal) Request(partition int32) kmsg.AlterPartitionRequestTopicPartition {
	return kmsg.AlterPartitionRequestTopicPartition{
		Partition:      partition,
		LeaderEpoch:    p.leaderEpoch,
		PartitionEpoch: p.partitionEpoch,
		NewEpochISR:    p.members,
	}
}

func (p *Proposal) includes(id int32) bool {
	return p != nil && slices.ContainsFunc(p.members, func(m member) bool { return m.BrokerID == id })
}

// Pending returns the proposal to send to the controller, or nil.
func (l *Leader) Pending() *Proposal { return l.pending }

// Grow proposes to add the followers that have caught up, and reports whether it did.
func (l *Leader) Grow(m Moment) bool {
	if l.pending != nil || len(l.state.ISR) == len(l.state.Replicas) {
		return false
	}
	var joiners []member
	for i := range l.followers {
		if f := &l.followers[i]; !l.InSync(f.id) && l.mayJoin(f, m) {
			joiners = append(joiners, member{BrokerID: f.id, BrokerEpoch: f.brokerEpoch})
		}
	}
	if joiners == nil {
		return false
	}
	l.propose(append(members(l.state.ISR, m), joiners...))
	return true
}

// mayJoin also asks for the epoch's start: a new leader's high watermark may trail
// what earlier leaders committed.
func (l *Leader) mayJoin(f *follower, m Moment) bool {
	return f.end >= max(m.HighWatermark, l.epochStart) &&
		m.Now.Sub(f.fetchedAt) <= m.MaxLag &&
		l.eligible(f, m.Image)
}

// CheckInterval is how often Shrink expects to be called.
func CheckInterval(maxLag time.Duration) time.Duration { return max(maxLag/4, time.Millisecond) }

// Shrink proposes to drop the followers that lag, and reports whether it did.
func (l *Leader) Shrink(m Moment) bool {
	l.excuseStall(m)
	if l.pending != nil {
		return false
	}
	lags := func(id int32) bool {
		f := l.follower(id)
		return f != nil && !f.keepsUp(m)
	}
	if !slices.ContainsFunc(l.state.ISR, lags) {
		return false
	}
	l.propose(members(slices.DeleteFunc(slices.Clone(l.state.ISR), lags), m))
	return true
}

// excuseStall takes a late check as a sign that the leader itself stood still, and
// does not count that time against followers, whose fetches it could not serve.
func (l *Leader) excuseStall(m Moment) {
	interval := CheckInterval(m.MaxLag)
	late := m.Now.Sub(l.lastCheck) - interval
	l.lastCheck = m.Now
	if late < interval/2 {
		return
	}
	for i := range l.followers {
		if f := &l.followers[i]; l.InSync(f.id) {
			f.caughtUpAt = f.caughtUpAt.Add(min(late, m.Now.Sub(f.caughtUpAt)))
		}
	}
}

func (l *Leader) propose(isr []member) {
	l.pending = &Proposal{leaderEpoch: l.state.LeaderEpoch, partitionEpoch: l.state.PartitionEpoch, members: isr}
}

func members(ids []int32, m Moment) []member {
	all := make([]member, len(ids))
	for i, id := range ids {
		all[i] = member{BrokerID: id, BrokerEpoch: epochOf(m.Image, id)}
	}
	return all
}
