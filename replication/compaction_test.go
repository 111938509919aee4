package replication_test

import (
	"slices"
	"testing"
	"time"

	"github.com/klamm-broker/klamm/wire"
)

func keyed(key string, value []byte) wire.Batch {
	var b wire.BatchBuilder
	b.Add(time.Now().UnixMilli(), []byte(key), value)
	return b.Build()
}

func (tp *topic) holdsKey(id int32, key string) (held bool) {
	tp.t.Helper()
	check(tp.t, tp.log(id).Scan(0, func(b wire.Batch) error {
		for r, err := range b.Records() {
			if err != nil {
				return err
			}
			held = held || string(r.Key) == key
		}
		return nil
	}))
	return held
}

// churn gives the cleaner new segments, and time to pass over them.
func (tp *topic) churn() {
	for range 6 {
		tp.produce("filler")
		pass(20 * time.Second)
	}
}

func eagerCompaction() settings {
	return settings{"cleanup.policy": "compact", "segment.ms": "1000", "delete.retention.ms": "1000", "min.cleanable.dirty.ratio": "0"}
}

func TestASoleReplicaRemovesTombstones(t *testing.T) {
	withCluster(t, 1, nil, func(t *testing.T, c *cluster) {
		tp := c.create("t", eagerCompaction(), 1)
		tp.send(1, keyed("deleted", nil)).want(nil)
		tp.churn()
		wantEqual(t, "whether the tombstone is kept", tp.holdsKey(1, "deleted"), false)
	})
}

func TestATombstoneStaysUntilEveryReplicaHasCompactedPastIt(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *cluster) {
		tp := c.create("t", eagerCompaction(), 1, 2, 3)
		tp.send(1, keyed("deleted", []byte("value"))).want(nil)
		c.brokers[3].stop()
		tp.send(1, keyed("deleted", nil)).want(nil)
		tp.churn()
		for _, id := range []int32{1, 2} {
			if !tp.holdsKey(id, "deleted") || slices.Contains(tp.held(id), "value") {
				t.Fatalf("broker %d holds %q, want the tombstone without its value", id, tp.held(id))
			}
		}

		c.brokers[3].start()
		tp.churn()
		for id := range c.brokers {
			if tp.holdsKey(id, "deleted") {
				t.Errorf("broker %d still holds the key, among %q", id, tp.held(id))
			}
		}
	})
}
