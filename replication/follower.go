package replication

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/replication/internal/rules"
	"github.com/klamm-broker/klamm/wire"
)

// CleanedTo returns how far a follower says that it has compacted its log, for
// FetchTarget. It is 0 if the fetch does not say.
func CleanedTo(p *kmsg.FetchRequestTopicPartition) int64 { return compactionTag(&p.UnknownTags) }

func compactionTag(tags *kmsg.Tags) (offset int64) {
	tags.Each(func(tag uint32, value []byte) {
		if tag == wire.CompactionTag && len(value) == 8 {
			offset = int64(binary.BigEndian.Uint64(value))
		}
	})
	return offset
}

// position is what a follower tells its leader about its log.
type position struct {
	start, end, cleanedTo int64
	lastEpoch             int32
}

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
	bounds, err := p.log.Bounds()
	at := position{start: bounds.Start, end: bounds.End, lastEpoch: p.log.LastRecordEpoch()}
	if p.config.Compact {
		at.cleanedTo = p.log.CleanedTo()
	}
	if p.throttledFollower() && !p.inSync() {
		notBefore = p.manager.followerThrottle.closedUntil()
	}
	return at, notBefore, err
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
	switch err := kerr.ErrorForCode(answer.ErrorCode); {
	case errors.Is(err, kerr.OffsetOutOfRange):
		err = p.startOver(answer.LogStartOffset)
		return err == nil, err
	case err != nil:
		return false, err
	case answer.DivergingEpoch.Epoch >= 0:
		err = p.truncate(wire.EpochEnd{Epoch: answer.DivergingEpoch.Epoch, EndOffset: answer.DivergingEpoch.EndOffset})
		return err == nil, err
	default:
		return false, p.copyRecords(leaderEpoch, answer)
	}
}

// startOver empties a log that holds nothing that the leader still has.
func (p *Partition) startOver(leaderStart int64) error {
	bounds, err := p.log.Bounds()
	if err != nil {
		return err
	}
	behind := bounds.End < leaderStart
	emptyAndAhead := bounds.Start == bounds.End && leaderStart >= 0 && leaderStart < bounds.End
	if !behind && !emptyAndAhead {
		return wire.Errorf(kerr.OffsetOutOfRange, "the leader, whose log starts at %d, refuses offset %d", leaderStart, bounds.End)
	}
	p.manager.options.Logger.Info("restarting a replica at its leader's log start",
		"topic", p.topic, "partition", p.id.Index, "from", bounds.End, "to", leaderStart)
	defer p.signal(anyEvent)
	return p.log.ResetTo(leaderStart)
}

func (p *Partition) truncate(leaders wire.EpochEnd) error {
	bounds, err := p.log.Bounds()
	if err != nil {
		return err
	}
	offset := rules.TruncationPoint(p.log, leaders)
	if offset < 0 || offset >= bounds.End {
		return wire.Errorf(kerr.UnknownServerError, "the leader ends epoch %d at %d, which does not shorten a log that ends at %d",
			leaders.Epoch, leaders.EndOffset, bounds.End)
	}
	log := p.manager.options.Logger.Info
	if offset < bounds.HighWatermark {
		log = p.manager.options.Logger.Warn // only an unclean election loses committed records
	}
	log("truncating a replica where it diverges from its leader",
		"topic", p.topic, "partition", p.id.Index, "from", bounds.End, "to", offset, "high_watermark", bounds.HighWatermark)
	defer p.signal(anyEvent)
	return p.log.TruncateTo(offset)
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
		p.log.AllowRemovalBelow(compactionTag(&answer.UnknownTags))
	}
	bounds, err := p.log.Bounds()
	if start := min(answer.LogStartOffset, bounds.HighWatermark); err == nil && start > bounds.Start {
		err = p.log.DeleteBefore(start)
		p.signal(anyEvent)
	}
	return err
}
