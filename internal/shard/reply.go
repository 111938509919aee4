package shard

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/wire"
)

// Reply is the answer to one request: its caller waits on it, and a step sends it.
type Reply[T any] struct {
	waiter
	value T
}

// waiter is the part of a Reply that the shard handles.
type waiter struct {
	done    chan struct{}
	err     error
	settled bool // guarded by Shard.mu
}

// settle wakes the caller, once. A non-nil err replaces the step's answer.
func (w *waiter) settle(err error) {
	if w.settled {
		return
	}
	w.settled = true
	if err != nil {
		w.err = err
	}
	close(w.done)
}

// letter is a request in a mailbox.
type letter[M Machine] struct {
	waiter *waiter
	run    func(M, *Step)
}

// Call runs step on a shard, and replies with what it returns. A nil shard
// replies NOT_COORDINATOR. The step may run after Wait has given up.
func Call[M Machine, T any](sh *Shard[M], step func(M, *Step) (T, error)) *Reply[T] {
	r := &Reply[T]{waiter: waiter{done: make(chan struct{})}}
	sh.post(letter[M]{&r.waiter, func(m M, s *Step) {
		r.value, r.err = step(m, s)
		s.answered = append(s.answered, &r.waiter)
	}})
	return r
}

// Do runs a step that answers only with an error, and waits for that.
func Do[M Machine](ctx context.Context, sh *Shard[M], step func(M, *Step) error) error {
	_, err := Call(sh, func(m M, s *Step) (struct{}, error) { return struct{}{}, step(m, s) }).Wait(ctx)
	return err
}

// Park is Call for a step that may keep the reply for a later step to Send.
// The reply fails if the machine is discarded first.
func Park[M Machine, T any](sh *Shard[M], step func(M, *Step, *Reply[T])) *Reply[T] {
	r := &Reply[T]{waiter: waiter{done: make(chan struct{})}}
	sh.post(letter[M]{&r.waiter, func(m M, s *Step) {
		if s.parked == nil {
			s.parked = make(map[*waiter]struct{})
		}
		s.parked[&r.waiter] = struct{}{}
		step(m, s, r)
	}})
	return r
}

// Send answers a parked request. It must be called only once.
func (r *Reply[T]) Send(s *Step, value T) {
	r.value = value
	delete(s.parked, &r.waiter)
	s.answered = append(s.answered, &r.waiter)
}

// Wait returns the answer once all that was written before it is committed.
// A failure of the shard comes as NOT_COORDINATOR, COORDINATOR_NOT_AVAILABLE or
// COORDINATOR_LOAD_IN_PROGRESS.
func (r *Reply[T]) Wait(ctx context.Context) (value T, err error) {
	select {
	case <-r.done:
	default:
		select {
		case <-r.done:
		case <-ctx.Done():
			return value, wire.Errorf(kerr.CoordinatorNotAvailable, "stopped waiting for the coordinator: %v", ctx.Err())
		}
	}
	if r.err != nil {
		return value, r.err
	}
	return r.value, nil
}
