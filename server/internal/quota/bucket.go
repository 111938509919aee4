package quota

import (
	"math"
	"time"
)

// maxDelay is the longest throttle time that the protocol can state.
const maxDelay = math.MaxInt32 * time.Millisecond

// Rate is what a client may use: PerSecond in the long run, and Burst's worth of that at once.
type Rate struct {
	PerSecond float64
	Burst     time.Duration
}

func (r Rate) capacity() float64 { return r.PerSecond * r.Burst.Seconds() }

// timeFor is how long the rate takes to pay for an amount, rounded up to a millisecond.
func (r Rate) timeFor(amount float64) time.Duration {
	if amount <= 0 {
		return 0
	}
	return time.Duration(math.Ceil(min(amount/r.PerSecond*1000, float64(maxDelay/time.Millisecond)))) * time.Millisecond
}

// Bucket fills with use and drains at a rate. The zero value is empty.
type Bucket struct {
	level float64
	at    time.Time
}

func (b *Bucket) drain(r Rate, now time.Time) {
	if now.After(b.at) {
		b.level, b.at = max(b.level-r.PerSecond*now.Sub(b.at).Seconds(), 0), now
	}
}

// Add records use, or with a negative amount takes it back, and returns how long the
// bucket will overflow.
func (b *Bucket) Add(r Rate, now time.Time, amount float64) time.Duration {
	b.drain(r, now)
	b.level = max(b.level+amount, 0)
	return r.timeFor(b.level - r.capacity())
}

// try records use if it fits, and otherwise returns how long until it will. Anything fits
// into an empty bucket, or a batch larger than the burst could never be fetched.
func (b *Bucket) try(r Rate, now time.Time, amount float64) time.Duration {
	b.drain(r, now)
	wait := r.timeFor(min(b.level+amount-r.capacity(), b.level))
	if wait == 0 {
		b.level += amount
	}
	return wait
}

// addUnlessOver records use, however much, unless the bucket overflows already. Then it
// returns for how long.
func (b *Bucket) addUnlessOver(r Rate, now time.Time, amount float64) time.Duration {
	wait := b.Add(r, now, 0)
	if wait == 0 {
		b.level += amount
	}
	return wait
}
