package replication

import (
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	repeatInterval = 500 * time.Millisecond
	maxChoreBatch  = 2000 // partitions
)

// chore does one kind of slow work for partitions, in batches and outside their locks,
// and repeats it for as long as they need. It has a goroutine only while it has work.
type chore struct {
	manager *Manager
	// do returns the partitions to come back to.
	do func([]*Partition) []*Partition

	mu    sync.Mutex
	fresh map[*Partition]struct{} // nil while there is no goroutine
	wake  chan struct{}
}

func (c *chore) add(p *Partition) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fresh == nil {
		c.fresh, c.wake = map[*Partition]struct{}{}, make(chan struct{}, 1)
		c.manager.spawn(c.run)
	}
	c.fresh[p] = struct{}{}
	nudge(c.wake)
}

func (c *chore) run() {
	repeat := time.NewTicker(repeatInterval)
	defer repeat.Stop()
	later, due := map[*Partition]struct{}{}, map[*Partition]struct{}{}
	for {
		wake, idle := c.take(due, len(later) > 0)
		if idle {
			return
		}
		for batch := range slices.Chunk(slices.Collect(maps.Keys(due)), maxChoreBatch) {
			for _, p := range c.do(batch) {
				later[p] = struct{}{}
			}
		}
		clear(due)
		select {
		case <-wake:
		case <-repeat.C:
			later, due = due, later
		case <-c.manager.closing.Done():
			return
		}
	}
}

// take adds the new partitions to due, or else gives up the goroutine if it is idle.
func (c *chore) take(due map[*Partition]struct{}, repeats bool) (wake <-chan struct{}, idle bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.Copy(due, c.fresh)
	clear(c.fresh)
	if idle = len(due) == 0 && !repeats; idle {
		c.fresh = nil
	}
	return c.wake, idle
}
