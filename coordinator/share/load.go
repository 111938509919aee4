package share

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/coordinator/share/internal/store"
	"github.com/klamm-broker/klamm/coordinator/share/internal/window"
	"github.com/klamm-broker/klamm/replication"
)

// The times that stand for a log's two ends.
const (
	latest   = -1
	earliest = -2
)

func offsetQuery(timestamp int64) replication.OffsetQuery {
	return replication.OffsetQuery{Timestamp: timestamp, CurrentLeaderEpoch: -1, ReplicaID: -1}
}

// load gives new queues of one group their windows, or drops them.
func (s *Service) load(group string, queues []*queue) {
	items := make([]*store.Item, len(queues))
	for i, q := range queues {
		items[i] = &store.Item{ID: q.key.ID, State: store.State{LeaderEpoch: q.leaderEpoch}}
	}
	s.read(group, items)

	// A start is saved before anything is delivered: chosen again after a failover,
	// the latest offset would pass over the records in between.
	var chosen []*store.Item
	for i, item := range items {
		if item.Err == nil && item.Start < 0 {
			item.LeaderEpoch = queues[i].leaderEpoch
			if item.Start, item.Err = s.chooseStart(queues[i].key); item.Err == nil {
				chosen = append(chosen, item)
			}
		}
	}
	s.states.Do(s.life, store.Write, group, chosen)

	for i, q := range queues {
		if err := items[i].Err; err != nil {
			s.fail(q, forConsumer(err))
		} else {
			q.open(items[i].State)
		}
	}
}

// dropOutdated drops the queues whose state was moved or deleted after they loaded it.
// A session that outlasts its membership, even a closed one, keeps such a queue, and while
// that has nothing to deliver, no fenced write tells it so.
func (s *Service) dropOutdated(group string, queues []*queue) (dropped bool) {
	var loaded []*queue
	var items []*store.Item
	var starts []int64
	for _, q := range queues {
		q.mu.Lock()
		if q.window != nil {
			loaded, items, starts = append(loaded, q), append(items, &store.Item{ID: q.key.ID}), append(starts, q.storedStart)
		}
		q.mu.Unlock()
	}
	s.states.Do(s.life, store.Summarize, group, items)
	for i, q := range loaded {
		// The epochs of a group that is deleted and made again repeat.
		if stored := items[i]; stored.Err == nil && (stored.Start < starts[i] || q.isBehind(stored.Start) || stored.StateEpoch != q.stateEpoch) {
			s.fail(q, forConsumer(kerr.FencedStateEpoch))
			dropped = true
		}
	}
	return dropped
}

// isBehind reports whether a start lies beyond all that the queue can have saved.
func (q *queue) isBehind(start int64) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.window != nil && q.window.Start() < start
}

// read first initializes the states that do not exist.
func (s *Service) read(group string, items []*store.Item) {
	s.states.Do(s.life, store.Read, group, items)
	var missing, blanks []*store.Item
	for _, item := range items {
		if errors.Is(item.Err, kerr.InvalidRequest) {
			missing = append(missing, item)
			blanks = append(blanks, &store.Item{ID: item.ID, State: store.State{Progress: window.Progress{Start: -1}}})
		}
	}
	s.states.Do(s.life, store.Initialize, group, blanks) // The read that follows tells the outcome.
	s.states.Do(s.life, store.Read, group, missing)
}

// chooseStart applies the group's share.auto.offset.reset.
func (s *Service) chooseStart(k store.Key) (int64, error) {
	p, err := s.options.Replicas.Partition(k.ID)
	if err != nil {
		return -1, err
	}
	d := s.view.Load().delivery(k.Group)
	end, err := p.ListOffset(offsetQuery(latest))
	if err != nil || d.Reset == "latest" {
		return end.Offset, err
	}
	var since int64 = earliest
	if d.Reset == "by_duration" {
		since = max(0, time.Now().Add(-d.ResetAge).UnixMilli())
	}
	found, err := p.ListOffset(offsetQuery(since))
	if found.Offset < 0 {
		return end.Offset, err
	}
	return found.Offset, nil
}

func (q *queue) open(stored store.State) {
	progress := window.Progress{Start: stored.Start}
	progress.Merge(stored.Progress)
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.err == nil {
		q.window, q.stateEpoch, q.storedStart = window.New(progress), stored.StateEpoch, stored.Start
		q.wake()
	}
}
