package window

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// MaxOffset is above every offset that a span may cover.
const MaxOffset = math.MaxInt64

// State is where a record is in its delivery. The values are Kafka's.
type State int8

// A record starts available. Accepted and Archived are final.
const (
	Available State = 0
	Acquired  State = 1
	Accepted  State = 2
	Archived  State = 4
)

// Final reports whether the record will never be delivered again.
func (s State) Final() bool { return s == Accepted || s == Archived }

// Span is a run of records with one state and one delivery count.
type Span struct {
	First, Last int64
	State       State
	Deliveries  int16
}

// Len is the number of offsets in the span.
func (s Span) Len() int64 { return s.Last - s.First + 1 }

// outranks orders two claims about a record by which must be the later.
func (s Span) outranks(other Span) bool {
	if s.State.Final() != other.State.Final() {
		return s.State.Final()
	}
	return cmp.Or(cmp.Compare(s.Deliveries, other.Deliveries), cmp.Compare(s.State, other.State)) > 0
}

// Progress is the part of a window that outlives its broker, or a change to it.
// Records from Start on that no span covers have never been delivered.
type Progress struct {
	Start int64 // -1: not chosen yet
	Spans []Span
}

// Merge adds a change, whose spans may be in any order, and leaves p's sorted and
// disjoint. Progress only ever moves forward, so changes may be merged late, twice
// or out of order with the same result.
func (p *Progress) Merge(change Progress) {
	p.Start = max(p.Start, change.Start)
	for _, s := range change.Spans {
		if s.Last >= max(s.First, p.Start) {
			p.overlay(s)
		}
	}
	kept := p.Spans[:0]
	for _, s := range p.Spans {
		s.First = max(s.First, p.Start)
		switch n := len(kept) - 1; {
		case s.First > s.Last:
		case n >= 0 && kept[n].Last+1 == s.First && kept[n].State == s.State && kept[n].Deliveries == s.Deliveries:
			kept[n].Last = s.Last
		default:
			kept = append(kept, s)
		}
	}
	p.Spans = kept
}

func (p *Progress) overlay(s Span) {
	from := sort.Search(len(p.Spans), func(i int) bool { return p.Spans[i].Last >= s.First })
	to := from
	var pieces []Span
	add := func(like Span, first, last int64) {
		if first <= last {
			pieces = append(pieces, Span{first, last, like.State, like.Deliveries})
		}
	}
	next := s.First
	for ; to < len(p.Spans) && p.Spans[to].First <= s.Last; to++ {
		old := p.Spans[to]
		add(old, old.First, s.First-1)
		add(s, next, old.First-1)
		winner := old
		if s.outranks(old) {
			winner = s
		}
		add(winner, max(old.First, s.First), min(old.Last, s.Last))
		add(old, s.Last+1, old.Last)
		next = old.Last + 1
	}
	add(s, next, s.Last)
	p.Spans = slices.Replace(p.Spans, from, to, pieces...)
}

// Completed counts the records from Start on whose delivery is over.
func (p *Progress) Completed() (n int64) {
	for _, s := range p.Spans {
		if s.State.Final() {
			n += s.Len()
		}
	}
	return n
}
