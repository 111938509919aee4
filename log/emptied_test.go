package log

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/klamm-broker/klamm/internal/config"
)

// answers reads the log to its end, and returns the record counts of each answer's batches.
func (f *fixture) answers(limit Limit) string {
	var all [][]int
	for offset := int64(0); offset < f.bounds().End; {
		_, batches := f.read(offset, ReadOptions{Limit: limit, MaxBytes: math.MaxInt32})
		var counts []int
		for _, b := range batches {
			counts = append(counts, int(b.RecordCount()))
		}
		all, offset = append(all, counts), batches[len(batches)-1].LastOffset()+1
	}
	return fmt.Sprint(all)
}

func TestConsumersAreSparedEmptiedBatches(t *testing.T) {
	bubble(t, compacted, func(f *fixture) {
		// Each producer's last batch stays. All that hold "stale" are emptied.
		for id, record := range []string{"stale=1", "stale=2", "a=1", "stale=3", "b=1", "stale=4", "stale=5", "c=1", "stale=6"} {
			f.add(sender{id: int64(id + 1)}.batch(record))
		}
		f.roll()
		f.put("stale=7")
		f.reconfigure(func(c *config.Topic) { c.SegmentBytes = 100 }) // So that the segments are not merged.
		f.clean()
		same(f.t, "a follower's answers", f.answers(ToEnd), "[[0 0 1 0 1 0 0 1 0] [1]]")
		for _, limit := range []Limit{ToHighWatermark, ToLastStable} {
			same(f.t, "a consumer's answers", f.answers(limit), "[[1 0 1 0] [1 0] [1]]")
			_, batches := f.read(8, ReadOptions{Limit: limit, MaxBytes: math.MaxInt32})
			same(f.t, "the first offset for a read from a segment's emptied end", batches[0].BaseOffset(), 9)
		}
	})
}

func TestAnEmptiedBatchTakesConsumersToTheEndOfTheLog(t *testing.T) {
	bubble(t, compacted, func(f *fixture) {
		f.add(sender{id: 1}.batch("a=1"))
		f.put("a=")
		f.log.AllowRemovalBelow(math.MaxInt64)
		f.clean()
		f.pass(3 * time.Hour)
		same(f.t, "a follower's answers", f.answers(ToEnd), "[[0 0]]")
		same(f.t, "a consumer's answers", f.answers(ToHighWatermark), "[[0]]")
	})
}
