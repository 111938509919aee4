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

// MechanismsTried names those on which a user's password is tried, until one takes it.
func (s *Server) MechanismsTried(user string) (names []string, err error) {
	mechanisms, err := s.mechanismsFor(s.options.Nodes()[0], credentials{Username: user, Password: "any"})
	for _, m := range mechanisms {
		names = append(names, m.Name())
	}
	return names, err
}
