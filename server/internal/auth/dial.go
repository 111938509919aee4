package auth

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	saslbearer "github.com/twmb/franz-go/pkg/sasl/oauth"
	saslplain "github.com/twmb/franz-go/pkg/sasl/plain"
	saslscram "github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/server/internal/auth/kerberos"
	"github.com/klamm-broker/klamm/server/internal/auth/oauth"
)

const (
	loginTimeout   = 30 * time.Second
	maxAnswerBytes = 512 << 10
)

// Dialer returns a dialer whose connections have logged in, and stay so. They are for
// callers that send a request in one Write, and read its answer before the next.
func Dialer(credentials *config.SASLCredentials, dial peer.Dialer) (peer.Dialer, error) {
	mechanism, err := initiator(credentials)
	if err != nil {
		return nil, fmt.Errorf("SASL mechanism %s: %w", credentials.Mechanism, err)
	}
	return func(ctx context.Context, addr string) (net.Conn, error) {
		conn, err := dial(ctx, addr)
		if err != nil {
			return nil, err
		}
		c := &peerConn{Conn: conn, mechanism: mechanism, addr: addr}
		c.open, c.markClosed = context.WithCancel(context.Background())
		if err := c.login(ctx); err != nil {
			c.Close()
			return nil, err
		}
		return c, nil
	}, nil
}

func initiator(c *config.SASLCredentials) (sasl.Mechanism, error) {
	switch c.Mechanism {
	case config.Plain:
		return saslplain.Auth{User: c.User, Pass: c.Password}.AsMechanism(), nil
	case config.ScramSHA256:
		return saslscram.Auth{User: c.User, Pass: c.Password}.AsSha256Mechanism(), nil
	case config.ScramSHA512:
		return saslscram.Auth{User: c.User, Pass: c.Password}.AsSha512Mechanism(), nil
	case config.OAuthBearer:
		source := oauth.NewSource(c.Token)
		return saslbearer.Oauth(func(ctx context.Context) (saslbearer.Auth, error) {
			token, err := source.Token(ctx)
			return saslbearer.Auth{Token: token}, err
		}), nil
	default:
		return kerberos.NewClient(c.Kerberos)
	}
}

// peerConn logs in again ahead of a request, once most of its session has passed.
type peerConn struct {
	net.Conn
	mechanism  sasl.Mechanism
	addr       string
	renewAt    time.Time // zero for never
	open       context.Context
	markClosed context.CancelFunc
}

func (c *peerConn) Write(request []byte) (int, error) {
	if !c.renewAt.IsZero() && time.Now().After(c.renewAt) {
		if err := c.login(c.open); err != nil {
			return 0, err
		}
	}
	return c.Conn.Write(request)
}

func (c *peerConn) Close() error {
	c.markClosed()
	return c.Conn.Close()
}

func (c *peerConn) login(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { c.Close() })
	lifetime, err := c.exchange(ctx)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("log in with %s: %w", c.mechanism.Name(), err)
	}
	c.renewAt = time.Time{}
	if lifetime > 0 {
		c.renewAt = time.Now().Add(lifetime / 3 * 2)
	}
	return nil
}

func (c *peerConn) exchange(ctx context.Context) (lifetime time.Duration, err error) {
	conversation, message, err := c.mechanism.Authenticate(ctx, c.addr)
	if err != nil {
		return 0, err
	}
	handshake := kmsg.SASLHandshakeResponse{Version: 1}
	if err := c.call(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: c.mechanism.Name()}, &handshake); err != nil {
		return 0, err
	}
	if handshake.ErrorCode != 0 {
		return 0, fmt.Errorf("the node offers %q: %w", handshake.SupportedMechanisms, kerr.ErrorForCode(handshake.ErrorCode))
	}
	for done := false; !done || len(message) > 0; {
		answer := kmsg.SASLAuthenticateResponse{Version: 1}
		if err := c.call(&kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: message}, &answer); err != nil {
			return 0, err
		}
		if answer.ErrorCode != 0 {
			return 0, kerr.ErrorForCode(answer.ErrorCode)
		}
		lifetime = time.Duration(answer.SessionLifetimeMillis) * time.Millisecond
		if done {
			break
		}
		if done, message, err = conversation.Challenge(answer.SASLAuthBytes); err != nil {
			return 0, err
		}
	}
	return lifetime, nil
}

// call is for versions without tagged fields.
func (c *peerConn) call(req kmsg.Request, resp kmsg.Response) error {
	const correlationID = -1 // which no other request has
	if _, err := c.Conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, req, correlationID)); err != nil {
		return err
	}
	frame, err := readFrame(c.Conn, maxAnswerBytes)
	if err != nil {
		return err
	}
	body := kbin.Reader{Src: frame}
	if body.Int32() != correlationID {
		return errors.New("the answer belongs to another request")
	}
	return resp.ReadFrom(body.Src)
}
