// Package history records what a fault run's clients saw, and judges it by its rules.
//
// Checks run as observations arrive and keep a few bytes for each record or commit, so
// a run's memory follows from its rate of load. Faults, violations and clients' errors
// go to a timeline, with the times that the nodes' logs use.
//
// All types are safe for concurrent use. A checker's mutex is taken before the History's.
package history

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Rule is a promise that holds through every fault.
type Rule string

// The rules.
const (
	Durable   Rule = "every acknowledged record can be read at its offset"
	OneValue  Rule = "an offset never shows two values"
	OnceOnly  Rule = "an idempotent record appears once, in its producer's order"
	Isolated  Rule = "read_committed sees all that is committed and nothing else"
	Monotonic Rule = "latest and committed offsets do not move back"
	Live      Rule = "once faults stop, everything catches up"

	ExactlyOnce Rule = "each input is in a transactional pipeline's output exactly once"
	LastValue   Rule = "every replica of a compacted log has each key's last value"
	OneOwner    Rule = "a partition has one owner in a consumer group"
	StaysDone   Rule = "a share group never delivers a record again once it is accepted or rejected"
	NoneSkipped Rule = "a share group gives up a record only at the delivery limit"
)

const (
	// keptViolations is for each rule: one fault tends to break it for many records.
	keptViolations = 10
	maxNotes       = 100_000
	timeFormat     = "15:04:05.000"
)

// Violation is one breach of a rule.
type Violation struct {
	Rule   Rule
	At     time.Time
	Detail string
}

func (v Violation) String() string {
	return fmt.Sprintf("%s broke the rule that %s: %s", v.At.Format(timeFormat), v.Rule, v.Detail)
}

// History collects the timeline, violations and counts of one run.
type History struct {
	violated chan struct{}

	mu         sync.Mutex
	timeline   io.Writer
	notes      int
	violations []Violation
	breaches   map[Rule]int
	counters   []*Counter
}

// New returns an empty history that writes its timeline to w.
func New(w io.Writer) *History {
	return &History{timeline: w, violated: make(chan struct{}), breaches: map[Rule]int{}}
}

// Notef adds a line to the timeline.
func (h *History) Notef(format string, args ...any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.notes++; h.notes <= maxNotes {
		fmt.Fprintln(h.timeline, time.Now().Format(timeFormat), fmt.Sprintf(format, args...))
	}
}

// Violatef records a breach of rule.
func (h *History) Violatef(rule Rule, format string, args ...any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.breaches[rule]++; h.breaches[rule] > keptViolations {
		return
	}
	v := Violation{rule, time.Now(), fmt.Sprintf(format, args...)}
	fmt.Fprintln(h.timeline, v)
	if h.violations = append(h.violations, v); len(h.violations) == 1 {
		close(h.violated)
	}
}

// Violated is closed at the first violation.
func (h *History) Violated() <-chan struct{} { return h.violated }

// Violations returns the first few breaches of each rule.
func (h *History) Violations() []Violation {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.violations)
}

// Counter counts one kind of successful operation.
type Counter struct {
	atomic.Int64
	name           string
	leastPerSecond float64
}

// Counter adds a count. A run that averages less than leastPerSecond proves nothing.
func (h *History) Counter(name string, leastPerSecond float64) *Counter {
	h.mu.Lock()
	defer h.mu.Unlock()
	c := &Counter{name: name, leastPerSecond: leastPerSecond}
	h.counters = append(h.counters, c)
	return c
}

// Counts returns a line for each counter, and an error if any is too low for a run of that length.
func (h *History) Counts(length time.Duration) (lines []string, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var low []string
	for _, c := range h.counters {
		line := fmt.Sprintf("%d %s", c.Load(), c.name)
		lines = append(lines, line)
		if least := max(1, int64(c.leastPerSecond*length.Seconds())); c.Load() < least {
			low = append(low, fmt.Sprintf("%s, of at least %d", line, least))
		}
	}
	if low != nil {
		err = fmt.Errorf("too little succeeded for the run to mean anything: %s", strings.Join(low, "; "))
	}
	return lines, err
}
