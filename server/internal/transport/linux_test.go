//go:build linux

package transport

import (
	"context"
	"net"
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server/internal/session"
)

// spyListener hands the test a descriptor of each accepted socket.
type spyListener struct {
	net.Listener
	sockets chan *socket
}

func (l spyListener) Accept() (net.Conn, error) {
	nc, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	s, err := newSocket(nc.(*net.TCPConn), nil)
	l.sockets <- s
	return nc, err
}

func TestSocketOptions(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, f *fixture) {
		sockets := make(chan *socket, 1)
		f.wrap = func(l net.Listener) net.Listener { return spyListener{l, sockets} }
		f.settings.SocketSendBufferBytes, f.settings.SocketReceiveBufferBytes = 20_000, 30_000
		f.serve(echo)
		f.dial().roundTrip(1)
		s := await(t, sockets)
		defer s.Close()
		// Linux doubles the sizes that it is given.
		for _, option := range [][3]int{{unix.SOL_SOCKET, unix.SO_SNDBUF, 40_000}, {unix.SOL_SOCKET, unix.SO_RCVBUF, 60_000}, {unix.IPPROTO_TCP, unix.TCP_NODELAY, 1}} {
			if got, err := unix.GetsockoptInt(s.fd, option[0], option[1]); err != nil || got != option[2] {
				t.Errorf("option %d is %d, want %d; error %v", option[1], got, option[2], err)
			}
		}
	})
}

func openDescriptors(t *testing.T) int {
	entries, err := os.ReadDir("/proc/self/fd")
	must.OK(t, err)
	return len(entries)
}

func TestIdleConnectionsHaveNoGoroutineAndCloseLeavesNoDescriptor(t *testing.T) {
	warmUp := newFixture(t, false) // Go's poller keeps its descriptors
	warmUp.serve(echo)
	warmUp.transport.Close()
	descriptors, goroutines := openDescriptors(t), runtime.NumGoroutine()

	f := newFixture(t, false)
	f.serve(echo)
	var clients []*client
	for id := range 200 {
		clients = append(clients, f.dial())
		clients[id].roundTrip(id)
	}
	eventually(t, func() bool { return runtime.NumGoroutine() < goroutines+100 })
	f.wantLog()
	for _, c := range clients {
		must.OK(t, c.Close())
	}
	if got := openDescriptors(t); got != descriptors {
		t.Errorf("%d descriptors are open, and %d were before", got, descriptors)
	}
}

// The loop needs two descriptors more than accepting does.
func TestAConnectionIsServedWithTheLastDescriptors(t *testing.T) {
	for spare := 1; spare <= 3; spare++ {
		f, gate := newFixture(t, false), make(chan struct{})
		f.wrap = func(l net.Listener) net.Listener { return gatedListener{l, gate} }
		f.serve(echo)
		c := f.dial()
		restore := leaveDescriptors(t, spare)
		gate <- struct{}{}
		c.roundTrip(spare)
		restore()
		close(gate)
		f.wantLog()
	}
}

func TestAConnectionTakesOneDescriptor(t *testing.T) {
	const count = 20
	f, gate := newFixture(t, false), make(chan struct{})
	defer close(gate)
	f.wrap = func(l net.Listener) net.Listener { return gatedListener{l, gate} }
	f.serve(echo)
	gate <- struct{}{}
	before := openDescriptors(t)
	for i := range count {
		f.dial().roundTrip(i)
		gate <- struct{}{} // The answer may come before the handover ends; the next Accept cannot.
	}
	if got := openDescriptors(t) - before; got != 2*count {
		t.Errorf("%d connections take %d descriptors, counting both ends", count, got)
	}
}

type gatedListener struct {
	net.Listener
	gate chan struct{}
}

func (l gatedListener) Accept() (net.Conn, error) {
	<-l.gate
	return l.Listener.Accept()
}

// leaveDescriptors lowers this process's limit so that it can open only spare more.
func leaveDescriptors(t *testing.T, spare int) (restore func()) {
	var original unix.Rlimit
	must.OK(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &original))
	lowered := unix.Rlimit{Max: original.Max}
	for ; spare > 0; lowered.Cur++ {
		if _, err := unix.FcntlInt(uintptr(lowered.Cur), unix.F_GETFD, 0); err != nil {
			spare--
		}
	}
	must.OK(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &lowered))
	return func() { must.OK(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &original)) }
}

func TestWithoutDescriptorsAClientIsTurnedAwayAtOnce(t *testing.T) {
	f, gate := newFixture(t, false), make(chan struct{})
	f.wrap = func(l net.Listener) net.Listener { return gatedListener{l, gate} }
	f.serve(echo)
	c := f.dial()
	restore := leaveDescriptors(t, 1)
	last, err := os.Open(os.DevNull)
	must.OK(t, err)
	close(gate)
	c.expectClosed()
	restore()
	must.OK(t, last.Close())
	f.dial().roundTrip(1)
	f.wantLog("out of file descriptors")
}

func TestAnswersGoOutWhenNoDescriptorIsLeftToSendWith(t *testing.T) {
	const size = 16 << 20 // more than the socket's buffers hold
	f, records := newFixture(t, false), newSegment(t, size)
	f.serve(func(_ context.Context, r *session.Request) session.Reply {
		return session.Reply{Response: records.fetch(r, size)}
	})
	must.OK(t, f.transport.loop.loans.Acquire(t.Context(), int64(disk.MaxOpenFiles()/20)))
	c := f.dial()
	c.send(request(keyPlain, 0, nil))
	c.expectFetch(0, records, size)
	f.wantLog()
	if sent := f.transport.Stats().SendfileBytes; sent != 0 {
		t.Errorf("%d bytes went by sendfile", sent)
	}
}
