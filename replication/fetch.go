package replication

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/wire"
)

// FetchOptions holds the fields of a Fetch request that concern all its partitions.
type FetchOptions struct {
	ReplicaID          int32 // negative for a consumer
	ReplicaEpoch       int64 // the follower's broker epoch, or -1
	MaxWait            time.Duration
	MinBytes, MaxBytes int
	ReadCommitted      bool
	Rack               string
	LeaderOnly         bool // for consumers before Fetch v11
}

func (o *FetchOptions) fromFollower() bool { return o.ReplicaID >= 0 }

// FetchTarget is a reader's position in one partition.
type FetchTarget struct {
	ID     metadata.PartitionID
	Offset int64
	// Only followers set these three. HighWatermark is the last that the follower
	// heard of, or math.MaxInt64 if it does not want to be woken by a new one.
	// CleanedTo comes from wire.CompactionOffset.
	LogStartOffset, HighWatermark, CleanedTo       int64
	MaxBytes, CurrentLeaderEpoch, LastFetchedEpoch int32
}

// Fetch reads each target, and waits up to MaxWait, or until ctx ends, for MinBytes.
// The answers are in the targets' order, and the caller releases their records.
func (m *Manager) Fetch(ctx context.Context, o FetchOptions, targets []FetchTarget) []wire.FetchPartition {
	f := newFetch(o, targets)
	defer f.close()
	for i := range targets {
		f.read(i, m.hosted(targets[i].ID), true)
	}
	f.wait(ctx)
	return f.answers
}

// fetch is one call of Fetch, or the calls of a Watchlist.
type fetch struct {
	options FetchOptions
	targets []FetchTarget
	answers []wire.FetchPartition

	bytes     int
	unfilled  int // bytes that Kafka would fill with parts of batches, and so not give to other partitions
	satisfied bool
	throttled time.Time // when records held back by the throttle may go
	poll      *poll     // made when it first seems that the fetch will wait
	epochs    []int32   // each partition's leader epoch when the watch began

	kept       bool  // by a Watchlist, which alone uses the next two
	unsettled  []int // to be read by the next call, whatever happens to them
	incomplete bool  // a target was refused, or has records that did not fit
}

func newFetch(o FetchOptions, targets []FetchTarget) fetch {
	f := fetch{targets: targets, answers: make([]wire.FetchPartition, len(targets)), incomplete: len(targets) == 0}
	f.begin(o)
	return f
}

func (f *fetch) begin(o FetchOptions) {
	f.options, f.bytes, f.throttled, f.unsettled = o, 0, time.Time{}, f.unsettled[:0]
	f.satisfied = o.MaxWait <= 0 || o.MinBytes <= 0 || len(f.targets) == 0
}

func (f *fetch) close() {
	if f.poll != nil {
		f.poll.close()
	}
}

// read reads one target, or reads it again. Only the first read of a request says
// where a follower is: by a later one it may have restarted or hung up.
func (f *fetch) read(i int, p *Partition, first bool) {
	answer := &f.answers[i]
	f.bytes -= int(answer.Records.Length)
	answer.Records.Release()
	if p == nil {
		*answer = refusal(f.targets[i].ID.Index, kerr.NotLeaderForPartition)
		f.satisfied, f.incomplete = true, true
		return
	}

	p.mu.Lock()
	defer p.unlock()
	r := reading{
		options:    &f.options,
		target:     &f.targets[i],
		maxBytes:   max(0, min(int(f.targets[i].MaxBytes), f.options.MaxBytes-f.bytes-f.unfilled)),
		atLeastOne: f.bytes == 0,
		first:      first,
	}
	*answer = p.read(&r)
	f.bytes += int(answer.Records.Length)
	f.unfilled += r.unfilled
	f.satisfied = f.satisfied || r.urgent || f.bytes >= f.options.MinBytes ||
		!first && f.epochs[i] != p.state.LeaderEpoch
	if !r.throttled.IsZero() {
		f.throttled = r.throttled
	}
	if first && (f.kept || !f.satisfied) {
		f.watch(i, p)
	}
	f.incomplete = f.incomplete || r.starved || answer.ErrorCode != 0 || answer.Diverging != nil
	if f.kept && (!first || answer.Records.Length > 0) {
		if f.unsettled = append(f.unsettled, i); len(f.unsettled) > 2*len(f.targets) {
			f.unsettled = sortedSet(f.unsettled)
		}
	}
}

func (f *fetch) watch(i int, p *Partition) {
	if f.poll == nil {
		events := committed
		if f.options.fromFollower() {
			events = anyEvent
		}
		f.poll, f.epochs = newPoll(len(f.targets), events), make([]int32, len(f.targets))
	}
	f.epochs[i] = p.state.LeaderEpoch
	p.watch(&f.poll.watches[i])
}

// wait reads again only the partitions to which something has happened.
func (f *fetch) wait(ctx context.Context) {
	if f.satisfied {
		return
	}
	deadline := time.Now().Add(f.options.MaxWait)
	timer := time.NewTimer(f.options.MaxWait)
	defer timer.Stop()
	for !f.satisfied {
		if !f.throttled.IsZero() && f.throttled.Before(deadline) {
			deadline = f.throttled
			timer.Reset(time.Until(deadline))
		}
		select {
		case <-f.poll.wake:
		case <-timer.C:
			f.satisfied = true
		case <-ctx.Done():
			return
		}
		for _, i := range f.poll.takeSignalled() {
			f.read(i, f.poll.watches[i].partition, false)
		}
	}
}
