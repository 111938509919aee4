// Package peertest connects nodes in memory, over links that a test can cut. It
// blocks only on channels, so it runs under testing/synctest.
package peertest

import (
	"context"
	"net"
	"sync"
	"syscall"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Handler answers a request. An error closes the connection. Its context ends
// when the connection drops.
type Handler func(ctx context.Context, req kmsg.Request) (kmsg.Response, error)

// Network is a set of hosts. Its zero value is ready for use.
type Network struct {
	mu        sync.Mutex
	listeners map[string]listener
	cuts      map[link]chan struct{} // each is closed when its link heals
}

type link struct{ from, to string }

type listener struct {
	host    *Host
	handler Handler
}

// Host is one run of a process. Links are between names, and outlast it.
type Host struct {
	network *Network
	name    string
	life    context.Context
	kill    context.CancelFunc
}

// Host starts a process on the machine with that name.
func (n *Network) Host(name string) *Host {
	life, kill := context.WithCancel(context.Background())
	return &Host{n, name, life, kill}
}

// Cut holds back, in silence, all that one machine sends to another.
func (n *Network) Cut(from, to string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.cuts == nil {
		n.cuts = map[link]chan struct{}{}
	}
	if n.cuts[link{from, to}] == nil {
		n.cuts[link{from, to}] = make(chan struct{})
	}
}

// Heal mends every link.
func (n *Network) Heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, healed := range n.cuts {
		close(healed)
	}
	clear(n.cuts)
}

// pass waits until a link is whole.
func (n *Network) pass(ctx context.Context, from, to *Host) error {
	n.mu.Lock()
	healed := n.cuts[link{from.name, to.name}]
	n.mu.Unlock()
	if healed != nil {
		select {
		case <-healed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// Listen serves ApiVersions, and peer.Requests by handler, until Kill.
func (h *Host) Listen(addr string, handler Handler) {
	n := h.network
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listeners == nil {
		n.listeners = map[string]listener{}
	}
	n.listeners[addr] = listener{h, handler}
}

// Kill drops the host's connections, and refuses new ones from and to it.
func (h *Host) Kill() { h.kill() }

// Dial is a peer.Dialer.
func (h *Host) Dial(ctx context.Context, addr string) (net.Conn, error) {
	n := h.network
	n.mu.Lock()
	l, found := n.listeners[addr]
	n.mu.Unlock()
	if h.life.Err() != nil {
		return nil, syscall.ENETDOWN
	}
	if !found {
		return nil, syscall.ECONNREFUSED
	}
	for _, hop := range [][2]*Host{{h, l.host}, {l.host, h}} {
		if err := n.pass(ctx, hop[0], hop[1]); err != nil {
			return nil, err
		}
	}
	if l.host.life.Err() != nil {
		return nil, syscall.ECONNREFUSED
	}
	near, far := net.Pipe()
	go l.serve(h, far)
	return near, nil
}
