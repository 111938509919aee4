// Package peer sends requests to other nodes, and defines the messages that
// Klamm's nodes exchange beyond Kafka's own.
package peer

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Dialer opens a connection to another node, ready to carry requests.
type Dialer func(ctx context.Context, addr string) (net.Conn, error)

const (
	// firstReadBytes is how much of a response's claimed size is allocated on
	// trust; the buffer then doubles as bytes arrive.
	firstReadBytes = 64 << 10
	// keptBufferBytes is the largest buffer that outlives its call.
	keptBufferBytes = 16 << 20
)

// Client is one lazily dialled connection that carries one request at a time.
// After a failed call the next one dials again. It is safe for concurrent use.
type Client struct {
	addr      string
	dial      Dialer
	formatter *kmsg.RequestFormatter

	closed context.Context
	close  context.CancelFunc

	turn          chan struct{} // held for a whole call; guards the two fields below
	correlationID int32
	buffer        []byte

	mu   sync.Mutex
	conn net.Conn
}

// NewClient returns a client of the node at addr. It does no I/O.
func NewClient(addr string, dial Dialer, clientID string) *Client {
	closed, cancel := context.WithCancel(context.Background())
	return &Client{
		addr:      addr,
		dial:      dial,
		formatter: kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID)),
		closed:    closed,
		close:     cancel,
		turn:      make(chan struct{}, 1),
	}
}

// Call sends req at the version set on it and waits for the response, whose
// byte fields alias a buffer that the next Call reuses. When ctx ends first,
// the error wraps ctx's.
func (c *Client) Call(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, fmt.Errorf("call %s: %w", c.addr, ctx.Err())
	}
	resp, err := c.call(ctx, req)
	if cap(c.buffer) > keptBufferBytes {
		c.buffer = nil
	}
	if err == nil {
		return resp, nil
	}
	if ctx.Err() != nil {
		err = ctx.Err()
	} else if c.closed.Err() != nil {
		err = net.ErrClosed
	}
	return nil, fmt.Errorf("call %s: %w", c.addr, err)
}

// Close drops the connection, and fails the running call and all later ones
// with net.ErrClosed.
func (c *Client) Close() {
	c.close()
	c.disconnect()
}

func (c *Client) call(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	conn, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	resp, err := c.exchange(conn, req)
	if !stop() || err != nil {
		c.disconnect()
	}
	return resp, err
}

func (c *Client) connect(ctx context.Context) (net.Conn, error) {
	if err := errors.Join(ctx.Err(), c.closed.Err()); err != nil {
		return nil, err
	}
	c.mu.Lock()
	conn := c.conn
	c.mu.Unlock()
	if conn != nil {
		return conn, nil
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.closed, cancel)()
	conn, err := c.dial(ctx, c.addr)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed.Err() != nil {
		conn.Close()
		return nil, net.ErrClosed
	}
	c.conn = conn
	return conn, nil
}

func (c *Client) disconnect() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn != nil {
		c.conn.Close()
		c.conn = nil
	}
}

func (c *Client) exchange(conn net.Conn, req kmsg.Request) (kmsg.Response, error) {
	c.correlationID++
	c.buffer = c.formatter.AppendRequest(c.buffer[:0], req, c.correlationID)
	if _, err := conn.Write(c.buffer); err != nil {
		return nil, err
	}
	if err := c.readFrame(conn); err != nil {
		return nil, err
	}

	resp := req.ResponseKind()
	resp.SetVersion(req.GetVersion())
	frame := kbin.Reader{Src: c.buffer}
	if id := frame.Int32(); id != c.correlationID {
		return nil, fmt.Errorf("the answer to request %d is marked %d", c.correlationID, id)
	}
	if resp.IsFlexible() && resp.Key() != kmsg.ApiVersions.Int16() {
		kmsg.SkipTags(&frame)
	}
	if err := resp.ReadFrom(frame.Src); err != nil {
		return nil, fmt.Errorf("decode the answer to API %d: %w", req.Key(), err)
	}
	return resp, nil
}

// readFrame leaves the next frame, without its length, in the buffer.
func (c *Client) readFrame(conn net.Conn) error {
	prefix := c.buffer[:4]
	if _, err := io.ReadFull(conn, prefix); err != nil {
		return err
	}
	size := int(int32(binary.BigEndian.Uint32(prefix)))
	if size < 4 {
		return fmt.Errorf("an answer of %d bytes is too short", size)
	}
	c.buffer = c.buffer[:0]
	for have := 0; have < size; have = len(c.buffer) {
		c.buffer = slices.Grow(c.buffer, min(size-have, max(have, firstReadBytes)))
		c.buffer = c.buffer[:min(size, cap(c.buffer))]
		if _, err := io.ReadFull(conn, c.buffer[have:]); err != nil {
			return err
		}
	}
	return nil
}
