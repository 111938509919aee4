package quota

import (
	"math"
	"time"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
)

// rule is the quotas of one entity. Clients that agree in the parts that it has share them.
type rule struct {
	values             map[string]float64
	byUser, byClientID bool
}

// Usage is one request's dealings with its client's quotas, on one goroutine.
// A nil Usage has no quotas.
type Usage struct {
	ledger         *ledger
	limits         *config.Limits
	user, clientID string
	rules          []rule // strongest first
	began          time.Time

	delay       time.Duration
	timeChecked bool
}

func (u *Usage) find(quota string) (owner, Rate, bool) {
	if u == nil {
		return owner{}, Rate{}, false
	}
	for _, r := range u.rules {
		perSecond, ok := r.values[quota]
		if !ok {
			continue
		}
		o, rate := owner{quota: quota}, Rate{perSecond, u.limits.QuotaBurst}
		if r.byUser {
			o.user = u.user
		}
		if r.byClientID {
			o.clientID = u.clientID
		}
		if quota == metadata.ControllerMutationRate {
			rate.Burst = u.limits.MutationBurst
		}
		return o, rate, true
	}
	return owner{}, Rate{}, false
}

// use reports whether the client is within the quota, and if not lengthens its delay.
func (u *Usage) use(quota string, amount float64, operation func(*Bucket, Rate, time.Time, float64) time.Duration) bool {
	o, rate, limited := u.find(quota)
	if !limited {
		return true
	}
	wait := u.ledger.post(o, rate, amount, operation)
	u.delay = max(u.delay, wait)
	return wait == 0
}

// Add counts an amount that cannot be refused against a quota.
func (u *Usage) Add(quota string, amount int64) { u.use(quota, float64(amount), (*Bucket).Add) }

// Has reports whether the client has that quota.
func (u *Usage) Has(quota string) bool {
	_, _, limited := u.find(quota)
	return limited
}

// MaxFetch is the most bytes that the client may get in one answer.
func (u *Usage) MaxFetch() int {
	if _, rate, limited := u.find(metadata.ConsumerByteRate); limited {
		return int(min(max(rate.capacity(), 1), math.MaxInt32))
	}
	return math.MaxInt32
}

// TryFetch counts the bytes of an answer, or reports that the client must wait for them.
func (u *Usage) TryFetch(bytes int64) bool {
	return u.use(metadata.ConsumerByteRate, float64(bytes), (*Bucket).try)
}

// TryMutation counts created or deleted partitions, unless the client is over its quota already.
func (u *Usage) TryMutation(partitions int64) bool {
	return u.use(metadata.ControllerMutationRate, float64(partitions), (*Bucket).addUnlessOver)
}

// RefundMutation takes back what TryMutation counted for a change that failed.
func (u *Usage) RefundMutation(partitions int64) {
	if o, rate, limited := u.find(metadata.ControllerMutationRate); limited {
		u.ledger.post(o, rate, -float64(partitions), (*Bucket).Add)
	}
}

// ThrottleMillis is the throttle time for the answer. It includes what earlier requests
// owe to request_percentage.
func (u *Usage) ThrottleMillis() int32 {
	if u == nil {
		return 0
	}
	if !u.timeChecked {
		u.timeChecked = true
		u.use(metadata.RequestPercentage, 0, func(b *Bucket, r Rate, now time.Time, _ float64) time.Duration {
			// As in Kafka, a pause of the broker must not cost a client more than a short
			// wait, and old debts lapse.
			b.level = min(b.level, 2*r.capacity()+r.PerSecond*u.limits.QuotaWindow.Seconds())
			return min(b.Add(r, now, 0), u.limits.QuotaWindow)
		})
	}
	return int32(u.delay.Milliseconds())
}

// Finish counts the request's time, up to most, and returns the throttle time that its
// answer has stated, if any. No request of the connection may start for that long.
func (u *Usage) Finish(most time.Duration) time.Duration {
	if o, rate, limited := u.find(metadata.RequestPercentage); limited {
		u.ledger.post(o, rate, 100*min(time.Since(u.began), most).Seconds(), (*Bucket).Add)
	}
	return u.delay
}
