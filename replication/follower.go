package replication

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/replication/internal/rules"
	"github.com/klamm-broker/klamm/wire"
)

// position is what a follower tells its leader about its log.
type position struct {
	start, end, cleanedTo int64
	lastEpoch             int32
}

// trimming stands for a log start that is being moved.
const trimming = -1

// follows checks that the epoch for which a fetcher works has not ended.
func (p *Partition) follows(leaderEpoch int32) error {
	if p.offline != nil {
		return p.offline
	}
	if p.state.LeaderEpoch != leaderEpoch || p.leads() {
		return kerr.FencedLeaderEpoch
	}
	return nil
}

// position also returns the time before which the throttle forbids a fetch.
func (p *Partition) position(leaderEpoch int32) (_ position, notBefore time.Time, _ error) {
	p.mu.Lock()
	defer p.unlock()
	if err := p.follows(leaderEpoch); err != nil {
		return position{}, notBefore, err
	}
	at, err := p.logEnd()
	if at.start < p.trimTo {
		at.start = trimming
	}
	if p.config.Compact {
		at.cleanedTo = p.log.CleanedTo()
	}
	if p.throttledFollower() && !p.inSync() {
		notBefore = p.manager.followerThrottle.closedUntil()
	}
	return at, notBefore, err
}

func (p *Partition) logEnd() (position, error) {
	bounds, err := p.log.Bounds()
	at := position{start: bounds.Start, end: bounds.End, lastEpoch: p.log.LastRecordEpoch()}
	if err == nil && at.lastEpoch < 0 && at.start < at.end {
		// The log failed in between. Without an epoch, divergence would go unseen.
		err = wire.Errorf(kerr.KafkaStorageError, "the epoch of the log's last record is unknown")
	}
	return at, err
}

func (p *Partition) throttledFollower() bool {
	return p.config.FollowerThrottled.Contains(p.id.Index, p.manager.options.NodeID)
}

func (p *Partition) inSync() bool { return slices.Contains(p.state.ISR, p.manager.options.NodeID) }

// replicate applies the leader's answer to a fetch made in leaderEpoch. If it had to
// cut the log, nothing else in the answer holds.
func (p *Partition) replicate(leaderEpoch int32, answer *kmsg.FetchResponseTopicPartition) (cut bool, err error) {
	p.mu.Lock()
	defer p.unlock()
	if err := p.follows(leaderEpoch); err != nil {
		return false, err
	}
	err = kerr.ErrorForCode(answer.ErrorCode)
	switch {
	case errors.Is(err, kerr.OffsetOutOfRange) || err == nil && answer.DivergingEpoch.Epoch >= 0:
		err = p.cut(answer)
		p.signal(anyEvent)
		return err == nil, err
	case err != nil:
		return false, err
	case p.config.Compact:
		return p.copyCompacted(leaderEpoch, answer)
	default:
		return false, p.copyRecords(leaderEpoch, answer)
	}
}

// copyCompacted starts the log again if it catches up with a transaction open that the
// leader has ended. It then has a batch from an earlier leader whose marker this one has
// removed. A follower that was below the high watermark is neither in sync nor electable,
// and does not become so before its next fetch.
func (p *Partition) copyCompacted(leaderEpoch int32, answer *kmsg.FetchResponseTopicPartition) (cut bool, err error) {
	before, err := p.log.Bounds()
	if err != nil {
		return false, err
	}
	if err := p.copyRecords(leaderEpoch, answer); err != nil || before.End >= answer.HighWatermark {
		return false, err
	}
	after, err := p.log.Bounds()
	if err != nil || after.End < answer.HighWatermark || max(after.LastStable, answer.LogStartOffset) >= answer.LastStableOffset {
		return false, err
	}
	p.manager.options.Logger.Info("copying a compacted log afresh, since its leader has removed a marker that it lacks",
		"topic", p.topic, "partition", p.id.Index, "transaction_start", after.LastStable)
	err = p.log.ResetTo(answer.LogStartOffset)
	p.signal(anyEvent)
	return err == nil, err
}

// cut removes what the leader does not have. If that is everything, the log starts
// again where the leader's does.
func (p *Partition) cut(answer *kmsg.FetchResponseTopicPartition) error {
	bounds, err := p.log.Bounds()
	if err != nil {
		return err
	}
	logger := p.manager.options.Logger.With("topic", p.topic, "partition", p.id.Index, "log_end", bounds.End)
	keepsNothing := bounds.Start == bounds.End || bounds.End < answer.LogStartOffset
	if leaders := answer.DivergingEpoch; leaders.Epoch >= 0 {
		offset := rules.TruncationPoint(p.log, wire.EpochEnd{Epoch: leaders.Epoch, EndOffset: leaders.EndOffset})
		if offset < bounds.HighWatermark {
			logger.Warn("dropping committed records that the leader lacks, as after an unclean election", "from", offset)
		}
		if bounds.Start <= offset && offset < bounds.End {
			logger.Info("truncating a replica where it diverges from its leader", "to", offset)
			return p.log.TruncateTo(offset)
		}
		keepsNothing = keepsNothing || offset < bounds.Start
	}
	if !keepsNothing || answer.LogStartOffset < 0 {
		return wire.Errorf(kerr.OffsetOutOfRange, "the leader, whose log starts at %d, refuses offset %d", answer.LogStartOffset, bounds.End)
	}
	logger.Info("restarting a replica at its leader's log start", "start", answer.LogStartOffset)
	return p.log.ResetTo(answer.LogStartOffset)
}

func (p *Partition) copyRecords(leaderEpoch int32, answer *kmsg.FetchResponseTopicPartition) error {
	if records := answer.RecordBatches; len(records) > 0 {
		if p.throttledFollower() {
			p.manager.followerThrottle.spend(int64(len(records)), p.inSync(), time.Now())
		}
		if err := p.log.AppendReplicated(records, leaderEpoch); err != nil {
			return err
		}
	}
	if p.log.AdvanceHighWatermark(answer.HighWatermark) {
		p.signal(committed)
	}
	if p.config.Compact {
		p.log.AllowRemovalBelow(wire.CompactionOffset(&answer.UnknownTags))
	}
	bounds, err := p.log.Bounds()
	if start := min(answer.LogStartOffset, bounds.HighWatermark); err == nil && start > max(bounds.Start, p.trimTo) {
		p.trimTo = start
		p.manager.trims.add(p)
	}
	return err
}

// trimLogs moves followers' log starts. That takes syncs, which would hold up every
// partition of a fetcher.
func trimLogs(partitions []*Partition) (failed []*Partition) {
	for _, p := range partitions {
		p.mu.Lock()
		start := p.trimTo
		p.unlock()
		if start > 0 && p.deleteBefore(start) != nil {
			failed = append(failed, p)
		}
	}
	return failed
}
