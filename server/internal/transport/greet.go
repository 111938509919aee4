package transport

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/klamm-broker/klamm/server/internal/session"
)

// maxGreeting is how long a client has for its TLS handshake and login together.
const maxGreeting = 30 * time.Second

// Greeter runs the TLS handshake and the login of a new connection, and says in client who
// it is. It returns what to serve: conn itself, which keeps sendfile, or a layer over it.
// An error is logged, and closes the connection. ctx ends, and conn is closed, when the
// client has taken too long or the listener closes.
type Greeter func(ctx context.Context, conn net.Conn, client *session.Client) (net.Conn, error)

func (l *Listener) greet(ctx context.Context, nc net.Conn, client *session.Client) (net.Conn, bool) {
	ctx, cancel := context.WithTimeout(ctx, maxGreeting)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { _ = nc.Close() })
	greeted, err := l.greeter(ctx, nc, client)
	if keep() && err == nil {
		return greeted, true
	}
	_ = nc.Close()
	if err != nil && !errors.Is(err, io.EOF) {
		l.transport.options.Logger.Warn("closing a connection", "listener", l.name, "client", client.RemoteAddr, "reason", err.Error())
	}
	return nil, false
}
