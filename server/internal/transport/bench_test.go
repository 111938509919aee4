package transport

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server/internal/session"
)

// serveBare answers each request of the given size from a goroutine, with no framing.
func (f *fixture) serveBare(size int) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must.OK(f.t, err)
	f.t.Cleanup(func() { _ = l.Close() })
	f.addr = l.Addr().String()
	go func() {
		for nc, err := l.Accept(); err == nil; nc, err = l.Accept() {
			go func() {
				defer nc.Close()
				buf := make([]byte, size)
				for err := error(nil); err == nil; {
					if _, err = io.ReadFull(nc, buf); err == nil {
						_, err = nc.Write(buf[:8])
					}
				}
			}()
		}
	}()
}

// BenchmarkRequests compares both drivers with a bare ping-pong, one request at a time
// on each connection.
func BenchmarkRequests(b *testing.B) {
	for _, load := range []struct {
		name        string
		conns, size int
	}{{"small", 64, 100}, {"alone", 1, 100}, {"large", 4, 1 << 20}} {
		for _, server := range []string{"bare", "loop", "portable"} {
			b.Run(load.name+"/"+server, func(b *testing.B) {
				f, frame := newFixture(b, server == "portable"), request(keyAhead, 0, make([]byte, load.size))
				if server == "bare" {
					f.serveBare(len(frame))
				} else {
					f.serve(func(_ context.Context, r *session.Request) session.Reply {
						return session.Reply{Response: answer(r, nil)}
					})
				}
				b.ReportAllocs()
				var clients sync.WaitGroup
				for range load.conns {
					c := f.dial()
					clients.Go(func() { c.pingPong(frame, b.N/load.conns+1) })
				}
				clients.Wait()
			})
		}
	}
}

func (c *client) pingPong(frame []byte, rounds int) {
	reply := make([]byte, 8)
	for range rounds {
		_, err := c.Write(frame)
		if err == nil {
			_, err = io.ReadFull(c, reply)
		}
		if err != nil {
			c.t.Error(err)
			return
		}
	}
}

func BenchmarkNewAndClose(b *testing.B) {
	for b.Loop() {
		f := newFixture(b, false)
		f.serve(echo)
		f.transport.Close()
	}
}
