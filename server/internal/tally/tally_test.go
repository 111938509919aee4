package tally

import (
	"testing"
	"time"
)

func TestCountingAllocatesNothing(t *testing.T) {
	var c Counters
	id := [16]byte{1}
	c.topics.Store(id, new(Traffic))
	allocations := testing.AllocsPerRun(100, func() {
		c.Produced(id, 70, 2)
		c.Consumed(id, 70)
		c.Answered(1, time.Millisecond)
		c.Failed(Error{Key: 1, Code: 300})
	})
	if records := c.Topic(id).RecordsIn.Load(); allocations != 0 || records != 202 {
		t.Errorf("%v allocations and %d records, want 0 and 202", allocations, records)
	}
}

func TestABucketIncludesItsBound(t *testing.T) {
	for took, bucket := range map[time.Duration]int{0: 0, LatencyBounds[0]: 0, LatencyBounds[0] + 1: 1, time.Hour: len(LatencyBounds)} {
		var c Counters
		if c.Answered(0, took); c.apis[0].Buckets[bucket].Load() != 1 {
			t.Errorf("%v is not in bucket %d", took, bucket)
		}
	}
}
