package replication

import (
	"slices"
	"sync"
)

// event is a set of things that can happen to a partition.
type event uint8

const (
	appended       event = 1 << iota // the log end moved
	committed                        // the high watermark moved
	followersMoved                   // a follower's log start, or who is online
	anyEvent       = appended | committed | followersMoved
)

// poll lets one goroutine sleep until something happens to any of several partitions,
// and then tells it which.
type poll struct {
	events  event
	watches []watch
	wake    chan struct{}

	mu        sync.Mutex
	signalled []int
}

// watch is a poll's place in one partition's list of watches.
type watch struct {
	poll           *poll
	index          int
	partition      *Partition // nil until watched
	previous, next *watch     // under the partition's mutex
	signalled      bool       // under the poll's mutex
}

func newPoll(partitions int, events event) *poll {
	l := &poll{events: events, watches: make([]watch, partitions), wake: make(chan struct{}, 1)}
	for i := range l.watches {
		l.watches[i] = watch{poll: l, index: i}
	}
	return l
}

// takeSignalled returns, in order, the watches signalled since the last call.
func (l *poll) takeSignalled() []int {
	l.mu.Lock()
	defer l.mu.Unlock()
	indexes := l.signalled
	l.signalled = nil
	for _, i := range indexes {
		l.watches[i].signalled = false
	}
	slices.Sort(indexes)
	return indexes
}

func (l *poll) close() {
	for i := range l.watches {
		if w := &l.watches[i]; w.partition != nil {
			w.partition.unwatch(w)
		}
	}
}

// watch needs the mutex, so that nothing can happen between a look and the watch.
func (p *Partition) watch(w *watch) {
	if w.partition != nil {
		return
	}
	w.partition, w.next = p, p.watches
	if w.next != nil {
		w.next.previous = w
	}
	p.watches = w
}

func (p *Partition) unwatch(w *watch) {
	p.mu.Lock()
	defer p.unlock()
	if w.previous != nil {
		w.previous.next = w.next
	} else {
		p.watches = w.next
	}
	if w.next != nil {
		w.next.previous = w.previous
	}
}

func (p *Partition) signal(e event) {
	for w := p.watches; w != nil; w = w.next {
		if w.poll.events&e != 0 {
			w.signal()
		}
	}
}

func (w *watch) signal() {
	l := w.poll
	l.mu.Lock()
	defer l.mu.Unlock()
	if !w.signalled {
		w.signalled = true
		l.signalled = append(l.signalled, w.index)
		nudge(l.wake)
	}
}

// nudge wakes the goroutine that receives from a channel of capacity one.
func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
