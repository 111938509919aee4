// Package session turns a connection's bytes into requests and its answers back into
// bytes, in order and within memory budgets. It decodes no request and knows no socket: a
// Dispatcher serves the requests, and a driver moves the bytes.
//
// A connection has one reader, which is the driver's, and at most one worker, which
// exists only while there is a request to serve or an answer to write.
//
// Lock order: Conn.mu, then budget.mu, Pool.mu, Refusals.mu or any lock of a Link.
package session

import (
	"context"
	"net"
	"os"
	"time"

	"github.com/klamm-broker/klamm/server/internal/quota"
	"github.com/klamm-broker/klamm/wire"
)

// Anonymous is the principal of a client that has not said who it is.
const Anonymous = "User:ANONYMOUS"

// Client is the other end of one connection.
type Client struct {
	Listener              string
	LocalAddr, RemoteAddr net.Addr

	Principal string // Anonymous, unless the listener's greeting sets it
	Proven    bool   // by SASL or a client certificate
	ByToken   bool   // logged in with a delegation token
	Login     Login  // nil without SASL

	// FirstBatchRefused is set by the worker once a producer's batch at sequence 0
	// has failed on this connection in a way that makes the client send it again.
	FirstBatchRefused bool
}

// MayUseTokens keeps a delegation token from being had without a login, or from breeding others.
func (c *Client) MayUseTokens() bool { return c.Proven && !c.ByToken }

// Login keeps the SASL state of a connection. Only the worker calls it.
type Login interface {
	// Claims reports whether a request goes to Serve and not to the Dispatcher: it is
	// part of a re-authentication, or comes when the client should have made one.
	Claims(h wire.RequestHeader) bool
	// Serve may both answer and close.
	Serve(ctx context.Context, r *Request) Reply
}

// Request is one frame. Body is what wire.ParseRequestHeader left, and is valid until
// Serve returns.
type Request struct {
	Client *Client
	Header wire.RequestHeader
	Body   []byte
	Usage  *quota.Usage // nil unless a Dispatcher measures the request
	Began  time.Time    // set by the Dispatcher
	// TopicFault is nil unless a Dispatcher has errors to inject, for topics given by name or by id.
	TopicFault func(name string, id [16]byte) error

	conn *Conn
}

// Dispatcher serves the requests of a listener.
type Dispatcher interface {
	// Admit judges a frame by its first bytes. It runs on the reader and must not block.
	// An error is logged, and closes the connection once earlier requests are answered.
	Admit(key, version int16) (Policy, error)
	// Serve runs on the connection's worker and may block. ctx ends when the client
	// hangs up or the listener closes. A panic loses only this connection.
	Serve(ctx context.Context, r *Request) Reply
}

// Policy is how requests of one API and version are handled.
type Policy struct {
	// MaxBytes caps the frame, below socket.request.max.bytes; 0 adds no cap.
	MaxBytes int
	// RunsAhead lets the request start before earlier ones that also run ahead are
	// answered. Serve should then defer any long wait with Reply.Later.
	RunsAhead bool
}

// Reply is the outcome of a request. At most one field is set; with none, no answer is sent.
type Reply struct {
	Response *wire.Response
	// Later is called at once. It arranges for complete to be called once, from any
	// goroutine, with the answer or with nil for none. complete does not block.
	Later func(complete func(*wire.Response))
	// Close is logged, and closes the connection once earlier requests are answered.
	Close error
}

// Link is the sending side of a socket. Only the worker writes.
type Link interface {
	// Write blocks until all of p is sent. more says that other bytes follow at once.
	Write(p []byte, more bool) error
	// Interrupt makes reads and writes fail, now and later. It must not block.
	Interrupt()
	// Reset is Interrupt with a TCP reset, for a link on which no write is blocked.
	Reset()
	// Close frees the socket and ends its input. It is the last call, made once,
	// with no write under way.
	Close()
}

// FileSender is a Link that has sendfile.
type FileSender interface {
	// SendFile blocks until the range is sent without a copy. An error that matches
	// errors.ErrUnsupported means that nothing was sent.
	SendFile(f *os.File, offset, length int64) error
}
