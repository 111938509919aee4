package shard

import (
	"fmt"
	"runtime/debug"
	"slices"
	"time"
)

// commitQueue holds answers until the high watermark passes the writes before them.
type commitQueue struct {
	rounds [][]*waiter // oldest first; each waits for one Log.AwaitCommit
	first  uint64      // the number of rounds[0]
	held   int
}

// open adds a round that wrote, and returns its number.
func (q *commitQueue) open() uint64 {
	q.rounds = append(q.rounds, nil)
	return q.first + uint64(len(q.rounds)) - 1
}

// hold puts answers behind the newest write, or releases them if it is committed.
func (q *commitQueue) hold(answered []*waiter) {
	if len(q.rounds) == 0 {
		for _, w := range answered {
			w.settle(nil)
		}
		return
	}
	last := &q.rounds[len(q.rounds)-1]
	*last = append(*last, answered...)
	q.held += len(answered)
}

// release settles the oldest n rounds.
func (q *commitQueue) release(n int, err error) {
	for _, round := range q.rounds[:n] {
		for _, w := range round {
			w.settle(err)
		}
		q.held -= len(round)
	}
	q.rounds = slices.Delete(q.rounds, 0, n)
	q.first += uint64(n)
}

// round runs steps and the timers that are due, appends their records, and
// queues their answers. unconfirmed says that the log's tail may not be
// committed yet. It needs mu, and releases it meanwhile.
func (sh *Shard[M]) round(unconfirmed bool, steps func()) error {
	s := &sh.step
	s.appended = false
	err := sh.unlocked(func() error {
		s.now, s.limit = time.Now(), s.log.MaxBatchBytes()
		steps()
		s.fireTimers()
		s.flush()
		return s.failure
	})
	if err != nil {
		return err
	}
	if len(s.timers) > 0 {
		sh.setAlarm(s.timers[0].at)
	} else {
		sh.stopAlarm()
	}
	wrote, waits := s.appended, s.appended || unconfirmed
	var number uint64
	if waits {
		number = sh.commits.open()
	}
	sh.commits.hold(s.answered)
	clear(s.answered)
	s.answered = s.answered[:0]
	if !waits {
		return nil
	}
	return sh.unlocked(func() error {
		sh.log.AwaitCommit(sh.set.options.Timeout(), func(err error) { sh.committed(number, wrote, err) })
		return nil
	})
}

// unlocked runs f without mu. A panic costs the machine, not the process.
func (sh *Shard[M]) unlocked(f func() error) (err error) {
	sh.mu.Unlock()
	defer sh.mu.Lock()
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
			sh.logger().Error("a coordinator panicked", "error", err, "stack", string(debug.Stack()))
		}
	}()
	return f()
}

func (sh *Shard[M]) committed(number uint64, wrote bool, err error) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	switch {
	case number < sh.commits.first: // a later commit covered it, or its machine is gone
	case err != nil:
		sh.fail(err)
		sh.wake()
	default:
		sh.commits.release(int(number-sh.commits.first)+1, nil)
		if wrote {
			sh.backoff = 0
		}
	}
}
