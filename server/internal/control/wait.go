package control

import (
	"context"
	"time"
)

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

// signal wakes whoever waits on a channel with room for one.
func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}
