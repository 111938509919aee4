package session

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-broker/klamm/wire"
)

func TestFramesSurviveEverySplit(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p := w.connect(acknowledge)
		stream := slices.Concat(request(keyPlain, 10), request(keyAhead, 300), request(keyPlain, 11))
		for cut := range stream {
			p.send(stream[:cut])
			p.send(stream[cut:])
		}
		for piece := range slices.Chunk(stream, 1) {
			p.send(piece)
		}
		if got, want := p.acks(), 3*(len(stream)+1); got != want {
			t.Errorf("%d answers, want %d", got, want)
		}
	})
}

func TestFrameClassesHoldWhatIsAsked(t *testing.T) {
	for n := 1; n <= maxPooledFrame; n += 1 + n/50 {
		class, capacity := frameClass(n)
		if again, _ := frameClass(capacity); capacity < n || capacity > max(minFrameCap, n*3/2) || again != class || class >= len(framePools) {
			t.Fatalf("%d bytes get class %d of %d bytes, which goes back to class %d", n, class, capacity, again)
		}
	}
}

func TestReadyAnswersShareAWrite(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		quick := w.connect(acknowledge)
		quick.send(bytes.Repeat(request(keyAhead, 100), 5))
		if !slices.Equal(quick.writes, []int{5 * ackSize}) {
			t.Errorf("quick requests were answered in writes of %v", quick.writes)
		}

		slow := w.connect(func(ctx context.Context, r *Request) Reply {
			time.Sleep(time.Millisecond)
			return acknowledge(ctx, r)
		})
		slow.send(bytes.Repeat(request(keyAhead, 100), 5))
		time.Sleep(2 * time.Millisecond)
		if slow.acks() != 2 {
			t.Error("answers were held back behind slow requests")
		}
	})
}

func TestRunningAheadIsBounded(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		waiting := make(chan func(*wire.Response), 2*maxAhead)
		hold := func(context.Context, *Request) Reply {
			return Reply{Later: func(complete func(*wire.Response)) { waiting <- complete }}
		}
		w.connect(hold).send(slices.Concat(request(keyPlain, 10), request(keyAhead, 10)))
		if len(waiting) != 1 {
			t.Errorf("%d requests started, though the first lets none run ahead", len(waiting))
		}
		<-waiting

		w.connect(hold).send(bytes.Repeat(request(keyAhead, 10), 2*maxAhead))
		if len(waiting) != maxAhead {
			t.Errorf("%d requests started", len(waiting))
		}
		(<-waiting)(nil)
		synctest.Wait()
		if len(waiting) != maxAhead {
			t.Errorf("after one completed, %d are waiting", len(waiting))
		}
	})
}

func TestMemoryFollowsBytesNotClaims(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p, frame := w.connect(acknowledge), request(keyAhead, 20<<20)
		sent := 0
		for _, upTo := range []int{8, 1000, 100_000, 1 << 20} {
			p.send(frame[sent:upTo])
			if sent = upTo; w.pool.budget.used.Load() > int64(6*sent+256) {
				t.Errorf("%d bytes sent hold %d", sent, w.pool.budget.used.Load())
			}
		}
		if p.send(frame[sent:]); p.acks() != 1 || w.pool.budget.used.Load() != 0 {
			t.Errorf("%d answers, and an idle connection holds %d bytes", p.acks(), w.pool.budget.used.Load())
		}
	})
}

func TestTinyRequestsCountAgainstAConnection(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p := w.connect(func(ctx context.Context, _ *Request) Reply { <-ctx.Done(); return Reply{} })
		p.send(bytes.Repeat(request(keyPlain, 10), 200_000))
		if used := w.pool.budget.used.Load(); used > pauseAbove+1<<20 || len(p.input) == 0 {
			t.Errorf("holds %d bytes with %d reads to go", used, len(p.input))
		}
	})
}

func TestASpentBudgetStopsLargeRequestsButNotSmallOnes(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		const budget, size, producers = 2 << 20, 1 << 20, 30
		w.settings.QueuedMaxRequestBytes = budget
		gate, frames := make(chan struct{}), bytes.Repeat(request(keyAhead, size), 3)
		for range producers {
			w.connect(func(ctx context.Context, r *Request) Reply { <-gate; return acknowledge(ctx, r) }).send(frames)
		}
		if used := w.pool.budget.used.Load(); used > budget+2*size+producers*2*allowance {
			t.Errorf("requests hold %d bytes", used)
		}
		small := w.connect(acknowledge)
		if small.send(request(keyPlain, allowance)); small.acks() != 1 {
			t.Error("a small request waits for the budget")
		}
		close(gate)
		for i, p := range w.peers[:producers] {
			if p.acks() != 3 {
				t.Errorf("producer %d has %d answers", i, p.acks())
			}
		}
	})
}

func TestALongWaitDoesNotKeepTheOverdraft(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.settings.QueuedMaxRequestBytes = 1
		w.connect(func(ctx context.Context, _ *Request) Reply { <-ctx.Done(); return Reply{} }).send(request(keyPlain, 1<<20))
		p := w.connect(acknowledge)
		if p.send(request(keyAhead, 1<<20)); p.acks() != 1 {
			t.Error("a large request waits for another client's long poll")
		}
	})
}

func TestATricklingClientLosesTheOverdraft(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.settings.QueuedMaxRequestBytes = 1
		slow, other, frame := w.connect(acknowledge), w.connect(acknowledge), request(keyAhead, 1<<20)
		slow.send(frame[:100])
		other.send(frame)
		for range 40 {
			time.Sleep(time.Second)
			slow.send([]byte{0})
		}
		if !slow.closed() || other.acks() != 1 {
			t.Errorf("slow client closed: %v; the other has %d answers", slow.closed(), other.acks())
		}
		w.wantLogged("while other clients waited")
	})
}

func TestDeadlines(t *testing.T) {
	frame := request(keyPlain, 1000)
	for name, c := range map[string]struct {
		idle   time.Duration
		sent   []byte
		deaf   bool
		closes time.Duration
		logged string
	}{
		"idle":                        {idle: time.Minute, sent: frame, closes: time.Minute},
		"half sent":                   {idle: time.Hour, sent: frame[:500], closes: 30 * time.Second, logged: "part of a request"},
		"never reads":                 {idle: time.Hour, sent: frame, deaf: true, closes: time.Hour, logged: "has not read"},
		"never reads, with no idling": {idle: -1, sent: frame, deaf: true, closes: maxUnread, logged: "has not read"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				w.settings.ConnectionsMaxIdle = c.idle
				p := w.connect(acknowledge)
				p.deaf = c.deaf
				time.Sleep(20 * time.Second)
				p.send(c.sent)
				if time.Sleep(c.closes - time.Second); p.closed() {
					t.Fatal("closed early")
				}
				if time.Sleep(9 * time.Second); !p.closed() {
					t.Fatal("still open")
				}
				if c.logged != "" {
					w.wantLogged(c.logged)
				}
			})
		})
	}
}

func TestAClientThatNeverReadsCannotKeepTheBudget(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.settings.QueuedMaxRequestBytes = 1 << 20
		deaf := w.connect(acknowledge)
		deaf.deaf = true
		deaf.send(bytes.Repeat(request(keyPlain, 100<<10), 30))
		if time.Sleep(40 * time.Second); !deaf.closed() || w.pool.budget.spent() {
			t.Errorf("closed: %v; %d bytes are held", deaf.closed(), w.pool.budget.used.Load())
		}
		w.wantLogged("has not read")
	})
}

func TestOnlyNodesMaySendMoreThanTheRequestLimit(t *testing.T) {
	for _, isNode := range []bool{true, false} {
		simulate(t, func(t *testing.T, w *world) {
			p := w.connectTo(ForNodes(handler(acknowledge), func(*Client) bool { return isNode }))
			lead := request(keyAhead, 100)
			binary.BigEndian.PutUint32(lead, 200<<20)
			p.send(lead)
			if p.closed() == isNode {
				t.Errorf("a node: %t; closed: %t", isNode, p.closed())
			}
		})
	}
}
