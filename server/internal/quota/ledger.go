package quota

import (
	"hash/maphash"
	"maps"
	"sync"
	"time"
)

const (
	// maxAccounts bounds the ledger at about 10 MiB. Clients beyond it share spareAccounts.
	maxAccounts   = 50_000
	spareAccounts = 1024
	sweepEvery    = 10 * time.Second
)

// owner says whose use an account holds. Clients choose their own ids, so only a hash is kept.
type owner struct {
	quota, user, clientID, address string
}

type account struct {
	Bucket
	rate Rate // when last used
}

// ledger holds an account for each owner that has used more than its rate has paid for.
type ledger struct {
	mu       sync.Mutex
	seed     maphash.Seed
	accounts map[uint64]*account
	swept    time.Time
}

// post applies one of Bucket's methods to the account of o.
func (l *ledger) post(o owner, r Rate, amount float64, operation func(*Bucket, Rate, time.Time, float64) time.Duration) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if now.Sub(l.swept) >= sweepEvery {
		l.sweep(now)
	}
	key := maphash.Comparable(l.seed, o)
	a := l.accounts[key]
	if a == nil && len(l.accounts) >= maxAccounts {
		// Accounts must not mix units, so each quota has spares of its own.
		key = maphash.String(l.seed, o.quota) + key%spareAccounts
		a = l.accounts[key]
	}
	if a == nil {
		a = new(account)
		l.accounts[key] = a
	}
	a.rate = r
	return operation(&a.Bucket, r, now, amount)
}

// sweep forgets the accounts that have drained, which are as good as new.
func (l *ledger) sweep(now time.Time) {
	if l.accounts == nil {
		l.seed, l.accounts = maphash.MakeSeed(), map[uint64]*account{}
	}
	l.swept = now
	maps.DeleteFunc(l.accounts, func(_ uint64, a *account) bool {
		a.drain(a.rate, now)
		return a.level == 0
	})
}
