package transport

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server/internal/session"
)

func checksum(body []byte) []byte {
	return binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(body))
}

// sendUntilStuck writes frame over and over until the server takes no more. It returns
// how many it began, and what is left of the last.
func (c *client) sendUntilStuck(frame []byte) (begun int, rest []byte) {
	c.t.Helper()
	must.OK(c.t, c.SetWriteBuffer(128<<10))
	for ; begun*len(frame) < 32<<20; begun++ {
		must.OK(c.t, c.SetWriteDeadline(time.Now().Add(100*time.Millisecond)))
		n, err := c.Write(frame)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			must.OK(c.t, c.SetWriteDeadline(time.Now().Add(patience)))
			return begun + 1, frame[n:]
		}
		must.OK(c.t, err)
	}
	c.t.Fatal("the server read 32 MiB that it could not serve")
	return 0, nil
}

func TestABlockedConnectionStopsBeingRead(t *testing.T) {
	body := pattern(1, 200<<10)
	for _, ending := range []string{"resumes", "is reset"} {
		t.Run(ending, func(t *testing.T) {
			onBothDrivers(t, func(t *testing.T, f *fixture) {
				gate := make(chan struct{})
				f.settings.SocketReceiveBufferBytes = 128 << 10
				f.serve(func(ctx context.Context, r *session.Request) session.Reply {
					if r.Header.Key == keyPlain {
						return echo(ctx, r)
					}
					<-gate
					return session.Reply{Response: answer(r, checksum(r.Body))}
				})
				c := f.dial()
				count, rest := c.sendUntilStuck(request(keyAhead, 5, body))
				f.dial().roundTrip(1)
				if ending == "is reset" {
					must.OK(t, errors.Join(c.SetLinger(0), c.Close()))
					close(gate)
					f.listener.awaitConnections(t, 1)
				} else {
					close(gate)
					c.send(rest)
					for range count {
						c.expect(5, checksum(body))
					}
					c.roundTrip(6)
				}
				f.wantLog()
			})
		})
	}
}

func (l *Listener) awaitConnections(t *testing.T, want int) {
	t.Helper()
	eventually(t, func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return len(l.conns) == want
	})
}

// eventually polls for a state that the transport has no reason to announce.
func eventually(t *testing.T, reached func() bool) {
	t.Helper()
	tick := time.NewTicker(time.Millisecond)
	defer tick.Stop()
	for start := time.Now(); !reached(); <-tick.C {
		if time.Since(start) > patience {
			t.Fatal("the state was not reached")
		}
	}
}

func TestAClientThatNeverReadsIsServedLittle(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, f *fixture) {
		records := newSegment(t, 1<<20)
		var served atomic.Int32
		f.settings.SocketSendBufferBytes, f.settings.SocketReceiveBufferBytes = 64<<10, 128<<10
		f.serve(func(_ context.Context, r *session.Request) session.Reply {
			served.Add(1)
			return session.Reply{Response: records.fetch(r, 1<<20)}
		})
		c := f.dial()
		must.OK(t, c.SetReadBuffer(64<<10))
		c.sendUntilStuck(bytes.Repeat(request(keyPlain, 0, make([]byte, 100)), 500))
		if n := served.Load(); n > 1 {
			t.Errorf("served %d requests whose answers had nowhere to go", n)
		}
		c.expectFetch(0, records, 1<<20)
		f.wantLog()
	})
}

func TestFramesLargerThanTheBudgetAllGetThrough(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, f *fixture) {
		f.settings.QueuedMaxRequestBytes = 256 << 10
		f.serve(func(_ context.Context, r *session.Request) session.Reply {
			return session.Reply{Response: answer(r, checksum(r.Body))}
		})
		var clients, halfway sync.WaitGroup
		halfway.Add(8)
		for id := range 8 {
			c, body := f.dial(), pattern(id, 1<<20)
			clients.Go(func() {
				frame := request(keyAhead, id, body)
				c.send(frame[:60<<10])
				halfway.Done()
				halfway.Wait()
				c.send(frame[60<<10:], frame, frame)
				for range 3 {
					c.expect(id, checksum(body))
				}
			})
		}
		clients.Wait()
		f.wantLog()
	})
}

func TestQuietConnectionsAreClosed(t *testing.T) {
	frame := request(keyPlain, 1, make([]byte, 100))
	onBothDrivers(t, func(t *testing.T, f *fixture) {
		f.settings.RequestTimeout = 100 * time.Millisecond
		f.serve(echo)
		idle, inPrefix, inBody := f.dial(), f.dial(), f.dial()
		inPrefix.send(frame[:2])
		inBody.send(frame[:50])
		inPrefix.expectClosed()
		inBody.expectClosed()
		idle.roundTrip(1)
		f.wantLog("part of a request", "part of a request")
	})
	onBothDrivers(t, func(t *testing.T, f *fixture) {
		f.settings.ConnectionsMaxIdle = 50 * time.Millisecond
		f.serve(echo)
		f.dial().expectClosed()
		f.wantLog()
	})
}
