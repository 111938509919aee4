package session

import (
	"context"
	"encoding/binary"
	"log/slog"
	"math"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/wire"
)

const (
	keyAhead = 0
	keyPlain = 3
)

type handler func(context.Context, *Request) Reply

func (handler) Admit(key, _ int16) (Policy, error) { return Policy{RunsAhead: key == keyAhead}, nil }

func (h handler) Serve(ctx context.Context, r *Request) Reply { return h(ctx, r) }

const ackSize = 10

func ack(r *Request) *wire.Response {
	return wire.EncodeResponse(r.Header.CorrelationID, &kmsg.HeartbeatResponse{})
}

func acknowledge(_ context.Context, r *Request) Reply { return Reply{Response: ack(r)} }

// request returns a frame whose prefix declares size bytes.
func request(key int16, size int) []byte {
	frame := make([]byte, 4+size)
	binary.BigEndian.PutUint32(frame, uint32(size))
	binary.BigEndian.PutUint16(frame[4:], uint16(key))
	return frame
}

// world is a pool on a fake clock.
type world struct {
	t        *testing.T
	settings config.Broker
	pool     *Pool
	log      strings.Builder
	peers    []*peer
}

func simulate(t *testing.T, test func(*testing.T, *world)) { simulateWithin(t, math.MaxInt64, test) }

func simulateWithin(t *testing.T, memory int64, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, settings: config.Broker{
			SocketRequestMaxBytes: 100 << 20, ConnectionsMaxIdle: 10 * time.Minute, RequestTimeout: 30 * time.Second,
		}}
		w.pool = NewPool(func() *config.Broker { return &w.settings }, memory, slog.New(slog.NewTextHandler(&w.log, nil)))
		test(t, w)
		for _, p := range w.peers {
			p.conn.Abort()
			<-p.done
		}
		w.pool.Close()
		if b := &w.pool.budget; b.used.Load() != 0 || b.borrower != nil || w.pool.sweeper != nil {
			t.Errorf("left behind: %d bytes, borrower %p, sweeper %p", b.used.Load(), b.borrower, w.pool.sweeper)
		}
		if p := w.pool; p.unread.Load() != 0 || !p.decoding.TryAcquire(p.allotted.decoding) {
			t.Errorf("left behind: %d bytes of answers, or memory for decoding", p.unread.Load())
		}
	})
}

// peer is a socket and its driver.
type peer struct {
	conn  *Conn
	input chan []byte
	ended chan struct{}
	end   func()
	done  chan struct{}

	mu     sync.Mutex
	deaf   bool
	writes []int // the size of each
}

func (w *world) connect(h handler) *peer { return w.connectTo(h) }

func (w *world) connectTo(h Dispatcher) *peer {
	p := &peer{input: make(chan []byte, 4096), ended: make(chan struct{}), done: make(chan struct{})}
	p.end = sync.OnceFunc(func() { close(p.ended) })
	p.conn = w.pool.Open(p, Client{}, h, func(*Conn) { close(p.done) })
	w.peers = append(w.peers, p)
	go p.read()
	return p
}

func (p *peer) read() {
	defer p.conn.EndInput()
	for {
		if _, ok := p.conn.Room(); !ok && !p.conn.AwaitRoom() {
			return
		}
		select {
		case data := <-p.input:
			p.conn.Feed(data)
		case <-p.ended:
			return
		}
	}
}

// send offers data in reads of 64 KiB, and returns when all has come to rest.
func (p *peer) send(data []byte) {
	for len(data) > 0 {
		n := min(len(data), 64<<10)
		p.input <- data[:n]
		data = data[n:]
	}
	synctest.Wait()
}

func (p *peer) Write(data []byte, _ bool) error {
	p.mu.Lock()
	p.writes = append(p.writes, len(data))
	deaf := p.deaf
	p.mu.Unlock()
	if deaf {
		<-p.ended
		return net.ErrClosed
	}
	return nil
}

func (p *peer) Interrupt() { p.end() }
func (p *peer) Close()     { p.end() }
func (p *peer) Reset()     { p.end() }

func (p *peer) acks() (n int) {
	synctest.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, size := range p.writes {
		n += size / ackSize
	}
	return n
}

func (p *peer) closed() bool {
	synctest.Wait()
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (w *world) wantLogged(text string) {
	w.t.Helper()
	synctest.Wait()
	if log := w.log.String(); strings.Count(log, "\n") != 1 || !strings.Contains(log, text) {
		w.t.Errorf("logged %q, want one line with %q", log, text)
	}
}
