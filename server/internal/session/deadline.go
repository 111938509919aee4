package session

import (
	"fmt"
	"log/slog"
	"time"
)

// deadlines say how long a connection may move no bytes.
type deadlines struct {
	idle    time.Duration // connections.max.idle.ms; not positive: for ever
	stalled time.Duration // request.timeout.ms: inside a frame, or for a whole frame that others wait for
}

const (
	defaultStalled = 30 * time.Second
	// maxUnread ends a client that never reads even if idle connections are kept for ever.
	maxUnread = 10 * time.Minute
)

func (p *Pool) deadlines() deadlines {
	s := p.settings()
	d := deadlines{idle: s.ConnectionsMaxIdle, stalled: s.RequestTimeout}
	if d.stalled <= 0 {
		d.stalled = defaultStalled
	}
	return d
}

// period is the time between sweeps. A deadline is late by at most two periods.
func (d deadlines) period() time.Duration {
	shortest := min(d.stalled, defaultStalled)
	if d.idle > 0 {
		shortest = min(shortest, d.idle)
	}
	return max(shortest/8, time.Millisecond)
}

// sweep closes the connections that are past a deadline. Reads and writes only set a
// flag for it, so they need neither a timer nor the clock.
func (p *Pool) sweep() {
	// The shortage is judged once: closing one hoarder ends it for a moment, which must not pardon the rest.
	d, now, short := p.deadlines(), time.Now(), p.shortage()
	for _, c := range p.all() {
		c.checkDeadlines(d, now)
		c.checkProgress(now, short)
	}
	if c := p.budget.overdueBorrower(d.stalled); c != nil {
		c.fail(slog.LevelWarn, fmt.Errorf("a request took over request.timeout.ms, %v, to arrive while other clients waited for memory", d.stalled))
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sweeper == nil {
		return
	}
	period := d.period()
	if p.hurried = p.shortage() != (shortage{}); p.hurried {
		period = min(period, grace/8)
	}
	p.sweeper.Reset(period)
}

func (c *Conn) checkDeadlines(d deadlines, now time.Time) {
	c.mu.Lock()
	// A read or write sets moved before these flags, so they are looked at first: one that
	// has only just begun must not be blamed for the quiet before it.
	writing := c.writing.Load()
	halfSent := c.midFrame.Load() && !c.paused && !c.draining
	if c.moved.Swap(false) {
		c.quietSince = now
	}
	quiet := now.Sub(c.quietSince)
	c.mu.Unlock()

	idle := d.idle > 0 && quiet >= d.idle
	switch {
	case writing && (idle || d.idle <= 0 && quiet >= maxUnread):
		c.fail(slog.LevelWarn, fmt.Errorf("the client has not read its answers for connections.max.idle.ms, %v", quiet.Round(time.Millisecond)))
	case !writing && halfSent && quiet >= d.stalled:
		c.fail(slog.LevelWarn, fmt.Errorf("the client sent part of a request and then nothing for request.timeout.ms, %v", quiet.Round(time.Millisecond)))
	case idle:
		c.fail(slog.LevelDebug, fmt.Errorf("idle for connections.max.idle.ms, %v", d.idle))
	}
}
