package shard

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/metadata"
)

// maxBacklog bounds the requests that wait for their step or for a commit.
// More are refused with COORDINATOR_LOAD_IN_PROGRESS, which clients retry.
const maxBacklog = 16 << 10

// Shard is one partition's machine, for one leader epoch.
type Shard[M Machine] struct {
	set   *Set[M]
	id    metadata.PartitionID
	epoch int32

	closed atomic.Bool // set under mu; read without it during a replay

	mu        sync.Mutex
	mail      []letter[M]
	running   bool  // some goroutine is the runner
	loaded    bool  // the machine is ready for steps
	due       bool  // the alarm rang: for the machine's timers, or to load
	sweep     bool  // Machine.DropDeletedTopics is owed
	failure   error // why the machine is to be discarded
	refusal   error // the answer to requests until a failed load is tried again
	backoff   time.Duration
	loadWatch *time.Timer // ends the wait of mail that arrived during a load
	commits   commitQueue

	// The runner's own.
	log     Log
	machine M
	step    Step
	spare   []letter[M]
	alarm   *time.Timer
	alarmAt time.Time
}

func (sh *Shard[M]) post(l letter[M]) {
	if sh == nil {
		l.waiter.settle(kerr.NotCoordinator)
		return
	}
	sh.mu.Lock()
	mine := false
	switch {
	case sh.closed.Load():
		l.waiter.settle(kerr.NotCoordinator)
	case sh.refusal != nil:
		l.waiter.settle(sh.refusal)
	case len(sh.mail)+sh.commits.held >= maxBacklog:
		l.waiter.settle(kerr.CoordinatorLoadInProgress)
	case sh.loaded:
		sh.mail = append(sh.mail, l)
		mine = sh.claim()
	default:
		sh.mail = append(sh.mail, l)
		sh.watchLoad()
	}
	sh.mu.Unlock()
	// One turn here saves two goroutine switches; more would delay this caller.
	if mine && sh.turn() {
		go sh.drain()
	}
}

// claim makes the caller the runner, if there is work and no runner. It needs mu.
func (sh *Shard[M]) claim() bool {
	if sh.running || !sh.hasWork() {
		return false
	}
	sh.running = true
	sh.set.runners.Add(1)
	return true
}

func (sh *Shard[M]) hasWork() bool {
	switch {
	case sh.failure != nil:
		return true
	case sh.closed.Load():
		return false
	}
	return sh.due || sh.loaded && (len(sh.mail) > 0 || sh.sweep)
}

// wake starts a runner if one is needed. It needs mu.
func (sh *Shard[M]) wake() {
	if sh.claim() {
		go sh.drain()
	}
}

// raise sets one of the shard's flags and wakes it.
func (sh *Shard[M]) raise(flag *bool) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	*flag = true
	sh.wake()
}

func (sh *Shard[M]) close() {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	sh.closed.Store(true)
	sh.failure = kerr.NotLeaderForPartition
	sh.wake()
}

func (sh *Shard[M]) drain() {
	for sh.turn() {
	}
}

// turn does one piece of work. If it returns false, the caller is no longer the runner.
func (sh *Shard[M]) turn() (more bool) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	switch {
	case sh.failure != nil:
		sh.discard()
	case sh.loaded:
		sh.serve()
	default:
		sh.load()
	}
	if sh.hasWork() {
		return true
	}
	sh.running = false
	sh.set.runners.Done()
	return false
}

// serve runs a round: the mail, then the timers, so that a heartbeat which
// arrived in time counts. It needs mu, and releases it meanwhile.
func (sh *Shard[M]) serve() {
	mail, sweep := sh.mail, sh.sweep
	if sh.due {
		sh.alarmAt = time.Time{}
	}
	sh.mail, sh.sweep, sh.due = sh.spare, false, false
	ran := 0
	err := sh.round(false, func() {
		if sweep {
			sh.machine.DropDeletedTopics(&sh.step)
		}
		for _, l := range mail {
			ran++
			l.run(sh.machine, &sh.step)
		}
		ran = 0
	})
	if ran > 0 {
		// That step panicked. Its client must not be told to try again.
		mail[ran-1].waiter.settle(kerr.UnknownServerError)
	}
	if err != nil {
		sh.mail = append(sh.mail, mail...)
		sh.fail(err)
	}
	clear(mail)
	sh.spare = mail[:0]
}

// setAlarm makes the shard due at that time, or earlier.
func (sh *Shard[M]) setAlarm(at time.Time) {
	if !sh.alarmAt.IsZero() && !at.Before(sh.alarmAt) {
		return
	}
	sh.alarmAt = at
	if sh.alarm == nil {
		sh.alarm = time.AfterFunc(time.Until(at), func() { sh.raise(&sh.due) })
	} else {
		sh.alarm.Reset(time.Until(at))
	}
}

func (sh *Shard[M]) stopAlarm() {
	if !sh.alarmAt.IsZero() {
		sh.alarm.Stop()
		sh.alarmAt = time.Time{}
	}
}
