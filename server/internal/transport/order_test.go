package transport

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

func TestPipelinedAnswersKeepTheirOrder(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, f *fixture) {
		f.serve(func(ctx context.Context, r *session.Request) session.Reply {
			if r.Header.CorrelationID%3 == 0 {
				return echo(ctx, r)
			}
			response := answer(r, r.Body)
			return session.Reply{Later: func(complete func(*wire.Response)) { go complete(response) }}
		})
		random := rand.New(rand.NewPCG(1, 1))
		var stream []byte
		sizes := make([]int, 1000)
		for id := range sizes {
			if sizes[id] = random.IntN(300); id%100 == 0 {
				sizes[id] = random.IntN(1 << 20)
			}
			stream = append(stream, request([]int16{keyAhead, keyAhead, keyPlain}[random.IntN(3)], id, pattern(id, sizes[id]))...)
		}
		c := f.dial()
		var sending sync.WaitGroup
		sending.Go(func() {
			for len(stream) > 0 {
				n := min(len(stream), 1+random.IntN(1<<random.IntN(18)))
				c.send(stream[:n])
				stream = stream[n:]
			}
		})
		for id := 0; id < len(sizes) && !t.Failed(); id++ {
			c.expect(id, pattern(id, sizes[id]))
		}
		sending.Wait()
		f.wantLog()
	})
}

func TestOnlyMarkedRequestsRunAhead(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, f *fixture) {
		deferred := make(chan func(), 3)
		var completed atomic.Int32
		f.serve(func(ctx context.Context, r *session.Request) session.Reply {
			if r.Header.Key == keyPlain {
				return session.Reply{Response: answer(r, []byte{byte(completed.Load())})}
			}
			return session.Reply{Later: func(complete func(*wire.Response)) {
				deferred <- func() { completed.Add(1); complete(answer(r, nil)) }
			}}
		})
		c := f.dial()
		c.send(request(keyAhead, 0, nil), request(keyAhead, 1, nil), request(keyAhead, 2, nil), request(keyPlain, 3, nil))
		first, second, third := await(t, deferred), await(t, deferred), await(t, deferred)
		third()
		first()
		c.expect(0, nil)
		second()
		c.expect(1, nil)
		c.expect(2, nil)
		c.expect(3, []byte{3})
	})
}

func TestAnAnswerDoesNotWaitForTheNextRequest(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, f *fixture) {
		cancelled := make(chan struct{})
		f.serve(func(ctx context.Context, r *session.Request) session.Reply {
			if r.Header.CorrelationID == 1 {
				<-ctx.Done()
				close(cancelled)
			}
			return echo(ctx, r)
		})
		c := f.dial()
		c.send(request(keyAhead, 0, nil), request(keyPlain, 1, nil))
		c.expect(0, nil)
		f.dial().roundTrip(7)
		must.OK(t, c.Close())
		await(t, cancelled)
		f.wantLog()
	})
}

func TestRequestsAreServedAfterTheClientHangsUp(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, f *fixture) {
		const count = 2000
		served := make(chan int32, count)
		f.serve(func(ctx context.Context, r *session.Request) session.Reply {
			<-ctx.Done()
			served <- r.Header.CorrelationID
			if r.Header.CorrelationID%500 == 0 {
				return echo(ctx, r) // to a closed socket, which must not lose the rest
			}
			return session.Reply{}
		})
		c := f.dial()
		for id := range count {
			c.send(request(keyAhead, id, pattern(id, 100)))
		}
		must.OK(t, c.Close())
		for id := range int32(count) {
			if got := await(t, served); got != id {
				t.Fatalf("served request %d, want %d", got, id)
			}
		}
		f.wantLog()
	})
}

func TestAHalfClosedClientGetsItsAnswers(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, f *fixture) {
		f.serve(func(ctx context.Context, r *session.Request) session.Reply {
			return session.Reply{Later: func(complete func(*wire.Response)) {
				context.AfterFunc(ctx, func() { complete(answer(r, nil)) })
			}}
		})
		c := f.dial()
		c.send(request(keyAhead, 0, nil), request(keyPlain, 1, nil))
		must.OK(t, c.CloseWrite())
		c.expect(0, nil)
		c.expect(1, nil)
		c.expectClosed()
	})
}

func TestABadRequestLosesOnlyItsConnection(t *testing.T) {
	for reason, frame := range map[string][]byte{
		"TLS handshake":            {0x16, 0x03, 0x01, 0x02, 0x00, 0x01},
		"HTTP request":             []byte("GET / HTTP/1.1\r\n\r\n"),
		"socket.request.max.bytes": {0x10, 0, 0, 0},
		"cannot be -1 bytes":       {0xff, 0xff, 0xff, 0xff},
		"cannot be 0 bytes":        {0, 0, 0, 0},
		"no such API":              request(keyRefused, 1, make([]byte, 500))[:8],
		"Heartbeat request of 101": request(keyCapped, 1, make([]byte, 91))[:8],
		"inside the request head":  append(request(keyPlain, 1, nil)[:12], 0, 9),
		"handler's reason":         append(request(keyPlain, 1, []byte("close")), request(keyPlain, 2, nil)...),
		"panic while serving":      request(keyPlain, 1, []byte("panic")),
		"panicked later":           request(keyAhead, 1, []byte("later")),
	} {
		t.Run(reason, func(t *testing.T) {
			onBothDrivers(t, func(t *testing.T, f *fixture) {
				f.serve(func(ctx context.Context, r *session.Request) session.Reply {
					switch string(r.Body) {
					case "close":
						return session.Reply{Close: errors.New("handler's reason")}
					case "panic":
						panic("oops")
					case "later":
						return session.Reply{Later: func(func(*wire.Response)) { panic("panicked later") }}
					}
					return echo(ctx, r)
				})
				bystander, c := f.dial(), f.dial()
				c.send(request(keyCapped, 0, make([]byte, 90)), frame)
				c.expect(0, make([]byte, 90))
				c.expectClosed()
				bystander.roundTrip(1)
				f.wantLog(reason)
			})
		})
	}
}

// Descriptor numbers are reused at once, so a late write to a closed one would reach another client.
func TestDisconnectsNeverCrossData(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, f *fixture) {
		records := newSegment(t, 300<<10)
		f.serve(func(ctx context.Context, r *session.Request) session.Reply {
			if r.Header.Key == keyPlain {
				return echo(ctx, r)
			}
			return session.Reply{Later: func(complete func(*wire.Response)) { go complete(records.fetch(r, 256<<10, 100)) }}
		})
		var clients sync.WaitGroup
		for worker := range 8 {
			clients.Go(func() {
				for round := 0; round < 40 && !t.Failed(); round++ {
					c, id := f.dial(), worker<<16|round<<8
					c.roundTrip(id)
					c.send(request(keyAhead, id+1, nil), request(keyAhead, id+2, nil), request(keyPlain, id+3, nil))
					if round%3 == 0 {
						c.expectFetch(id+1, records, 256<<10, 100)
					}
					_ = c.SetLinger(round%2 - 1) // 0 resets the connection
					_ = c.Close()
				}
			})
		}
		clients.Wait()
		f.wantLog()
	})
}
