package log

import (
	"sync"
	"time"
)

// soon is the delay of work that need not wait. It lets a burst be taken together.
const soon = time.Millisecond

// job is background work that runs when it was asked for, one run at a time. Between
// runs it has at most a timer.
type job struct {
	run func(logs []*Log)
	bit uint8 // in Log.queued

	mu               sync.Mutex
	logs             []*Log
	due              time.Time // zero if no run is asked for
	timer            *time.Timer
	running, stopped bool
	finished         sync.WaitGroup
}

// schedule asks for a run within a delay, and has it given l unless that is nil.
func (j *job) schedule(delay time.Duration, l *Log) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.stopped {
		return
	}
	if l != nil {
		j.logs = append(j.logs, l)
	}
	if due := time.Now().Add(max(delay, soon)); j.due.IsZero() || due.Before(j.due) {
		j.due = due
		j.arm()
	}
}

func (j *job) arm() {
	switch {
	case j.running || j.stopped || j.due.IsZero():
	case j.timer == nil:
		j.timer = time.AfterFunc(time.Until(j.due), j.fire)
	default:
		j.timer.Reset(time.Until(j.due))
	}
}

func (j *job) fire() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.running || j.stopped || j.due.IsZero() {
		return
	}
	logs := j.logs
	j.logs, j.due, j.running = nil, time.Time{}, true
	j.finished.Add(1)
	defer j.finished.Done()
	j.mu.Unlock()
	j.run(logs)
	j.mu.Lock()
	j.running = false
	j.arm()
}

// stop waits for a run that is under way.
func (j *job) stop() {
	j.mu.Lock()
	j.stopped, j.logs = true, nil
	if j.timer != nil {
		j.timer.Stop()
	}
	j.mu.Unlock()
	j.finished.Wait()
}

// enqueue gives the log to a job once, however often it is called. The caller holds mu.
func (l *Log) enqueue(j *job, delay time.Duration) {
	if l.queued&j.bit == 0 {
		l.queued |= j.bit
		j.schedule(delay, l)
	}
}
