// Package workload holds the clients of a fault run. Each Workload brings its own checks.
package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/faults/history"
	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

// Workload is one kind of client. A run takes all its workloads through each step in turn.
// A breach of a rule goes to the History; an error means that the step could not be done.
type Workload interface {
	// Start runs on a healthy cluster. It makes what it needs, and starts its clients with Env.Go.
	Start(ctx context.Context, env *Env) error
	// Drain runs once the faults have stopped. It ends the writing that others have to catch up with.
	Drain(ctx context.Context) error
	// Check waits, until ctx ends, for its clients to catch up, and makes its last checks.
	Check(ctx context.Context) error
}

// Standard returns a fresh set of all workloads.
func Standard() []Workload {
	s := &stream{topic: "stream"}
	return []Workload{
		s,
		&producers{stream: s},
		&tail{stream: s, name: "the read_uncommitted tail", isolation: kgo.ReadUncommitted()},
		&tail{stream: s, name: "the read_committed tail", isolation: kgo.ReadCommitted()},
		&replicaReaders{stream: s},
		&pollers{stream: s},
		&group{stream: s, name: "classic"},
		&group{stream: s, name: "consumer", options: []kgo.Opt{kgo.ServerSideBalancer()}},
		&churn{stream: s},
		&pipeline{stream: s},
		&share{stream: s},
		&table{},
	}
}

// requestTimeout is short, so that clients give up on a silent node while its fault lasts.
const requestTimeout = 2 * time.Second

// Env is what the workloads of a run share.
type Env struct {
	Cluster *broker.Cluster
	History *history.History

	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup
	clients []*kgo.Client
}

// NewEnv returns an environment that lasts until Close.
func NewEnv(cluster *broker.Cluster, h *history.History) *Env {
	life, end := context.WithCancel(context.Background())
	return &Env{Cluster: cluster, History: h, life: life, end: end}
}

// Go runs task in the background. Its context ends at Close.
func (e *Env) Go(task func(ctx context.Context)) { e.running.Go(func() { task(e.life) }) }

// Every runs step in the background, with a pause before each run, until Close.
func (e *Env) Every(pause time.Duration, step func(ctx context.Context)) {
	e.Go(func(ctx context.Context) {
		for sleep(ctx, pause) {
			step(ctx)
		}
	})
}

// Client returns a client that retries quickly and lasts until Close. It is for a workload's
// steps, not for its background tasks.
func (e *Env) Client(options ...kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(slices.Concat(e.Cluster.ClientOptions(), []kgo.Opt{
		kgo.DisableClientMetrics(),
		kgo.RequestTimeoutOverhead(requestTimeout),
		kgo.MetadataMinAge(200 * time.Millisecond),
		kgo.MetadataMaxAge(2 * time.Second),
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }),
		kgo.FetchMaxWait(500 * time.Millisecond),
		// The client takes a connection that closes before its first answer for a TLS mistake.
		kgo.AlwaysRetryEOF(),
	}, options)...)
	if err == nil {
		e.clients = append(e.clients, client)
	}
	return client, err
}

// Direct returns, by node id, a way to send a request to just that node, exactly once.
func (e *Env) Direct() (map[int32]*kgo.Broker, error) {
	nodes := map[int32]*kgo.Broker{}
	for _, n := range e.Cluster.Nodes() {
		client, err := e.Client(kgo.SeedBrokers(n.Addr()))
		if err != nil {
			return nil, err
		}
		nodes[n.ID] = client.SeedBrokers()[0]
	}
	return nodes, nil
}

// Close stops all tasks and clients.
func (e *Env) Close() {
	e.end()
	e.running.Wait()
	for _, client := range e.clients {
		e.running.Go(client.CloseAllowingRebalance)
	}
	e.running.Wait()
	e.clients = nil
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// retry returns nil once attempt does, or its last error when ctx ends.
func retry(ctx context.Context, attempt func() error) error {
	for {
		err := attempt()
		if err == nil {
			return nil
		}
		if !sleep(ctx, 50*time.Millisecond) {
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		}
	}
}

// stableEnds returns the topics' high watermarks, or an error if a transaction below one is still open.
func stableEnds(ctx context.Context, admin *kadm.Client, topics ...string) (kadm.ListedOffsets, error) {
	latest, latestErr := admin.ListEndOffsets(ctx, topics...)
	stable, stableErr := admin.ListCommittedOffsets(ctx, topics...)
	err := errors.Join(latestErr, stableErr, latest.Error(), stable.Error())
	latest.Each(func(end kadm.ListedOffset) {
		if lso, _ := stable.Lookup(end.Topic, end.Partition); err == nil && lso.Offset < end.Offset {
			err = fmt.Errorf("%s-%d has the last stable offset %d, but the high watermark %d", end.Topic, end.Partition, lso.Offset, end.Offset)
		}
	})
	return latest, err
}

// noteErrors puts a consumer's errors on the timeline. None breaks a rule by itself.
func (e *Env) noteErrors(who string, fetches kgo.Fetches) {
	fetches.EachError(func(topic string, partition int32, err error) {
		if !errors.Is(err, context.Canceled) {
			e.History.Notef("%s: %s-%d: %v", who, topic, partition, err)
		}
	})
}
