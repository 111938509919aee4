package session

import (
	"math"
	"runtime/debug"
)

// allotment divides the memory that the process may use among those that clients can make
// grow. What is left is for partitions, groups and the collector's slack.
type allotment struct {
	requests  int64 // readers pause at this, unless queued.max.request.bytes is set
	frame     int   // one request, whatever socket.request.max.bytes says
	ceiling   int64 // all requests, with what connections may hold while readers pause
	decoding  int64
	inflating int64
	answers   int64
}

// MemoryLimit is what the Go runtime has been told that the process may use, or math.MaxInt64.
func MemoryLimit() int64 { return debug.SetMemoryLimit(-1) }

func allot(memory int64) allotment {
	const plenty = 1 << 30
	return allotment{
		requests:  min(memory/6, defaultBudget),
		frame:     int(min(memory/6, math.MaxInt32)),
		ceiling:   memory / 2,
		decoding:  min(memory/6, plenty),
		inflating: min(memory/6, plenty),
		answers:   min(memory/8, plenty),
	}
}
