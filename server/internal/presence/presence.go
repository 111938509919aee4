// Package presence notices group members whose clients have hung up for good, so that
// dev mode need not wait for their sessions to end.
//
// A client may hang up and connect again for its next heartbeat. So a member is gone once
// every connection that it was heard on is closed, and that heartbeat is overdue.
//
// Tracker.mu is a leaf lock.
package presence

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// grace is how late a heartbeat may be, and the least time that a client has to connect again.
	grace = time.Second
	// usualInterval is what clients choose for a classic group. It stands in until three heartbeats are seen.
	usualInterval = 3 * time.Second
	// maxPerConn bounds the members followed on one connection. The oldest is left to its session.
	maxPerConn = 64
)

// Member is a member of a group.
type Member struct{ Group, ID string }

// Sign is a request that shows a member to be alive.
type Sign struct {
	Member
	// Heartbeat is set if the member sends such a request at a fixed interval, and Interval if the broker has told it which.
	Heartbeat bool
	Interval  time.Duration
}

// Tracker follows the members on one broker's connections, which C tells apart.
type Tracker[C comparable] struct {
	gone    func(context.Context, Member)
	life    context.Context
	stop    context.CancelFunc
	reports sync.WaitGroup

	mu      sync.Mutex
	conns   map[C][]*member
	members map[Member]*member
}

type member struct {
	Member
	conns     int
	heard     time.Time
	heartbeat bool // its last sign was one
	interval  time.Duration
	gap       time.Duration // between its last two heartbeats
	spared    bool          // since its last sign
	timer     *time.Timer   // while it has no connection
}

// New returns a tracker that calls gone, on a goroutine of its own, for each member that is.
func New[C comparable](gone func(context.Context, Member)) *Tracker[C] {
	t := &Tracker[C]{gone: gone, conns: map[C][]*member{}, members: map[Member]*member{}}
	t.life, t.stop = context.WithCancel(context.Background())
	return t
}

// Heard notes a sign on a connection. If that is the first, the caller must see to a call of Closed.
func (t *Tracker[C]) Heard(conn C, sign Sign) (first bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	m, now := t.members[sign.Member], time.Now()
	if m == nil {
		m = &member{Member: sign.Member, interval: usualInterval, gap: usualInterval}
		t.members[sign.Member] = m
	}
	m.stopTimer()
	if sign.Interval > 0 {
		m.interval = sign.Interval
	} else if sign.Heartbeat && m.heartbeat {
		gap := now.Sub(m.heard)
		m.interval, m.gap = max(gap, m.gap), gap // One heartbeat may come early.
	}
	m.heard, m.heartbeat, m.spared = now, sign.Heartbeat, false

	heard, known := t.conns[conn]
	if !slices.Contains(heard, m) {
		if len(heard) == maxPerConn {
			heard[0].conns--
			t.spare(heard[0])
			heard = slices.Delete(heard, 0, 1)
		}
		m.conns++
		t.conns[conn] = append(heard, m)
	}
	return !known
}

// Spare leaves to their sessions, until they are heard again, one member and all of a
// connection's. It is for when a client may hang up through no fault of its own.
func (t *Tracker[C]) Spare(conn C, also Member) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if m := t.members[also]; m != nil {
		t.spare(m)
	}
	for _, m := range t.conns[conn] {
		t.spare(m)
	}
}

// Closed ends a connection. Its members are spared unless the client closed it.
func (t *Tracker[C]) Closed(conn C, byClient bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, m := range t.conns[conn] {
		if m.conns--; !byClient || m.spared {
			t.spare(m)
		} else if m.conns == 0 {
			t.await(m)
		}
	}
	delete(t.conns, conn)
}

func (t *Tracker[C]) await(m *member) {
	var timer *time.Timer
	timer = time.AfterFunc(max(0, time.Until(m.heard.Add(m.interval)))+grace, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if m.timer == timer && t.life.Err() == nil {
			delete(t.members, m.Member)
			t.reports.Go(func() { t.gone(t.life, m.Member) })
		}
	})
	m.timer = timer
}

func (t *Tracker[C]) spare(m *member) {
	m.stopTimer()
	if m.spared = true; m.conns == 0 {
		delete(t.members, m.Member)
	}
}

func (m *member) stopTimer() {
	if m.timer != nil {
		m.timer.Stop()
		m.timer = nil
	}
}

// Close returns once gone will not be called again.
func (t *Tracker[C]) Close() {
	t.mu.Lock()
	t.stop()
	for _, m := range t.members {
		m.stopTimer()
	}
	t.mu.Unlock()
	t.reports.Wait()
}
