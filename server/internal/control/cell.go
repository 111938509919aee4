package control

import (
	"context"
	"sync/atomic"
)

// A cell holds a value that any goroutine may set, read or wait on. It must be
// set before it is read.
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
