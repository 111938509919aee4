package shard

import (
	"container/heap"
	"time"
)

// Timer runs a step at a set time. It is discarded with its machine.
type Timer struct {
	fire  func(*Step)
	at    time.Time
	index int // in the heap; -1 when stopped
}

// NewTimer returns a stopped timer.
func NewTimer(fire func(*Step)) *Timer { return &Timer{fire: fire, index: -1} }

// Running reports whether t has been started and has neither fired nor been stopped.
func (t *Timer) Running() bool { return t.index >= 0 }

// Start makes t fire after d, instead of any time set earlier.
func (s *Step) Start(t *Timer, d time.Duration) {
	t.at = s.now.Add(d)
	if t.Running() {
		heap.Fix(&s.timers, t.index)
	} else {
		heap.Push(&s.timers, t)
	}
}

// Stop keeps t from firing.
func (s *Step) Stop(t *Timer) {
	if t.Running() {
		heap.Remove(&s.timers, t.index)
	}
}

func (s *Step) fireTimers() {
	for len(s.timers) > 0 && !s.timers[0].at.After(s.now) {
		t := s.timers[0]
		s.Stop(t)
		t.fire(s)
	}
}

type timerHeap []*Timer

func (h timerHeap) Len() int           { return len(h) }
func (h timerHeap) Less(i, j int) bool { return h[i].at.Before(h[j].at) }

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *timerHeap) Push(x any) {
	t := x.(*Timer)
	t.index = len(*h)
	*h = append(*h, t)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	t.index = -1
	return t
}
