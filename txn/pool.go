package txn

import (
	"context"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/peer"
)

// pool opens as many connections to one broker as calls run at once, up to a limit.
type pool struct {
	connect func() *peer.Client
	turns   chan struct{}

	mu        sync.Mutex
	all, idle []*peer.Client
	closed    bool
}

func newPool(limit int, connect func() *peer.Client) *pool {
	return &pool{connect: connect, turns: make(chan struct{}, limit)}
}

// call is for requests that may be repeated, and whose answers have no byte fields.
func (p *pool) call(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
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
		return client.Call(ctx, req) // The broker may have closed an idle connection.
	}
	return resp, err
}

func (p *pool) take() (client *peer.Client) {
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

func (p *pool) put(client *peer.Client) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, client)
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, client := range p.all {
		client.Close()
	}
}
