package fabric

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// acceptPause follows a failed accept, as when descriptors have run out.
const acceptPause = 10 * time.Millisecond

// A port stays bound from run to run of its node, so that no other program can take it.
type port struct {
	host     *Host
	listener *net.TCPListener
	refuser  *lease // nil unless clients are being turned away
	refusing sync.WaitGroup
}

// Listen lends a listener's port, which bind gives it the first time. The last loan must have
// been closed. Between loans, clients wait in the backlog.
func (h *Host) Listen(listener string, bind func() (net.Listener, error)) (net.Listener, error) {
	p := h.ports[listener]
	if p == nil {
		bound, err := bind()
		if err != nil {
			return nil, err
		}
		p = &port{host: h, listener: bound.(*net.TCPListener)}
		h.ports[listener] = p
	}
	p.stopRefusing()
	return &lease{listener: p.listener}, nil
}

// Refuse resets every new connection until the next Listen. The last loan must have been closed.
func (h *Host) Refuse() {
	for _, p := range h.ports {
		p.stopRefusing()
		refuser := &lease{listener: p.listener}
		p.refuser = refuser
		p.refusing.Go(refuser.resetAll)
	}
}

// Close gives the host's ports up.
func (h *Host) Close() {
	for _, p := range h.ports {
		p.stopRefusing()
		p.listener.Close()
	}
}

func (p *port) stopRefusing() {
	if p.refuser != nil {
		p.refuser.Close()
		p.refuser = nil
		p.refusing.Wait()
	}
}

// A lease is a listener whose Close leaves the port bound.
type lease struct {
	listener  *net.TCPListener
	closed    atomic.Bool
	accepting sync.Mutex
}

func (l *lease) Addr() net.Addr { return l.listener.Addr() }

func (l *lease) Accept() (net.Conn, error) {
	l.accepting.Lock()
	defer l.accepting.Unlock()
	if l.closed.Load() {
		return nil, net.ErrClosed
	}
	conn, err := l.listener.Accept()
	if err != nil && l.closed.Load() {
		return nil, net.ErrClosed
	}
	return conn, err
}

func (l *lease) Close() error {
	if l.closed.Swap(true) {
		return net.ErrClosed
	}
	interruptErr := l.listener.SetDeadline(time.Unix(1, 0))
	l.accepting.Lock()
	defer l.accepting.Unlock()
	return errors.Join(interruptErr, l.listener.SetDeadline(time.Time{}))
}

func (l *lease) resetAll() {
	for {
		switch conn, err := l.Accept(); {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(acceptPause)
		default:
			_ = conn.(*net.TCPConn).SetLinger(0) // without it the client reads an end of file instead
			conn.Close()
		}
	}
}
