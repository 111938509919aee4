package session

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"github.com/klamm-broker/klamm/internal/order"
)

// While others wait for memory, a connection that holds some must move minProgress bytes,
// or finish a request, in each grace.
const (
	grace       = 2 * time.Second
	minProgress = 128 << 10

	// maxParked is what a request that waits for other clients may hold at such a time.
	maxParked = 1 << 20
	// crumb is what a connection may hold when even the ceiling is reached.
	crumb = 4 << 10
)

// shortage says which memory someone waits for.
type shortage struct{ requests, decoding bool }

func (p *Pool) shortage() shortage {
	return shortage{p.budget.waiters.Load() > 0, p.decodeWaiters.Load() > 0}
}

// hurry brings the next sweep forward, for someone who has begun to wait for memory.
func (p *Pool) hurry() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.hurried && p.sweeper != nil {
		p.hurried = true
		p.sweeper.Reset(0)
	}
}

// checkProgress closes c if it sits on memory that others wait for.
func (c *Conn) checkProgress(now time.Time, short shortage) {
	c.mu.Lock()
	habit := c.hoarding(short)
	if progress := c.progress.Load(); habit == "" || c.hoardingSince.IsZero() || progress-c.progressThen >= minProgress {
		c.hoardingSince, c.progressThen = now, progress
	}
	overdue := now.Sub(c.hoardingSince) >= grace
	if habit == "" {
		c.hoardingSince = time.Time{}
	}
	c.mu.Unlock()
	if overdue {
		c.fail(slog.LevelWarn, fmt.Errorf("%s for %v while other clients waited for request memory", habit, grace))
	}
}

// hoarding says how c keeps others from memory, or "" if it does not or is not to blame. c.mu is held.
func (c *Conn) hoarding(short shortage) string {
	var queued, partial, reserved int64
	if short.requests {
		queued, partial = c.held, c.partialCost.Load()
	}
	if short.decoding {
		reserved = c.reserved.Load()
	}
	switch holds := queued+partial > allowance; {
	case c.parked.Load() && (reserved > 0 || queued > maxParked || holds && c.pool.budget.lentTo(c)):
		return "a large request has waited"
	case holds && c.writing.Load():
		return "the client has not read its answers"
	case holds && c.throttle != nil:
		return "a throttled client has kept requests queued"
	case partial > 0 && !c.paused && (partial > allowance || c.pool.budget.lentTo(c)):
		return "the client has sent a large request slowly"
	}
	return ""
}

// roomForOverdraft reports whether a request that begins to wait may pass the overdraft on.
// Such requests could otherwise pile up, far past the budget and the ceiling.
func (p *Pool) roomForOverdraft() bool {
	return p.budget.used.Load() <= min(p.budget.limit.Load()+defaultBudget, p.allotted.ceiling-int64(p.allotted.frame))
}

// checkCeiling refuses what the reader has taken in if small requests, which do not wait
// for the budget, have together used up the memory.
func (c *Conn) checkCeiling() {
	p := c.pool
	if p.budget.used.Load() <= p.allotted.ceiling || p.budget.lentTo(c) {
		return
	}
	c.mu.Lock()
	holds := c.held + c.partialCost.Load()
	c.mu.Unlock()
	if holds > crumb && !c.fromNode() {
		c.fail(slog.LevelWarn, fmt.Errorf("requests hold over %d bytes, the most that the memory limit allows", p.allotted.ceiling))
	}
}

// holdAnswer counts memory that c keeps until its client reads, or with a negative number
// gives it back. c.mu is not held.
func (c *Conn) holdAnswer(bytes int64) {
	p := c.pool
	c.unread.Add(bytes)
	if p.unread.Add(bytes) > p.allotted.answers && bytes > 0 {
		p.shedUnread(c)
	}
}

// shedUnread closes connections, those whose writes have been blocked longest first, until
// the answers of the rest fit. Answers cannot wait for room: they exist already.
func (p *Pool) shedUnread(except *Conn) {
	type holder struct {
		conn        *Conn
		turn, bytes int64
	}
	var holders []holder
	var total int64
	for _, c := range p.all() {
		if bytes := c.unread.Load(); bytes > 0 && !c.mute.Load() {
			if total += bytes; c != except && c.writing.Load() {
				holders = append(holders, holder{c, c.writeTurn.Load(), bytes})
			}
		}
	}
	order.Sort(holders, func(a, b holder) int { return cmp.Compare(a.turn, b.turn) })
	for _, h := range holders {
		if total <= p.allotted.answers {
			return
		}
		total -= h.bytes
		h.conn.fail(slog.LevelWarn, fmt.Errorf("unread answers hold over the limit of %d bytes, and this client is the slowest to read", p.allotted.answers))
	}
}
