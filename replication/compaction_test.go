package replication_test

import (
	"slices"
	"testing"
	"time"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/wire"
)

func keyed(key string, value []byte) wire.Batch {
	var b wire.BatchBuilder
	b.Add(time.Now().UnixMilli(), []byte(key), value)
	return b.Build()
}

func (tp *topic) holdsKey(id int32, key string) (held bool) {
	tp.t.Helper()
	must.OK(tp.t, tp.log(id).Scan(0, func(b wire.Batch) error {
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

func TestASoleReplicaThatNobodyUsesAfterACrashIsStillTidied(t *testing.T) {
	withCluster(t, 1, nil, func(t *testing.T, c *cluster) {
		expiring, compacted := c.create("expiring", settings{"retention.ms": "1000"}, 1), eagerCompaction()
		compacted["segment.ms"], compacted["max.compaction.lag.ms"] = "600000", "1000"
		compacting := c.create("compacting", compacted, 1)
		expiring.produce("old")
		compacting.produce("old", "new")
		c.brokers[1].kill()
		c.brokers[1].start()
		pass(time.Minute)
		wantValues(t, expiring.held(1))
		wantValues(t, compacting.held(1), "new")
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

// transact writes a transaction's only record, and returns what ends it.
func (tp *topic) transact(producerID int64, value string) (end func(commit bool)) {
	tp.t.Helper()
	var b wire.BatchBuilder
	b.SetProducer(producerID, 0, 0, true)
	b.Add(time.Now().UnixMilli(), []byte(value), []byte(value))
	tp.send(1, b.Build()).want(nil)
	return func(commit bool) {
		tp.t.Helper()
		leadership, err := tp.brokers[1].manager.Leadership(tp.id, tp.state().LeaderEpoch)
		must.OK(tp.t, err)
		must.OK(tp.t, leadership.Append(wire.NewMarkerBatch(producerID, 1, wire.Marker{Commit: commit}, time.Now().UnixMilli())))
		tp.produce("filler") // or the marker would stay as its segment's last batch
	}
}

func (tp *topic) markers(id int32) (n int) {
	tp.t.Helper()
	must.OK(tp.t, tp.log(id).Scan(0, func(b wire.Batch) error {
		if b.IsControl() {
			n++
		}
		return nil
	}))
	return n
}

func TestAMarkerStaysUntilEveryReplicaHasCompactedPastIt(t *testing.T) {
	// Producers that have expired no longer keep their last batches.
	forgetful := settings{"producer.id.expiration.ms": "1000", "producer.id.expiration.check.interval.ms": "1000"}
	withCluster(t, 3, forgetful, func(t *testing.T, c *cluster) {
		tp := c.create("t", eagerCompaction(), 1, 2, 3)
		tp.produce("filler") // or the aborted batch would stay as its epoch's first, and its marker with it
		endAborted, endCommitted := tp.transact(7, "aborted"), tp.transact(8, "committed")
		c.brokers[3].stop()
		endAborted(false)
		endCommitted(true)
		tp.churn()
		for _, id := range []int32{1, 2} {
			wantEqual(t, "whether the aborted record is kept", tp.holdsKey(id, "aborted"), false)
			wantEqual(t, "the number of markers while a replica is away", tp.markers(id), 2)
		}

		c.brokers[3].start()
		pass(time.Second)
		tp.elect(3)
		bounds := tp.bounds(3)
		wantEqual(t, "the last stable offset", bounds.LastStable, bounds.End)
		readCommitted := consumer()
		readCommitted.ReadCommitted = true
		if got := tp.fetch(3, readCommitted, tp.at(0)); !slices.Equal(got.Aborted, []wire.AbortedTransaction{{ProducerID: 7, FirstOffset: 1}}) {
			t.Fatalf("the replica that was away serves %q with the aborted transactions %v", got.values, got.Aborted)
		}

		tp.churn()
		for id := range c.brokers {
			wantEqual(t, "whether the aborted record is kept", tp.holdsKey(id, "aborted"), false)
			wantEqual(t, "whether the committed record is kept", tp.holdsKey(id, "committed"), true)
			wantEqual(t, "the number of markers in the end", tp.markers(id), 1)
		}
	})
}

func TestAReplicaThatWasMovedAwayAndBackUnawaresBringsBackNoDeletedKey(t *testing.T) {
	for name, leave := range map[string]func(*broker) (back func()){
		"stopped":                   func(b *broker) func() { b.stop(); return b.start },
		"cut off from the metadata": (*broker).holdImages,
	} {
		t.Run(name, func(t *testing.T) {
			withCluster(t, 3, nil, func(t *testing.T, c *cluster) {
				tp := c.create("t", eagerCompaction(), 1, 2, 3)
				tp.send(1, keyed("deleted", []byte("value"))).want(nil)
				back := leave(c.brokers[3])
				tp.reassign(1, 2)
				tp.send(1, keyed("deleted", nil)).want(nil)
				tp.churn()
				wantEqual(t, "whether the leader keeps the tombstone", tp.holdsKey(1, "deleted"), false)

				c.fence(3)
				tp.reassign(1, 2, 3)
				back()
				c.unfence(3)
				tp.churn()
				tp.wantISR(1, 2, 3)
				wantEqual(t, "whether the deleted key is back", tp.holdsKey(3, "deleted"), false)
			})
		})
	}
}

func TestAReplicaThatCopiesFromLeadersWhoCleanedDifferentlyKeepsNoOpenTransaction(t *testing.T) {
	oneBatchAtATime := settings{"producer.id.expiration.ms": "1000", "producer.id.expiration.check.interval.ms": "1000", "replica.fetch.max.bytes": "1"}
	withCluster(t, 3, oneBatchAtATime, func(t *testing.T, c *cluster) {
		tp := c.create("t", eagerCompaction(), 1, 2, 3)
		tp.produce("filler")
		tp.transact(7, "replaced")(true)
		tp.elect(2)
		tp.churn()
		c.brokers[1].stop()
		tp.send(2, keyed("replaced", []byte("replacement"))).want(nil)
		tp.churn()
		c.brokers[3].wipe()
		c.brokers[1].start()
		pass(time.Second)
		tp.elect(1)
		wantEqual(t, "the markers on brokers 1 and 2", [2]int{tp.markers(1), tp.markers(2)}, [2]int{1, 0})

		ask := c.network.hold(link{3, 1})
		c.brokers[3].start()
		for !tp.holdsKey(3, "replaced") {
			answer := c.network.hold(link{1, 3})
			ask()
			ask = c.network.hold(link{3, 1})
			answer()
		}
		wantEqual(t, "the markers copied from broker 1", tp.markers(3), 0)
		tp.elect(2)
		pass(time.Second)
		tp.elect(3)
		bounds := tp.bounds(3)
		wantEqual(t, "the last stable offset", bounds.LastStable, bounds.End)
		wantValues(t, tp.held(3), tp.held(2)...)
	})
}
