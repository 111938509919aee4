package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

func logInAs(all *sessions, user, secret string) sessionKey {
	time.Sleep(time.Millisecond)
	key := keyOf(user, secret)
	all.add(key, &session{principal: user, began: time.Now(), used: time.Now()})
	return key
}

func TestSessionsEndWhenIdleOrOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all sessions
		idle, busy := logInAs(&all, "idle", ""), logInAs(&all, "busy", "")
		began := time.Now()
		for sess := all.find(busy); sess != nil; sess = all.find(busy) {
			if gone, due := all.find(idle) == nil, time.Since(began) >= maxSessionIdle; gone != due {
				t.Fatalf("after %v the idle session is gone: %t", time.Since(began), gone)
			}
			sess.join()
			sess.leave()
			time.Sleep(maxSessionIdle / 2)
		}
		if lasted := time.Since(began); lasted != maxSessionAge {
			t.Errorf("a session in use lasted %v", lasted)
		}
	})
}

func TestOneUserCannotLogTheOthersOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all sessions
		first := logInAs(&all, "alice", "")
		for i := range 2 * maxSessions {
			logInAs(&all, "eager", fmt.Sprint(i))
		}
		if all.find(first) == nil || len(all.byKey) != 1+maxSessionsOfUser {
			t.Errorf("%d sessions, the first being %v", len(all.byKey), all.find(first))
		}
		for i := range maxSessions {
			logInAs(&all, fmt.Sprint(i), "")
		}
		if all.find(first) != nil || len(all.byKey) != maxSessions {
			t.Errorf("%d sessions, the first being %v", len(all.byKey), all.find(first))
		}
	})
}

func TestAClientClosesOnceNoRequestUsesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, sess := new(Server), new(session)
		defer sess.end()
		sess.join()
		client := sess.sharedClient(server)
		sess.leave()
		sess.join()
		time.Sleep(2 * clientIdle)
		if client.Context().Err() != nil {
			t.Fatal("it was closed under a request")
		}
		sess.leave()
		time.Sleep(2 * clientIdle)
		if client.Context().Err() == nil {
			t.Error("it is still open")
		}
	})
}

func TestAClientOverTheLimitIsSoonRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := Caller{
			server: &Server{extraClients: make(chan struct{}, 1)}, session: new(session),
			request: httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil),
		}
		defer c.closeExtras()
		if _, err := c.NewClient(); err != nil {
			t.Fatal(err)
		}
		began := time.Now()
		if _, err := c.NewClient(); statusOf(err) != http.StatusServiceUnavailable || time.Since(began) != extraClientWait {
			t.Errorf("after %v it gave %v", time.Since(began), err)
		}
	})
}
