package auth

import (
	"bytes"
	"context"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/server/internal/session"
)

// script is a client that has sent all it will.
type script struct {
	net.Conn
	unread  *bytes.Reader
	answers [][]byte
	client  session.Client
}

func (s *script) Read(p []byte) (int, error) { return s.unread.Read(p) }

func (s *script) Write(p []byte) (int, error) {
	s.answers = append(s.answers, slices.Clone(p))
	return len(p), nil
}

func play(ctx context.Context, server *Server, input []byte) (*script, error) {
	s := &script{unread: bytes.NewReader(input)}
	return s, server.Greet(ctx, s, &s.client, emptyAnswers{})
}

func TestEveryAPIIsRefusedBeforeLoginAndShowsNothing(t *testing.T) {
	server := newServer(t, 0)
	server.failureDelay = 0
	for key := range int16(kmsg.MaxKey + 1) {
		req := kmsg.RequestForKey(key)
		for version := int16(0); req != nil && version <= req.MaxVersion(); version++ {
			req.SetVersion(version)
			for _, before := range [][]kmsg.Request{nil, {handshake(config.Plain)}, {handshake(config.ScramSHA256), authenticate("n,,n=x,r=y")}} {
				s, err := play(t.Context(), server, frames(append(before, req, kmsg.NewPtrMetadataRequest())...))
				want := len(before)
				if k := kmsg.Key(key); k == kmsg.ApiVersions || k == kmsg.SASLHandshake || k == kmsg.SASLAuthenticate && before != nil {
					want++
				}
				if err == nil || len(s.answers) != want || s.client.Proven {
					t.Fatalf("%s v%d after %d requests: %d answers, %v", kmsg.NameForKey(key), version, len(before), len(s.answers), err)
				}
			}
		}
	}
}

func TestALoginLeavesWhatFollowsUnread(t *testing.T) {
	next := frames(kmsg.NewPtrMetadataRequest())
	s, err := play(t.Context(), newServer(t, 0), append(frames(kmsg.NewPtrApiVersionsRequest(), handshake(config.Plain), authenticate("\x00alice\x00"+password)), next...))
	if err != nil || s.unread.Len() != len(next) || s.client.Principal != "User:alice" || !s.client.Proven || s.client.ByToken {
		t.Errorf("%d bytes are left of %d, for %+v: %v", s.unread.Len(), len(next), s.client, err)
	}
}

func TestAFailureIsLateAndNamesItsCauseWithoutSecrets(t *testing.T) {
	plain := func(message string) []byte { return frames(handshake(config.Plain), authenticate(message)) }
	bearer := func(message string) []byte { return frames(handshake(config.OAuthBearer), authenticate(message)) }
	for _, c := range []struct {
		input []byte
		cause string
		delay time.Duration
	}{
		{plain("\x00alice\x00" + password + "x"), `wrong password for "alice"`, failureDelay},
		{plain("\x00bob\x00" + password), `no user "bob"`, failureDelay},
		{plain("root\x00alice\x00" + password), `asks to act as "root"`, failureDelay},
		{plain("\x00open\x00"), "the message is not", failureDelay},
		{plain("alice " + password), "the message is not", failureDelay},
		{frames(handshake(config.GSSAPI)), "not in sasl.enabled.mechanisms", failureDelay},
		{bearer("n,,\x01auth=Basic " + password + "\x01\x01"), "no bearer token", failureDelay},
		{bearer("n,,\x01auth=Bearer " + password + "\x01\x01"), "not an unsecured JWT", 0}, // It hangs up on the challenge.
		{frames(&kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: strings.Repeat("x", maxVersionsBytes)}), "over the limit", 0},
		{[]byte("\x00\x00\x40\x01"), "sasl.server.max.receive.size is 16384", 0},
		{[]byte("\xff\xff\xff\xff"), "sasl.server.max.receive.size", 0},
		{[]byte("\x16\x03\x01\x02"), "speaks TLS", 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			_, err := play(t.Context(), newServer(t, 0), c.input)
			if err == nil || !strings.Contains(err.Error(), c.cause) || strings.Contains(err.Error(), password) || time.Since(start) != c.delay {
				t.Errorf("got %v after %v, want %q after %v", err, time.Since(start), c.cause, c.delay)
			}
		})
	}
}

func TestARefusedTokenIsAnnouncedAndCannotBeReplaced(t *testing.T) {
	const good = "n,,\x01auth=Bearer eyJhbGciOiJub25lIn0.eyJzdWIiOiJhIiwiZXhwIjo5OTk5OTk5OTk5fQ.\x01\x01" // {"sub":"a","exp":9999999999}
	server := newServer(t, 0)
	if _, err := play(t.Context(), server, frames(handshake(config.OAuthBearer), authenticate(good))); err != nil {
		t.Fatal(err)
	}
	s, err := play(t.Context(), server, frames(handshake(config.OAuthBearer), authenticate("n,,\x01auth=Bearer x\x01\x01"), authenticate(good)))
	if err == nil || len(s.answers) != 3 {
		t.Fatalf("%d answers, %v", len(s.answers), err)
	}
	last := kmsg.SASLAuthenticateResponse{Version: 2}
	if err := last.ReadFrom(s.answers[2][9:]); err != nil || last.ErrorCode != kerr.SaslAuthenticationFailed.Code {
		t.Errorf("got %+v, %v", last, err)
	}
	if !bytes.Contains(s.answers[1], []byte("invalid_token")) || !bytes.Contains(s.answers[2], []byte("invalid_token")) {
		t.Errorf("got %q", s.answers[1:])
	}
}

func FuzzLogin(f *testing.F) {
	f.Add(frames(kmsg.NewPtrApiVersionsRequest(), handshake(config.Plain), authenticate("\x00alice\x00"+password)))
	f.Add(append(frames(&kmsg.SASLHandshakeRequest{Mechanism: config.Plain}), "\x00\x00\x00\x04\x00a\x00b"...))
	f.Add(frames(handshake(config.ScramSHA256), authenticate("n,,n=a=2Cb=3Dc,r=x"), authenticate("c=biws,r=x,p=AAAA")))
	f.Add(frames(handshake(config.OAuthBearer), authenticate("n,a=b,\x01auth=Bearer e30.e30.\x01\x01"), authenticate("\x01")))
	server := newServer(f, time.Hour)
	server.failureDelay = 0
	f.Fuzz(func(t *testing.T, input []byte) {
		s, err := play(t.Context(), server, input)
		earned := bytes.Contains(input, []byte("\x00alice\x00"+password)) || bytes.Contains(input, []byte(config.OAuthBearer))
		if (err == nil) != s.client.Proven || s.client.Proven && !earned {
			t.Fatalf("%+v: %v", s.client, err)
		}
		for v := (visit{client: s.client}); err == nil; {
			if err = v.serveOne(t.Context(), s); v.client.Login.(*login).who.principal != s.client.Principal {
				t.Fatal("the principal has changed")
			}
		}
	})
}

func FuzzBearerMessage(f *testing.F) {
	f.Add("n,a=b=2C,\x01k=v\x01auth=bearer  t\x01\x01")
	f.Fuzz(func(t *testing.T, message string) {
		if _, token, err := parseBearer(message); err == nil && !strings.Contains(message, token+"\x01") {
			t.Fatalf("got the token %q", token)
		}
	})
}
