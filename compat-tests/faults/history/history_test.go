package history

import (
	"io"
	"slices"
	"strings"
	"testing"
	"time"
)

// judge runs each history, and checks that it breaks exactly the wanted rules.
func judge[T any](t *testing.T, subject func(*History) T, cases map[string]scenario[T]) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			h := New(io.Discard)
			c.play(subject(h))
			var broken []Rule
			for _, v := range h.Violations() {
				broken = append(broken, v.Rule)
			}
			if !slices.Equal(slices.Compact(broken), c.want) {
				t.Errorf("got %v, want breaches of %q", h.Violations(), c.want)
			}
		})
	}
}

type scenario[T any] struct {
	want []Rule
	play func(T)
}

func TestLedger(t *testing.T) {
	a1, a2, b1 := Value{1, 1}, Value{1, 2}, Value{2, 1}
	judge(t, func(h *History) *Ledger {
		l := h.Ledger("t-0")
		l.Next(1)
		l.Next(1)
		l.Next(2)
		return l
	}, map[string]scenario[*Ledger]{
		"read before its acknowledgement": {nil, func(l *Ledger) {
			l.Read("c", 1, b1)
			l.Acknowledged(1, b1)
			l.Acknowledged(0, a1)
			l.Settle([]Value{a1, b1, a2})
		}},
		"unknown outcome left out": {nil, func(l *Ledger) { l.Acknowledged(0, a1); l.Settle([]Value{a1}) }},
		"acknowledged and lost":    {[]Rule{Durable}, func(l *Ledger) { l.Acknowledged(1, a2); l.Settle([]Value{a1}) }},
		"read, acknowledged, lost": {[]Rule{Durable}, func(l *Ledger) { l.Read("c", 0, a1); l.Acknowledged(0, a1); l.Settle(nil) }},
		"acknowledged and moved":   {[]Rule{Durable}, func(l *Ledger) { l.Acknowledged(0, a1); l.Settle([]Value{b1, a1}) }},
		"acknowledged at -1":       {[]Rule{Durable}, func(l *Ledger) { l.Acknowledged(-1, a1) }},
		"absurd offset":            {[]Rule{Durable}, func(l *Ledger) { l.Read("c", 1<<50, a1) }},
		"replicas differ":          {[]Rule{OneValue}, func(l *Ledger) { l.Read("c", 0, a1); l.Read("d", 0, b1) }},
		"offset given twice":       {[]Rule{OneValue}, func(l *Ledger) { l.Acknowledged(0, a1); l.Acknowledged(0, b1) }},
		"read and then truncated":  {[]Rule{OneValue}, func(l *Ledger) { l.Read("c", 0, a1); l.Settle([]Value{b1}) }},
		"duplicate":                {[]Rule{OnceOnly}, func(l *Ledger) { l.Settle([]Value{a1, b1, a1}) }},
		"reordered":                {[]Rule{OnceOnly}, func(l *Ledger) { l.Settle([]Value{a2, a1}) }},
		"never sent":               {[]Rule{OnceOnly}, func(l *Ledger) { l.Read("c", 0, Value{2, 2}) }},
		"damaged in the end":       {[]Rule{OnceOnly}, func(l *Ledger) { l.Settle([]Value{a1, {}}) }},
		"committed all seen":       {nil, func(l *Ledger) { l.SettleCommitted([]Value{a1, {}, a2}, []Value{a1, {}, a2}) }},
		"committed but hidden":     {[]Rule{Isolated}, func(l *Ledger) { l.SettleCommitted([]Value{a1, a2}, []Value{a1}) }},
		"not committed but seen":   {[]Rule{Isolated}, func(l *Ledger) { l.SettleCommitted([]Value{a1}, []Value{a1, b1}) }},
	})
}

func TestWatermark(t *testing.T) {
	judge(t, func(h *History) *Watermark { return h.Watermark("end") }, map[string]scenario[*Watermark]{
		"rises":                      {nil, func(w *Watermark) { w.Observe(0, 5); w.Observe(0, 5); w.Observe(2, 5); w.Observe(2, 9) }},
		"deposed leader lags":        {nil, func(w *Watermark) { w.Observe(0, 5); w.Observe(1, 9); w.Observe(0, 6) }},
		"falls in an epoch":          {[]Rule{Monotonic}, func(w *Watermark) { w.Observe(0, 5); w.Observe(0, 9); w.Observe(0, 8) }},
		"falls at an election":       {[]Rule{Monotonic}, func(w *Watermark) { w.Observe(0, 5); w.Observe(1, 4) }},
		"deposed leader gets beyond": {[]Rule{Monotonic}, func(w *Watermark) { w.Observe(1, 5); w.Observe(1, 9); w.Observe(0, 6) }},
	})
}

func TestCommits(t *testing.T) {
	judge(t, func(h *History) *Commits { return h.Commits("offset") }, map[string]scenario[*Commits]{
		"nothing yet":   {nil, func(c *Commits) { c.Fetch()(0, NoOffset) }},
		"latest":        {nil, func(c *Commits) { c.Commit(5)(0); c.Commit(9)(0); c.Fetch()(1, 9) }},
		"asked to fall": {nil, func(c *Commits) { c.Commit(9)(0); c.Commit(5)(0); c.Fetch()(0, 5) }},
		"late landing":  {nil, func(c *Commits) { c.Commit(5); c.Commit(9)(0); c.Fetch()(0, 5) }},
		"deposed":       {nil, func(c *Commits) { c.Commit(5)(0); c.Commit(9)(1); c.Fetch()(0, 5) }},
		"unknown epoch": {nil, func(c *Commits) { c.Commit(5)(0); c.Commit(9)(UnknownEpoch); c.Fetch()(1, 5) }},
		"overlapping commits": {nil, func(c *Commits) {
			first, second := c.Commit(5), c.Commit(9)
			first(0)
			second(0)
			c.Fetch()(0, 5)
		}},
		"fetch began before the commit": {nil, func(c *Commits) {
			c.Commit(5)(0)
			answered := c.Fetch()
			c.Commit(9)(0)
			answered(0, 5)
		}},
		"stale after failover": {[]Rule{Monotonic}, func(c *Commits) { c.Commit(5)(0); c.Commit(9)(0); c.Fetch()(1, 5) }},
		"deposed and stale":    {[]Rule{Monotonic}, func(c *Commits) { c.Commit(3)(0); c.Commit(5)(0); c.Commit(9)(1); c.Fetch()(0, 3) }},
		"forgotten":            {[]Rule{Monotonic}, func(c *Commits) { c.Commit(5)(0); c.Fetch()(1, NoOffset) }},
		"invented":             {[]Rule{Monotonic}, func(c *Commits) { c.Commit(5)(0); c.Fetch()(0, 7) }},
	})
}

func TestProgress(t *testing.T) {
	deliver := func(end int64, offsets ...int64) func(*Progress) {
		return func(p *Progress) {
			for _, offset := range offsets {
				p.Delivered(offset)
			}
			p.Settle(end)
		}
	}
	judge(t, func(h *History) *Progress { return h.Progress("tail", false) }, map[string]scenario[*Progress]{
		"all":   {nil, deliver(3, 0, 1, 2)},
		"skips": {[]Rule{Durable}, deliver(3, 0, 2)},
		"reset": {[]Rule{Monotonic}, deliver(2, 0, 1, 0, 1)},
		"stuck": {[]Rule{Live}, deliver(3, 0, 1)},
	})
	judge(t, func(h *History) *Progress { return h.Progress("group", true) }, map[string]scenario[*Progress]{
		"group repeats": {nil, deliver(3, 0, 1, 0, 2)},
		"group skips":   {[]Rule{Durable}, deliver(4, 0, 1, 0, 3)},
	})
}

func TestTooLittleSuccessFails(t *testing.T) {
	h := New(io.Discard)
	h.Counter("acknowledged", 10).Add(100)
	if lines, err := h.Counts(10 * time.Second); err != nil || !slices.Equal(lines, []string{"100 acknowledged"}) {
		t.Errorf("got %q, %v", lines, err)
	}
	if _, err := h.Counts(11 * time.Second); err == nil || !strings.Contains(err.Error(), "100 acknowledged, of at least 110") {
		t.Errorf("got %v", err)
	}
}

func TestOneRuleCannotCrowdOutAnother(t *testing.T) {
	h := New(io.Discard)
	for range 1000 {
		h.Violatef(OneValue, "again")
	}
	h.Violatef(Durable, "once")
	<-h.Violated()
	if got := h.Violations(); len(got) != keptViolations+1 || got[keptViolations].Rule != Durable {
		t.Errorf("got %v", got)
	}
}
