package session

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/wire"
)

const smallMemory = 48 << 20

func throttling(d time.Duration) handler {
	return func(ctx context.Context, r *Request) Reply {
		r.Throttle(d)
		return acknowledge(ctx, r)
	}
}

func TestAThrottledConnectionIsAnsweredAndThenLeftWaiting(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p := w.connect(throttling(time.Second))
		p.send(request(keyAhead, 100))
		p.send(bytes.Repeat(request(keyAhead, 1<<20), 2))
		if used := w.pool.budget.used.Load(); used > 1<<20 {
			t.Errorf("%d bytes were read from a throttled client", used)
		}
		for want := 1; want <= 3; want++ {
			if time.Sleep(time.Second - time.Millisecond); p.acks() != want {
				t.Fatalf("%d answers, want %d", p.acks(), want)
			}
			time.Sleep(time.Millisecond)
		}
	})
}

func TestAThrottleDoesNotDelayTheEnd(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		hangsUp, drained := w.connect(throttling(time.Hour)), w.connect(throttling(time.Hour))
		hangsUp.send(request(keyAhead, 100))
		drained.send(bytes.Repeat(request(keyAhead, 100), 3))
		hangsUp.end()
		drained.conn.Drain()
		if !hangsUp.closed() || !drained.closed() || drained.acks() != 3 {
			t.Errorf("closed: %v and %v, with %d answers", hangsUp.closed(), drained.closed(), drained.acks())
		}
	})
}

func TestSlowSendersGiveUpTheBudgetTogether(t *testing.T) {
	simulateWithin(t, smallMemory, func(t *testing.T, w *world) {
		for range 8 {
			w.connect(acknowledge).send(request(keyAhead, 1<<20)[:900<<10])
		}
		w.connect(acknowledge).send(request(keyAhead, 1<<20)[:100<<10]) // takes the overdraft
		normal := w.connect(acknowledge)
		if normal.send(request(keyAhead, 1<<20)); normal.acks() != 0 {
			t.Fatal("the budget is not spent")
		}
		if time.Sleep(grace + time.Second); normal.acks() != 1 {
			t.Error("a normal client still waits")
		}
		for i, slow := range w.peers[:8] {
			if !slow.closed() {
				t.Errorf("slow sender %d is still connected", i)
			}
		}
	})
}

func TestSmallRequestsCannotPassTheCeiling(t *testing.T) {
	simulateWithin(t, smallMemory, func(t *testing.T, w *world) {
		for range 500 {
			w.connect(acknowledge).send(request(keyAhead, allowance)[:allowance-1])
		}
		if used := w.pool.budget.used.Load(); used > w.pool.allotted.ceiling {
			t.Errorf("requests hold %d bytes", used)
		}
		normal := w.connect(acknowledge)
		if normal.send(request(keyPlain, 100)); normal.acks() != 1 {
			t.Error("a tiny request is refused")
		}
		if lines := strings.Count(w.log.String(), "the memory limit"); lines != linesPerKind {
			t.Errorf("logged %d lines", lines)
		}
	})
}

func TestWaitingRequestsCannotPassTheCeiling(t *testing.T) {
	for _, size := range []int{maxParked / 2, 2 * maxParked} {
		simulateWithin(t, smallMemory, func(t *testing.T, w *world) {
			const pollers = 60
			for range pollers {
				w.connect(pollForEver).send(request(keyPlain, size))
			}
			if used := w.pool.budget.used.Load(); used > w.pool.allotted.ceiling {
				t.Errorf("requests of %d bytes hold %d", size, used)
			}
			normal := w.connect(acknowledge)
			normal.send(request(keyAhead, 1<<20))
			if time.Sleep(pollers * grace); normal.acks() != 1 {
				t.Errorf("a normal client still waits behind requests of %d bytes", size)
			}
		})
	}
}

func TestWaitingRequestsAreBoundedWithoutAMemoryLimit(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		const size = 16 << 20
		w.settings.QueuedMaxRequestBytes = size
		large := request(keyPlain, size)
		for range 2 * defaultBudget / size {
			w.connect(pollForEver).send(large)
		}
		if used := w.pool.budget.used.Load(); used > defaultBudget+3*size {
			t.Errorf("requests hold %d bytes", used)
		}
	})
}

// fillWithPolls leaves no room for an overdraft to be passed on, and nobody waiting for memory.
func (w *world) fillWithPolls() {
	for w.pool.roomForOverdraft() {
		w.connect(pollForEver).send(request(keyPlain, allowance/2))
	}
}

func TestAWaitingRequestKeepsTheOverdraftWhileNobodyNeedsIt(t *testing.T) {
	simulateWithin(t, smallMemory, func(t *testing.T, w *world) {
		w.fillWithPolls()
		poller := w.connect(pollForEver)
		poller.send(request(keyPlain, 4*allowance))
		if time.Sleep(time.Minute); poller.closed() {
			t.Error("it was closed")
		}
	})
}

func TestANodesWaitingRequestIsNotClosedForOthersMemory(t *testing.T) {
	simulateWithin(t, smallMemory, func(t *testing.T, w *world) {
		w.fillWithPolls()
		node, normal := w.connectTo(ForNodes(handler(pollForEver), func(*Client) bool { return true })), w.connect(acknowledge)
		node.send(request(keyPlain, 4*allowance))
		normal.send(request(keyAhead, 4*allowance))
		if time.Sleep(2 * grace); node.closed() || normal.acks() != 1 {
			t.Errorf("the node is closed: %v; the client has %d answers", node.closed(), normal.acks())
		}
	})
}

func TestNothingRunsAheadOfAWideRequest(t *testing.T) {
	for items, want := range map[int]int{maxParked / itemCost: 3, maxParked/itemCost + 1: 1} {
		simulate(t, func(t *testing.T, w *world) {
			started := 0
			w.connect(func(_ context.Context, r *Request) Reply {
				started++
				if err := r.ReserveItems(items); err != nil {
					return Reply{Close: err}
				}
				return Reply{Later: func(func(*wire.Response)) {}}
			}).send(bytes.Repeat(request(keyAhead, 10), 3))
			if started != want {
				t.Errorf("%d requests of %d items have started, want %d", started, items, want)
			}
		})
	}
}

func TestTheSlowestReadersLoseTheirAnswers(t *testing.T) {
	simulateWithin(t, smallMemory, func(t *testing.T, w *world) {
		large := func(_ context.Context, r *Request) Reply {
			return Reply{Response: wire.EncodeResponse(r.Header.CorrelationID, &kmsg.SyncGroupResponse{MemberAssignment: make([]byte, 1<<20)})}
		}
		for range 20 {
			p := w.connect(large)
			p.deaf = true
			p.send(request(keyPlain, 10))
		}
		if unread := w.pool.unread.Load(); unread > w.pool.allotted.answers || !w.peers[0].closed() || w.peers[19].closed() {
			t.Errorf("answers hold %d bytes; the first client is closed: %v; the last: %v", unread, w.peers[0].closed(), w.peers[19].closed())
		}
	})
}

// reserving takes one of that many parts of the memory for decoding.
func reserving(parts int, then handler) handler {
	return func(ctx context.Context, r *Request) Reply {
		if err := r.ReserveItems(r.MaxItems() / parts); err != nil {
			return Reply{Close: err}
		}
		return then(ctx, r)
	}
}

func pollForEver(ctx context.Context, _ *Request) Reply {
	<-ctx.Done()
	return Reply{}
}

func TestAUsualRequestDoesNotWaitForACrowdOfHugeOnes(t *testing.T) {
	simulateWithin(t, smallMemory, func(t *testing.T, w *world) {
		for range 50 {
			w.connect(reserving(1, pollForEver)).send(request(keyPlain, 10))
		}
		usual := w.connect(reserving(16, acknowledge))
		usual.send(request(keyPlain, 10))
		if time.Sleep(3 * grace); usual.acks() != 1 {
			t.Error("it still waits")
		}
	})
}

func TestALongPollCannotKeepTheMemoryForDecoding(t *testing.T) {
	simulateWithin(t, smallMemory, func(t *testing.T, w *world) {
		poller := w.connect(reserving(1, pollForEver))
		poller.send(request(keyPlain, 10))
		if time.Sleep(time.Minute); poller.closed() {
			t.Fatal("closed though nobody waits")
		}
		other := w.connect(reserving(1, acknowledge))
		if other.send(request(keyPlain, 10)); other.acks() != 0 {
			t.Fatal("the memory was given out twice")
		}
		if time.Sleep(grace + time.Second); other.acks() != 1 {
			t.Error("the second request still waits")
		}
		w.wantLogged("a large request has waited")
	})
}

func TestAFloodOfOneRefusalDoesNotHideAnother(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		for i := range 100 {
			w.connect(acknowledge).send(binary.BigEndian.AppendUint32(nil, 1<<30+uint32(i)))
		}
		w.connect(acknowledge).send([]byte("GET /"))
		log := w.log.String()
		if strings.Count(log, "\n") != linesPerKind+1 || !strings.Contains(log, "HTTP") || !strings.Contains(log, fmt.Sprint("omitted_lines=", 100-linesPerKind)) {
			t.Errorf("logged %s", log)
		}
	})
}

// FuzzFrames demands that a stream give the same requests however it is cut into reads.
func FuzzFrames(f *testing.F) {
	f.Add(slices.Concat(request(keyPlain, 10), request(keyAhead, 300), request(keyPlain, 11)), uint8(7))
	f.Add([]byte("\x00\x00\x00\x0c\x00\x03\x00\x00\x00\x00\x00\x01\x00\x02id\x16\x03\x01\x02"), uint8(0))
	f.Fuzz(func(t *testing.T, stream []byte, readSize uint8) {
		stream = stream[:min(len(stream), 4000)]
		var seen [2][]string
		simulate(t, func(_ *testing.T, w *world) {
			for i, size := range []int{len(stream) + 1, int(readSize) + 1} {
				p := w.connect(func(ctx context.Context, r *Request) Reply {
					seen[i] = append(seen[i], fmt.Sprintf("%v %x", r.Header, r.Body))
					return acknowledge(ctx, r)
				})
				for piece := range slices.Chunk(stream, size) {
					p.input <- piece
				}
				synctest.Wait()
			}
		})
		if !slices.Equal(seen[0], seen[1]) {
			t.Fatalf("at once: %q; in pieces: %q", seen[0], seen[1])
		}
	})
}
