package replication

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/log"
	"github.com/klamm-broker/klamm/wire"
)

// Appended says where a batch went. For a duplicate it describes the original.
type Appended struct {
	BaseOffset, LogStartOffset, MaxTimestamp int64
	// Committed means that the batch is below the high watermark already, so that
	// there is no need for AwaitCommit.
	Committed bool
	// Duplicate means that an idempotent producer had sent it before.
	Duplicate bool

	end    int64
	tenure uint32
}

// LeaderConfig returns the topic's settings if this broker leads the partition.
func (p *Partition) LeaderConfig() (*config.Topic, error) {
	p.mu.Lock()
	defer p.unlock()
	if err := p.lead(); err != nil {
		return nil, err
	}
	return p.config, nil
}

// LogStart returns the first offset that is kept, or -1 if this broker does not lead the partition.
func (p *Partition) LogStart() int64 {
	p.mu.Lock()
	defer p.unlock()
	bounds, err := p.leaderBounds()
	if err != nil {
		return -1
	}
	return bounds.Start
}

// NeverWritten reports whether this replica has never held a record.
func (p *Partition) NeverWritten() bool {
	bounds, err := p.log.Bounds()
	return err == nil && bounds.End == 0
}

// Append writes a batch that has passed wire.Admit, and sets its offsets in place.
// With allReplicas, as for acks=all, it refuses if too few replicas are in sync.
func (p *Partition) Append(b wire.Batch, allReplicas bool) (Appended, error) {
	p.mu.Lock()
	defer p.unlock()
	if err := p.lead(); err != nil {
		return Appended{}, err
	}
	return p.append(b, allReplicas, log.FromClient)
}

func (p *Partition) append(b wire.Batch, allReplicas bool, origin log.Origin) (Appended, error) {
	if allReplicas && p.leader.UnderMinISR() {
		return Appended{}, wire.Errorf(kerr.NotEnoughReplicas,
			"only replicas %v of %s-%d are in sync, and min.insync.replicas is %d",
			p.state.ISR, p.topic, p.id.Index, p.config.MinInsyncReplicas)
	}
	written, err := p.log.Append(b, p.state.LeaderEpoch, origin)
	if err != nil {
		return Appended{}, err
	}
	bounds, err := p.log.Bounds()
	if err != nil {
		return Appended{}, err
	}
	p.signal(appended)
	return Appended{
		BaseOffset:     written.BaseOffset,
		LogStartOffset: bounds.Start,
		MaxTimestamp:   written.MaxTimestamp,
		Committed:      p.advance(p.moment(bounds)) > written.LastOffset,
		Duplicate:      written.Duplicate,
		end:            written.LastOffset + 1,
		tenure:         p.tenure,
	}, nil
}

// commitWait waits for the high watermark to reach end.
type commitWait struct {
	end int64
	// A coordinator's wait ends with its leader epoch, and outlasts a small ISR:
	// failing at once would only make it reload and wait again.
	coordinator bool
	timer       *time.Timer
	done        func(error)
	err         error
}

// AwaitCommit calls done once, perhaps before it returns: with nil when the batch is
// committed, or with the reason why that is not known. done must not block.
func (p *Partition) AwaitCommit(a Appended, timeout time.Duration, done func(error)) {
	p.mu.Lock()
	defer p.unlock()
	w := &commitWait{end: a.end, done: done}
	if a.tenure != p.tenure {
		p.finish(w, kerr.NotLeaderForPartition)
		return
	}
	p.await(w, timeout)
}

func (p *Partition) await(w *commitWait, timeout time.Duration) {
	bounds, err := p.leaderBounds()
	switch {
	case err != nil || bounds.HighWatermark >= w.end:
		p.finish(w, err)
	case p.leader.UnderMinISR() && !w.coordinator:
		p.finish(w, kerr.NotEnoughReplicasAfterAppend)
	default:
		at := len(p.commits)
		for at > 0 && p.commits[at-1].end > w.end {
			at--
		}
		p.commits = slices.Insert(p.commits, at, w)
		w.timer = time.AfterFunc(timeout, func() { p.expire(w) })
	}
}

func (p *Partition) expire(expired *commitWait) {
	p.mu.Lock()
	defer p.unlock()
	if at := slices.Index(p.commits, expired); at >= 0 {
		p.commits = slices.Delete(p.commits, at, at+1)
		p.finish(expired, kerr.RequestTimedOut)
	}
}

func (p *Partition) finish(w *commitWait, err error) {
	if w.timer != nil {
		w.timer.Stop()
	}
	w.err = err
	p.finished = append(p.finished, w)
}

func (p *Partition) finishCommits(highWatermark int64) {
	n := 0
	for ; n < len(p.commits) && p.commits[n].end <= highWatermark; n++ {
		p.finish(p.commits[n], nil)
	}
	p.commits = slices.Delete(p.commits, 0, n)
}

func everyWait(*commitWait) bool { return true }

func (p *Partition) failCommits(err error, affected func(*commitWait) bool) {
	for _, w := range p.commits {
		if affected(w) {
			p.finish(w, err)
		}
	}
	p.commits = slices.DeleteFunc(p.commits, affected)
}
