package auth

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/incident"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

// maxVersionsBytes keeps decoding small, since no memory budget covers it yet.
const maxVersionsBytes = 8 << 10

// greeting is a connection that has not logged in yet.
type greeting struct {
	*login
	conn   net.Conn
	client *session.Client
	// versions answers ApiVersions, and is nil once it has.
	versions session.Dispatcher
}

// Greet returns when the client has logged in, having read no byte beyond the login.
// It shows d no request but ApiVersions. The caller bounds the time by closing conn.
func (s *Server) Greet(ctx context.Context, conn net.Conn, client *session.Client, d session.Dispatcher) error {
	g := greeting{login: &login{server: s}, conn: conn, client: client, versions: d}
	for g.who == nil {
		if err := g.next(ctx); err != nil {
			err = cmp.Or(g.refusal, err)
			if _, known := errors.AsType[incident.Refusal](err); !known {
				err = incident.Refusal{Kind: incident.Login, Err: err}
			}
			return fmt.Errorf("SASL login failed: %w", err)
		}
	}
	client.Principal, client.Proven, client.ByToken, client.Login = g.who.principal, true, g.who.byToken, g.login
	return nil
}

func (g *greeting) next(ctx context.Context) error {
	frame, err := readFrame(g.conn, g.server.maxFrameBytes)
	if size, ok := errors.AsType[oversize](err); ok {
		if size>>16 == tlsHello {
			return incident.Refusal{Kind: incident.TLSOnPlaintext, Err: errors.New("the client speaks TLS, and the listener does not")}
		}
		return fmt.Errorf("%w: sasl.server.max.receive.size is %d", err, g.server.maxFrameBytes)
	} else if err != nil {
		return err
	}
	if g.bare {
		return g.bareMessage(ctx, frame)
	}
	h, body, err := wire.ParseRequestHeader(frame)
	if err != nil {
		return err
	}
	if h.Key == kmsg.ApiVersions.Int16() && g.versions != nil && g.exchange == nil {
		return g.apiVersions(ctx, &session.Request{Client: g.client, Header: h, Body: body})
	}
	resp, err := g.serve(ctx, h, body)
	if err != nil {
		g.server.delayFailure(ctx)
	}
	return cmp.Or(err, g.send(flatten(encode(h, resp))))
}

// bareMessage has no way to report a failure but to hang up.
func (g *greeting) bareMessage(ctx context.Context, message []byte) error {
	reply, err := g.step(ctx, message)
	if err != nil {
		g.server.delayFailure(ctx)
	}
	if reply == nil {
		return err
	}
	return g.send(append(binary.BigEndian.AppendUint32(nil, uint32(len(reply))), reply...))
}

func (g *greeting) apiVersions(ctx context.Context, r *session.Request) error {
	if len(r.Body) > maxVersionsBytes {
		return fmt.Errorf("an ApiVersions request is over the limit of %d bytes before login", maxVersionsBytes)
	}
	if _, err := g.versions.Admit(r.Header.Key, r.Header.Version); err != nil {
		return err
	}
	reply := g.versions.Serve(ctx, r)
	if reply.Response == nil {
		return reply.Close
	}
	frame := flatten(reply.Response)
	// The error code follows the length and the correlation id. After an error the client may ask again.
	if binary.BigEndian.Uint16(frame[8:]) == 0 {
		g.versions = nil
	}
	return g.send(frame)
}

func (g *greeting) send(frame []byte) (err error) {
	if len(frame) > 0 {
		_, err = g.conn.Write(frame)
	}
	return err
}

// flatten takes a response without file ranges, or nil.
func flatten(resp *wire.Response) (frame []byte) {
	if resp == nil {
		return nil
	}
	defer resp.Release()
	for part := range resp.Parts() {
		frame = append(frame, part...)
	}
	return frame
}

// tlsHello is how a TLS connection starts.
const tlsHello = 0x1603

// oversize is a length that a frame must not have.
type oversize int64

func (size oversize) Error() string {
	return fmt.Sprintf("a frame of %d bytes is too large", int64(size))
}

// readFrame allocates as bytes arrive, not as the length claims.
func readFrame(r io.Reader, limit int) ([]byte, error) {
	var prefix [4]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return nil, err
	}
	size := int64(binary.BigEndian.Uint32(prefix[:]))
	if size > int64(limit) {
		return nil, oversize(size)
	}
	frame, err := io.ReadAll(io.LimitReader(r, size))
	if err == nil && int64(len(frame)) < size {
		err = io.ErrUnexpectedEOF
	}
	return frame, err
}
