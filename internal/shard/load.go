package shard

import (
	"errors"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/wire"
)

// The first reload after a failure starts at once. While failures go on, the
// pause before each doubles, since each one reads the whole log.
const (
	minBackoff      = 20 * time.Millisecond
	maxWriteBackoff = time.Second // requests wait through this one
	maxLoadBackoff  = 15 * time.Second
)

// load builds the machine from the log. It needs mu, and releases it meanwhile.
func (sh *Shard[M]) load() {
	sh.due, sh.refusal, sh.alarmAt = false, nil, time.Time{}
	var batches int
	err := sh.unlocked(func() (err error) {
		batches, err = sh.replay()
		return err
	})
	if err == nil {
		sh.step.log = sh.log
		sh.loaded = true
		sh.stopLoadWatch()
		err = sh.round(batches > 0, func() { sh.machine.Resume(&sh.step) })
	}
	if err != nil {
		sh.fail(err)
	}
}

func (sh *Shard[M]) replay() (batches int, err error) {
	sh.set.loads <- struct{}{}
	defer func() { <-sh.set.loads }()
	if sh.log == nil {
		log, err := sh.set.options.Open(sh.id, sh.epoch)
		if err != nil {
			return 0, err
		}
		sh.log = log
	}
	sh.machine = sh.set.options.NewMachine(sh.id.Index, sh.epoch)
	err = sh.log.Replay(func(b wire.Batch) error {
		if sh.closed.Load() {
			return kerr.NotLeaderForPartition
		}
		batches++
		return sh.machine.Replay(b)
	})
	return batches, err
}

// watchLoad bounds the wait of the mail. It needs mu.
func (sh *Shard[M]) watchLoad() {
	if sh.loadWatch != nil {
		return
	}
	var watch *time.Timer
	watch = time.AfterFunc(sh.set.options.Timeout(), func() {
		sh.mu.Lock()
		defer sh.mu.Unlock()
		if sh.loadWatch == watch {
			sh.failMail(kerr.CoordinatorLoadInProgress)
		}
	})
	sh.loadWatch = watch
}

func (sh *Shard[M]) stopLoadWatch() {
	if sh.loadWatch != nil {
		sh.loadWatch.Stop()
		sh.loadWatch = nil
	}
}

func (sh *Shard[M]) failMail(err error) {
	sh.stopLoadWatch()
	for _, l := range sh.mail {
		l.waiter.settle(err)
	}
	sh.mail = nil
}

// fail has the runner discard the machine in its next turn. It needs mu.
func (sh *Shard[M]) fail(cause error) {
	if sh.failure == nil {
		sh.failure = cause
	}
}

// discard drops the machine, fails all who wait on it, and plans the next load.
// It needs mu.
func (sh *Shard[M]) discard() {
	cause, wasLoaded := sh.failure, sh.loaded
	err := coordinatorError(cause)
	sh.commits.release(len(sh.commits.rounds), err)
	for _, w := range sh.step.answered {
		w.settle(err)
	}
	for w := range sh.step.parked {
		w.settle(err)
	}
	sh.failMail(err)
	sh.stopAlarm()
	var none M
	sh.machine, sh.step = none, Step{}
	sh.failure, sh.loaded, sh.due = nil, false, false
	if sh.closed.Load() {
		return
	}
	if sh.backoff == 0 && !lostLeadership(cause) {
		sh.logger().Warn("a coordinator failed, and reloads its partition", "error", cause)
	}
	limit := maxWriteBackoff
	if !wasLoaded {
		sh.refusal, limit = err, maxLoadBackoff
	}
	sh.setAlarm(time.Now().Add(min(sh.backoff, limit)))
	sh.backoff = min(max(2*sh.backoff, minBackoff), limit)
}

func (sh *Shard[M]) logger() *slog.Logger {
	return sh.set.options.Logger.With("topic", sh.set.options.Topic, "partition", sh.id.Index)
}

func lostLeadership(err error) bool {
	return errors.Is(err, kerr.NotLeaderForPartition) || errors.Is(err, kerr.FencedLeaderEpoch)
}

// coordinatorError turns a log's failure into one that makes a client look for
// its coordinator and try again.
func coordinatorError(cause error) error {
	if lostLeadership(cause) || errors.Is(cause, kerr.KafkaStorageError) {
		return kerr.NotCoordinator
	}
	return kerr.CoordinatorNotAvailable
}
