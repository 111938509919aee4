package peer

import (
	"context"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Pool opens as many connections to one node as calls run at once, up to a limit.
type Pool struct {
	connect func() *Client
	turns   chan struct{}

	mu        sync.Mutex
	all, idle []*Client
	closed    bool
}

// NewPool returns a pool for the node at addr. It does no I/O.
func NewPool(addr string, dial Dialer, clientID string, limit int) *Pool {
	return &Pool{connect: func() *Client { return NewClient(addr, dial, clientID) }, turns: make(chan struct{}, limit)}
}

// Call is for requests that may be repeated, and whose answers have no byte fields.
func (p *Pool) Call(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	select {
	case p.turns <- struct{}{}:
		defer func() { <-p.turns }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	client := p.take()
	if client == nil {
		return nil, net.ErrClosed
	}
	defer p.put(client)
	resp, err := client.Call(ctx, req)
	if err != nil && ctx.Err() == nil {
		return client.Call(ctx, req) // The node may have closed an idle connection.
	}
	return resp, err
}

func (p *Pool) take() (client *Client) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch n := len(p.idle); {
	case p.closed:
	case n > 0:
		client, p.idle = p.idle[n-1], p.idle[:n-1]
	default:
		client = p.connect()
		p.all = append(p.all, client)
	}
	return client
}

func (p *Pool) put(client *Client) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, client)
}

// Close fails the running calls and all later ones with net.ErrClosed.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, client := range p.all {
		client.Close()
	}
}
