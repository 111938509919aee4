//go:build linux || darwin

package transport

import (
	"net"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/panjf2000/gnet/v2"
	"github.com/panjf2000/gnet/v2/pkg/logging"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"

	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/server/internal/session"
)

const (
	loopBufferSize = 64 << 10
	// maxDirectRead bounds how much one connection reads before the others have a turn.
	maxDirectRead = 2 << 20
	// coresPerLoop reflects that a loop only reads: workers do the rest.
	coresPerLoop = 4
	maxLoops     = 8
)

// eventLoop reads connections with gnet. It uses gnet's client engine and leaves accepting
// to package net, because the server engine ends at the first EMFILE and is slow to stop.
type eventLoop struct {
	gnet.BuiltinEventEngine
	engine  *gnet.Client
	readers *sync.WaitGroup // goroutines of connections that are out of the loop
	loans   *semaphore.Weighted
}

// enrollment is one stay of a connection in the loop.
type enrollment struct {
	session *session.Conn
	socket  *socket
	opened  atomic.Bool
	paused  bool
}

func startEventLoop(readers *sync.WaitGroup) (*eventLoop, error) {
	l := &eventLoop{readers: readers, loans: semaphore.NewWeighted(int64(disk.MaxOpenFiles() / 20))}
	loops := min((runtime.GOMAXPROCS(0)+coresPerLoop-1)/coresPerLoop, maxLoops)
	defer borrowLogger()()
	var err error
	l.engine, err = gnet.NewClient(l, gnet.WithNumEventLoop(loops), gnet.WithReadBufferCap(loopBufferSize), gnet.WithLogger(silentLogger{}))
	if err != nil {
		return nil, err
	}
	return l, l.engine.Start()
}

// stop must come after the last enroll, which would otherwise hang.
func (l *eventLoop) stop() { _ = l.engine.Stop() }

// adopt takes over tcp and the session that open makes for it, or declines and leaves tcp alone.
func (l *eventLoop) adopt(tcp *net.TCPConn, open func(session.Link) *session.Conn) bool {
	if !enrollable(tcp) {
		return false
	}
	s, err := newSocket(tcp, l.loans)
	if err != nil {
		return false // out of descriptors, and the portable driver needs no more
	}
	if c := open(s); !l.enroll(c, s, tcp) {
		l.readers.Go(func() { pump(c, s) })
	}
	return true
}

// enrollable rules out what gnet mishandles: it panics on the missing peer address of a
// socket that was reset, and recycles the memory of an IPv6 zone's name.
func enrollable(tcp net.Conn) bool {
	local, _ := tcp.LocalAddr().(*net.TCPAddr)
	remote, _ := tcp.RemoteAddr().(*net.TCPAddr)
	return local != nil && remote != nil && local.Zone == "" && remote.Zone == ""
}

// enroll closes tcp, and reports whether the loop now reads a duplicate of it.
func (l *eventLoop) enroll(c *session.Conn, s *socket, tcp net.Conn) bool {
	e := &enrollment{session: c, socket: s}
	_, err := l.engine.EnrollContext(tcp, e)
	return err == nil && e.opened.Load() // gnet does not report a refusal by the poller
}

func (l *eventLoop) OnOpen(gc gnet.Conn) ([]byte, gnet.Action) {
	e := gc.Context().(*enrollment)
	e.socket.borrow(gc.Fd())
	e.opened.Store(true)
	return nil, gnet.None
}

func (l *eventLoop) OnTraffic(gc gnet.Conn) gnet.Action {
	e := gc.Context().(*enrollment)
	data, _ := gc.Next(-1) // fails only when asked for more than there is
	e.session.Feed(data)

	// The rest of a large frame skips the loop's buffer. An error or the end of input
	// shows again in gnet's next read.
	drained := len(data) < loopBufferSize
	for total := 0; ; {
		space, ok := e.session.Room()
		if !ok {
			// gnet cannot stop reading, so the connection leaves the loop for a while.
			e.paused = true
			return gnet.Close
		}
		if drained || len(space) == 0 || total >= maxDirectRead {
			return gnet.None
		}
		space = space[:min(len(space), maxDirectRead)]
		n, _ := unix.Read(gc.Fd(), space)
		if n <= 0 {
			return gnet.None
		}
		e.session.Filled(n)
		total, drained = total+n, n < len(space)
	}
}

func (l *eventLoop) OnClose(gc gnet.Conn, _ error) gnet.Action {
	e := gc.Context().(*enrollment)
	if e.socket.giveBack(); e.paused {
		l.readers.Go(func() { l.resume(e.session, e.socket) })
	} else {
		e.session.EndInput()
	}
	return gnet.None
}

// resume returns a paused connection to the loop once it has room. If that cannot be
// done, this goroutine reads it from then on.
func (l *eventLoop) resume(c *session.Conn, s *socket) {
	if !c.AwaitRoom() {
		c.EndInput()
		return
	}
	if tcp, err := s.conn(); err == nil {
		if enrollable(tcp) && l.enroll(c, s, tcp) {
			return
		}
		_ = tcp.Close()
	}
	pump(c, s)
}

// loggerLoan guards gnet's global logger, which is why it is global too.
var loggerLoan sync.Mutex

// borrowLogger spans an engine's start, which replaces that logger and writes to it. A
// program that embeds the broker may use gnet itself. A running engine has its own logger,
// but for failures of its poller.
func borrowLogger() (giveBack func()) {
	loggerLoan.Lock()
	logger, flusher := logging.GetDefaultLogger(), logging.GetDefaultFlusher()
	return func() {
		logging.SetDefaultLoggerAndFlusher(logger, flusher)
		loggerLoan.Unlock()
	}
}

// silentLogger keeps gnet off the terminal.
type silentLogger struct{}

func (silentLogger) Debugf(string, ...any) {}
func (silentLogger) Infof(string, ...any)  {}
func (silentLogger) Warnf(string, ...any)  {}
func (silentLogger) Errorf(string, ...any) {}
func (silentLogger) Fatalf(string, ...any) {}
