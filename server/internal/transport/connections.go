package transport

// Connections counts the open connections of each listener that has had any.
func (t *Transport) Connections() map[string]int {
	t.gate.mu.Lock()
	defer t.gate.mu.Unlock()
	counts := make(map[string]int, len(t.gate.listeners))
	for name, listener := range t.gate.listeners {
		counts[name] = listener.open
	}
	return counts
}
