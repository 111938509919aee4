package web

import (
	"net/http"
	"time"
)

// ServeHTTP lets a test choose a request's remote address.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.guard(w, r) }

// MakeRechecksDue is as if recheckAfter had passed.
func (s *Server) MakeRechecksDue() {
	s.sessions.mu.Lock()
	defer s.sessions.mu.Unlock()
	for _, sess := range s.sessions.byKey {
		sess.mu.Lock()
		sess.checked = time.Time{}
		sess.mu.Unlock()
	}
}
