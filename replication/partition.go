package replication

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/log"
	"github.com/klamm-broker/klamm/replication/internal/rules"
)

// Partition is this broker's replica of one partition.
type Partition struct {
	manager *Manager
	id      metadata.PartitionID
	topic   string
	log     *log.Log
	fetcher *fetcher // only Apply touches it

	mu      sync.Mutex
	state   *metadata.Partition
	config  *config.Topic
	offline error // why it serves nothing any more
	// leader is made on the first use in each epoch that this broker leads, so that
	// taking a leadership loads no log.
	leader *rules.Leader
	// tenure rises whenever this broker stops leading. Within one tenure the log is
	// never truncated, so an offset keeps its meaning.
	tenure   uint32
	commits  []*commitWait // by offset
	finished []*commitWait // to call back once the mutex is free
	watches  *watch
	trimTo   int64 // the leader's log start, which a follower's is on its way to
}

// unlock releases the mutex, and then calls back the waits that finished under it.
func (p *Partition) unlock() {
	finished := p.finished
	p.finished = nil
	p.mu.Unlock()
	for _, w := range finished {
		w.done(w.err)
	}
}

func (p *Partition) leads() bool { return p.state.Leader == p.manager.options.NodeID }

// update takes the partition's state from an image, unless it is older than the last.
func (p *Partition) update(state *metadata.Partition, cfg *config.Topic) (last *metadata.Partition, applied bool) {
	p.mu.Lock()
	defer p.unlock()
	last = p.state
	if last != nil && state.PartitionEpoch < last.PartitionEpoch {
		return last, false
	}
	p.state = state
	if cfg != p.config {
		p.config = cfg
		p.log.SetConfig(cfg)
	}
	if last == nil || !sameMembers(last.Replicas, state.Replicas) {
		p.resetRemovalLimit()
	}
	if last != nil && (last.LeaderEpoch != state.LeaderEpoch || last.Leader != state.Leader) {
		p.endEpoch()
	}
	if p.leader != nil {
		p.leader.Update(state, cfg.MinInsyncReplicas, time.Now())
	}
	if p.leader != nil || len(p.commits) > 0 {
		p.review()
	} else if p.leads() && len(state.Replicas) == 1 {
		p.log.CommitAll() // or retention and compaction would wait for the first client
	}
	if p.owesReport() {
		p.manager.reports.add(p)
	}
	return last, true
}

func sameMembers(a, b []int32) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(id int32) bool { return !slices.Contains(b, id) })
}

// resetRemovalLimit keeps every tombstone and marker until the replicas, if there are
// several, have told how far they have compacted.
func (p *Partition) resetRemovalLimit() {
	if len(p.state.Replicas) == 1 {
		p.log.AllowRemovalBelow(math.MaxInt64)
	} else {
		p.log.AllowRemovalBelow(0)
	}
}

// endEpoch drops what belonged to the last leader epoch. If this broker also leads the
// next, its log stays as it is, so clients' produces can go on waiting.
func (p *Partition) endEpoch() {
	p.leader, p.trimTo = nil, 0
	if p.leads() {
		p.failCommits(kerr.NotLeaderForPartition, func(w *commitWait) bool { return w.coordinator })
	} else {
		p.tenure++
		p.failCommits(kerr.NotLeaderForPartition, everyWait)
	}
	p.signal(anyEvent)
}

// retire ends a replica that was deleted or moved away, or whose broker stops.
func (p *Partition) retire() {
	p.mu.Lock()
	defer p.unlock()
	p.goOffline(kerr.NotLeaderForPartition)
}

// fail ends a replica whose log is lost to this run of the broker.
func (p *Partition) fail() {
	p.mu.Lock()
	defer p.unlock()
	if p.offline == nil {
		p.goOffline(kerr.KafkaStorageError)
		p.manager.reports.add(p)
	}
}

func (p *Partition) goOffline(why error) {
	p.offline, p.leader, p.trimTo = why, nil, 0
	p.failCommits(why, everyWait)
	p.signal(anyEvent)
}

// serve checks that the replica can answer a caller who believes in a leader epoch,
// or in none (-1). If this broker leads, p.leader is then set.
func (p *Partition) serve(claimedEpoch int32, leaderOnly bool) error {
	if p.offline != nil {
		return p.offline
	}
	if err := rules.CheckEpoch(claimedEpoch, p.state.LeaderEpoch); err != nil {
		return err
	}
	switch {
	case p.leader != nil:
		return nil
	case p.leads():
		return p.beginEpoch()
	case leaderOnly:
		return kerr.NotLeaderForPartition
	default:
		return nil
	}
}

func (p *Partition) lead() error { return p.serve(-1, true) }

func (p *Partition) beginEpoch() error {
	if err := p.log.BeginEpoch(p.state.LeaderEpoch); err != nil {
		return err
	}
	bounds, err := p.log.Bounds()
	if err != nil {
		return err
	}
	m := p.moment(bounds)
	p.leader = rules.NewLeader(p.state, p.config.MinInsyncReplicas, bounds.End, m.Now)
	p.advance(m)
	return nil
}

func (p *Partition) moment(bounds log.Bounds) rules.Moment {
	v := p.manager.view.Load()
	return rules.Moment{
		Now:           time.Now(),
		MaxLag:        v.settings.ReplicaLagTimeMax,
		Image:         v.image,
		End:           bounds.End,
		HighWatermark: bounds.HighWatermark,
	}
}

// advance proposes the followers that may join, and moves the high watermark as far
// as the rules allow. It returns the high watermark.
func (p *Partition) advance(m rules.Moment) int64 {
	if p.leader.Grow(m) {
		p.manager.proposals.add(p)
	}
	highWatermark := p.leader.HighWatermark(m)
	if highWatermark == m.HighWatermark || !p.log.AdvanceHighWatermark(highWatermark) {
		return m.HighWatermark
	}
	p.finishCommits(highWatermark)
	p.signal(committed)
	return highWatermark
}

// leaderBounds begins the epoch if need be.
func (p *Partition) leaderBounds() (log.Bounds, error) {
	if err := p.lead(); err != nil {
		return log.Bounds{}, err
	}
	return p.log.Bounds()
}

// review draws the consequences of new metadata for a leader.
func (p *Partition) review() {
	bounds, err := p.leaderBounds()
	if err != nil {
		p.failCommits(err, everyWait)
		return
	}
	p.advance(p.moment(bounds))
	if p.leader.UnderMinISR() {
		p.failCommits(kerr.NotEnoughReplicasAfterAppend, func(w *commitWait) bool { return !w.coordinator })
	}
	p.signal(followersMoved)
}

func (p *Partition) brokersChanged() {
	p.mu.Lock()
	defer p.unlock()
	if p.leader != nil {
		p.review()
	}
}

func (p *Partition) checkLag() {
	p.mu.Lock()
	defer p.unlock()
	bounds, err := p.leaderBounds()
	if err != nil {
		return
	}
	m := p.moment(bounds)
	if p.leader.Shrink(m) {
		p.manager.options.Logger.Info("asking to drop lagging replicas from the ISR", "topic", p.topic, "partition", p.id.Index, "isr", p.state.ISR)
		p.manager.proposals.add(p)
	}
	p.advance(m)
}
