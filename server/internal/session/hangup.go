package session

// AtHangUp has f called when the connection's input ends, which may be now. byClient says
// that the broker had not begun to close it. f must not block, and replaces any earlier one.
func (r *Request) AtHangUp(f func(byClient bool)) {
	c := r.conn
	c.mu.Lock()
	ended, byClient := c.inputEnded, c.hungUp
	c.atHangUp = f
	c.mu.Unlock()
	if ended {
		f(byClient)
	}
}
