package transport

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

func TestCloseLetsRunningRequestsAnswer(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, f *fixture) {
		started := make(chan struct{})
		f.serve(func(ctx context.Context, r *session.Request) session.Reply {
			if r.Header.CorrelationID == 1 {
				close(started)
				<-ctx.Done()
			}
			return echo(ctx, r)
		})
		idle, busy := f.dial(), f.dial()
		idle.roundTrip(0)
		busy.send(request(keyPlain, 1, nil), request(keyPlain, 2, nil))
		await(t, started)
		f.listener.Close(t.Context())
		busy.expect(1, nil)
		busy.expect(2, nil)
		busy.expectClosed()
		idle.expectClosed()
		if _, err := f.listener.listener.Accept(); err == nil {
			t.Error("the port is still open")
		}
		f.wantLog()
	})
}

func (c *client) expectEnd(want error) {
	c.t.Helper()
	if _, err := c.reader.ReadByte(); !errors.Is(err, want) {
		c.t.Errorf("the connection ended with %v, want %v", err, want)
	}
}

func TestCloseResetsOnlyConnectionsThatAreNotInUseYet(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, f *fixture) {
		f.serve(echo)
		silent, negotiated, used := f.dial(), f.dial(), f.dial()
		negotiated.send(request(kmsg.ApiVersions.Int16(), 0, nil))
		negotiated.expect(0, nil)
		used.roundTrip(1)
		f.listener.Close(t.Context())
		silent.expectEnd(syscall.ECONNRESET)
		negotiated.expectEnd(syscall.ECONNRESET)
		used.expectEnd(io.EOF)
		f.wantLog()
	})
}

func TestAbortResetsConnectionsThatWaitForTheirFirstAnswer(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, f *fixture) {
		started := make(chan struct{})
		f.serve(func(ctx context.Context, r *session.Request) session.Reply {
			if r.Header.CorrelationID == 0 {
				return echo(ctx, r)
			}
			started <- struct{}{}
			if r.Header.Key == keyAhead {
				return session.Reply{Later: func(func(*wire.Response)) {}}
			}
			<-ctx.Done()
			return echo(ctx, r)
		})
		blocked, deferred, used := f.dial(), f.dial(), f.dial()
		blocked.send(request(keyPlain, 1, nil))
		deferred.send(request(keyAhead, 1, nil))
		await(t, started)
		await(t, started)
		used.roundTrip(0)
		f.transport.Abort()
		blocked.expectEnd(syscall.ECONNRESET)
		deferred.expectEnd(syscall.ECONNRESET)
		used.expectEnd(io.EOF)
		f.wantLog()
	})
}

// layer announces its end, as TLS does.
type layer struct{ net.Conn }

func (l layer) Close() error {
	_, _ = l.Write([]byte("end"))
	return l.Conn.Close()
}

func TestCloseResetsConnectionsInAndAfterTheirGreeting(t *testing.T) {
	f := newFixture(t, false)
	f.greeter = func(_ context.Context, conn net.Conn, _ *session.Client) (net.Conn, error) {
		_, err := io.ReadFull(conn, make([]byte, 1))
		return layer{conn}, err
	}
	f.serve(echo)
	during, after := f.dial(), f.dial()
	after.send([]byte{0}, request(kmsg.ApiVersions.Int16(), 0, nil))
	after.expect(0, nil)
	f.listener.Close(t.Context())
	during.expectEnd(syscall.ECONNRESET)
	after.expectEnd(syscall.ECONNRESET)
	f.wantLog()
}

func TestCloseGivesUpWhenItsContextEnds(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, f *fixture) {
		records := newSegment(t, 1<<20)
		served := make(chan func())
		f.settings.SocketSendBufferBytes = 16 << 10
		f.serve(func(_ context.Context, r *session.Request) session.Reply {
			if r.Header.Key == keyPlain {
				served <- nil
				return session.Reply{Response: records.fetch(r, 1<<20, 1<<19)}
			}
			return session.Reply{Later: func(complete func(*wire.Response)) {
				served <- func() { complete(records.fetch(r, 10)) }
			}}
		})
		deaf, waiting := f.dial(), f.dial()
		deaf.send(request(keyPlain, 0, nil))
		await(t, served)
		waiting.send(request(keyAhead, 0, nil), request(keyAhead, 1, nil))
		first, second := await(t, served), await(t, served)
		second()

		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		f.listener.Close(ctx)
		waiting.expectClosed()
		f.wantLog()
		first() // too late, but its records must still be released
	})
}

func TestTransportsAreIndependent(t *testing.T) {
	var fixtures []*fixture
	for range 100 {
		f := newFixture(t, false)
		f.serve(echo)
		fixtures = append(fixtures, f)
	}
	var closing sync.WaitGroup
	for i, f := range fixtures {
		f.dial().roundTrip(i)
		f.dial() // races with Close
		closing.Go(f.transport.Close)
	}
	closing.Wait()
}

type failingListener struct {
	net.Listener
	failures int
}

func (l *failingListener) Accept() (net.Conn, error) {
	if l.failures--; l.failures >= 0 {
		return nil, &net.OpError{Op: "accept", Err: syscall.EMFILE}
	}
	return l.Listener.Accept()
}

func TestAcceptRecoversFromAShortageOfDescriptors(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, f *fixture) {
		f.wrap = func(l net.Listener) net.Listener { return &failingListener{l, 4} }
		f.serve(echo)
		f.dial().roundTrip(1)
		f.wantLog("too many open files")
	})
}

func TestRequestsKnowTheirClient(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, f *fixture) {
		f.serve(func(_ context.Context, r *session.Request) session.Reply {
			return session.Reply{Response: answer(r, []byte(r.Client.Listener+r.Client.LocalAddr.String()+r.Client.RemoteAddr.String()))}
		})
		c := f.dial()
		c.send(request(keyPlain, 0, nil))
		c.expect(0, []byte("TEST"+f.addr+c.LocalAddr().String()))
	})
}
