package auth

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/incident"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

// renewalPause keeps a client from occupying the node with logins.
const renewalPause = time.Second

// login is the SASL state of one connection.
type login struct {
	server *Server

	mechanism *mechanism // of the first handshake
	exchange  exchange   // nil unless one is under way
	bare      bool       // after a v0 handshake, messages come without Kafka's framing
	// refusal is a failure that the mechanism has announced and the client must acknowledge.
	refusal error

	who         *identity // nil before the first success
	began       time.Time
	expires     time.Time // zero for never
	nextRenewal time.Time
}

// Claims implements session.Login.
func (l *login) Claims(h wire.RequestHeader) bool {
	if l.expires.IsZero() {
		return false
	}
	now := time.Now()
	return l.exchange != nil || !now.Before(l.expires) || isRenewal(h) && !now.Before(l.nextRenewal)
}

func isRenewal(h wire.RequestHeader) bool {
	return h.Key == kmsg.SASLHandshake.Int16() && h.Version == 1
}

// Serve implements session.Login.
func (l *login) Serve(ctx context.Context, r *session.Request) session.Reply {
	if l.exchange == nil && !isRenewal(r.Header) {
		return session.Reply{Close: fmt.Errorf("the SASL session of %q has expired, and the client did not log in again", l.who.principal)}
	}
	if limit := l.server.maxFrameBytes; len(r.Body) > limit {
		return session.Reply{Close: fmt.Errorf("a request of %d bytes came during a login: sasl.server.max.receive.size is %d", len(r.Body), limit)}
	}
	resp, err := l.serve(ctx, r.Header, r.Body)
	if err != nil {
		l.server.delayFailure(ctx)
		err = incident.Refusal{Kind: incident.Login, Err: fmt.Errorf("SASL re-authentication of %q failed: %w", l.who.principal, err)}
	}
	return session.Reply{Response: encode(r.Header, resp), Close: err}
}

func encode(h wire.RequestHeader, resp kmsg.Response) *wire.Response {
	if resp == nil {
		return nil
	}
	resp.SetVersion(h.Version)
	return wire.EncodeResponse(h.CorrelationID, resp)
}

// serve takes the next request of a login. An error ends the connection, after the
// response if there is one.
func (l *login) serve(ctx context.Context, h wire.RequestHeader, body []byte) (kmsg.Response, error) {
	switch key := kmsg.Key(h.Key); {
	case l.exchange == nil && key == kmsg.SASLHandshake:
		req := kmsg.NewPtrSASLHandshakeRequest()
		if err := wire.DecodeRequest(h, body, req); err != nil {
			return nil, err
		}
		return l.handshake(req)
	case l.exchange == nil:
		return nil, fmt.Errorf("%s came before SaslHandshake; is the client set up for SASL?", apiName(h.Key))
	case key == kmsg.SASLAuthenticate:
		message, err := authBytes(h.Version, body)
		if err != nil {
			return nil, err
		}
		return l.authenticate(ctx, message)
	}
	return outOfTurn(h), fmt.Errorf("%s came in place of SaslAuthenticate", apiName(h.Key))
}

func apiName(key int16) string { return fmt.Sprintf("API %d (%s)", key, kmsg.NameForKey(key)) }

// authBytes decodes SaslAuthenticate without kmsg's struct, which would let a stranger
// fill a map with tagged fields.
func authBytes(version int16, body []byte) (message []byte, err error) {
	r := kbin.Reader{Src: body}
	switch version {
	case 0, 1:
		message = r.Bytes()
	case 2:
		kmsg.SkipTags(&r)
		message = r.CompactBytes()
		kmsg.SkipTags(&r)
	default:
		return nil, fmt.Errorf("SaslAuthenticate has no version %d", version)
	}
	if !r.Ok() {
		return nil, errors.New("a SaslAuthenticate request is malformed")
	}
	return message, nil
}

// outOfTurn answers the requests that would have been in order before the handshake.
func outOfTurn(h wire.RequestHeader) kmsg.Response {
	switch kmsg.Key(h.Key) {
	case kmsg.SASLHandshake:
		return &kmsg.SASLHandshakeResponse{ErrorCode: kerr.IllegalSaslState.Code}
	case kmsg.ApiVersions:
		resp := kmsg.NewPtrApiVersionsResponse()
		resp.ErrorCode = kerr.IllegalSaslState.Code
		return resp
	default:
		return nil
	}
}

func (l *login) handshake(req *kmsg.SASLHandshakeRequest) (kmsg.Response, error) {
	resp := &kmsg.SASLHandshakeResponse{SupportedMechanisms: l.server.names}
	chosen := l.server.mechanisms[req.Mechanism]
	switch {
	case chosen == nil:
		resp.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		return resp, fmt.Errorf("the mechanism %.40q is not in sasl.enabled.mechanisms", req.Mechanism)
	case l.who != nil && chosen != l.mechanism:
		// As in Kafka, the handshake succeeds and no answer follows it.
		return resp, fmt.Errorf("the mechanism cannot change from %s to %s", l.mechanism.name, chosen.name)
	}
	l.mechanism, l.exchange, l.bare = chosen, chosen.begin(), req.Version == 0
	return resp, nil
}

func (l *login) authenticate(ctx context.Context, message []byte) (kmsg.Response, error) {
	resp := kmsg.NewPtrSASLAuthenticateResponse()
	reply, err := l.step(ctx, message)
	if err != nil {
		resp.ErrorCode, resp.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new(l.publicMessage(err))
		return resp, err
	}
	resp.SASLAuthBytes = reply
	if l.exchange == nil && !l.expires.IsZero() {
		// 0 would tell the client never to log in again.
		resp.SessionLifetimeMillis = max(l.expires.Sub(l.began).Milliseconds(), 1)
	}
	return resp, nil
}

// publicMessage keeps the cause from the client, who might learn from it which users exist.
func (l *login) publicMessage(err error) string {
	if announced, ok := errors.AsType[*announcedError](err); ok {
		return announced.challenge
	}
	return "Authentication failed: the " + l.mechanism.name + " credentials are not accepted"
}

// step gives the exchange one message. The exchange is nil afterwards only if it has succeeded.
func (l *login) step(ctx context.Context, message []byte) (reply []byte, err error) {
	if l.refusal != nil {
		return nil, l.refusal
	}
	reply, who, err := l.exchange(ctx, message)
	if err != nil {
		l.refusal = fmt.Errorf("%s: %w", l.mechanism.name, err)
		if announced, ok := errors.AsType[*announcedError](err); ok {
			return []byte(announced.challenge), nil
		}
		return nil, l.refusal
	}
	if who == nil {
		return reply, nil
	}
	if l.who != nil && (who.principal != l.who.principal || who.byToken != l.who.byToken) {
		l.refusal = fmt.Errorf("the connection cannot pass to %q, nor to or from a delegation token", who.principal)
		return nil, l.refusal
	}
	l.admit(who)
	return reply, nil
}

func (l *login) admit(who *identity) {
	now := time.Now()
	l.began, l.expires = now, who.expires
	if limit := now.Add(l.mechanism.maxSession); l.mechanism.maxSession > 0 && (l.expires.IsZero() || limit.Before(l.expires)) {
		l.expires = limit
	}
	if l.who != nil {
		l.nextRenewal = now.Add(min(renewalPause, l.expires.Sub(now)/2))
	}
	l.who, l.exchange = who, nil
}
