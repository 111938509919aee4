package session

import (
	"context"
	"log/slog"
	"maps"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/klamm-broker/klamm/internal/config"
)

// maxSpareWorkers is how many workers stay for the next connection with work, which
// saves growing a new stack for each request.
const maxSpareWorkers = 128

// Pool is what a broker's connections share: the memory budgets, spare workers and
// the timer for their deadlines.
type Pool struct {
	Refusals Refusals

	settings func() *config.Broker
	logger   *slog.Logger

	allotted            allotment
	budget              budget
	decoding, inflating *semaphore.Weighted
	decodeTurns         []*semaphore.Weighted // by the number of bits in a request's need
	decodeWaiters       atomic.Int32
	unread              atomic.Int64 // memory of answers that wait for their clients
	writes              atomic.Int64 // begun so far

	sentByFile, sentByCopy atomic.Int64

	work    chan *Conn
	spare   atomic.Int32
	running sync.WaitGroup

	mu      sync.Mutex
	conns   map[*Conn]struct{}
	sweeper *time.Timer // nil while there are no connections
	hurried bool        // the sweeper runs often, because memory is short
}

// NewPool returns a pool that reads its limits from settings as it goes, and keeps its
// budgets within that many bytes of memory.
func NewPool(settings func() *config.Broker, memory int64, logger *slog.Logger) *Pool {
	allotted := allot(memory)
	turns := make([]*semaphore.Weighted, bits.Len64(uint64(allotted.decoding))+1)
	for i := range turns {
		turns[i] = semaphore.NewWeighted(1)
	}
	return &Pool{
		Refusals: Refusals{logger: logger}, settings: settings, logger: logger, allotted: allotted,
		decoding: semaphore.NewWeighted(allotted.decoding), inflating: semaphore.NewWeighted(allotted.inflating),
		decodeTurns: turns, work: make(chan *Conn), conns: map[*Conn]struct{}{},
	}
}

// Open starts a session. The driver must then read for it until it calls EndInput.
// done is called once the link is closed and the input has ended, and must not block.
func (p *Pool) Open(link Link, client Client, d Dispatcher, done func(*Conn)) *Conn {
	c := &Conn{pool: p, link: link, client: client, dispatcher: d, done: done, quietSince: time.Now()}
	c.life, c.end = context.WithCancel(context.Background())
	c.ctx, c.cancel = context.WithCancel(c.life)
	p.budget.setLimit(p.settings().QueuedMaxRequestBytes, p.allotted)

	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns[c] = struct{}{}
	if p.sweeper == nil {
		p.sweeper = time.AfterFunc(p.deadlines().period(), p.sweep)
	}
	return c
}

func (p *Pool) forget(c *Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.conns, c)
	if len(p.conns) == 0 {
		p.sweeper.Stop()
		p.sweeper, p.hurried = nil, false
	}
}

func (p *Pool) all() []*Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.conns))
}

// Sent returns how many bytes have gone out by sendfile, and how many were copied.
func (p *Pool) Sent() (byFile, byCopy int64) { return p.sentByFile.Load(), p.sentByCopy.Load() }

// Close ends the spare workers. Every connection must be done.
func (p *Pool) Close() {
	close(p.work)
	p.running.Wait()
}

func (p *Pool) startWorker(c *Conn) {
	select {
	case p.work <- c:
	default:
		p.running.Go(func() { p.runWorker(c) })
	}
}

func (p *Pool) runWorker(c *Conn) {
	for c != nil {
		c.work()
		c = nil
		if p.spare.Add(1) <= maxSpareWorkers {
			c = <-p.work
		}
		p.spare.Add(-1)
	}
}
