package security

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/internal/must"
)

const saslAlice = "\x00alice\x00" + saslPassword

// saslWire is a connection on which a test speaks the protocol itself.
type saslWire struct {
	net.Conn
	t *testing.T
}

func (s *saslSite) dial(t *testing.T, l broker.Listener) saslWire {
	conn, err := net.Dial("tcp", s.Node(1).Bound(l))
	must.OK(t, err)
	must.OK(t, conn.SetDeadline(time.Now().Add(patience)))
	t.Cleanup(func() { conn.Close() })
	return saslWire{conn, t}
}

func (w saslWire) write(data []byte) {
	w.t.Helper()
	if _, err := w.Write(data); err != nil {
		w.t.Fatal(err)
	}
}

func (w saslWire) send(req kmsg.Request) {
	w.t.Helper()
	w.write(kmsg.NewRequestFormatter().AppendRequest(nil, req, 1))
}

func (w saslWire) sendBare(message string) {
	w.t.Helper()
	w.write(append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...))
}

func (w saslWire) frame() []byte {
	w.t.Helper()
	var size uint32
	err := binary.Read(w, binary.BigEndian, &size)
	frame := make([]byte, size)
	if err == nil {
		_, err = io.ReadFull(w, frame)
	}
	if err != nil {
		w.t.Fatalf("no answer: %v", err)
	}
	return frame
}

// call is for versions without tagged fields.
func (w saslWire) call(req kmsg.Request) kmsg.Response {
	w.t.Helper()
	w.send(req)
	resp := req.ResponseKind()
	must.OK(w.t, resp.ReadFrom(w.frame()[4:]))
	return resp
}

func (w saslWire) wantCode(code int16, want error) {
	w.t.Helper()
	if got := kerr.ErrorForCode(code); !errors.Is(got, want) {
		w.t.Fatalf("got %v, want %v", got, want)
	}
}

func (w saslWire) handshake(version int16, mechanism string, want error) []string {
	w.t.Helper()
	resp := w.call(&kmsg.SASLHandshakeRequest{Version: version, Mechanism: mechanism}).(*kmsg.SASLHandshakeResponse)
	w.wantCode(resp.ErrorCode, want)
	return slices.Sorted(slices.Values(resp.SupportedMechanisms))
}

func (w saslWire) authenticate(message string, want error) (lifetime time.Duration) {
	w.t.Helper()
	resp := w.call(&kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: []byte(message)}).(*kmsg.SASLAuthenticateResponse)
	w.wantCode(resp.ErrorCode, want)
	return time.Duration(resp.SessionLifetimeMillis) * time.Millisecond
}

func (w saslWire) login() (lifetime time.Duration) {
	w.t.Helper()
	w.handshake(1, "PLAIN", nil)
	return w.authenticate(saslAlice, nil)
}

func (w saslWire) versions(want error) {
	w.t.Helper()
	w.wantCode(w.call(kmsg.NewPtrApiVersionsRequest()).(*kmsg.ApiVersionsResponse).ErrorCode, want)
}

func (w saslWire) wantServed() {
	w.t.Helper()
	if resp := w.call(kmsg.NewPtrMetadataRequest()).(*kmsg.MetadataResponse); len(resp.Brokers) != 1 {
		w.t.Fatalf("got the brokers %v", resp.Brokers)
	}
}

func (w saslWire) wantClosed() {
	w.t.Helper()
	if data, err := io.ReadAll(w); len(data) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		w.t.Fatalf("got %q, %v; want the connection closed", data, err)
	}
}

func (s *saslSite) runWire(t *testing.T, l broker.Listener, cases map[string]func(saslWire)) {
	for name, run := range cases {
		t.Run(name, func(t *testing.T) { run(s.dial(t, l)) })
	}
}

func (s *saslSite) testWire(t *testing.T) {
	s.runWire(t, broker.Client, map[string]func(saslWire){
		"a listener without SASL refuses a login and goes on": func(w saslWire) {
			if offered := w.handshake(1, "PLAIN", kerr.IllegalSaslState); len(offered) > 0 {
				w.t.Errorf("it offers %q", offered)
			}
			w.authenticate(saslAlice, kerr.IllegalSaslState)
			w.wantServed()
		},
	})
	s.runWire(t, saslEvery, map[string]func(saslWire){
		"a session without a limit cannot be renewed": func(w saslWire) {
			w.versions(nil)
			if lifetime := w.login(); lifetime != 0 {
				w.t.Errorf("the session lasts %v", lifetime)
			}
			w.handshake(1, "PLAIN", kerr.IllegalSaslState)
			w.wantServed()
		},
		"a token's life limits the session": func(w saslWire) {
			w.handshake(1, "OAUTHBEARER", nil)
			token := s.provider.sign(s.provider.key, oauthClaims("carol", time.Hour, oauthOurs))
			if lifetime := w.authenticate("n,,\x01auth=Bearer "+token+"\x01\x01", nil); lifetime > time.Hour || lifetime < time.Hour-patience {
				w.t.Errorf("the session lasts %v", lifetime)
			}
		},
	})
	s.runWire(t, saslStrict, map[string]func(saslWire){
		"handshake v0 is followed by bare messages": func(w saslWire) {
			w.handshake(0, "PLAIN", nil)
			w.sendBare(saslAlice)
			if reply := w.frame(); len(reply) > 0 {
				w.t.Errorf("got %q", reply)
			}
			w.wantServed()
		},
		"a bare wrong password gets no answer": func(w saslWire) {
			w.handshake(0, "PLAIN", nil)
			w.sendBare(saslAlice + "x")
			w.wantClosed()
		},
		"a wrong password is answered late, and only once": func(w saslWire) {
			w.handshake(1, "PLAIN", nil)
			start := time.Now()
			w.authenticate(saslAlice+"x", kerr.SaslAuthenticationFailed)
			if took := time.Since(start); took < saslDelay*9/10 {
				w.t.Errorf("answered after %v", took)
			}
			w.wantClosed()
		},
		"another mechanism is answered with those enabled": func(w saslWire) {
			if offered := w.handshake(1, "plain", kerr.UnsupportedSaslMechanism); !slices.Equal(offered, []string{"PLAIN", "SCRAM-SHA-256"}) {
				w.t.Errorf("it offers %q", offered)
			}
			w.wantClosed()
		},
		"Metadata first": func(w saslWire) {
			w.send(kmsg.NewPtrMetadataRequest())
			w.wantClosed()
		},
		"SaslAuthenticate first": func(w saslWire) {
			w.send(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte(saslAlice)})
			w.wantClosed()
		},
		"ApiVersions twice": func(w saslWire) {
			w.versions(nil)
			w.send(kmsg.NewPtrApiVersionsRequest())
			w.wantClosed()
		},
		"ApiVersions again after an unknown version": func(w saslWire) {
			w.sendBare("\x00\x12\x00\x63\x00\x00\x00\x01\x00\x00\x00")
			w.wantCode(int16(binary.BigEndian.Uint16(w.frame()[4:])), kerr.UnsupportedVersion)
			w.versions(nil)
			w.login()
		},
		"ApiVersions after the handshake": func(w saslWire) {
			w.handshake(1, "PLAIN", nil)
			w.versions(kerr.IllegalSaslState)
			w.wantClosed()
		},
		"two handshakes": func(w saslWire) {
			w.handshake(1, "PLAIN", nil)
			w.handshake(1, "PLAIN", kerr.IllegalSaslState)
			w.wantClosed()
		},
		"a large frame before login": func(w saslWire) {
			w.write(binary.BigEndian.AppendUint32(nil, 1001))
			w.wantClosed()
		},
	})
}

func (s *saslSite) testSessions(t *testing.T) {
	renewed, lapsed := s.dial(t, saslBrief), s.dial(t, saslBrief)
	renewed.login()
	if lifetime := lapsed.login(); lifetime != saslSession {
		t.Errorf("the session lasts %v, want %v", lifetime, saslSession)
	}
	expired := time.After(saslSession + 100*time.Millisecond)

	s.runWire(t, saslStrict, map[string]func(saslWire){
		"another user": func(w saslWire) {
			w.login()
			w.handshake(1, "PLAIN", nil)
			w.authenticate("\x00bob\x00bob-secret", kerr.SaslAuthenticationFailed)
			w.wantClosed()
		},
		"a wrong password": func(w saslWire) {
			w.login()
			w.handshake(1, "PLAIN", nil)
			w.authenticate(saslAlice+"x", kerr.SaslAuthenticationFailed)
			w.wantClosed()
		},
		"another mechanism": func(w saslWire) {
			w.login()
			w.handshake(1, "SCRAM-SHA-256", nil)
			w.send(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("n,,n=alice,r=nonce")})
			w.wantClosed()
		},
		"SaslAuthenticate alone": func(w saslWire) {
			w.login()
			w.authenticate(saslAlice, kerr.IllegalSaslState)
			w.wantServed()
		},
	})

	<-expired
	renewed.login()
	renewed.wantServed()
	lapsed.send(kmsg.NewPtrMetadataRequest())
	lapsed.wantClosed()
}
