package differential

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	sequenceLength = 60
	workers        = 16
	// A difference is unsteady if it shows in none of this many replays.
	confirmations = 3
)

// apiVersion is one version of one API.
type apiVersion struct {
	key     kmsg.Key
	version int16
}

// options describe a run.
type options struct {
	firstSeed  uint64 // The nth sequence has the seed firstSeed+n.
	requests   int
	seeds      []uint64      // If there are any, only these sequences are played.
	shrinkTime time.Duration // for all differences together
}

// nth returns the seed of the nth sequence, if the run goes that far.
func (o options) nth(n uint64, r *report) (uint64, bool) {
	if n < uint64(len(o.seeds)) {
		return o.seeds[n], true
	}
	return o.firstSeed + n, len(o.seeds) == 0 && r.wantsMore(o.requests)
}

// served asks Klamm for its API versions. Each API must have a generator.
func served(ctx context.Context, e endpoint) ([]apiVersion, error) {
	c, err := dial(ctx, e.addr)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	o := c.call(&kmsg.ApiVersionsRequest{}, plainClient)
	if !succeeded(o) {
		return nil, fmt.Errorf("ApiVersions got %s", o)
	}
	var all []apiVersion
	for _, api := range o.resp.(*kmsg.ApiVersionsResponse).ApiKeys {
		if generators[kmsg.Key(api.ApiKey)] == nil {
			return nil, fmt.Errorf("%s (key %d) is served, but has no generator", kmsg.NameForKey(api.ApiKey), api.ApiKey)
		}
		for v := api.MinVersion; v <= api.MaxVersion; v++ {
			all = append(all, apiVersion{kmsg.Key(api.ApiKey), v})
		}
	}
	return all, nil
}

// run plays sequences until enough requests are compared, then shrinks a sample of each kind of difference.
func (p *pair) run(ctx context.Context, o options) (*report, error) {
	apis, err := served(ctx, p.klamm)
	if err != nil {
		return nil, err
	}
	if _, err := p.play(ctx, true, func(pl *play) { pl.both((*side).warmUp) }); err != nil {
		return nil, err
	}
	r := newReport(apis)
	var next atomic.Uint64
	inParallel(func() {
		for seed, ok := o.nth(next.Add(1)-1, r); ok; seed, ok = o.nth(next.Add(1)-1, r) {
			p.playNew(ctx, seed, r)
		}
	})
	kinds := slices.Collect(maps.Values(r.kinds))
	deadline := time.Now().Add(o.shrinkTime)
	next.Store(0)
	inParallel(func() {
		for i := next.Add(1); i <= uint64(len(kinds)); i = next.Add(1) {
			// Each has an equal part of the time that is left.
			rounds := 1 + (len(kinds)-int(i))/workers
			kinds[i-1].examine(ctx, p, time.Now().Add(time.Until(deadline)/time.Duration(rounds)))
		}
	})
	return r, r.err
}

func inParallel(work func()) {
	var wg sync.WaitGroup
	for range workers {
		wg.Go(work)
	}
	wg.Wait()
}

// playNew generates a sequence as it plays it, each step from Kafka's answers so far.
func (p *pair) playNew(ctx context.Context, seed uint64, r *report) {
	w := newWorld(seed, r.served)
	var steps []step
	pl, err := p.play(ctx, w.alone, func(pl *play) {
		for len(steps) < sequenceLength && !pl.over() {
			st := step{number: len(steps) + 1, req: w.next(len(steps))}
			st.secure = wantsSASL(st.req) && !w.chance(10)
			steps = append(steps, st)
			ended := pl.do(st)
			w.topics = pl.topics
			for _, x := range ended {
				w.observe(x.req, x.kafka.resp)
			}
		}
	})
	r.add(pl, sample{seed: seed, alone: w.alone, steps: steps}, err)
}

// examine looks for a sample that shows the difference again, and shrinks it.
func (k *kind) examine(ctx context.Context, p *pair, deadline time.Time) {
	slices.SortFunc(k.samples, func(a, b sample) int { return a.found.number - b.found.number })
	for i := range confirmations {
		s := k.samples[i%len(k.samples)]
		if s.replay(ctx, p, s.steps) {
			s.shrink(ctx, p, deadline)
			k.shrunk = &s
			return
		}
	}
}

// warmUp makes the internal topics, and waits until their coordinators have loaded them.
func (s *side) warmUp() {
	topic := &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: longTimeout}
	t := add(&topic.Topics)
	t.Topic, t.NumPartitions, t.ReplicationFactor = topicNames[0], 1, 1
	s.perform(step{req: topic})
	var id [16]byte
	for _, t := range s.topics(0) {
		id = t.TopicID
	}
	state := &kmsg.ReadShareGroupStateSummaryRequest{GroupID: groupNames[0]}
	st := add(&state.Topics)
	st.TopicID = id
	add(&st.Partitions)
	shareKey := groupNames[0] + ":AAAAAAAAAAAAAAAAAAAAAQ:0"
	for _, req := range []kmsg.Request{
		&kmsg.FindCoordinatorRequest{Version: 1, CoordinatorKey: groupNames[0]},
		&kmsg.FindCoordinatorRequest{Version: 1, CoordinatorKey: groupNames[0], CoordinatorType: 1},
		&kmsg.FindCoordinatorRequest{Version: 6, CoordinatorKeys: []string{shareKey}, CoordinatorType: 2},
		&kmsg.OffsetFetchRequest{Version: 5, Group: groupNames[0]},
		// This also uses up producer id 0, which the translation of ids would take for none.
		&kmsg.InitProducerIDRequest{TransactionalID: &transactionalIDs[0], TransactionTimeoutMillis: longTimeout},
		state,
	} {
		s.until("the first "+title(req), func() bool { return succeeded(outcome{fate: answered, resp: probe[kmsg.Response](s, req)}) })
	}
}
