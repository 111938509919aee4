// Package fabric is the network and the disks of nodes in dev mode, which can fail
// on request although all nodes share one process.
//
// No lock is held while another is taken.
package fabric

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
)

var (
	errCutOff = errors.New("the network is cut between the two nodes")
	// errDown is a refusal to peer.IsRefusal on every system.
	errDown = fmt.Errorf("the node is down: %w", io.ErrClosedPipe)
)

// Network carries the connections between nodes. The zero value is ready for use.
type Network struct {
	mu     sync.Mutex
	routes map[string]*port // by advertised address
	links  map[*link]struct{}
}

// Host is one node's place in a network. Only Dial is safe for concurrent use.
type Host struct {
	network *Network
	ports   map[string]*port // by listener

	cut, down bool // guarded by Network.mu
}

// A link is a connection that a node has opened. to is nil outside the process.
type link struct {
	net.Conn
	from, to *Host
}

// NewHost adds a host without ports.
func (n *Network) NewHost() *Host {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.routes == nil {
		n.routes, n.links = map[string]*port{}, map[*link]struct{}{}
	}
	return &Host{network: n, ports: map[string]*port{}}
}

// Advertise says under which address other nodes know a listener.
func (h *Host) Advertise(listener, addr string) {
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	h.network.routes[addr] = h.ports[listener]
}

// Dial connects a node to another.
func (h *Host) Dial(ctx context.Context, addr string) (net.Conn, error) {
	n, l := h.network, &link{from: h}
	n.mu.Lock()
	if p := n.routes[addr]; p != nil {
		l.to = p.host
	}
	err := l.broken()
	n.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if l.Conn, err = new(net.Dialer).DialContext(ctx, "tcp", addr); err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := l.broken(); err != nil {
		l.Conn.Close()
		return nil, err
	}
	n.links[l] = struct{}{}
	return l, nil
}

// broken needs Network.mu. A host that is down learns nothing more of the others.
func (l *link) broken() error {
	switch {
	case l.from.down, l.from != l.to && (l.from.cut || l.to != nil && l.to.cut):
		return errCutOff
	case l.to != nil && l.to.down:
		return errDown
	}
	return nil
}

func (l *link) Close() error {
	n := l.from.network
	n.mu.Lock()
	delete(n.links, l)
	n.mu.Unlock()
	return l.Conn.Close()
}

// SetCut parts the host from other nodes, or joins it again. They cannot tell
// whether it lives. Clients still reach it.
func (h *Host) SetCut(cut bool) { h.set(&h.cut, cut) }

// SetDown makes other nodes find the host's ports closed, or open again.
func (h *Host) SetDown(down bool) { h.set(&h.down, down) }

func (h *Host) set(flag *bool, value bool) {
	n := h.network
	n.mu.Lock()
	defer n.mu.Unlock()
	*flag = value
	for l := range n.links {
		if l.broken() != nil {
			l.Conn.Close()
			delete(n.links, l)
		}
	}
}
