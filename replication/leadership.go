package replication

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/log"
	"github.com/klamm-broker/klamm/wire"
)

// Leadership is a coordinator's hold on one partition in one leader epoch. Once that
// epoch ends, its methods fail with NOT_LEADER_OR_FOLLOWER.
type Leadership struct {
	partition *Partition
	epoch     int32
}

// Leadership returns the partition if this broker leads it in that epoch. It loads no log.
func (m *Manager) Leadership(id metadata.PartitionID, leaderEpoch int32) (*Leadership, error) {
	p, err := m.Partition(id)
	if err != nil {
		return nil, err
	}
	l := &Leadership{partition: p, epoch: leaderEpoch}
	p.mu.Lock()
	defer p.unlock()
	if !l.lasts() {
		return nil, kerr.NotLeaderForPartition
	}
	return l, nil
}

func (l *Leadership) lasts() bool {
	return l.partition.leads() && l.partition.state.LeaderEpoch == l.epoch
}

// bounds needs the partition's mutex.
func (l *Leadership) bounds() (log.Bounds, error) {
	if !l.lasts() {
		return log.Bounds{}, kerr.NotLeaderForPartition
	}
	return l.partition.leaderBounds()
}

// Replay visits every batch up to the log's end, committed or not.
func (l *Leadership) Replay(visit func(wire.Batch) error) error {
	start, err := l.start()
	if err != nil {
		return err
	}
	err = l.partition.log.Scan(start, visit)
	if _, ended := l.start(); ended != nil {
		return ended // the log may have been truncated under the scan
	}
	return err
}

func (l *Leadership) start() (int64, error) {
	l.partition.mu.Lock()
	defer l.partition.unlock()
	bounds, err := l.bounds()
	return bounds.Start, err
}

// Read is the log's Read. The caller releases the records.
func (l *Leadership) Read(offset int64, o log.ReadOptions) (log.Slice, error) {
	l.partition.mu.Lock()
	defer l.partition.unlock()
	if _, err := l.bounds(); err != nil {
		return log.Slice{}, err
	}
	return l.partition.log.Read(offset, o)
}

// Append writes a batch, unless too few replicas are in sync.
func (l *Leadership) Append(b wire.Batch) error {
	p := l.partition
	p.mu.Lock()
	defer p.unlock()
	if _, err := l.bounds(); err != nil {
		return err
	}
	_, err := p.append(b, true, log.FromCoordinator)
	return err
}

// AwaitCommit is Partition.AwaitCommit for everything that the log holds now.
func (l *Leadership) AwaitCommit(timeout time.Duration, done func(error)) {
	p := l.partition
	p.mu.Lock()
	defer p.unlock()
	bounds, err := l.bounds()
	w := &commitWait{end: bounds.End, coordinator: true, done: done}
	if err != nil {
		p.finish(w, err)
		return
	}
	p.await(w, timeout)
}

// MaxBatchBytes returns the size of the largest batch that the topic takes.
func (l *Leadership) MaxBatchBytes() int {
	p := l.partition
	p.mu.Lock()
	defer p.unlock()
	return min(p.config.MaxMessageBytes, p.config.SegmentBytes)
}
