package store

import (
	"testing"

	"github.com/klamm-broker/klamm/coordinator/share/internal/window"
)

// FuzzReplay demands that any snapshot and update leave sorted, disjoint spans.
func FuzzReplay(f *testing.F) {
	k, e := Key{Group: "g"}, new(entry)
	e.Spans = []window.Span{{First: 1, Last: 5, Deliveries: 1}, {First: 8, Last: 9, Deliveries: 2}}
	snapshot, update := encodeSnapshot(k, e, 0), encodeUpdate(k, e, []window.Span{{First: 4, Last: 8, Deliveries: 3}})
	f.Add(snapshot.Value, update.Key, update.Value)
	f.Fuzz(func(t *testing.T, first, key, value []byte) {
		m := machine{entries: map[Key]*entry{}}
		if m.replay(snapshot.Key, first) != nil || m.replay(key, value) != nil {
			return
		}
		for _, e := range m.entries {
			for i, s := range e.Spans {
				if s.First > s.Last || i > 0 && s.First <= e.Spans[i-1].Last {
					t.Fatalf("spans %+v", e.Spans)
				}
			}
		}
	})
}
