package transport

import (
	"maps"
	"slices"
)

// Abort stops accepting, and drops every connection without another byte, as the
// end of the process would. Close must follow.
func (t *Transport) Abort() {
	t.mu.Lock()
	listeners := slices.Collect(maps.Keys(t.listeners))
	t.mu.Unlock()
	for _, l := range listeners {
		conns, _ := l.stopAccepting()
		for _, c := range conns {
			c.Abort()
		}
	}
}
