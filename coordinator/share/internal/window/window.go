// Package window tracks one share group's records in flight in one partition: who
// holds which, until when, and how often each was delivered. It has no clock, lock
// or I/O.
package window

import (
	"slices"
	"sort"
	"time"
)

// Limits are the group's settings that a window obeys.
type Limits struct {
	Deliveries int  // after this many, a record is archived rather than released
	InFlight   int  // the most offsets from the first unfinished record to the last one delivered
	Renewable  bool // locks may be renewed
}

// run is a span with its lock, which is zero unless the span is acquired.
type run struct {
	Span
	member string
	until  time.Time
	// lot is the first offset of the span in which it was first delivered, or loaded.
	// Records that return are not joined with those of another lot.
	lot int64
}

func (r *run) isLike(other *run) bool {
	return r.State == other.State && r.Deliveries == other.Deliveries && r.lot == other.lot && r.member == other.member && r.until.Equal(other.until)
}

// Window covers the offsets from the first unfinished record to the last that was
// delivered. All before it are finished, and all after it are available.
type Window struct {
	Limits Limits

	start, end int64
	runs       []run // cover start to end, without holes
	savedStart int64
	unsaved    []Span
}

// New resumes from stored progress, which has a start and has been merged.
func New(p Progress) *Window {
	w := &Window{start: p.Start, end: p.Start, savedStart: p.Start}
	for _, s := range p.Spans {
		if !s.State.Final() {
			s.State = Available
		}
		w.extend(s.First)
		w.runs, w.end = append(w.runs, run{Span: s, lot: s.First}), s.Last+1
	}
	w.tidy()
	return w
}

// Start returns the offset of the first unfinished record.
func (w *Window) Start() int64 { return w.start }

// Next returns the first offset that can be acquired, unless the window is full.
func (w *Window) Next() (offset int64, ok bool) {
	for i := range w.runs {
		if w.runs[i].State == Available {
			return w.runs[i].First, true
		}
	}
	return w.end, w.room() > 0
}

func (w *Window) room() int64 { return int64(w.Limits.InFlight) - (w.end - w.start) }

// Unsaved reports whether there is progress that TakeChange has not returned.
func (w *Window) Unsaved() bool { return len(w.unsaved) > 0 || w.start != w.savedStart }

// TakeChange returns the progress since its last call.
func (w *Window) TakeChange() Progress {
	change := Progress{Start: w.start}
	change.Merge(Progress{Spans: w.unsaved})
	w.savedStart, w.unsaved = w.start, nil
	return change
}

// Archive finishes the available records from first to last, which are not to be
// delivered: markers, aborted records, and those that the log no longer has.
func (w *Window) Archive(first, last int64) {
	if last < max(first, w.start) {
		return
	}
	w.extend(last + 1)
	runs := w.cut(first, last)
	for i := range runs {
		if runs[i].State == Available {
			w.settle(&runs[i], Archived)
		}
	}
	w.tidy()
}

// Release gives up all that a member holds.
func (w *Window) Release(member string) {
	w.releaseIf(func(r *run) bool { return r.member == member })
}

// Expire ends the locks that have run out.
func (w *Window) Expire(now time.Time) {
	w.releaseIf(func(r *run) bool { return !r.until.After(now) })
}

// NextExpiry returns when the first lock runs out, or zero if there is none.
func (w *Window) NextExpiry() (at time.Time) {
	for i := range w.runs {
		if r := &w.runs[i]; r.State == Acquired && (at.IsZero() || r.until.Before(at)) {
			at = r.until
		}
	}
	return at
}

func (w *Window) releaseIf(due func(*run) bool) {
	for i := range w.runs {
		if r := &w.runs[i]; r.State == Acquired && due(r) {
			w.settle(r, Available)
		}
	}
	w.tidy()
}

// settle moves a run to a state that has no lock.
func (w *Window) settle(r *run, to State) {
	if to == Available && int(r.Deliveries) >= w.Limits.Deliveries {
		to = Archived
	}
	r.State, r.member, r.until = to, "", time.Time{}
	w.unsaved = append(w.unsaved, r.Span)
}

// extend takes in the offsets below end, as available.
func (w *Window) extend(end int64) {
	if end > w.end {
		w.runs, w.end = append(w.runs, run{Span: Span{First: w.end, Last: end - 1}}), end
	}
}

// find returns the index of the first run that ends at or after offset.
func (w *Window) find(offset int64) int {
	return sort.Search(len(w.runs), func(i int) bool { return w.runs[i].Last >= offset })
}

// cut splits runs so that whole ones cover first to last, and returns those.
func (w *Window) cut(first, last int64) []run {
	from := w.split(first)
	to := w.split(last + 1)
	return w.runs[from:to]
}

func (w *Window) split(at int64) int {
	i := w.find(at)
	if i == len(w.runs) || w.runs[i].First >= at {
		return i
	}
	w.runs = slices.Insert(w.runs, i, w.runs[i])
	w.runs[i].Last, w.runs[i+1].First = at-1, at
	return i + 1
}

// tidy moves the start past finished records, and joins equal neighbours.
func (w *Window) tidy() {
	kept := w.runs[:0]
	for _, r := range w.runs {
		switch n := len(kept) - 1; {
		case n < 0 && r.State.Final():
			w.start = r.Last + 1
		case n >= 0 && kept[n].isLike(&r):
			kept[n].Last = r.Last
		default:
			kept = append(kept, r)
		}
	}
	w.runs = kept
}
