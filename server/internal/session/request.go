package session

import (
	"context"
	"fmt"
	"log/slog"
	"math/bits"
	"time"
)

// itemCost is the memory taken to decode and answer one array element or tag of a request.
const itemCost = 512

// BeforeSession reports whether r is part of a greeting. Its other methods must then not be called.
func (r *Request) BeforeSession() bool { return r.conn == nil }

// MaxItems is how many items the request may hold, for ReserveItems.
func (r *Request) MaxItems() int {
	const most = 1_000_000
	return int(min(r.conn.pool.allotted.decoding/itemCost, most))
}

// ReserveItems waits for the memory to decode and answer that many items, at most MaxItems,
// and keeps it until Serve returns. It may be called once.
func (r *Request) ReserveItems(items int) error {
	c, bytes := r.conn, int64(items)*itemCost
	if bytes <= allowance {
		return nil
	}
	if !c.pool.decoding.TryAcquire(bytes) {
		if err := c.pool.awaitDecoding(c.life, bytes); err != nil {
			return err
		}
	}
	c.reserved.Store(bytes)
	return nil
}

// awaitDecoding lets only one request of each order of size stand in the semaphore's line.
// A crowd of huge requests, each good for a grace, thus cannot hold up the usual ones.
func (p *Pool) awaitDecoding(ctx context.Context, bytes int64) error {
	p.decodeWaiters.Add(1)
	defer p.decodeWaiters.Add(-1)
	p.hurry()
	turn := p.decodeTurns[bits.Len64(uint64(bytes))]
	if err := turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer turn.Release(1)
	return p.decoding.Acquire(ctx, bytes)
}

func (c *Conn) releaseItems() {
	if bytes := c.reserved.Load(); bytes > 0 {
		c.reserved.Store(0)
		c.pool.decoding.Release(bytes)
	}
}

// ReserveInflating waits for memory to decompress in. Its holder must wait for nothing but
// the processor and the disk.
func (r *Request) ReserveInflating(bytes int64) (release func(), err error) {
	p := r.conn.pool
	if bytes > p.allotted.inflating {
		return nil, fmt.Errorf("decompressing it takes %d bytes of memory, and the limit for all requests at once is %d", bytes, p.allotted.inflating)
	}
	if err := p.inflating.Acquire(context.Background(), bytes); err != nil {
		return nil, err
	}
	return func() { p.inflating.Release(bytes) }, nil
}

// MaxInflating is the most that ReserveInflating gives.
func (r *Request) MaxInflating() int64 { return r.conn.pool.allotted.inflating }

// LogRefusal logs that a limit has refused a part of the request.
func (r *Request) LogRefusal(reason error) {
	r.conn.pool.Refusals.Log(slog.LevelWarn, "refusing a request", r.Client, reason)
}

// AtHangUp has f called when the connection's input ends, which may be now. byClient says
// that the broker had not begun to close it. f must not block, and replaces any earlier one.
func (r *Request) AtHangUp(f func(byClient bool)) {
	c := r.conn
	c.mu.Lock()
	ended, byClient := c.inputEnded, c.hungUp
	c.atHangUp = f
	c.mu.Unlock()
	if ended {
		f(byClient)
	}
}

// Throttle lets no other request of the connection start for d.
func (r *Request) Throttle(d time.Duration) {
	if d <= 0 {
		return
	}
	c := r.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.aborted || c.stopping {
		return
	}
	c.throttle = time.AfterFunc(d, func() {
		c.moved.Store(true)
		c.mu.Lock()
		c.endThrottle()
		c.unlockAndSettle()
	})
}

// endThrottle lets requests start again. c.mu is held.
func (c *Conn) endThrottle() {
	if c.throttle != nil {
		c.throttle.Stop()
		c.throttle = nil
		c.wakeReader()
	}
}
