package window

import "time"

// Grant collects what one fetch acquires from one window.
type Grant struct {
	Member string
	Until  time.Time
	// Wanted is the number of records still to acquire. Unless Exact, the batch that
	// reaches it is acquired whole.
	Wanted int64
	Exact  bool
	// SpanSize is the length from which a span of new records takes no further batch; 0 sets none.
	SpanSize int64

	Spans []Span
	// Done says that no later batch is to be offered.
	Done bool

	lot int64 // of the last span
}

// Acquire locks for g what is available of the batch that covers first to last.
// Batches are offered in order, from the one that holds Next.
func (w *Window) Acquire(g *Grant, first, last int64) {
	size := last - first + 1
	for at := max(first, w.start); at <= last && !g.Done; {
		if at >= w.end && !w.admit(g, last) {
			g.Done = true
			break
		}
		r := w.runs[w.find(at)]
		n := min(r.Last, last) - at + 1
		if r.State == Available {
			if n = w.allowance(g, r.Deliveries, n, size); n > 0 {
				w.lock(g, &w.cut(at, at+n-1)[0], at == first)
			}
		}
		at += n
	}
	g.Done = g.Done || g.Wanted <= 0
}

// admit extends the window towards last, if it has room.
func (w *Window) admit(g *Grant, last int64) bool {
	room := w.room()
	if room <= 0 {
		return false
	}
	if g.Exact {
		last = min(last, w.end+min(room, g.Wanted)-1)
	}
	w.extend(last + 1)
	return true
}

// allowance says how many of n available records g may have. Records that keep
// coming back go out in ever smaller sets, and alone at their last delivery, so
// that one which kills its consumer does not take its neighbours with it.
func (w *Window) allowance(g *Grant, deliveries int16, n, batchSize int64) int64 {
	if g.Exact && n >= g.Wanted {
		n, g.Done = g.Wanted, true
	}
	suspicion := int(deliveries) - max(2, (w.Limits.Deliveries+1)/2) + 1
	if suspicion <= 0 {
		return n
	}
	g.Done = true
	switch {
	case len(g.Spans) > 0:
		return 0
	case int(deliveries) >= w.Limits.Deliveries-1:
		return 1
	default:
		return min(n, max(1, batchSize>>suspicion))
	}
}

func (w *Window) lock(g *Grant, r *run, beginsBatch bool) {
	r.State, r.member, r.until = Acquired, g.Member, g.Until
	r.Deliveries++
	g.Wanted -= r.Len()
	if g.continuesWith(r, beginsBatch) {
		g.Spans[len(g.Spans)-1].Last, r.lot = r.Last, g.lot
		return
	}
	if r.Deliveries == 1 {
		r.lot = r.First
	}
	g.Spans, g.lot = append(g.Spans, r.Span), r.lot
}

// continuesWith tells whether a run that was just locked belongs to the last span.
func (g *Grant) continuesWith(r *run, beginsBatch bool) bool {
	if len(g.Spans) == 0 {
		return false
	}
	switch previous := g.Spans[len(g.Spans)-1]; {
	case previous.Last+1 != r.First || previous.Deliveries != r.Deliveries:
		return false
	case r.Deliveries > 1:
		return r.lot == g.lot
	default:
		return !beginsBatch || g.SpanSize <= 0 || previous.Len() < g.SpanSize
	}
}
