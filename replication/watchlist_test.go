package replication_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/replication"
)

// watched plays broker 2, which follows 50 partitions of broker 1.
type watched struct {
	*topic
	*replication.Watchlist
	options replication.FetchOptions
}

func withWatchlist(t *testing.T, test func(*testing.T, *watched)) {
	withCluster(t, 2, nil, func(t *testing.T, c *cluster) {
		w := &watched{topic: c.createWide("t", 50, nil, 1, 2)}
		defer w.freeze(2)()
		var targets []replication.FetchTarget
		for index := range int32(50) {
			targets = append(targets, w.partition(index).at(0))
		}
		w.options = w.asFollower(2)
		_, w.Watchlist = w.brokers[1].manager.FetchAndWatch(t.Context(), w.options, targets)
		defer w.Close()
		w.next()
		test(t, w)
	})
}

// next returns the partitions that a fetch reads, and the values that it gets.
func (w *watched) next(moved ...replication.FetchTarget) (read []int32, values []string) {
	w.t.Helper()
	if !w.Serves(moved) {
		w.t.Fatal("the watchlist asks for a full fetch")
	}
	targets, answers := w.Fetch(w.t.Context(), w.options, moved)
	for i, target := range targets {
		read, values = append(read, target.ID.Index), append(values, readAnswer(w.t, answers[i]).values...)
	}
	return read, values
}

func (w *watched) wantNext(read []int32, values []string, moved ...replication.FetchTarget) {
	w.t.Helper()
	if gotRead, gotValues := w.next(moved...); !slices.Equal(gotRead, read) || !slices.Equal(gotValues, values) {
		w.t.Fatalf("the fetch read partitions %v and got %q, want %v and %q", gotRead, gotValues, read, values)
	}
}

func TestAWatchlistReadsOnlyWhatChanged(t *testing.T) {
	withWatchlist(t, func(t *testing.T, w *watched) {
		w.wantNext(nil, nil)
		w.partition(7).write(1, "a")
		w.wantNext([]int32{7}, []string{"a"})
		w.wantNext([]int32{7}, []string{"a"}) // until the follower says that it has them

		w.wantNext([]int32{7}, nil, w.partition(7).at(1))
		if got := w.partition(7).bounds(1).HighWatermark; got != 1 {
			t.Fatalf("the high watermark is %d, want 1", got)
		}
		w.next()
		w.wantNext(nil, nil)
	})
}

func TestAWatchlistWakesForAPartitionThatItDidNotRead(t *testing.T) {
	withWatchlist(t, func(_ *testing.T, w *watched) {
		w.options.MaxWait = time.Minute
		go func() {
			time.Sleep(time.Millisecond)
			w.partition(31).write(1, "late")
		}()
		w.wantNext([]int32{31}, []string{"late"})
	})
}

func TestAWatchlistAsksForAFullFetchWhenItCouldMissSomething(t *testing.T) {
	for name, cause := range map[string]func(*watched) []replication.FetchTarget{
		"records did not fit": func(w *watched) []replication.FetchTarget {
			w.options.MaxBytes = 1
			w.partition(1).write(1, "a")
			w.partition(2).write(1, "b")
			w.wantNext([]int32{1, 2}, []string{"a"})
			return nil
		},
		"a partition is refused": func(w *watched) []replication.FetchTarget {
			w.next(w.partition(1).at(9))
			return nil
		},
		"a partition is new": func(w *watched) []replication.FetchTarget {
			return []replication.FetchTarget{w.partition(50).at(0)}
		},
		"quiet partitions have not heard from the follower for long": func(*watched) []replication.FetchTarget {
			time.Sleep(2 * time.Second)
			synctest.Wait()
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			withWatchlist(t, func(t *testing.T, w *watched) {
				if w.Serves(cause(w)) {
					t.Fatal("the watchlist goes on")
				}
			})
		})
	}
}

func TestAWatchlistMayBeginBeforeTheFirstImage(t *testing.T) {
	m := replication.New(replication.Options{})
	defer m.Close()
	answers, w := m.FetchAndWatch(t.Context(), replication.FetchOptions{ReplicaID: 2}, make([]replication.FetchTarget, 1))
	defer w.Close()
	if answers[0].ErrorCode != kerr.NotLeaderForPartition.Code || w.Serves(nil) {
		t.Errorf("the answer has code %d; the watchlist goes on: %t", answers[0].ErrorCode, w.Serves(nil))
	}
}
