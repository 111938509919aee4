package auth

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	saslplain "github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

func TestANodeKeepsOneConnectionThroughManySessions(t *testing.T) {
	for _, credentials := range []*config.SASLCredentials{
		{Mechanism: config.Plain, User: "alice", Password: password},
		{Mechanism: config.ScramSHA256, User: oddName, Password: password},
		{Mechanism: config.OAuthBearer, Token: &config.TokenSource{TextClaims: map[string]string{"sub": "node"}, Lifetime: time.Hour}},
	} {
		synctest.Test(t, func(t *testing.T) {
			const maxSession = 300 * time.Millisecond // below renewalPause
			server, dials := newServer(t, maxSession), 0
			dial, err := Dialer(credentials, func(context.Context, string) (net.Conn, error) {
				dials++
				conn, _ := connect(t, server)
				return conn, nil
			})
			if err != nil {
				t.Fatal(err)
			}
			client := peer.NewClient("node:1", dial, "test")
			defer client.Close()
			for _, pause := range []time.Duration{0, 110, 110, 110, 110, 300, 5000, 199, 2} {
				time.Sleep(pause * time.Millisecond)
				if _, err := client.Call(t.Context(), kmsg.NewPtrApiVersionsRequest()); err != nil || dials != 1 {
					t.Fatalf("%s: %v, after %d dials", credentials.Mechanism, err, dials)
				}
			}
		})
	}
}

func TestADialFailsOnARefusalAndOnSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refusing, _ := connect(t, newServer(t, 0))
		silent, _ := net.Pipe()
		for conn, want := range map[net.Conn]error{refusing: kerr.SaslAuthenticationFailed, silent: context.DeadlineExceeded} {
			dial, err := Dialer(&config.SASLCredentials{Mechanism: config.Plain, User: "alice", Password: "wrong"},
				func(context.Context, string) (net.Conn, error) { return conn, nil })
			if err == nil {
				_, err = dial(t.Context(), "node:1")
			}
			if !errors.Is(err, want) || peer.IsRefusal(err) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	})
}

func TestARequestAfterTheSessionOrAmidItsRenewalEndsTheConnection(t *testing.T) {
	for cause, before := range map[string]func(*peerConn){
		"has expired": func(*peerConn) { time.Sleep(time.Minute) },
		"in place of SaslAuthenticate": func(c *peerConn) {
			_ = c.call(handshake(config.Plain), &kmsg.SASLHandshakeResponse{})
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			conn, v := connect(t, newServer(t, time.Minute))
			c := &peerConn{Conn: conn, mechanism: saslplain.Auth{User: "alice", Pass: password}.AsMechanism()}
			if _, err := c.exchange(t.Context()); err != nil {
				t.Fatal(err)
			}
			before(c)
			if err := c.call(kmsg.NewPtrMetadataRequest(), kmsg.NewPtrApiVersionsResponse()); err == nil {
				t.Fatal("the request is answered")
			}
			if <-v.ended; !strings.Contains(v.err.Error(), cause) {
				t.Errorf("got %v, want %q", v.err, cause)
			}
		})
	}
}

func TestASessionIsRenewedAtMostOnceASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		once := frames(handshake(config.Plain), authenticate("\x00alice\x00"+password))
		s, err := play(t.Context(), newServer(t, time.Minute), append(once, once...))
		v := visit{client: s.client}
		if err := errors.Join(err, v.serveOne(t.Context(), s), v.serveOne(t.Context(), s)); err != nil {
			t.Fatal(err)
		}
		renewable := func(login session.Login) bool {
			return login.Claims(wire.RequestHeader{Key: kmsg.SASLHandshake.Int16(), Version: 1})
		}
		early := renewable(s.client.Login)
		if time.Sleep(renewalPause); early || !renewable(s.client.Login) {
			t.Errorf("renewable at once: %v, and later: %v", early, renewable(s.client.Login))
		}
	})
}
