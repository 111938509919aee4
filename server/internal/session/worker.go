package session

import (
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/wire"
)

const (
	// maxAhead bounds the answers that wait behind a deferred one.
	maxAhead = 128
	// maxNegotiations lets a client ask again at a lower version. So few answers cannot block a write.
	maxNegotiations = 2

	// An answer waits to share a write with the next only if that request is this small,
	// and for no longer than this.
	maxCoalescedRequest = 32 << 10
	maxCoalesceDelay    = 200 * time.Microsecond
)

// answer is a request's place in the order of answers.
type answer struct {
	response  *wire.Response
	ready     bool
	runsAhead bool
}

// answerReady reports whether the oldest answer can be written. c.mu is held.
func (c *Conn) answerReady() bool { return len(c.answers) > 0 && c.answers[0].ready }

// requestReady reports whether the oldest request can start. c.mu is held.
func (c *Conn) requestReady() bool {
	f, waiting := c.requests.head, len(c.answers)
	return f != nil && c.throttle == nil && (waiting == 0 || f.runsAhead && waiting < maxAhead && c.answers[waiting-1].runsAhead)
}

// work serves requests and writes answers until neither can go on.
func (c *Conn) work() {
	out := output{conn: c}
	c.mu.Lock()
	for {
		switch {
		case c.answerReady():
			response := c.answers[0].response
			c.answers[0] = nil
			if c.answers = c.answers[1:]; len(c.answers) == 0 {
				c.answers = nil
			}
			c.mu.Unlock()
			if response != nil {
				c.inUse.Store(true)
				c.holdAnswer(-response.Memory()) // send counts it from here on
			}
			out.send(response)
		case c.requestReady() && out.canWaitFor(c.requests.head):
			f := c.requests.pop()
			if c.paused && c.requests.head == nil {
				c.wakeReader() // or it would count as someone who waits for this request's memory
			}
			c.mu.Unlock()
			out.send(c.serve(f))
		case out.holdsBytes():
			c.mu.Unlock()
			out.finish()
		default:
			c.working = false
			c.unlockAndSettle()
			return
		}
		c.mu.Lock()
	}
}

// serve runs one request and frees its frame. It returns the answer if that can be written now.
func (c *Conn) serve(f *frame) *wire.Response {
	runsAhead := f.runsAhead
	if !runsAhead && f.overdraft && (c.pool.roomForOverdraft() || c.fromNode()) {
		c.pool.budget.repay(f) // the request may wait for long, and for other clients
	}
	c.parked.Store(!runsAhead)
	response, err := c.dispatch(f)
	c.parked.Store(false)
	c.releaseItems()
	c.progress.Add(minProgress)
	if err != nil {
		c.explain(slog.LevelWarn, err)
	}

	c.mu.Lock()
	c.release(f)
	if err != nil {
		c.dropRequests()
	}
	next := len(c.answers) == 0
	c.mu.Unlock()
	if response == nil || next {
		return response
	}
	c.complete(c.deferAnswer(runsAhead), response)
	return nil
}

func (c *Conn) dispatch(f *frame) (response *wire.Response, err error) {
	var deferred *answer
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic while serving a request: %v\n%s", cause, debug.Stack())
			c.explain(slog.LevelError, err)
			if deferred != nil {
				c.complete(deferred, nil)
			}
		}
	}()

	r := &Request{Client: &c.client, conn: c}
	if r.Header, r.Body, err = wire.ParseRequestHeader(f.buf); err != nil {
		return nil, err
	}
	reply := c.dispatcher.Serve(c.ctx, r)
	if r.Header.Key == kmsg.ApiVersions.Int16() && c.negotiations < maxNegotiations {
		c.negotiations++
	} else if reply.Response != nil {
		c.inUse.Store(true)
	}
	if reply.Later != nil {
		// No budget counts what a deferred answer keeps, so nothing runs ahead of a wide one.
		a := c.deferAnswer(f.runsAhead && c.reserved.Load() <= maxParked)
		deferred = a
		reply.Later(func(response *wire.Response) { c.complete(a, response) })
	}
	return reply.Response, reply.Close
}

func (c *Conn) deferAnswer(runsAhead bool) *answer {
	a := &answer{runsAhead: runsAhead}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.aborted {
		c.answers = append(c.answers, a)
	}
	return a
}

func (c *Conn) complete(a *answer, response *wire.Response) {
	if response != nil {
		c.holdAnswer(response.Memory())
	}
	c.mu.Lock()
	if !c.aborted && !a.ready {
		a.response, a.ready = response, true
		c.unlockAndSettle()
		return
	}
	c.mu.Unlock()
	if response != nil {
		c.holdAnswer(-response.Memory())
		response.Release()
	}
}
