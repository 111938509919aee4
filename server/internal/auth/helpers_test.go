package auth

import (
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

const (
	password     = "hunter2"
	oddName      = "a,b=c"
	tokenSecret  = "key"
	failureDelay = 100 * time.Millisecond
)

// newServer knows alice for PLAIN and oddName for SCRAM, and takes unsecured tokens.
func newServer(tb testing.TB, maxSession time.Duration, tokens ...metadata.Token) *Server {
	var records []metadata.Record
	for _, token := range tokens {
		records = append(records, metadata.TokenRecord{Token: token})
	}
	image, err := metadata.Empty().Apply(1, records)
	if err != nil {
		tb.Fatal(err)
	}
	salted, err := pbkdf2.Key(sha256.New, password, []byte("salt"), usualIterations, sha256.Size)
	if err != nil {
		tb.Fatal(err)
	}
	s, err := NewServer(&config.SASL{MaxReceiveBytes: 16384, FailureDelay: failureDelay, Mechanisms: []config.SASLMechanism{
		{Name: config.Plain, MaxSession: maxSession, Passwords: map[string]string{"alice": password, "open": ""}},
		{Name: config.ScramSHA256, MaxSession: maxSession},
		{Name: config.OAuthBearer, MaxSession: maxSession, Tokens: &config.TokenRules{UserClaim: "sub"}},
	}}, Users{
		Credential: func(user string, mechanism int8) (metadata.ScramCredential, bool) {
			return metadata.NewScramCredential(mechanism, []byte("salt"), salted, usualIterations), user == oddName
		},
		Image: func() *metadata.Image { return image }, TokenSecret: tokenSecret,
	}, slog.New(slog.DiscardHandler))
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

// emptyAnswers answers any request as if it were ApiVersions v0.
type emptyAnswers struct{}

func (emptyAnswers) Admit(int16, int16) (session.Policy, error) { return session.Policy{}, nil }

func (emptyAnswers) Serve(ctx context.Context, r *session.Request) session.Reply {
	if login := r.Client.Login; login != nil && login.Claims(r.Header) {
		return login.Serve(ctx, r)
	}
	return session.Reply{Response: wire.EncodeResponse(r.Header.CorrelationID, kmsg.NewPtrApiVersionsResponse())}
}

// visit is the server's view of a connection, complete once ended is closed.
type visit struct {
	client session.Client
	err    error
	ended  chan struct{}
}

func connect(t *testing.T, s *Server) (net.Conn, *visit) {
	near, far := net.Pipe()
	v := &visit{ended: make(chan struct{})}
	go func() {
		defer close(v.ended)
		defer far.Close()
		for v.err = s.Greet(t.Context(), far, &v.client, emptyAnswers{}); v.err == nil; {
			v.err = v.serveOne(t.Context(), far)
		}
	}()
	t.Cleanup(func() { near.Close(); <-v.ended })
	return near, v
}

func (v *visit) serveOne(ctx context.Context, conn net.Conn) error {
	frame, err := readFrame(conn, 1<<20)
	if err != nil {
		return err
	}
	r := &session.Request{Client: &v.client}
	if r.Header, r.Body, err = wire.ParseRequestHeader(frame); err != nil {
		return err
	}
	reply := emptyAnswers{}.Serve(ctx, r)
	if reply.Response != nil {
		_, _ = conn.Write(flatten(reply.Response))
	}
	return reply.Close
}

// attempt logs in once, and hangs up.
func attempt(t *testing.T, s *Server, mechanism sasl.Mechanism) (v *visit, lifetime time.Duration, err error) {
	conn, v := connect(t, s)
	lifetime, err = (&peerConn{Conn: conn, mechanism: mechanism}).exchange(t.Context())
	conn.Close()
	<-v.ended
	return v, lifetime, err
}

func frames(requests ...kmsg.Request) (data []byte) {
	for _, req := range requests {
		data = append(data, kmsg.NewRequestFormatter().AppendRequest(nil, req, 7)...)
	}
	return data
}

func handshake(mechanism string) kmsg.Request {
	return &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism}
}

func authenticate(message string) kmsg.Request {
	return &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte(message)}
}
