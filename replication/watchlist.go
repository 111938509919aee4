package replication

import (
	"context"
	"slices"
	"time"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/wire"
)

// watchlistsPerLag is how many watchlists wear out in replica.lag.time.max.ms. The full
// fetch that follows each is what keeps a follower of a quiet partition in sync.
const watchlistsPerLag = 16

// Watchlist goes on watching the partitions of a follower's fetch, so that the next ones
// of its session cost what has changed, and not what the session holds. It takes one call
// at a time, and must be closed.
type Watchlist struct {
	fetch    fetch
	indexes  map[metadata.PartitionID]int
	wearsOut time.Time
}

// FetchAndWatch is Fetch for a follower that will fetch the same partitions again.
func (m *Manager) FetchAndWatch(ctx context.Context, o FetchOptions, targets []FetchTarget) ([]wire.FetchPartition, *Watchlist) {
	w := &Watchlist{fetch: newFetch(o, slices.Clone(targets)), indexes: make(map[metadata.PartitionID]int, len(targets))}
	if v := m.view.Load(); v != nil { // else no partition is hosted yet
		w.wearsOut = time.Now().Add(v.settings.ReplicaLagTimeMax / watchlistsPerLag)
	}
	w.fetch.kept = true
	all := make([]int, len(targets))
	for i := range targets {
		w.indexes[targets[i].ID], all[i] = i, i
		w.fetch.read(i, m.hosted(targets[i].ID), true)
	}
	w.fetch.wait(ctx)
	return w.takeAnswers(all), w
}

// Serves reports whether Fetch may be called with these positions. If not, every
// partition must be read again.
func (w *Watchlist) Serves(moved []FetchTarget) bool {
	unknown := func(t FetchTarget) bool { _, ok := w.indexes[t.ID]; return !ok }
	return !w.fetch.incomplete && time.Now().Before(w.wearsOut) && !slices.ContainsFunc(moved, unknown)
}

// Fetch takes the positions that have moved since the last call. It returns the targets
// that it read, and their answers. Those of the others would be as they last were.
func (w *Watchlist) Fetch(ctx context.Context, o FetchOptions, moved []FetchTarget) ([]FetchTarget, []wire.FetchPartition) {
	f := &w.fetch
	due := append(f.poll.takeSignalled(), f.unsettled...)
	for _, t := range moved {
		i := w.indexes[t.ID]
		f.targets[i], due = t, append(due, i)
	}
	f.begin(o)
	due = sortedSet(due)
	for _, i := range due {
		f.read(i, f.poll.watches[i].partition, true)
	}
	f.wait(ctx)

	read := sortedSet(append(due, f.unsettled...))
	targets := make([]FetchTarget, len(read))
	for at, i := range read {
		targets[at] = f.targets[i]
	}
	return targets, w.takeAnswers(read)
}

func sortedSet(indexes []int) []int {
	slices.Sort(indexes)
	return slices.Compact(indexes)
}

func (w *Watchlist) takeAnswers(indexes []int) []wire.FetchPartition {
	answers := make([]wire.FetchPartition, len(indexes))
	for at, i := range indexes {
		answers[at], w.fetch.answers[i] = w.fetch.answers[i], wire.FetchPartition{}
	}
	return answers
}

// Close ends the watch.
func (w *Watchlist) Close() { w.fetch.close() }
