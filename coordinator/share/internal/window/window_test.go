package window

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

const logEnd = 400

// record is the model's view of one offset.
type record struct {
	state      State
	deliveries int16
	member     string
	until      time.Time
}

// world runs a window beside a model that keeps each record by itself.
type world struct {
	*testing.T
	*rand.Rand
	window  *Window
	records [logEnd]record
	batches []Span
	now     time.Time
	changes []Progress // taken from the window so far
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{T: t, Rand: rand.New(rand.NewPCG(seed, 0)), window: New(Progress{}), now: time.Unix(1, 0)}
	w.window.Limits = Limits{Deliveries: 2 + w.IntN(6), InFlight: 5 + w.IntN(60), Renewable: true}
	for first := int64(0); first < logEnd; {
		last := min(first+w.Int64N(8), logEnd-1)
		w.batches, first = append(w.batches, Span{First: first, Last: last}), last+1
	}
	return w
}

func (w *world) member() string { return string(rune('a' + w.IntN(3))) }

func (w *world) start() int64 {
	if i := slices.IndexFunc(w.records[:], func(r record) bool { return !r.state.Final() }); i >= 0 {
		return int64(i)
	}
	return logEnd
}

func (w *world) settle(r *record, to State) {
	if to == Available && int(r.deliveries) >= w.window.Limits.Deliveries {
		to = Archived
	}
	*r = record{state: to, deliveries: r.deliveries}
}

func (w *world) fetch(member string) []Span {
	g := Grant{Member: member, Until: w.now.Add(time.Minute), Wanted: 1 + w.Int64N(20), Exact: w.IntN(2) == 0, SpanSize: w.Int64N(6)}
	wanted, end := g.Wanted, w.window.end
	next, open := w.window.Next()
	for _, b := range w.batches {
		if open && b.Last >= next && !g.Done {
			w.window.Acquire(&g, b.First, b.Last)
			if b.First >= end && w.window.end > b.First && b.First-w.start() >= int64(w.window.Limits.InFlight) {
				w.Fatalf("batch %v was let in past the limit on records in flight", b)
			}
		}
	}
	if open && next < logEnd && (len(g.Spans) == 0 || g.Spans[0].First != next) {
		w.Fatalf("acquired %v, but offset %d was next", g.Spans, next)
	}
	var count int64
	for _, s := range g.Spans {
		count += s.Len()
		for offset := s.First; offset <= s.Last; offset++ {
			if r := w.records[offset]; r.state != Available || s.Deliveries != r.deliveries+1 {
				w.Fatalf("offset %d, which is %+v, was acquired in %+v", offset, r, s)
			}
			w.records[offset] = record{Acquired, s.Deliveries, member, g.Until}
		}
	}
	if count != wanted-g.Wanted || g.Exact && count > wanted {
		w.Fatalf("acquired %d records of %d wanted, and %d are left", count, wanted, g.Wanted)
	}
	return g.Spans
}

func (w *world) acknowledge() {
	start := w.start()
	first := min(max(0, start-2+w.Int64N(20)), logEnd-1)
	a := Ack{First: first, Last: min(first+w.Int64N(5), logEnd-1), Types: []int8{int8(w.IntN(5))}}
	for each := w.IntN(2) == 0; each && int64(len(a.Types)) <= a.Last-a.First; {
		a.Types = append(a.Types, int8(w.IntN(5)))
	}
	member := w.records[a.Last].member
	if member == "" || w.IntN(8) == 0 {
		member = w.member()
	}
	live := w.records[min(max(a.First, start), a.Last+1) : a.Last+1]
	valid := !slices.ContainsFunc(live, func(r record) bool { return r.member != member })
	until := w.now.Add(time.Minute)
	if err := w.window.Acknowledge(member, []Ack{a}, until); (err == nil) != valid {
		w.Fatalf("%+v by %s of %+v: error %v", a, member, live, err)
	}
	for offset := max(a.First, start); valid && offset <= a.Last; offset++ {
		if kind := a.Types[int(offset-a.First)%len(a.Types)]; kind == Renew {
			w.records[offset].until = until
		} else {
			w.settle(&w.records[offset], []State{Archived, Accepted, Available, Archived}[kind])
		}
	}
}

func (w *world) settleIf(to State, chosen func(offset int64, r record) bool) {
	for i, r := range w.records {
		if chosen(int64(i), r) {
			w.settle(&w.records[i], to)
		}
	}
}

// failOver resumes from all changes, which arrive in any order and some of them twice.
func (w *world) failOver() {
	w.changes = append(w.changes, w.window.TakeChange())
	arrivals := slices.Concat(w.changes, w.changes[w.IntN(len(w.changes)):])
	w.Shuffle(len(arrivals), func(i, j int) { arrivals[i], arrivals[j] = arrivals[j], arrivals[i] })
	stored := Progress{Start: -1}
	for _, change := range arrivals {
		stored.Merge(change)
	}
	limits := w.window.Limits
	w.window = New(stored)
	w.window.Limits = limits
	var finished int64
	for i, r := range w.records {
		if r.state == Acquired {
			w.records[i] = record{deliveries: r.deliveries - 1}
		} else if r.state.Final() {
			finished++
		}
	}
	if got := stored.Start + stored.Completed(); got != finished {
		w.Fatalf("%d records are stored as finished, want %d", got, finished)
	}
}

func (w *world) step() {
	switch n := w.IntN(40); {
	case n < 10:
		w.fetch(w.member())
	case n < 32:
		w.acknowledge()
	case n < 34:
		w.now = w.now.Add(25 * time.Second)
		w.window.Expire(w.now)
		w.settleIf(Available, func(_ int64, r record) bool { return r.state == Acquired && !r.until.After(w.now) })
	case n < 35:
		member := w.member()
		w.window.Release(member)
		w.settleIf(Available, func(_ int64, r record) bool { return r.member == member })
	case n < 36:
		first := w.start() + w.Int64N(20)
		last := min(first+w.Int64N(4), logEnd-1)
		w.window.Archive(first, last)
		w.settleIf(Archived, func(offset int64, r record) bool { return r.state == Available && first <= offset && offset <= last })
	case n < 39:
		w.changes = append(w.changes, w.window.TakeChange())
	default:
		w.failOver()
	}
}

func (w *world) compare() {
	if w.window.start != w.start() {
		w.Fatalf("the window starts at %d, want %d", w.window.start, w.start())
	}
	var got [logEnd]record
	var expiry time.Time
	for _, r := range w.window.runs {
		for offset := r.First; offset <= r.Last; offset++ {
			got[offset] = record{r.State, r.Deliveries, r.member, r.until}
		}
	}
	for offset := w.start(); offset < logEnd; offset++ {
		want := w.records[offset]
		if got[offset] != want {
			w.Fatalf("offset %d is %+v, want %+v", offset, got[offset], want)
		}
		if want.state == Acquired && (expiry.IsZero() || want.until.Before(expiry)) {
			expiry = want.until
		}
	}
	if !w.window.NextExpiry().Equal(expiry) {
		w.Fatalf("the next lock runs out at %v, want %v", w.window.NextExpiry(), expiry)
	}
}

func TestAWindowAgreesWithAModelOfSingleRecords(t *testing.T) {
	for seed := range uint64(50) {
		t.Log("seed", seed)
		w := newWorld(t, seed)
		for range 400 {
			w.step()
			w.compare()
		}
		// Whatever has happened, one member can finish all that is left.
		for _, member := range []string{"a", "b", "c"} {
			w.window.Release(member)
		}
		w.settleIf(Available, func(_ int64, r record) bool { return r.state == Acquired })
		for spans := w.fetch("a"); len(spans) > 0; spans = w.fetch("a") {
			for _, s := range spans {
				if err := w.window.Acknowledge("a", []Ack{{s.First, s.Last, []int8{Accept}}}, w.now); err != nil {
					t.Fatal(err)
				}
			}
			w.settleIf(Accepted, func(_ int64, r record) bool { return r.state == Acquired })
		}
		if w.compare(); w.start() != logEnd {
			t.Fatalf("delivery stalls at offset %d", w.start())
		}
	}
}

func TestAHugeGapCostsNoMemory(t *testing.T) {
	w := New(Progress{})
	w.Limits = Limits{Deliveries: 5, InFlight: 100}
	w.Acquire(&Grant{Member: "a", Wanted: 1}, 0, 0)
	w.Archive(1, 1<<50)
	if err := w.Acknowledge("a", []Ack{{0, 0, []int8{Accept}}}, time.Time{}); err != nil {
		t.Fatal(err)
	}
	if change := w.TakeChange(); change.Start != 1<<50+1 || len(change.Spans) > 0 {
		t.Fatalf("the change is %+v", change)
	}
}

func TestAnOffsetCannotBeAcknowledgedTwiceInOneList(t *testing.T) {
	w := New(Progress{})
	w.Limits = Limits{Deliveries: 5, InFlight: 100}
	w.Acquire(&Grant{Member: "a", Wanted: 3}, 0, 2)
	if err := w.Acknowledge("a", []Ack{{0, 1, []int8{Accept}}, {1, 2, []int8{Release}}}, time.Time{}); err == nil || w.Unsaved() {
		t.Fatalf("error %v, changed %v", err, w.Unsaved())
	}
}
