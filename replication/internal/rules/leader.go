// Package rules decides what a partition's leader and followers may do: how far the
// high watermark goes, who is in sync, and where a diverged log is cut. It does no
// I/O, takes no lock and reads no clock, so a simulation can drive it.
package rules

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/metadata"
)

// Moment is what the leader knows when it decides something.
type Moment struct {
	Now           time.Time
	MaxLag        time.Duration // replica.lag.time.max.ms
	Image         *metadata.Image
	End           int64 // of the leader's log
	HighWatermark int64
}

// Leader is one replica's view of its followers during one leader epoch.
type Leader struct {
	state      *metadata.Partition
	minISR     int
	epochStart int64
	followers  []follower
	pending    *Proposal
	lastCheck  time.Time
}

// follower is a replica's progress as its fetches show it.
type follower struct {
	id          int32
	brokerEpoch int64
	start, end  int64 // -1 until it has fetched
	cleanedTo   int64
	fetchedAt   time.Time
	endAtFetch  int64 // the leader's log end at fetchedAt
	caughtUpAt  time.Time
}

// NewLeader starts the epoch of state, whose first record will have offset epochStart.
func NewLeader(state *metadata.Partition, minISR int, epochStart int64, now time.Time) *Leader {
	l := &Leader{state: &metadata.Partition{PartitionEpoch: -1}, epochStart: epochStart, lastCheck: now}
	l.Update(state, minISR, now)
	return l
}

// Update takes a later state of the same leader epoch, or a new min.insync.replicas.
func (l *Leader) Update(state *metadata.Partition, minISR int, now time.Time) {
	if state.PartitionEpoch > l.state.PartitionEpoch {
		l.followers = l.followersIn(state, now)
		l.state = state
		l.pending = nil // it names an older partition epoch, so it can no longer take effect
	}
	l.minISR = min(minISR, len(l.state.Replicas))
}

func (l *Leader) followersIn(next *metadata.Partition, now time.Time) []follower {
	var followers []follower
	for _, id := range next.Replicas {
		if id == next.Leader {
			continue
		}
		f := follower{id: id, brokerEpoch: -1, start: -1, end: -1}
		if known := l.follower(id); known != nil {
			f = *known
		}
		switch was, is := l.InSync(id), slices.Contains(next.ISR, id); {
		case is && !was:
			f.caughtUpAt = now
		case was && !is: // only a new fetch may bring it back or hold the high watermark
			f.end, f.fetchedAt, f.caughtUpAt = -1, time.Time{}, time.Time{}
		}
		followers = append(followers, f)
	}
	return followers
}

func (l *Leader) follower(id int32) *follower {
	for i := range l.followers {
		if l.followers[i].id == id {
			return &l.followers[i]
		}
	}
	return nil
}

// InSync reports whether the controller is known to count a replica as in sync.
func (l *Leader) InSync(id int32) bool { return slices.Contains(l.state.ISR, id) }

// UnderMinISR reports whether too few replicas are in sync to commit anything.
func (l *Leader) UnderMinISR() bool { return len(l.state.ISR) < l.minISR }

// KnowsCommitted reports whether a high watermark is sure to be at least that of every
// earlier leader. Until then it must not be given out as the latest offset.
func (l *Leader) KnowsCommitted(highWatermark int64) bool { return highWatermark >= l.epochStart }

// Fetch is a follower's position, from a fetch that did not diverge.
type Fetch struct {
	Replica     int32
	BrokerEpoch int64 // -1 if the request's version has none
	Start       int64 // -1 if it does not say
	End         int64
	CleanedTo   int64
}

// Admit refuses a fetch from a broker that holds no replica, or from a former run of one.
func (l *Leader) Admit(replica int32, brokerEpoch int64, im *metadata.Image) error {
	f := l.follower(replica)
	if f == nil {
		return kerr.UnknownLeaderEpoch // it may know of a reassignment that this broker does not
	}
	if brokerEpoch >= 0 && brokerEpoch < max(f.brokerEpoch, epochOf(im, replica)) {
		return kerr.NotLeaderForPartition
	}
	return nil
}

// Fetched records an admitted fetch, and reports whether the follower's log start moved.
func (l *Leader) Fetched(fetch Fetch, m Moment) (startMoved bool) {
	f := l.follower(fetch.Replica)
	switch {
	case fetch.End >= m.End:
		f.caughtUpAt = m.Now
	case fetch.End >= f.endAtFetch && f.fetchedAt.After(f.caughtUpAt):
		// Under steady appends a healthy follower is always one fetch behind.
		f.caughtUpAt = f.fetchedAt
	}
	f.brokerEpoch = fetch.BrokerEpoch
	if fetch.BrokerEpoch < 0 {
		f.brokerEpoch = epochOf(m.Image, f.id)
	}
	if startMoved = fetch.Start >= 0 && fetch.Start != f.start; startMoved {
		f.start = fetch.Start
	}
	f.end, f.cleanedTo = fetch.End, fetch.CleanedTo
	f.fetchedAt, f.endAtFetch = m.Now, m.End
	return startMoved
}

// HighWatermark returns the offset below which every record is committed.
func (l *Leader) HighWatermark(m Moment) int64 {
	if l.UnderMinISR() {
		// Replicas that left the ISR from here on are still electable, so nothing
		// may be committed without them.
		return m.HighWatermark
	}
	reached := m.End
	for i := range l.followers {
		if f := &l.followers[i]; f.end < reached && l.waitsFor(f, m) {
			reached = f.end
		}
	}
	return max(reached, m.HighWatermark)
}

// waitsFor covers everyone whom the controller may count as in sync, and also a
// follower about to join, which could otherwise chase the high watermark for ever.
func (l *Leader) waitsFor(f *follower, m Moment) bool {
	return l.InSync(f.id) || l.pending.includes(f.id) || f.keepsUp(m) && l.eligible(f, m.Image)
}

func (f *follower) keepsUp(m Moment) bool {
	return f.end == m.End || m.Now.Sub(f.caughtUpAt) <= m.MaxLag
}

// eligible reports whether the run of the broker that last fetched may be in the ISR.
func (l *Leader) eligible(f *follower, im *metadata.Image) bool {
	b := im.Broker(f.id)
	return b.Active() && b.Epoch == f.brokerEpoch && !slices.Contains(l.state.Offline, f.id)
}

func (l *Leader) online(id int32, im *metadata.Image) bool {
	b := im.Broker(id)
	return b != nil && !b.Fenced && !slices.Contains(l.state.Offline, id)
}

func epochOf(im *metadata.Image, id int32) int64 {
	if b := im.Broker(id); b != nil {
		return b.Epoch
	}
	return -1
}
