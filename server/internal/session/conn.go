package session

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// Conn is the session of one connection. Feed, Room, Filled, AwaitRoom and EndInput are
// for its reader, one call at a time; Drain, Halt and Abort may be called from anywhere.
type Conn struct {
	pool       *Pool
	link       Link
	client     Client
	dispatcher Dispatcher
	done       func(*Conn)
	// life ends at Abort, and ctx as soon as nobody waits for answers.
	life, ctx   context.Context
	end, cancel context.CancelFunc

	in input // the reader's own

	negotiations int         // the worker's own count of ApiVersions requests
	inUse        atomic.Bool // set before any answer but those of a negotiation is written

	// For the deadlines.
	moved    atomic.Bool
	midFrame atomic.Bool
	writing  atomic.Bool

	// For sharing out memory.
	progress    atomic.Int64 // bytes moved; a finished request counts as minProgress
	partialCost atomic.Int64 // of the frame being read
	reserved    atomic.Int64 // for decoding the request being served
	parked      atomic.Bool  // that request may be waiting for other clients
	unread      atomic.Int64
	writeTurn   atomic.Int64 // the pool's count of writes when this one's last began

	explained atomic.Bool // the reason for closing has been logged
	mute      atomic.Bool // answers can no longer be delivered

	mu         sync.Mutex
	requests   frameQueue
	held       int64     // cost of the queued requests and the one being served
	answers    []*answer // from the oldest deferred one on
	quietSince time.Time
	roomMade   chan struct{} // wakes a paused reader
	throttle   *time.Timer   // set while no request may start

	atHangUp func(byClient bool)

	hoardingSince time.Time
	progressThen  int64

	paused     bool
	stopping   bool // the listener closes, and throttles nobody
	working    bool
	draining   bool // no more requests are taken
	aborted    bool
	inputEnded bool
	hungUp     bool // the input ended before the connection began to drain
	linkClosed bool
}

// Drain stops taking requests and cancels waits. The connection closes once the
// requests that it has are answered.
func (c *Conn) Drain() {
	c.mu.Lock()
	c.draining, c.stopping = true, true
	c.cancel()
	c.endThrottle()
	c.unlockAndSettle()
}

// Halt is Abort for a listener that closes.
func (c *Conn) Halt() {
	c.mu.Lock()
	c.stopping = true
	c.mu.Unlock()
	c.Abort()
}

// Abort closes the connection now, dropping its requests and answers.
func (c *Conn) Abort() {
	c.mute.Store(true)
	c.mu.Lock()
	if !c.linkClosed {
		c.resetIfCutShort()
		c.link.Interrupt()
	}
	c.aborted = true
	c.endThrottle()
	c.dropRequests()
	answers := c.answers
	c.answers = nil
	c.unlockAndSettle()
	c.end()

	for _, a := range answers {
		if a.response != nil {
			c.holdAnswer(-a.response.Memory())
			a.response.Release()
		}
	}
}

func (c *Conn) fail(level slog.Level, reason error) {
	c.explain(level, reason)
	c.Abort()
}

// explain logs the first reason for closing the connection.
func (c *Conn) explain(level slog.Level, reason error) {
	if !c.explained.Swap(true) {
		c.pool.Refusals.Log(level, "closing a connection", &c.client, reason)
	}
}

// dropRequests discards the queued requests and takes no more. c.mu is held.
func (c *Conn) dropRequests() {
	c.draining = true
	for c.requests.head != nil {
		c.release(c.requests.pop())
	}
}

// release frees a frame that was queued. c.mu is held.
func (c *Conn) release(f *frame) {
	c.held -= f.cost()
	c.pool.budget.free(f)
	if c.paused && !c.backlogged(pauseAbove/2) {
		c.wakeReader()
	}
}

func (c *Conn) wakeReader() {
	select {
	case c.roomMade <- struct{}{}:
	default:
	}
}

// unlockAndSettle does whatever the state now calls for: it starts the worker, or closes
// the link, or reports the connection done.
func (c *Conn) unlockAndSettle() {
	if c.draining {
		c.wakeReader()
	}
	start := !c.working && (c.answerReady() || c.requestReady())
	c.working = c.working || start
	if c.draining && !c.working && !c.linkClosed && c.requests.head == nil && len(c.answers) == 0 {
		c.linkClosed = true
		c.endThrottle()
		c.resetIfCutShort()
		c.link.Close()
	}
	var done func(*Conn)
	if c.linkClosed && c.inputEnded {
		done, c.done = c.done, nil
	}
	if start {
		// Under the lock, so that the connection cannot be done, and the pool closed, first.
		c.pool.startWorker(c)
	}
	c.mu.Unlock()

	if done != nil {
		c.pool.forget(c)
		done(c)
	}
}

// resetIfCutShort resets a connection that a stop ends before its first use. franz-go takes an
// orderly end there for wrong TLS or SASL settings, and fails its records; a reset it retries.
// c.mu is held.
func (c *Conn) resetIfCutShort() {
	if c.stopping && !c.inUse.Load() {
		c.link.Reset()
	}
}
