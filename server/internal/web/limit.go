package web

import (
	"context"
	"net"
	"net/netip"
	"sync"
)

const (
	maxConnections = 256
	// Beyond maxKeptAlive, a connection ends with its request, so that idle ones cannot keep a health check out.
	maxKeptAlive = 192
	// maxConnectionsOfHost leaves room for others beside a host whose requests stall. It is above
	// maxKeptAlive, so a proxy's idle connections do not reach it.
	maxConnectionsOfHost = 224
)

// limitedListener leaves connections over maxConnections in the backlog, and closes those over
// maxConnectionsOfHost. It does not wrap them, since net/http needs CloseWrite to get a refusal across.
type limitedListener struct {
	net.Listener
	life context.Context
	open chan struct{} // holds a token for each connection

	mu     sync.Mutex
	byHost map[netip.Addr]int
}

func limit(life context.Context, l net.Listener) *limitedListener {
	return &limitedListener{Listener: l, life: life, open: make(chan struct{}, maxConnections), byHost: map[netip.Addr]int{}}
}

func (l *limitedListener) Accept() (net.Conn, error) {
	select {
	case l.open <- struct{}{}:
	case <-l.life.Done():
		return nil, net.ErrClosed
	}
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			<-l.open
			return nil, err
		}
		if l.enter(hostOf(conn.RemoteAddr().String())) {
			return conn, nil
		}
		conn.Close()
	}
}

// enter counts a connection of host, unless that has too many.
func (l *limitedListener) enter(host netip.Addr) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byHost[host] == maxConnectionsOfHost {
		return false
	}
	l.byHost[host]++
	return true
}

func (l *limitedListener) release(conn net.Conn) {
	host := hostOf(conn.RemoteAddr().String())
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byHost[host]--; l.byHost[host] == 0 {
		delete(l.byHost, host)
	}
	<-l.open
}

func (l *limitedListener) crowded() bool { return len(l.open) > maxKeptAlive }

// hostOf takes a remote address as package net prints it.
func hostOf(remote string) netip.Addr {
	from, _ := netip.ParseAddrPort(remote)
	return from.Addr().Unmap().WithZone("")
}
