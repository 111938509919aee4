package session

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/incident"
)

const (
	prefixSize   = 4
	leadSize     = prefixSize + 4 // the prefix, the API key and the version
	minFrameSize = 10             // a header with an empty client id

	// growthFactor is how many times the bytes that have arrived a buffer may hold.
	growthFactor = 4
)

// input is the frame being read.
type input struct {
	lead     [leadSize]byte
	leadSize int
	partial  *frame
	largest  int // of the frames so far
	refused  bool
}

// Feed takes bytes that the driver has read into a buffer of its own.
func (c *Conn) Feed(data []byte) {
	var whole frameQueue
	in := &c.in
	c.progress.Add(int64(len(data)))
	for len(data) > 0 && !in.refused {
		if in.partial == nil {
			var err error
			if data, err = c.beginFrame(data); err != nil {
				in.refused = true
				c.explain(slog.LevelWarn, err)
			}
			continue
		}
		n := min(len(data), in.partial.size-len(in.partial.buf))
		c.reserve(n)
		in.partial.buf = append(in.partial.buf, data[:n]...)
		data = data[n:]
		c.takeWhole(&whole)
	}
	c.enqueue(whole)
	c.checkCeiling()
	if in.refused {
		c.cancel()
		c.mu.Lock()
		c.draining = true
		c.unlockAndSettle()
	}
}

// Filled reports that the driver has read n bytes into the space that Room gave.
func (c *Conn) Filled(n int) {
	c.progress.Add(int64(n))
	f := c.in.partial
	f.buf = f.buf[:len(f.buf)+n]
	var whole frameQueue
	c.takeWhole(&whole)
	c.enqueue(whole)
}

// beginFrame gathers a frame's first bytes, judges it by them, and returns the rest of data.
func (c *Conn) beginFrame(data []byte) ([]byte, error) {
	in := &c.in
	n := copy(in.lead[in.leadSize:], data)
	in.leadSize += n
	data = data[n:]
	if in.leadSize < prefixSize {
		return data, nil
	}
	size := int(int32(binary.BigEndian.Uint32(in.lead[:])))
	if limit := c.frameLimit(size); size < minFrameSize || size > limit {
		return nil, badPrefix(in.lead[:prefixSize], size, limit)
	}
	if limit := c.pool.allotted.frame; size > limit {
		return nil, fmt.Errorf("a request of %d bytes is over the %d that the memory limit allows", size, limit)
	}
	if in.leadSize < leadSize {
		return data, nil
	}

	key, version := int16(binary.BigEndian.Uint16(in.lead[4:])), int16(binary.BigEndian.Uint16(in.lead[6:]))
	policy, err := c.dispatcher.Admit(key, version)
	if err != nil {
		return nil, err
	}
	if policy.MaxBytes > 0 && size > policy.MaxBytes {
		return nil, fmt.Errorf("a %s request of %d bytes is over that API's limit of %d", kmsg.NameForKey(key), size, policy.MaxBytes)
	}
	info := frameInfo{size: size, runsAhead: policy.RunsAhead}
	in.partial = c.newFrame(info, leadSize-prefixSize+len(data), in.lead[prefixSize:])
	in.leadSize = 0
	return data, nil
}

func (c *Conn) frameLimit(size int) int {
	limit := c.pool.settings().SocketRequestMaxBytes
	if size > limit && c.fromNode() {
		return maxNodeFrame
	}
	return limit
}

// maxNodeFrame must hold a snapshot of all metadata, which has no relation to the
// limit that an operator sets for clients.
const maxNodeFrame = 1 << 30

type forNodes struct {
	Dispatcher
	isNode func(*Client) bool
}

// ForNodes frees those of d's clients that are nodes from socket.request.max.bytes,
// and from being closed when others have used up the memory.
func ForNodes(d Dispatcher, isNode func(*Client) bool) Dispatcher { return &forNodes{d, isNode} }

func (c *Conn) fromNode() bool {
	d, ok := c.dispatcher.(*forNodes)
	return ok && d.isNode(&c.client)
}

// badPrefix names the protocol that the client seems to speak, if it is a usual mistake.
func badPrefix(prefix []byte, size, limit int) error {
	const tlsHandshake, tlsMajorVersion = 0x16, 0x03
	if prefix[0] == tlsHandshake && prefix[1] == tlsMajorVersion {
		return incident.Refusal{Kind: incident.TLSOnPlaintext, Err: errors.New("the client began a TLS handshake, but this listener is plaintext")}
	}
	switch string(prefix) {
	case "GET ", "HEAD", "POST", "PUT ", "DELE", "OPTI", "PATC", "CONN", "PRI ":
		return errors.New("the client sent an HTTP request, but this listener speaks the Kafka protocol")
	}
	if size > limit {
		return fmt.Errorf("a request of %d bytes is over socket.request.max.bytes, %d", size, limit)
	}
	return fmt.Errorf("a request cannot be %d bytes long", size)
}

// newFrame returns a frame that starts with content and has room for need bytes. Its
// capacity follows what the connection has really sent, never what a prefix claims.
func (c *Conn) newFrame(info frameInfo, need int, content []byte) *frame {
	budget := &c.pool.budget
	if info.overdraft || !budget.spent() {
		need = max(growthFactor*need, 2*c.in.largest)
	} else {
		need += need / 4
	}
	f := budget.newFrame(min(need, info.size))
	f.frameInfo, f.buf = info, append(f.buf, content...)
	c.partialCost.Store(f.cost())
	return f
}

// reserve makes room for n more bytes of the partial frame.
func (c *Conn) reserve(n int) {
	if old := c.in.partial; len(old.space()) < n {
		c.in.partial = c.newFrame(old.frameInfo, len(old.buf)+n, old.buf)
		old.overdraft = false
		c.pool.budget.free(old)
	}
}

func (c *Conn) takeWhole(whole *frameQueue) {
	in := &c.in
	if f := in.partial; len(f.buf) == f.size {
		c.partialCost.Store(0)
		whole.push(f)
		in.partial, in.largest = nil, max(in.largest, f.size)
	}
}

func (c *Conn) enqueue(whole frameQueue) {
	c.moved.Store(true)
	c.midFrame.Store(c.in.partial != nil || c.in.leadSize > 0)
	if whole.head == nil {
		return
	}
	c.mu.Lock()
	for whole.head != nil {
		f := whole.pop()
		if f.next = nil; c.draining {
			c.pool.budget.free(f)
			continue
		}
		c.held += f.cost()
		c.requests.push(f)
	}
	c.unlockAndSettle()
}

// Room reports whether the driver may read on; if not, it must call AwaitRoom before it
// does. Inside a frame, space is where the driver may read the next bytes to directly.
func (c *Conn) Room() (space []byte, ok bool) {
	c.mu.Lock()
	ok = !c.draining && !c.backlogged(pauseAbove) && !c.heldBack() && c.withinBudget()
	c.mu.Unlock()
	if !ok || c.in.partial == nil {
		return nil, ok
	}
	c.reserve(1)
	return c.in.partial.space(), true
}

// backlogged reports whether requests are waiting and hold limit bytes. c.mu is held.
func (c *Conn) backlogged(limit int64) bool { return c.requests.head != nil && c.held >= limit }

// heldBack reports whether a throttle stops the reader. It reads on until a request has
// begun, so that it sees a client hang up. c.mu is held.
func (c *Conn) heldBack() bool {
	return c.throttle != nil && (c.requests.head != nil || c.in.partial != nil)
}

// withinBudget reports whether the shared budget lets the reader go on. c.mu is held.
func (c *Conn) withinBudget() bool {
	f, budget := c.in.partial, &c.pool.budget
	switch {
	case !budget.spent():
		return true
	case f == nil || f.size <= allowance:
		return !c.backlogged(allowance)
	case len(f.space()) >= allowance || cap(f.buf) >= f.size:
		return true // the memory is taken already, and no driver feeds more at once
	default:
		// Only a frame that can be served at once may keep the others waiting.
		return f.overdraft || c.held == 0 && budget.borrow(c, f)
	}
}

// AwaitRoom blocks until the driver may read again. It returns false if the connection
// takes no more requests.
func (c *Conn) AwaitRoom() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.roomMade == nil {
		c.roomMade = make(chan struct{}, 1)
	}
	c.paused = true
	for !c.draining && !c.pause() {
	}
	c.paused = false
	c.moved.Store(true)
	return !c.draining
}

// pause returns true if there is room, and otherwise waits for a change without c.mu.
func (c *Conn) pause() bool {
	var budgetChanged <-chan struct{}
	if budget := &c.pool.budget; !c.backlogged(pauseAbove/2) && !c.heldBack() {
		// Join the waiters before looking, so that no release goes unnoticed.
		budget.waiters.Add(1)
		defer budget.waiters.Add(-1)
		if budgetChanged = budget.watch(); c.withinBudget() {
			return true
		}
		c.pool.hurry()
	}
	c.mu.Unlock()
	defer c.mu.Lock()
	select {
	case <-c.roomMade:
	case <-budgetChanged:
	}
	return false
}

// EndInput is the reader's last call. Requests that arrived whole are still served,
// because a producer that wants no acks may hang up right after sending.
func (c *Conn) EndInput() {
	if c.midFrame.Load() {
		c.pool.logger.Debug("a connection ended inside a request", "listener", c.client.Listener, "client", c.client.RemoteAddr)
	}
	if c.in.partial != nil {
		c.pool.budget.free(c.in.partial)
		c.in.partial = nil
		c.partialCost.Store(0)
	}
	c.cancel()
	c.mu.Lock()
	byClient, atHangUp := !c.draining, c.atHangUp
	c.draining, c.inputEnded, c.hungUp = true, true, byClient
	if atHangUp != nil {
		defer atHangUp(byClient)
	}
	c.unlockAndSettle()
}
