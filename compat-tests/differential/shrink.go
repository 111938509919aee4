package differential

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// sample is a sequence that ends in a difference.
type sample struct {
	seed  uint64
	alone bool
	steps []step
	found difference
}

func (s sample) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "sequence %d:\n", s.seed)
	for _, st := range s.steps {
		fmt.Fprintf(&b, "  %2d. %s %.900s\n", st.number, title(st.req), show(st.req))
	}
	fmt.Fprintf(&b, "  In the answer to %d, %s\n", s.found.number, s.found)
	fmt.Fprintf(&b, "    Kafka: %.600s\n    Klamm: %.600s\n", s.found.kafka, s.found.klamm)
	return b.String()
}

// replay plays other steps on fresh names, and adopts them if they give the same kind of difference.
func (s *sample) replay(ctx context.Context, p *pair, steps []step) bool {
	same := func(d difference) bool { return d.kind() == s.found.kind() }
	pl, err := p.play(ctx, s.alone, func(pl *play) {
		for i, st := range steps {
			if pl.do(st); pl.over() || slices.ContainsFunc(pl.unexplained, same) {
				steps = steps[:i+1]
				return
			}
		}
	})
	i := slices.IndexFunc(pl.unexplained, same)
	if err != nil || i < 0 {
		return false
	}
	s.steps, s.found = steps, pl.unexplained[i]
	return true
}

// shrink leaves out steps, and then entries of their lists, for as long as the difference stays.
func (s *sample) shrink(ctx context.Context, p *pair, deadline time.Time) {
	try := func(steps []step) bool { return time.Now().Before(deadline) && s.replay(ctx, p, steps) }
	try(slices.DeleteFunc(slices.Clone(s.steps), func(st step) bool { return onlyReads(st.req) && st.number != s.found.number }))
	for size := len(s.steps); size > 0; size /= 2 {
		// The first step makes the topics, and the last shows the difference: both mostly stay.
		for end := len(s.steps) - 1; end > 1; end = min(end, len(s.steps)) - size {
			try(slices.Concat(s.steps[:max(end-size, 1)], s.steps[end:]))
		}
	}
	if len(s.steps) > 1 {
		try(s.steps[1:])
	}
	for i := len(s.steps) - 1; i >= 0; i = min(i, len(s.steps)) - 1 {
		for n := 0; i < len(s.steps); {
			req, ok := withoutEntry(s.steps[i].req, n)
			if !ok {
				break
			}
			steps := slices.Clone(s.steps)
			if steps[i].req = req; !try(steps) {
				n++
			}
		}
	}
}

// withoutEntry returns a copy of a request that lacks the nth entry, counting over its longer lists.
func withoutEntry(req kmsg.Request, n int) (_ kmsg.Request, ok bool) {
	req = clone(req)
	walk(req, func(f field) {
		switch {
		case ok || !isList(f.Value) || f.Len() < 2:
		case n >= f.Len():
			n -= f.Len()
		default:
			f.Set(reflect.AppendSlice(f.Slice(0, n), f.Slice(n+1, f.Len())))
			ok = true
		}
	})
	return req, ok
}
