package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"runtime/debug"
	"time"

	"github.com/klamm-broker/klamm/server/internal/session"
)

// maxGreeting is how long a client has for its TLS handshake and login together.
const maxGreeting = 30 * time.Second

var errSlowGreeting = fmt.Errorf("the client has not logged in within the limit of %v", maxGreeting)

// Greeter runs the TLS handshake and the login of a new connection, and says in client who
// it is. It returns what to serve: conn itself, which keeps sendfile, or a layer over it.
// An error is logged, and closes the connection. ctx ends, and conn is closed, when the
// client has taken too long or the listener closes.
type Greeter func(ctx context.Context, conn net.Conn, client *session.Client) (net.Conn, error)

type greeting struct {
	conn   net.Conn
	cancel context.CancelCauseFunc
}

// beginGreeting ends the oldest greeting if there are too many. Refusing the newest would
// let silent connections lock everyone out.
func (l *Listener) beginGreeting(nc net.Conn) (_ context.Context, end func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	l.mu.Lock()
	defer l.mu.Unlock()
	if most := l.transport.gate.maxGreetings; l.greetings.Len() >= most {
		oldest := l.greetings.Remove(l.greetings.Front()).(greeting)
		oldest.cancel(fmt.Errorf("%d connections have not logged in yet, which is the limit, and this is the oldest", most))
	}
	place := l.greetings.PushBack(greeting{nc, cancel})
	return ctx, func() {
		cancel(nil)
		l.mu.Lock()
		defer l.mu.Unlock()
		l.greetings.Remove(place)
	}
}

// resetGreetings ends them as a session that is not in use yet is ended at a stop.
func (l *Listener) resetGreetings() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for place := l.greetings.Front(); place != nil; place = place.Next() {
		g := place.Value.(greeting)
		resetOnClose(g.conn)
		g.cancel(nil)
	}
}

func (l *Listener) greet(ctx context.Context, nc net.Conn, client *session.Client) (net.Conn, bool) {
	ctx, cancel := context.WithTimeoutCause(ctx, maxGreeting, errSlowGreeting)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { _ = nc.Close() })
	greeted, err := l.runGreeter(ctx, nc, client)
	if !keep() {
		err = context.Cause(ctx)
	}
	if err == nil {
		return greeted, true
	}
	if !errors.Is(err, io.EOF) && !errors.Is(err, context.Canceled) {
		l.transport.sessions.Refusals.Log(slog.LevelWarn, "closing a connection", client, err)
	}
	_ = nc.Close()
	return nil, false
}

// runGreeter lets a panic cost only the connection: the libraries behind it parse strangers' bytes.
func (l *Listener) runGreeter(ctx context.Context, nc net.Conn, client *session.Client) (_ net.Conn, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic while greeting a client: %v\n%s", cause, debug.Stack())
		}
	}()
	return l.greeter(ctx, nc, client)
}
