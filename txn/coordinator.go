package txn

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/internal/shard"
)

const (
	// commitTimeout bounds the commit of a record, and a wait for a partition to load.
	commitTimeout = 5 * time.Second
	// markerPatience is how long a request waits for the markers of the transaction
	// before it. After that it gets CONCURRENT_TRANSACTIONS, which clients retry.
	markerPatience = 2 * time.Second
)

// Options configure a Coordinator. All are required.
type Options struct {
	NodeID              int32
	InterBrokerListener string
	Dial                peer.Dialer
	// Open returns a partition that this broker leads in that epoch.
	Open func(id metadata.PartitionID, leaderEpoch int32) (shard.Log, error)
	// NewProducerID returns an id that was never given out.
	NewProducerID func(context.Context) (int64, error)
	// WriteMarkers answers for this broker's own partitions.
	WriteMarkers func(context.Context, *kmsg.WriteTxnMarkersRequest) *kmsg.WriteTxnMarkersResponse
	Logger       *slog.Logger
}

// Coordinator serves the transactional ids whose partitions this broker leads.
type Coordinator struct {
	options  Options
	image    atomic.Pointer[metadata.Image]
	settings atomic.Pointer[config.Broker]
	shards   *shard.Set[*machine]

	life    context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu        sync.Mutex
	finishers map[string]*finisher // the latest of each id
	links     map[int32]*link
	outdated  chan struct{} // closed by the next image
}

// New returns a coordinator. Apply must be called before its first request.
func New(o Options) *Coordinator {
	c := &Coordinator{options: o, finishers: make(map[string]*finisher), links: make(map[int32]*link), outdated: make(chan struct{})}
	c.life, c.stop = context.WithCancel(context.Background())
	c.shards = shard.NewSet(shard.Options[*machine]{
		Topic:      metadata.TransactionsTopic,
		NodeID:     o.NodeID,
		Open:       o.Open,
		NewMachine: func(_, leaderEpoch int32) *machine { return &machine{coordinator: c, epoch: leaderEpoch} },
		Timeout:    func() time.Duration { return commitTimeout },
		Logger:     o.Logger,
	})
	return c
}

// Apply takes and drops partitions to match the image. It never waits for the disk.
// Call it from one goroutine, after the partitions' logs and the group coordinator
// have been given the same image.
func (c *Coordinator) Apply(im *metadata.Image, settings *config.Broker) {
	// A new shard's finishers start under mu, and so only once they can find it.
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settings.Store(settings)
	c.image.Store(im)
	c.shards.Apply(im)
	for id, l := range c.links {
		if l.addr != im.LiveAddr(id, c.options.InterBrokerListener) {
			l.close()
			delete(c.links, id)
		}
	}
	close(c.outdated)
	c.outdated = make(chan struct{})
}

// Close answers waiting requests with NOT_COORDINATOR, and stops all work.
func (c *Coordinator) Close() {
	c.shards.Close()
	c.mu.Lock()
	c.stop()
	for _, l := range c.links {
		l.close()
	}
	c.mu.Unlock()
	c.workers.Wait()
}

// change runs a rule on an id's shard, once the id's last transaction is complete,
// and returns the state that it left.
func (c *Coordinator) change(ctx context.Context, id string, r rule) (state, error) {
	if id == "" {
		return state{}, kerr.InvalidRequest
	}
	spareID := int64(noProducer)
	var patience <-chan time.Time
	for {
		v, err := shard.Call(c.shards.For(id), func(m *machine, s *shard.Step) (verdict, error) {
			return m.apply(s, id, spareID, r)
		}).Wait(ctx)
		if errors.Is(err, errNeedsID) {
			if spareID, err = c.options.NewProducerID(ctx); err == nil {
				continue
			}
		}
		if err != nil || v.await == nil {
			return v.state, err
		}
		if patience == nil {
			patience = time.After(markerPatience)
		}
		select {
		case <-v.await:
		case <-patience:
			return state{}, kerr.ConcurrentTransactions
		case <-ctx.Done():
			return state{}, kerr.ConcurrentTransactions
		}
	}
}
