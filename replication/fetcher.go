package replication

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
)

const (
	notFollowed int32 = -1 // in place of a leader epoch
	// interruptGrace is how long a long poll may go on once there is more to fetch.
	// One that is about to return keeps its connection.
	interruptGrace = 2 * time.Millisecond
)

var errInterrupted = errors.New("the fetch was interrupted")

// route is how to reach one run of a broker.
type route struct {
	addr        string // empty if it has none
	brokerEpoch int64
}

func routeTo(b *metadata.Broker, listener string) route {
	if b == nil {
		return route{}
	}
	e, ok := b.Endpoint(listener)
	if !ok {
		return route{}
	}
	return route{addr: e.Addr(), brokerEpoch: b.Epoch}
}

// fetcher copies every partition that one other broker leads.
type fetcher struct {
	manager *Manager
	leader  int32
	stop    context.CancelFunc
	wake    chan struct{}

	// Only Apply touches these.
	assigned int
	staged   map[*Partition]int32

	mu       sync.Mutex
	route    route
	changes  map[*Partition]int32 // the leader epoch to follow, or notFollowed
	abort    context.CancelCauseFunc
	longPoll bool // of the call that abort ends
}

func (m *Manager) startFetcher(leader int32) *fetcher {
	ctx, stop := context.WithCancel(m.closing)
	f := &fetcher{
		manager: m, leader: leader, stop: stop, wake: make(chan struct{}, 1),
		staged: map[*Partition]int32{}, changes: map[*Partition]int32{},
	}
	m.spawn(func() { f.run(ctx) })
	return f
}

// stage notes a change for the next publish.
func (f *fetcher) stage(p *Partition, leaderEpoch int32) {
	f.staged[p] = leaderEpoch
	if leaderEpoch == notFollowed {
		f.assigned--
	} else {
		f.assigned++
	}
}

// publish hands the staged changes to the goroutine, and gets it out of a call that
// would keep a new partition waiting.
func (f *fetcher) publish(to route) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.staged) == 0 && to == f.route {
		return
	}
	added := false
	for _, epoch := range f.staged {
		added = added || epoch != notFollowed
	}
	if abort := f.abort; abort != nil && (to != f.route || added && f.longPoll) {
		time.AfterFunc(interruptGrace, func() { abort(errInterrupted) })
	}
	f.route = to
	maps.Copy(f.changes, f.staged)
	clear(f.staged)
	nudge(f.wake)
}

func (f *fetcher) takeChanges(s *session) route {
	f.mu.Lock()
	defer f.mu.Unlock()
	s.change(f.changes)
	clear(f.changes)
	select {
	case <-f.wake:
	default:
	}
	return f.route
}

func (f *fetcher) run(ctx context.Context) {
	s := newSession(f.manager)
	var (
		client   *peer.Client
		via      route
		failures int
	)
	for ctx.Err() == nil {
		if to := f.takeChanges(s); client == nil || to != via {
			if client != nil {
				client.Close()
			}
			client = peer.NewClient(to.addr, f.manager.options.Dial, fmt.Sprintf("broker-%d-fetcher", f.manager.options.NodeID))
			via, failures = to, 0
		}
		v := f.manager.view.Load()
		req := s.request(v, time.Now())
		if req == nil {
			f.sleep(ctx, s.untilNextRetry(time.Now()))
			continue
		}
		resp, err := f.call(ctx, client, via, req, v.settings)
		if err == nil {
			err = s.receive(resp, v.settings)
		}
		if err == nil {
			failures = 0
			continue
		}
		s.reset()
		if !errors.Is(err, errInterrupted) && ctx.Err() == nil {
			failures++
			f.backOff(ctx, failures, v.settings, err)
		}
	}
	if client != nil {
		client.Close()
	}
}

func (f *fetcher) call(ctx context.Context, client *peer.Client, via route, req *kmsg.FetchRequest, settings *config.Broker) (*kmsg.FetchResponse, error) {
	if via.addr == "" {
		return nil, fmt.Errorf("it advertises no listener named %s", f.manager.options.InterBrokerListener)
	}
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	timeout := time.AfterFunc(settings.ReplicaFetchWaitMax+settings.ReplicaSocketTimeout, func() { abort(context.DeadlineExceeded) })
	defer timeout.Stop()

	f.mu.Lock()
	if len(f.changes) > 0 {
		req.MaxWaitMillis = 0 // they came too late for this request and too early to abort it
	}
	if f.route != via {
		abort(errInterrupted)
	}
	f.abort, f.longPoll = abort, req.MaxWaitMillis > 0
	f.mu.Unlock()

	resp, err := client.Call(ctx, req)
	if err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return nil, err
	}
	return resp.(*kmsg.FetchResponse), nil
}

func (f *fetcher) backOff(ctx context.Context, failures int, settings *config.Broker, err error) {
	if failures == failuresToWarn {
		f.manager.options.Logger.Warn("cannot fetch from a leader; will keep trying", "leader", f.leader, "error", err)
	}
	f.sleep(ctx, backoff(failures, settings))
}

// sleep ends early if there are changes.
func (f *fetcher) sleep(ctx context.Context, d time.Duration) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-f.wake:
	case <-ctx.Done():
	}
}

// failuresToWarn is reached after about a second. Shorter trouble is normal while
// brokers learn of a change at slightly different times.
const failuresToWarn = 11

// backoff doubles from a millisecond up to replica.fetch.backoff.ms.
func backoff(failures int, settings *config.Broker) time.Duration {
	return max(time.Millisecond, min(time.Millisecond<<min(failures-1, 30), settings.ReplicaFetchBackoff))
}
