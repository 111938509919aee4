package session

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// defaultBudget applies when queued.max.request.bytes is not set.
	defaultBudget = 128 << 20

	// A connection stops reading when its unserved requests hold pauseAbove bytes, and
	// goes on at half of that.
	pauseAbove = 4 << 20

	// allowance is what each connection may hold even when the budget is spent. Heartbeats
	// and fetches thus go on, and the requests that hold the memory may be waiting for them.
	allowance = 64 << 10
)

// budget counts the memory that all connections' requests hold. Readers stop when it is
// spent. If half-read frames had spent it, none could ever finish, so one connection at
// a time may take an overdraft to complete its frame.
type budget struct {
	used    atomic.Int64
	limit   atomic.Int64
	waiters atomic.Int32 // readers that the budget has stopped

	mu            sync.Mutex
	changed       chan struct{} // closed when a waiter should look again
	borrower      *Conn
	borrowedSince time.Time
}

func (b *budget) setLimit(configured int64, allotted allotment) {
	if configured <= 0 {
		configured = allotted.requests
	}
	b.limit.Store(min(configured, allotted.ceiling-int64(allotted.frame)))
}

func (b *budget) spent() bool { return b.used.Load() >= b.limit.Load() }

func (b *budget) newFrame(capacity int) *frame {
	f := getFrame(capacity)
	b.used.Add(f.cost())
	return f
}

func (b *budget) free(f *frame) {
	b.used.Add(-f.cost())
	b.repay(f)
	putFrame(f)
	if b.waiters.Load() > 0 && !b.spent() {
		b.mu.Lock()
		b.announce()
		b.mu.Unlock()
	}
}

// borrow gives the overdraft to c's frame f if nobody has it.
func (b *budget) borrow(c *Conn, f *frame) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.borrower == nil {
		b.borrower, b.borrowedSince, f.overdraft = c, time.Now(), true
	}
	return f.overdraft
}

func (b *budget) repay(f *frame) {
	if !f.overdraft {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.borrower, f.overdraft = nil, false
	b.announce()
}

// overdueBorrower is the connection that has kept others waiting for longer than limit, if any.
func (b *budget) overdueBorrower(limit time.Duration) *Conn {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiters.Load() == 0 || time.Since(b.borrowedSince) < limit {
		return nil
	}
	return b.borrower
}

func (b *budget) lentTo(c *Conn) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.borrower == c
}

// watch returns a channel that closes when memory or the overdraft becomes free.
func (b *budget) watch() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.changed == nil {
		b.changed = make(chan struct{})
	}
	return b.changed
}

func (b *budget) announce() {
	if b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}
