package session

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/klamm-broker/klamm/wire"
)

const (
	// minSendFile is the size from which sendfile costs less than a copy and a shared write.
	minSendFile = 64 << 10
	// maxBuffered bounds what is gathered for one write.
	maxBuffered = 256 << 10
	// maxPerCall splits long transfers, so that the deadlines see them make progress.
	maxPerCall = 2 << 20
)

var outputBuffers = sync.Pool{New: func() any { return new([]byte) }}

// output gathers a worker's answers into few writes.
type output struct {
	conn      *Conn
	buf       *[]byte // nil when nothing waits to be written
	heldSince time.Time
	sending   int64 // the memory of the response being sent
}

func (o *output) holdsBytes() bool { return o.buf != nil }

// canWaitFor reports whether the gathered answers can wait until f has been served.
func (o *output) canWaitFor(f *frame) bool {
	switch {
	case o.buf == nil:
		return true
	case !f.runsAhead || f.size > maxCoalescedRequest:
		return false
	case o.heldSince.IsZero():
		o.heldSince = time.Now()
		return true
	}
	return time.Since(o.heldSince) < maxCoalesceDelay
}

// send takes over r, which may be nil. Its last bytes go out with the next finish.
func (o *output) send(r *wire.Response) {
	if r == nil {
		return
	}
	o.sending = r.Memory()
	defer func() {
		o.sending = 0
		r.Release()
	}()
	if o.buf == nil {
		o.buf = outputBuffers.Get().(*[]byte)
	}
	for bytes, records := range r.Parts() {
		o.sendBytes(bytes)
		if records.Length >= minSendFile {
			records = o.sendFile(records)
		}
		o.copyFile(records)
	}
}

func (o *output) sendBytes(p []byte) {
	if len(*o.buf)+len(p) > maxBuffered {
		o.flush(true)
	}
	if len(p) > maxBuffered {
		for piece := range slices.Chunk(p, maxBuffered) {
			o.write(piece, false)
		}
		return
	}
	*o.buf = append(*o.buf, p...)
}

// sendFile returns the part of r that must be copied instead.
func (o *output) sendFile(r wire.FileRange) wire.FileRange {
	c, file := o.conn, r.File.OSFile()
	sender, ok := c.link.(FileSender)
	if file == nil || !ok {
		return r
	}
	o.flush(true)
	// A consumer may be slow, and has no use for the buffer meanwhile.
	outputBuffers.Put(o.buf)
	defer func() { o.buf = outputBuffers.Get().(*[]byte) }()
	c.holdAnswer(o.sending)
	defer c.holdAnswer(-o.sending)
	for r.Length > 0 && !c.mute.Load() {
		n := min(r.Length, maxPerCall)
		c.beginWrite()
		err := sender.SendFile(file, r.Offset, n)
		if errors.Is(err, errors.ErrUnsupported) {
			c.writing.Store(false)
			break
		}
		o.wrote(&c.pool.sentByFile, n, err, slog.LevelWarn)
		r.Offset, r.Length = r.Offset+n, r.Length-n
	}
	return r
}

func (o *output) copyFile(r wire.FileRange) {
	for r.Length > 0 && !o.conn.mute.Load() {
		n := int(min(r.Length, maxBuffered))
		if len(*o.buf)+n > maxBuffered {
			o.flush(true)
		}
		start := len(*o.buf)
		*o.buf = slices.Grow(*o.buf, n)[:start+n]
		if read, err := r.File.ReadAt((*o.buf)[start:], r.Offset); read < n {
			// The answer's length is promised, so only closing can take it back.
			o.conn.fail(slog.LevelWarn, fmt.Errorf("cannot read the records of an answer: %w", err))
		}
		r.Offset, r.Length = r.Offset+int64(n), r.Length-int64(n)
	}
}

// finish writes what is gathered and gives the buffer back.
func (o *output) finish() {
	o.flush(false)
	outputBuffers.Put(o.buf)
	o.buf, o.heldSince = nil, time.Time{}
}

func (o *output) flush(more bool) {
	o.write(*o.buf, more)
	*o.buf = (*o.buf)[:0]
}

func (o *output) write(p []byte, more bool) {
	if c := o.conn; len(p) > 0 && !c.mute.Load() {
		held := o.sending + int64(cap(*o.buf))
		c.holdAnswer(held)
		c.beginWrite()
		o.wrote(&c.pool.sentByCopy, int64(len(p)), c.link.Write(p, more), slog.LevelDebug)
		c.holdAnswer(-held)
	}
}

func (c *Conn) beginWrite() {
	c.moved.Store(true)
	c.writeTurn.Store(c.pool.writes.Add(1))
	c.writing.Store(true)
}

// wrote records the outcome of a write of n bytes, logging an unusual failure at level.
func (o *output) wrote(total *atomic.Int64, n int64, err error, level slog.Level) {
	c := o.conn
	c.moved.Store(true)
	c.writing.Store(false)
	switch {
	case err == nil:
		total.Add(n)
		c.progress.Add(n)
	case errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) || c.mute.Load():
		// The client is gone, but what it sent is still to be read and served.
		c.mute.Store(true)
		c.cancel()
	default:
		c.fail(level, fmt.Errorf("cannot send an answer: %w", err))
	}
}
