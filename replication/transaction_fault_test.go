package replication_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/wire"
)

// writeInTransaction appends a value at the leader, without waiting for its commit.
func (tp *topic) writeInTransaction(producerID int64, epoch int16, sequence int32, value string) error {
	var b wire.BatchBuilder
	b.SetProducer(producerID, epoch, sequence, true)
	b.Add(time.Now().UnixMilli(), nil, []byte(value))
	g, err := tp.on(tp.state().Leader).Guard(producerID, epoch)
	if err == nil {
		_, err = g.Append(b.Build(), true)
	}
	return err
}

// endTransaction does the same with the marker of a transaction in that epoch.
func (tp *topic) endTransaction(producerID int64, epoch int16, commit bool) error {
	marker := wire.NewMarkerBatch(producerID, epoch+1, wire.Marker{Commit: commit}, time.Now().UnixMilli())
	_, err := tp.on(tp.state().Leader).AppendMarker(marker, true)
	return err
}

// readCommitted returns what a consumer keeps of a broker's log, fetched batch by batch.
func (tp *topic) readCommitted(id int32) (values []string) {
	tp.t.Helper()
	o := consumer()
	o.ReadCommitted, o.MaxBytes = true, 1
	stable := tp.bounds(id).LastStable
	must.OK(tp.t, tp.log(id).Scan(0, func(b wire.Batch) error {
		if b.IsControl() {
			return nil
		}
		got := tp.fetch(id, o, tp.at(b.BaseOffset()))
		wantEqual(tp.t, "whether the batch is served", len(got.values) > 0, b.BaseOffset() < stable)
		if !slices.ContainsFunc(got.Aborted, func(a wire.AbortedTransaction) bool { return a.ProducerID == b.ProducerID() }) {
			values = append(values, got.values...)
		}
		return got.err
	}))
	return values
}

func TestKilledLeadersExposeNoAbortedRecordAndLoseNoCommittedOne(t *testing.T) {
	for seed := range uint64(4) {
		withCluster(t, 3, nil, func(t *testing.T, c *cluster) {
			segmentPerBatch := settings{"min.insync.replicas": "2", "segment.ms": "1"}
			tp, random := c.create("t", segmentPerBatch, 1, 2, 3), rand.New(rand.NewPCG(seed, 0))
			// Some writes reach the old leader alone before it dies, and some reach all.
			withFailover := func(write func() error, visible []string) {
				leader := c.brokers[tp.state().Leader]
				thaw := settle
				if random.IntN(2) == 0 {
					thaw = c.freeze(leader.id)
				}
				must.OK(t, write())
				settle()
				wantNoOthers(t, tp.readCommitted(leader.id), visible)
				[]func(){leader.kill, leader.cutPower}[random.IntN(2)]()
				thaw()
				wantNoOthers(t, tp.readCommitted(tp.state().Leader), visible)
				must.OK(t, write())
				leader.start()
				pass(time.Second)
			}
			var committed []string
			for epoch := range int16(4) {
				commit, values := random.IntN(2) == 0, []string{fmt.Sprint(epoch, "a"), fmt.Sprint(epoch, "b")}
				for sequence, value := range values {
					withFailover(func() error { return tp.writeInTransaction(transactor, epoch, int32(sequence), value) }, committed)
				}
				if commit {
					committed = append(committed, values...)
				}
				withFailover(func() error { return tp.endTransaction(transactor, epoch, commit) }, committed)
				for id := range c.brokers {
					wantValues(t, tp.readCommitted(id), committed...)
				}
			}
		})
	}
}

func wantNoOthers(t *testing.T, got, allowed []string) {
	t.Helper()
	wantValues(t, got, allowed[:min(len(got), len(allowed))]...)
}

func TestTransactionsStayWholeWhicheverWriteFindsTheDiskFull(t *testing.T) {
	for n, reached := 1, true; reached; n++ {
		withCluster(t, 1, nil, func(t *testing.T, c *cluster) {
			tp, disk := c.create("t", settings{"segment.ms": "1"}, 1), c.brokers[1].fs
			before := disk.Changes()
			disk.FailAt(n, syscall.ENOSPC)
			for _, write := range []func() error{
				func() error { return tp.writeInTransaction(7, 0, 0, "aborted") },
				func() error { return tp.writeInTransaction(8, 0, 0, "committed") },
				func() error { return tp.endTransaction(7, 0, false) },
				func() error { return tp.endTransaction(8, 0, true) },
			} {
				err := write()
				if err != nil {
					wantError(t, err, kerr.KafkaStorageError)
				}
				// A failed sync, even in the background, takes the folder offline.
				if settle(); err != nil || tp.state().Leader != 1 {
					wantNoOthers(t, tp.readCommittedAfterAKill(), []string{"committed"})
				}
				if err != nil {
					must.OK(t, write())
				}
			}
			reached = disk.Changes()-before >= n
			wantValues(t, tp.readCommittedAfterAKill(), "committed")
			wantEqual(t, "the last stable offset", tp.bounds(1).LastStable, tp.bounds(1).End)
		})
	}
}

func (tp *topic) readCommittedAfterAKill() []string {
	tp.brokers[1].kill()
	tp.brokers[1].start()
	return tp.readCommitted(1)
}
