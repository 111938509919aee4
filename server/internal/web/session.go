package web

import (
	"crypto/sha256"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/klamm-broker/klamm/server/internal/guard"
)

const (
	maxSessions       = 256
	maxSessionsOfUser = 16
	maxSessionAge     = 12 * time.Hour
	maxSessionIdle    = time.Hour
	// clientIdle is how long a session keeps its Kafka client after a request.
	clientIdle = time.Minute
	// recheckAfter is how long a changed password or an expired token goes unnoticed.
	recheckAfter = time.Minute
)

// session is a login, by cookie or by the Authorization header.
type session struct {
	principal string
	mechanism sasl.Mechanism // nil for nobody
	began     time.Time
	// authorizer is the last one seen, so that a test may restart a cluster that it has stopped.
	authorizer atomic.Pointer[guard.Authorizer]

	mu            sync.Mutex
	used, checked time.Time
	requests      int
	ended         bool
	client        *kgo.Client
	idle          *time.Timer
}

// sharedClient is called between join and leave.
func (s *session) sharedClient(server *Server) *kgo.Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client == nil {
		var err error
		if s.client, err = server.newClient(s.mechanism); err != nil {
			panic(err) // It does no I/O, and its options are constants.
		}
	}
	return s.client
}

// join begins a request, and reports whether that should check the credentials again.
func (s *session) join() (recheck bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	s.used = time.Now()
	return s.mechanism != nil && s.used.Sub(s.checked) >= recheckAfter
}

func (s *session) noteChecked() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.checked = time.Now()
}

func (s *session) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests--
	switch {
	case s.ended:
		s.closeUnusedClient()
	case s.client == nil:
	case s.idle == nil:
		s.idle = time.AfterFunc(clientIdle, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.closeUnusedClient()
		})
	default:
		s.idle.Reset(clientIdle)
	}
}

// closeUnusedClient needs s.mu held.
func (s *session) closeUnusedClient() {
	if s.requests == 0 && s.client != nil {
		s.client.Close()
		s.client = nil
	}
}

func (s *session) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended = true; s.idle != nil {
		s.idle.Stop()
	}
	s.closeUnusedClient()
}

func (s *session) lastUse() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.used
}

func (s *session) expired() bool {
	return time.Since(s.began) >= maxSessionAge || time.Since(s.lastUse()) >= maxSessionIdle
}

// A sessionKey is a hash, so that the time of a look-up tells nothing of a secret.
type sessionKey [sha256.Size]byte

func keyOf(source, secret string) sessionKey { return sha256.Sum256([]byte(source + ":" + secret)) }

type sessions struct {
	mu    sync.Mutex
	byKey map[sessionKey]*session
}

// find returns nil if there is no such session, or not any more.
func (all *sessions) find(key sessionKey) *session {
	all.mu.Lock()
	defer all.mu.Unlock()
	if s := all.byKey[key]; s != nil && s.expired() {
		all.remove(key)
	}
	return all.byKey[key]
}

// add makes room at the cost of the same user if it can, so that one cannot log the others out.
func (all *sessions) add(key sessionKey, s *session) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byKey == nil {
		all.byKey = make(map[sessionKey]*session)
	}
	all.remove(key)
	for key, other := range all.byKey {
		if other.expired() {
			all.remove(key)
		}
	}
	all.trim(maxSessionsOfUser, func(other *session) bool { return other.principal == s.principal })
	all.trim(maxSessions, func(*session) bool { return true })
	all.byKey[key] = s
}

// trim ends the longest unused of the matching sessions, if they have reached the limit.
func (all *sessions) trim(limit int, matches func(*session) bool) {
	var count int
	var stalest sessionKey
	for key, s := range all.byKey {
		if !matches(s) {
			continue
		}
		if count++; count == 1 || s.lastUse().Before(all.byKey[stalest].lastUse()) {
			stalest = key
		}
	}
	if count >= limit {
		all.remove(stalest)
	}
}

// remove needs all.mu held.
func (all *sessions) remove(key sessionKey) {
	if s := all.byKey[key]; s != nil {
		delete(all.byKey, key)
		s.end()
	}
}

func (all *sessions) end(key sessionKey) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.remove(key)
}

func (all *sessions) endAll() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for key := range all.byKey {
		all.remove(key)
	}
}
