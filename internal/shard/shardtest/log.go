// Package shardtest has an in-memory log for testing shards and their machines.
package shardtest

import (
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/wire"
)

// Faults say how a Log misbehaves. The zero value is a healthy log.
type Faults struct {
	Append        error
	Replay        error
	ReplayDelay   time.Duration
	HoldCommits   bool // until Commit, or the waiter's timeout
	MaxBatchBytes int  // 0 is 1 MiB
}

// Log is a shard.Log. The zero value is empty, and commits at once.
type Log struct {
	mu      sync.Mutex
	faults  Faults
	batches []wire.Batch
	replays int
	waits   []wait
}

type wait struct {
	batches int
	timeout *time.Timer
	done    func(error)
}

// SetFaults replaces the log's faults.
func (l *Log) SetFaults(f Faults) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.faults = f
}

func (l *Log) currentFaults() Faults {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.faults
}

// Batches returns what has been appended.
func (l *Log) Batches() []wire.Batch {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.batches)
}

// Replays counts the calls of Replay.
func (l *Log) Replays() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.replays
}

// Commit moves the high watermark past the log's first n batches.
func (l *Log) Commit(n int) {
	l.mu.Lock()
	var passed []wait
	for len(l.waits) > 0 && l.waits[0].batches <= n {
		passed, l.waits = append(passed, l.waits[0]), l.waits[1:]
	}
	l.mu.Unlock()
	for _, w := range passed {
		if w.timeout.Stop() {
			w.done(nil)
		}
	}
}

// Replay wipes each batch after its visit, to catch a machine that keeps one.
func (l *Log) Replay(visit func(wire.Batch) error) error {
	l.mu.Lock()
	l.replays++
	faults := l.faults
	l.mu.Unlock()
	time.Sleep(faults.ReplayDelay)
	if faults.Replay != nil {
		return faults.Replay
	}
	for _, b := range l.Batches() {
		b = slices.Clone(b)
		if err := visit(b); err != nil {
			return err
		}
		clear(b)
	}
	return nil
}

// Append stores a copy of b.
func (l *Log) Append(b wire.Batch) error {
	if err := l.currentFaults().Append; err != nil {
		return err
	}
	if len(b) > l.MaxBatchBytes() {
		return kerr.MessageTooLarge
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.batches = append(l.batches, slices.Clone(b))
	return nil
}

// AwaitCommit calls done at once, unless commits are held.
func (l *Log) AwaitCommit(timeout time.Duration, done func(error)) {
	if !l.currentFaults().HoldCommits {
		done(nil)
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waits = append(l.waits, wait{len(l.batches), time.AfterFunc(timeout, func() { done(kerr.RequestTimedOut) }), done})
}

// MaxBatchBytes is the size of the largest batch that Append takes.
func (l *Log) MaxBatchBytes() int {
	if limit := l.currentFaults().MaxBatchBytes; limit > 0 {
		return limit
	}
	return 1 << 20
}
