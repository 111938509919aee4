package replication

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/wire"
)

// Compact cleans this replica now, its active segment included, and returns the offset that
// it is clean up to. A replica that is in sync first waits for its high watermark to reach
// leaderEnd. Tombstones below removableBelow may go, if their time is up.
func (p *Partition) Compact(ctx context.Context, leaderEnd, removableBelow int64) (cleanedTo int64, err error) {
	if err := p.awaitHighWatermark(ctx, leaderEnd); err != nil {
		return 0, err
	}
	end, err := p.log.Roll()
	if err == nil {
		err = p.awaitHighWatermark(ctx, end) // Only wholly committed segments are cleaned.
	}
	if err == nil {
		err = p.log.Compact(removableBelow)
	}
	return p.log.CleanedTo(), err
}

// awaitHighWatermark does not wait on a replica that is out of sync, and fails if the leader changes.
func (p *Partition) awaitHighWatermark(ctx context.Context, offset int64) error {
	poll := newPoll(1, committed)
	defer poll.close()
	p.mu.Lock()
	p.watch(&poll.watches[0])
	epoch := p.state.LeaderEpoch
	p.unlock()
	for {
		poll.takeSignalled()
		if done, err := p.hasCommitted(epoch, offset); done || err != nil {
			return err
		}
		select {
		case <-poll.wake:
		case <-ctx.Done():
			return wire.Errorf(kerr.RequestTimedOut, "the records of %s-%d below offset %d are not all committed", p.topic, p.id.Index, offset)
		}
	}
}

func (p *Partition) hasCommitted(epoch int32, offset int64) (bool, error) {
	p.mu.Lock()
	defer p.unlock()
	if err := p.serve(epoch, false); err != nil {
		return false, err
	}
	bounds, err := p.log.Bounds()
	return bounds.HighWatermark >= offset || !p.inSync(), err
}
