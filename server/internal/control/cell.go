package control

import (
	"context"
	"sync/atomic"
	"time"
)

// A cell holds a value that one goroutine at a time sets, and any may read or
// wait on. It must be set before it is read.
type cell[T any] struct {
	current atomic.Pointer[version[T]]
}

type version[T any] struct {
	value   T
	lasting context.Context
	end     context.CancelFunc
}

func (c *cell[T]) get() T { return c.current.Load().value }

// watch returns the value, and a context that ends when it is replaced.
func (c *cell[T]) watch() (T, context.Context) {
	v := c.current.Load()
	return v.value, v.lasting
}

func (c *cell[T]) set(value T) {
	lasting, end := context.WithCancel(context.Background())
	if old := c.current.Swap(&version[T]{value, lasting, end}); old != nil {
		old.end()
	}
}

// await returns the first value that is wanted, or the cause of ctx's end.
func (c *cell[T]) await(ctx context.Context, wanted func(T) bool) (T, error) {
	for {
		value, lasting := c.watch()
		if wanted(value) {
			return value, nil
		}
		select {
		case <-lasting.Done():
		case <-ctx.Done():
			return value, context.Cause(ctx)
		}
	}
}

// within returns a context that ends with either of two, with that one's cause.
func within(ctx, limit context.Context) (context.Context, context.CancelFunc) {
	both, cancel := context.WithCancelCause(ctx)
	if limit.Err() != nil {
		cancel(context.Cause(limit))
	}
	detach := context.AfterFunc(limit, func() { cancel(context.Cause(limit)) })
	return both, func() {
		detach()
		cancel(nil)
	}
}

// sleep reports whether the whole time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Retries start soon, as most follow a change that takes a few milliseconds.
const (
	firstPause   = 2 * time.Millisecond
	longestPause = 100 * time.Millisecond
)

func nextPause(pause time.Duration) time.Duration {
	return min(max(2*pause, firstPause), longestPause)
}
