package replication

import (
	"math"
	"sync"
	"time"
)

const (
	// throttleBurst is how much unused time a throttle remembers.
	throttleBurst = 100 * time.Millisecond
	// inSyncDebt bounds how long traffic that could not be held back closes a
	// throttle. It is the span over which Kafka measures a rate.
	inSyncDebt = 11 * time.Second
	maxDebt    = 24 * time.Hour // keeps a tiny rate from overflowing a Duration
)

// throttle spreads the copying of throttled replicas over time. As in Kafka, in-sync
// replicas are never held back, but their bytes count.
type throttle struct {
	mu     sync.Mutex
	rate   int64 // bytes a second
	paidAt time.Time
}

func (t *throttle) setRate(rate int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if rate != t.rate {
		t.rate, t.paidAt = rate, time.Time{}
	}
}

func (t *throttle) closedUntil() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.paidAt
}

func (t *throttle) spend(bytes int64, inSync bool, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.rate == math.MaxInt64 || bytes == 0 {
		return
	}
	debt := max(t.paidAt.Sub(now), -throttleBurst)
	cost := time.Duration(min(float64(bytes)/float64(t.rate), maxDebt.Seconds()) * float64(time.Second))
	if inSync {
		cost = max(0, min(cost, inSyncDebt-debt))
	}
	t.paidAt = now.Add(debt + cost)
}
