package history

import (
	"math"
	"slices"
	"sync"
)

// Watermark checks the answers about an offset that only rises, such as a partition's latest.
//
// A deposed leader that has not heard the news may answer with an old value, so answers are
// ordered by their leader epoch first. Those of one epoch must be given in the order of asking.
type Watermark struct {
	history *History
	name    string

	mu     sync.Mutex
	epochs map[int32]span
}

type span struct{ first, last int64 }

// Watermark starts checking the named offset.
func (h *History) Watermark(name string) *Watermark {
	return &Watermark{history: h, name: name, epochs: map[int32]span{}}
}

// Observe records an answer by the leader of epoch.
func (w *Watermark) Observe(epoch int32, offset int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for other, s := range w.epochs {
		switch {
		case other <= epoch && s.last > offset:
			w.history.Violatef(Monotonic, "%s fell from %d in epoch %d to %d in epoch %d", w.name, s.last, other, offset, epoch)
		case other > epoch && s.first < offset:
			w.history.Violatef(Monotonic, "%s fell from %d in epoch %d to %d in epoch %d", w.name, offset, epoch, s.first, other)
		}
	}
	s, known := w.epochs[epoch]
	if !known {
		s.first = offset
	}
	w.epochs[epoch] = span{s.first, offset}
}

// NoOffset is a group's offset before its first commit.
const NoOffset = -1

// Commits checks the committed offset of one group for one partition. It may move back only
// to a value whose commit was still open, or of unknown outcome, when a later one was sent.
type Commits struct {
	history *History
	name    string

	mu           sync.Mutex
	clock        int64 // counts events
	asked        map[int64]*asked
	acknowledged []commit
}

// asked sums up the commits of one offset.
type asked struct {
	open     int
	finished int64
}

type commit struct {
	offset, sent, finished int64
	epoch                  int32
}

// Commits starts checking the named committed offset.
func (h *History) Commits(name string) *Commits {
	return &Commits{history: h, name: name, asked: map[int64]*asked{NoOffset: {}}}
}

func (c *Commits) tick() int64 {
	c.clock++
	return c.clock
}

// Commit is called before a commit is sent, which must happen only once. If that succeeds,
// call acknowledged with the coordinator's leader epoch, or UnknownEpoch.
func (c *Commits) Commit(offset int64) (acknowledged func(epoch int32)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.asked[offset] == nil {
		c.asked[offset] = &asked{}
	}
	a, sent := c.asked[offset], c.tick()
	a.open++
	return func(epoch int32) {
		c.mu.Lock()
		defer c.mu.Unlock()
		a.open--
		a.finished = c.tick()
		c.acknowledged = append(c.acknowledged, commit{offset, sent, a.finished, epoch})
	}
}

// UnknownEpoch marks a commit that binds no coordinator, since any might be older than its own.
const UnknownEpoch = math.MaxInt32

// Fetch is called before the offset is asked for, and answered with what the coordinator of
// epoch said. A deposed coordinator need not know of its successors' commits.
func (c *Commits) Fetch() (answered func(epoch int32, offset int64)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.acknowledged
	return func(epoch int32, offset int64) {
		c.mu.Lock()
		defer c.mu.Unlock()
		a := c.asked[offset]
		if a == nil {
			c.history.Violatef(Monotonic, "%s is %d in epoch %d, which nobody committed", c.name, offset, epoch)
			return
		}
		for _, last := range slices.Backward(before) {
			if last.epoch > epoch {
				continue
			}
			if a.open == 0 && a.finished < last.sent {
				c.history.Violatef(Monotonic, "%s is %d in epoch %d, after a commit of %d in epoch %d", c.name, offset, epoch, last.offset, last.epoch)
			}
			return
		}
	}
}
