// Package auth logs connections in with SASL: those that a listener accepts, before
// their session begins and again before it expires, and those to other nodes.
//
// A mechanism's errors go to the log and never to the client. They hold no secret.
package auth

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/auth/kerberos"
)

// Server holds the mechanisms of one listener.
type Server struct {
	mechanisms    map[string]*mechanism
	names         []string
	maxFrameBytes int
	failureDelay  time.Duration
}

// Users is what a node knows of its clients, on all listeners alike.
type Users struct {
	Credential func(user string, mechanism int8) (metadata.ScramCredential, bool)
	Image      func() *metadata.Image
	// TokenSecret is "" while delegation tokens are off.
	TokenSecret string
	Replays     *kerberos.Replays
}

type mechanism struct {
	name       string
	maxSession time.Duration // 0 for no limit
	begin      func() exchange
}

// An exchange takes the client's messages in turn, until it returns an identity or an
// error. After a v0 handshake a nil reply is not sent, but an empty one is.
type exchange func(ctx context.Context, message []byte) (reply []byte, who *identity, err error)

type identity struct {
	principal string
	byToken   bool
	expires   time.Time // zero if the credential does not
}

func user(name string) *identity { return &identity{principal: "User:" + name} }

// announcedError is a failure that the mechanism first tells the client in a challenge.
type announcedError struct {
	error
	challenge string
}

// NewServer sets up a listener's mechanisms, and reads the files that the settings name.
func NewServer(settings *config.SASL, users Users, logger *slog.Logger) (*Server, error) {
	s := &Server{mechanisms: map[string]*mechanism{}, maxFrameBytes: settings.MaxReceiveBytes, failureDelay: settings.FailureDelay}
	for _, m := range settings.Mechanisms {
		begin, err := acceptor(m, users, logger)
		if err != nil {
			return nil, fmt.Errorf("SASL mechanism %s: %w", m.Name, err)
		}
		s.mechanisms[m.Name] = &mechanism{m.Name, m.MaxSession, begin}
		s.names = append(s.names, m.Name)
	}
	return s, nil
}

func acceptor(m config.SASLMechanism, users Users, logger *slog.Logger) (begin func() exchange, err error) {
	switch m.Name {
	case config.Plain:
		return acceptPlain(m.Passwords), nil
	case config.OAuthBearer:
		return acceptBearer(m.Tokens, logger)
	case config.GSSAPI:
		return acceptKerberos(m.Kerberos, users.Replays)
	default:
		return acceptScram(m.Name, users), nil
	}
}

// delayFailure slows down the guessing of passwords.
func (s *Server) delayFailure(ctx context.Context) {
	select {
	case <-time.After(s.failureDelay):
	case <-ctx.Done():
	}
}

// checkActor refuses a client that asks to act for someone else.
func checkActor(authorizationID, name string) error {
	if authorizationID != "" && authorizationID != name {
		return fmt.Errorf("%.100q asks to act as %.100q", name, authorizationID)
	}
	return nil
}
