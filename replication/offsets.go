package replication

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/log"
	"github.com/klamm-broker/klamm/wire"
)

// The times in ListOffsets that stand for something else. -5 and -6 ask about
// tiered storage, and so match nothing.
const (
	latestOffset        = -1
	earliestOffset      = -2
	offsetOfMaxTime     = -3
	earliestLocalOffset = -4
)

// The replica ids of callers that are not replicas.
const (
	consumerID = -1
	debuggerID = -2 // may ask any replica, and sees uncommitted records
)

// OffsetQuery is one partition of a ListOffsets request.
type OffsetQuery struct {
	Timestamp          int64 // or a negative one that stands for something else, as in the protocol
	CurrentLeaderEpoch int32 // -1 is not checked
	ReplicaID          int32 // -1 for a consumer
	ReadCommitted      bool
}

func noOffset() log.Found { return log.Found{Offset: -1, Timestamp: -1, LeaderEpoch: -1} }

// ListOffset finds an offset. All fields are -1 on an error, or if nothing matches.
func (p *Partition) ListOffset(q OffsetQuery) (log.Found, error) {
	v, err := p.visibleTo(q)
	if err != nil {
		return noOffset(), err
	}
	found, ok := noOffset(), true
	switch {
	case q.Timestamp == earliestOffset || q.Timestamp == earliestLocalOffset:
		return log.Found{Offset: v.start, Timestamp: -1, LeaderEpoch: p.log.EpochAt(v.start)}, nil
	case q.Timestamp == latestOffset && !v.unsettled:
		return log.Found{Offset: v.end, Timestamp: -1, LeaderEpoch: v.leaderEpoch}, nil
	case q.Timestamp == latestOffset:
		ok = false
	case q.Timestamp == offsetOfMaxTime:
		found, ok, err = p.log.OffsetOfMaxTimestamp()
	case q.Timestamp >= 0:
		found, ok, err = p.log.OffsetForTime(q.Timestamp)
	}
	if err == nil && ok && found.Offset < v.end {
		return found, nil
	}
	if err == nil && v.unsettled {
		err = kerr.OffsetNotAvailable
	}
	return noOffset(), err
}

// Loaded reports whether ListOffset can tell the log's ends without reading its files.
func (p *Partition) Loaded() bool { return p.log.Loaded() }

// visible is the part of a log that a caller may learn of.
type visible struct {
	start, end  int64
	leaderEpoch int32
	unsettled   bool // an earlier leader may have shown a higher end
}

func (p *Partition) visibleTo(q OffsetQuery) (visible, error) {
	p.mu.Lock()
	defer p.unlock()
	if err := p.serve(q.CurrentLeaderEpoch, q.ReplicaID != debuggerID); err != nil {
		return visible{}, err
	}
	bounds, err := p.log.Bounds()
	v := visible{start: bounds.Start, end: bounds.End, leaderEpoch: p.state.LeaderEpoch}
	if q.ReplicaID == consumerID {
		v.end, v.unsettled = bounds.HighWatermark, !p.leader.KnowsCommitted(bounds.HighWatermark)
		if q.ReadCommitted {
			v.end = bounds.LastStable
		}
	}
	return v, err
}

// EndOfEpoch answers OffsetForLeaderEpoch. Both fields are -1 on an error, or if the
// epoch is unknown.
func (p *Partition) EndOfEpoch(currentLeaderEpoch, epoch int32) (wire.EpochEnd, error) {
	p.mu.Lock()
	defer p.unlock()
	if err := p.serve(currentLeaderEpoch, true); err != nil {
		return wire.EpochEnd{Epoch: -1, EndOffset: -1}, err
	}
	return p.log.EndOfEpoch(epoch), nil
}

// DeleteRecords deletes the leader's records below an offset, or below the high
// watermark for -1, and returns the new log start.
func (p *Partition) DeleteRecords(before int64) (start int64, err error) {
	if start, err = p.startAfterDeleting(before); err == nil {
		err = p.deleteBefore(start)
	}
	if err != nil {
		return -1, err
	}
	return start, nil
}

func (p *Partition) startAfterDeleting(before int64) (int64, error) {
	p.mu.Lock()
	defer p.unlock()
	bounds, err := p.leaderBounds()
	switch {
	case err != nil:
		return 0, err
	case p.config.Compact && !p.config.Delete:
		return 0, wire.Errorf(kerr.PolicyViolation, "the cleanup.policy of %s allows only compaction", p.topic)
	case before == -1:
		return bounds.HighWatermark, nil
	case before < 0 || before > bounds.HighWatermark:
		return 0, wire.Errorf(kerr.OffsetOutOfRange, "offset %d is not between 0 and the high watermark, %d", before, bounds.HighWatermark)
	default:
		return max(before, bounds.Start), nil
	}
}

// deleteBefore syncs without the mutex, so that produces and fetches go on. The offset
// is committed, and so means the same under any later leader.
func (p *Partition) deleteBefore(offset int64) error {
	err := p.log.DeleteBefore(offset)
	p.mu.Lock()
	defer p.unlock()
	p.signal(anyEvent)
	return err
}

// AwaitLowWatermark waits until every online replica has deleted its records below
// start, and returns the lowest log start among them. If ctx ends first, that comes
// with REQUEST_TIMED_OUT.
func (p *Partition) AwaitLowWatermark(ctx context.Context, start int64) (lowWatermark int64, err error) {
	poll := newPoll(1, followersMoved)
	defer poll.close()
	for {
		poll.takeSignalled()
		low, err := p.lowWatermark(&poll.watches[0])
		if err != nil || low >= start {
			return low, err
		}
		select {
		case <-poll.wake:
		case <-ctx.Done():
			return low, kerr.RequestTimedOut
		}
	}
}

func (p *Partition) lowWatermark(w *watch) (int64, error) {
	p.mu.Lock()
	defer p.unlock()
	bounds, err := p.leaderBounds()
	if err != nil {
		return -1, err
	}
	p.watch(w)
	return p.leader.LowWatermark(bounds.Start, p.manager.view.Load().image), nil
}
