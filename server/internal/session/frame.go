package session

import (
	"math/bits"
	"sync"
)

// frame is a request's bytes, without the length prefix, in a pooled buffer.
type frame struct {
	buf  []byte
	next *frame
	frameInfo
}

type frameInfo struct {
	size      int // as the prefix declares
	runsAhead bool
	overdraft bool // the frame holds the budget's overdraft
}

const (
	minFrameCap    = 128
	maxPooledFrame = 16 << 20
	frameOverhead  = 64 // the struct, so that tiny frames count against the budgets too
)

// Pooled capacities are 2^n and 1.5 × 2^n, two classes for each bit of maxPooledFrame.
var framePools [2 * 25]sync.Pool

// frameClass rounds n up to a pooled capacity.
func frameClass(n int) (class, capacity int) {
	width := bits.Len(uint(max(n, minFrameCap) - 1))
	if between := 3 << (width - 2); n <= between && between >= minFrameCap {
		return 2*width - 1, between
	}
	return 2 * width, 1 << width
}

func getFrame(n int) *frame {
	if n > maxPooledFrame {
		return &frame{buf: make([]byte, 0, n)}
	}
	class, capacity := frameClass(n)
	if f, ok := framePools[class].Get().(*frame); ok {
		return f
	}
	return &frame{buf: make([]byte, 0, capacity)}
}

func putFrame(f *frame) {
	if cap(f.buf) <= maxPooledFrame {
		*f = frame{buf: f.buf[:0]}
		class, _ := frameClass(cap(f.buf))
		framePools[class].Put(f)
	}
}

// cost is what the frame counts for in the budgets.
func (f *frame) cost() int64 { return int64(cap(f.buf)) + frameOverhead }

// space is the part of the buffer that the frame's next bytes go into.
func (f *frame) space() []byte { return f.buf[len(f.buf):min(cap(f.buf), f.size)] }

type frameQueue struct{ head, tail *frame }

func (q *frameQueue) push(f *frame) {
	if q.head == nil {
		q.head = f
	} else {
		q.tail.next = f
	}
	q.tail = f
}

func (q *frameQueue) pop() *frame {
	f := q.head
	if q.head = f.next; q.head == nil {
		q.tail = nil
	}
	return f
}
