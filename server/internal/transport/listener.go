package transport

import (
	"container/list"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/server/internal/session"
)

const (
	minAcceptPause = time.Millisecond
	maxAcceptPause = 250 * time.Millisecond
	// acceptWarnEvery keeps a lasting shortage of descriptors from flooding the log.
	acceptWarnEvery = 10 * time.Second
)

// Listener is one port and its connections.
type Listener struct {
	transport  *Transport
	listener   net.Listener
	name       string
	greeter    Greeter
	dispatcher session.Dispatcher

	stop     context.CancelFunc
	accepted chan struct{} // closed when accepting has ended
	greeting sync.WaitGroup

	mu        sync.Mutex
	conns     map[*session.Conn]struct{}
	greetings list.List     // of greeting, oldest first
	emptied   chan struct{} // if set, closed when the last connection goes
}

// Serve takes over nl and accepts from it in the background. greet may be nil.
func (t *Transport) Serve(nl net.Listener, name string, greet Greeter, d session.Dispatcher) *Listener {
	ctx, stop := context.WithCancel(context.Background())
	l := &Listener{
		transport: t, listener: nl, name: name, greeter: greet, dispatcher: d,
		stop: stop, accepted: make(chan struct{}), conns: map[*session.Conn]struct{}{},
	}
	t.mu.Lock()
	t.listeners[l] = struct{}{}
	t.mu.Unlock()
	spare := new(spareDescriptor)
	spare.take()
	t.open.Go(func() { l.accept(ctx, spare) })
	return l
}

// accept outlasts every failure but a closed listener: descriptors come back.
func (l *Listener) accept(ctx context.Context, spare *spareDescriptor) {
	defer close(l.accepted)
	defer spare.release()
	pause := minAcceptPause
	var warned time.Time
	for {
		nc, err := l.listener.Accept()
		if disk.IsExhausted(err) && spare.release() {
			nc, err = l.listener.Accept()
			if !spare.take() && err == nil {
				l.refuse(nc, errors.New("the process is out of file descriptors"))
				spare.take()
				continue
			}
		}
		if err == nil {
			pause = minAcceptPause
			spare.take()
			l.welcome(ctx, nc)
			continue
		}
		if ctx.Err() != nil || errors.Is(err, net.ErrClosed) {
			return
		}
		if time.Since(warned) >= acceptWarnEvery {
			warned = time.Now()
			l.transport.options.Logger.Warn("cannot accept connections; still trying", "listener", l.name, "error", err)
		}
		if !sleep(ctx, pause) {
			return
		}
		pause = min(2*pause, maxAcceptPause)
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func (l *Listener) client(nc net.Conn) session.Client {
	return session.Client{Listener: l.name, LocalAddr: nc.LocalAddr(), RemoteAddr: nc.RemoteAddr(), Principal: session.Anonymous}
}

func (l *Listener) refuse(nc net.Conn, reason error) {
	client := l.client(nc)
	l.transport.sessions.Refusals.Log(slog.LevelWarn, "refusing a connection", &client, reason)
	_ = nc.Close()
}

func (l *Listener) welcome(ctx context.Context, nc net.Conn) {
	gate, client := l.transport.gate, l.client(nc)
	leave, err := gate.enter(l.name, client.RemoteAddr)
	if err != nil {
		l.refuse(nc, err)
		return
	}
	if wait := gate.pace(l.name); wait > 0 {
		l.transport.sessions.Refusals.Log(slog.LevelWarn, "delaying a connection", &client, errors.New("max.connection.creation.rate is reached"))
		sleep(ctx, wait)
	}
	if tcp, ok := nc.(*net.TCPConn); ok {
		l.setBuffers(tcp)
	}
	if l.greeter == nil {
		l.start(nc, nc, client, leave)
		return
	}
	ctx, endGreeting := l.beginGreeting(nc)
	l.greeting.Go(func() {
		greeted, ok := l.greet(ctx, nc, &client)
		if endGreeting(); ok {
			l.start(greeted, nc, client, leave)
		} else {
			leave()
		}
	})
}

// start opens the session on nc, which is raw or a layer over it. leave is called at its end.
func (l *Listener) start(nc, raw net.Conn, client session.Client, leave func()) {
	t := l.transport
	open := func(link session.Link) *session.Conn {
		t.open.Add(1)
		c := t.sessions.Open(link, client, l.dispatcher, func(c *session.Conn) {
			leave()
			l.forget(c)
		})
		l.mu.Lock()
		defer l.mu.Unlock()
		l.conns[c] = struct{}{}
		return c
	}
	if tcp, ok := nc.(*net.TCPConn); ok && t.loop != nil && t.loop.adopt(tcp, open) {
		return
	}
	c := open(portableLink{nc, raw})
	t.open.Go(func() { pump(c, nc) })
}

// setBuffers applies the socket settings. Package net has already set TCP_NODELAY.
func (l *Listener) setBuffers(tcp *net.TCPConn) {
	var sendErr, receiveErr error
	settings := l.transport.options.Settings()
	if size := settings.SocketSendBufferBytes; size > 0 {
		sendErr = tcp.SetWriteBuffer(size)
	}
	if size := settings.SocketReceiveBufferBytes; size > 0 {
		receiveErr = tcp.SetReadBuffer(size)
	}
	if err := errors.Join(sendErr, receiveErr); err != nil {
		l.transport.options.Logger.Warn("cannot size a socket's buffers", "listener", l.name, "error", err)
	}
}

func (l *Listener) forget(c *session.Conn) {
	l.mu.Lock()
	delete(l.conns, c)
	if len(l.conns) == 0 && l.emptied != nil {
		close(l.emptied)
		l.emptied = nil
	}
	l.mu.Unlock()
	l.transport.open.Done()
}

// stopAccepting returns the open connections, and what is closed when they have gone.
func (l *Listener) stopAccepting() (conns []*session.Conn, emptied <-chan struct{}) {
	l.stop()
	_ = l.listener.Close() // fails only if it is closed already
	<-l.accepted
	l.resetGreetings()
	l.greeting.Wait()

	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.conns) > 0 && l.emptied == nil {
		l.emptied = make(chan struct{})
	}
	return slices.Collect(maps.Keys(l.conns)), l.emptied
}

// Close stops accepting and cancels the requests' waits. It lets the requests that have
// arrived be answered until ctx ends, and closes the connections.
func (l *Listener) Close(ctx context.Context) {
	conns, emptied := l.stopAccepting()
	for _, c := range conns {
		c.Drain()
	}
	if len(conns) > 0 {
		select {
		case <-emptied:
		case <-ctx.Done():
			for _, c := range conns {
				c.Abort()
			}
		}
	}

	l.transport.mu.Lock()
	defer l.transport.mu.Unlock()
	delete(l.transport.listeners, l)
}
