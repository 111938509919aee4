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
	LogStartOffset, HighWatermark, CleanedTo       int64
	MaxBytes, CurrentLeaderEpoch, LastFetchedEpoch int32
}

// Fetch reads each target, and waits up to MaxWait, or until ctx ends, for MinBytes.
// The answers are in the targets' order, and the caller releases their records.
func (m *Manager) Fetch(ctx context.Context, o FetchOptions, targets []FetchTarget) []wire.FetchPartition {
	f := fetch{
		options:   o,
		targets:   targets,
		answers:   make([]wire.FetchPartition, len(targets)),
		satisfied: o.MaxWait <= 0 || o.MinBytes <= 0 || len(targets) == 0,
	}
	for i := range targets {
		f.read(i, m.hosted(targets[i].ID), true)
	}
	if !f.satisfied {
		f.wait(ctx)
	}
	if f.poll != nil {
		f.poll.close()
	}
	return f.answers
}

// fetch is one call of Fetch.
type fetch struct {
	options FetchOptions
	targets []FetchTarget
	answers []wire.FetchPartition

	bytes     int
	satisfied bool
	throttled time.Time // when records held back by the throttle may go
	poll      *poll     // made when it first seems that the fetch will wait
	epochs    []int32   // each partition's leader epoch when the watch began
}

// read reads one target, or reads it again. Only the first read of a request says
// where a follower is: by a later one it may have restarted or hung up.
func (f *fetch) read(i int, p *Partition, first bool) {
	answer := &f.answers[i]
	f.bytes -= int(answer.Records.Length)
	answer.Records.Release()
	if p == nil {
		*answer, f.satisfied = refusal(f.targets[i].ID.Index, kerr.NotLeaderForPartition), true
		return
	}

	p.mu.Lock()
	defer p.unlock()
	r := reading{
		options:    &f.options,
		target:     &f.targets[i],
		maxBytes:   max(0, min(int(f.targets[i].MaxBytes), f.options.MaxBytes-f.bytes)),
		atLeastOne: f.bytes == 0,
		first:      first,
	}
	*answer = p.read(&r)
	f.bytes += int(answer.Records.Length)
	f.satisfied = f.satisfied || r.urgent || f.bytes >= f.options.MinBytes ||
		!first && f.epochs[i] != p.state.LeaderEpoch
	if !r.throttled.IsZero() {
		f.throttled = r.throttled
	}
	if first && !f.satisfied {
		f.watch(i, p)
	}
}

func (f *fetch) watch(i int, p *Partition) {
	if f.poll == nil {
		events := committed
		if f.options.fromFollower() {
			events |= appended
		}
		f.poll, f.epochs = newPoll(len(f.targets), events), make([]int32, len(f.targets))
	}
	f.epochs[i] = p.state.LeaderEpoch
	p.watch(&f.poll.watches[i])
}

// wait reads again only the partitions to which something has happened.
func (f *fetch) wait(ctx context.Context) {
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
