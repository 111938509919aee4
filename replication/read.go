package replication

import (
	"cmp"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/log"
	"github.com/klamm-broker/klamm/replication/internal/rules"
	"github.com/klamm-broker/klamm/wire"
)

// reading is one look at one partition on behalf of a fetch.
type reading struct {
	options    *FetchOptions
	target     *FetchTarget
	maxBytes   int
	atLeastOne bool
	first      bool

	urgent    bool      // the answer should go out now, whatever its size
	throttled time.Time // records were held back until then
	unfilled  int       // of maxBytes, because the next batch did not fit
	starved   bool      // a follower got none of the records that it lacks
}

func refusal(index int32, err error) wire.FetchPartition {
	return wire.FetchPartition{
		Index: index, ErrorCode: wire.ErrorCode(err),
		HighWatermark: -1, LastStableOffset: -1, LogStartOffset: -1, PreferredReadReplica: -1,
	}
}

func withoutRecords(index int32, bounds log.Bounds) wire.FetchPartition {
	return wire.FetchPartition{
		Index: index, HighWatermark: bounds.HighWatermark, LastStableOffset: bounds.LastStable,
		LogStartOffset: bounds.Start, PreferredReadReplica: -1,
	}
}

func (p *Partition) read(r *reading) wire.FetchPartition {
	answer, err := p.tryRead(r)
	if err == nil {
		return answer
	}
	r.urgent = true
	if !errors.Is(err, kerr.OffsetOutOfRange) {
		return refusal(p.id.Index, err)
	}
	// A log that has just failed knows no epoch, which must not reset a consumer.
	bounds, failure := p.log.Bounds()
	answer = refusal(p.id.Index, cmp.Or(failure, err))
	if r.options.fromFollower() && failure == nil {
		answer.LogStartOffset = bounds.Start // where the follower is to start again
	}
	return answer
}

func (p *Partition) tryRead(r *reading) (wire.FetchPartition, error) {
	o, t := r.options, r.target
	if err := p.serve(t.CurrentLeaderEpoch, o.LeaderOnly || o.fromFollower()); err != nil {
		return wire.FetchPartition{}, err
	}
	bounds, err := p.log.Bounds()
	if err != nil {
		return wire.FetchPartition{}, err
	}
	answer := withoutRecords(p.id.Index, bounds)
	if o.fromFollower() {
		if err := p.leader.Admit(o.ReplicaID, o.ReplicaEpoch, p.manager.view.Load().image); err != nil {
			if t.CurrentLeaderEpoch < 0 {
				err = kerr.NotLeaderForPartition // It has claimed no epoch that could be unknown.
			}
			return answer, err
		}
	} else if answer.PreferredReadReplica = p.replicaInRack(o.Rack, t.Offset); answer.PreferredReadReplica >= 0 {
		r.urgent = true
		return answer, nil
	}

	if t.Offset < bounds.Start {
		return answer, kerr.OffsetOutOfRange
	}
	if answer.Diverging, err = rules.Divergence(p.log, t.LastFetchedEpoch, t.Offset); err != nil || answer.Diverging != nil {
		r.urgent = true
		return answer, err
	}
	switch {
	case t.Offset > bounds.End:
		return answer, kerr.OffsetOutOfRange
	case o.fromFollower():
		return p.readForFollower(r, bounds)
	case o.ReadCommitted:
		return p.readRecords(r, log.ToLastStable)
	case t.Offset >= bounds.HighWatermark:
		return answer, nil
	default:
		return p.readRecords(r, log.ToHighWatermark)
	}
}

func (p *Partition) replicaInRack(rack string, offset int64) int32 {
	v := p.manager.view.Load()
	if rack == "" || p.leader == nil || !v.settings.RackAwareReplicaSelector {
		return -1
	}
	return p.leader.ReplicaInRack(rack, offset, v.image)
}

func (p *Partition) readRecords(r *reading, limit log.Limit) (wire.FetchPartition, error) {
	slice, err := p.log.Read(r.target.Offset, log.ReadOptions{Limit: limit, MaxBytes: r.maxBytes, AtLeastOne: r.atLeastOne})
	answer := withoutRecords(p.id.Index, slice.Bounds)
	answer.Records, answer.Aborted = slice.Records, slice.Aborted
	if slice.More && slice.Records.Length == 0 && r.maxBytes > 0 {
		answer.Aborted = nil // as Kafka has it when not even one batch fits
	}
	if slice.Cut && !r.options.fromFollower() {
		r.unfilled = max(0, r.maxBytes-int(slice.Records.Length))
	}
	r.urgent = r.urgent || slice.More // waiting would add nothing to this answer
	return answer, err
}

func (p *Partition) readForFollower(r *reading, bounds log.Bounds) (answer wire.FetchPartition, err error) {
	t := r.target
	if r.first {
		if bounds, err = p.noteProgress(r, bounds); err != nil {
			return answer, err
		}
	}
	answer = withoutRecords(p.id.Index, bounds)
	if t.Offset < bounds.End {
		if answer, err = p.readThrottled(r, answer); err != nil {
			return answer, err
		}
		r.starved = answer.Records.Length == 0
	}
	if p.config.Compact {
		answer.RemovableBelow = p.leader.RemovableBelow(p.log.CleanedTo())
		p.log.AllowRemovalBelow(answer.RemovableBelow)
	}
	r.urgent = r.urgent || answer.HighWatermark > t.HighWatermark ||
		t.LogStartOffset >= 0 && answer.LogStartOffset > t.LogStartOffset
	return answer, nil
}

// noteProgress takes a fetch as word of what the follower holds, and returns the
// bounds that result.
func (p *Partition) noteProgress(r *reading, bounds log.Bounds) (log.Bounds, error) {
	m := p.moment(bounds)
	startMoved := p.leader.Fetched(rules.Fetch{
		Replica:     r.options.ReplicaID,
		BrokerEpoch: r.options.ReplicaEpoch,
		Start:       r.target.LogStartOffset,
		End:         r.target.Offset,
		CleanedTo:   r.target.CleanedTo,
	}, m)
	if startMoved {
		p.signal(followersMoved)
	}
	if p.advance(m) == bounds.HighWatermark {
		return bounds, nil
	}
	return p.log.Bounds()
}

// readThrottled answers with empty if the throttle holds the follower back.
func (p *Partition) readThrottled(r *reading, empty wire.FetchPartition) (wire.FetchPartition, error) {
	if !p.config.LeaderThrottled.Contains(p.id.Index, p.manager.options.NodeID) {
		return p.readRecords(r, log.ToEnd)
	}
	throttle, inSync, now := &p.manager.leaderThrottle, p.leader.InSync(r.options.ReplicaID), time.Now()
	if until := throttle.closedUntil(); !inSync && until.After(now) {
		r.throttled = until
		return empty, nil
	}
	answer, err := p.readRecords(r, log.ToEnd)
	throttle.spend(answer.Records.Length, inSync, now)
	r.urgent = r.urgent || answer.Records.Length > 0 // another read would be counted again
	return answer, err
}
