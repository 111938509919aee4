package txn

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard/shardtest"
)

func TestAPartitionJoinsATransactionOnlyOnceThatIsReplicated(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		p := r.init("t")
		r.log.SetFaults(shardtest.Faults{HoldCommits: true})
		added := begin(t, func() error { return r.add("t", p, 1) })
		again := begin(t, func() error { return r.add("t", p, 1) })
		r.log.SetFaults(shardtest.Faults{})
		r.log.Commit(2)
		wantError(t, <-added, nil)
		wantError(t, <-again, nil)

		r.failOver()
		wantError(t, r.add("t", p, 0), nil)
		next := r.end("t", p, true)
		wantEqual(t, r.takeMarkers(), []mark{{1, 0, next, true, 1}, {2, 1, next, true, 1}})
	})
}

func TestNoMarkerIsSentBeforeTheDecisionIsCommitted(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		p := r.open("t", 0)
		r.log.SetFaults(shardtest.Faults{HoldCommits: true})
		ended := begin(t, func() error { _, err := r.tryEnd(5, "t", p, true); return err })
		wantError(t, <-ended, kerr.CoordinatorNotAvailable)
		pass(time.Second) // The decision is in the log, and the shard has read it again.
		wantEqual(t, r.takeMarkers(), nil)

		r.log.SetFaults(shardtest.Faults{})
		r.log.Commit(3)
		wantEqual(t, r.takeMarkers(), []mark{{1, 0, Producer{p.ID, 1}, true, 0}})
		r.wantStatus("t", completeCommit)
	})
}

func TestADecisionCompletesUnchangedWhereverItsCoordinatorStops(t *testing.T) {
	for _, version := range []int16{4, 5} {
		for written := int32(0); written <= 3; written++ {
			commit := written%2 == 0
			t.Run(fmt.Sprintf("v%d after %d markers", version, written), func(t *testing.T) {
				run(t, func(t *testing.T, r *rig) {
					p := r.open("t", 0, 1, 2)
					for broker := written + 1; broker <= 3; broker++ {
						r.refuse(broker, kerr.NotEnoughReplicas)
					}
					r.slowDown(time.Millisecond)
					next, err := r.tryEnd(version, "t", p, commit)
					wantError(t, err, nil)
					r.log.SetFaults(shardtest.Faults{Append: kerr.NotLeaderForPartition})
					pass(time.Millisecond)
					wantEqual(t, len(r.takeMarkers()), int(written))
					r.apply(led(transactionsID, 0, 2, 1))
					pass(time.Second)
					r.takeMarkers()

					r.log.SetFaults(shardtest.Faults{})
					for broker := range int32(3) {
						r.refuse(broker+1, nil)
					}
					pass(time.Second)
					wantEqual(t, r.takeMarkers(), nil) // A former coordinator sends none.
					r.apply(led(transactionsID, 0, self, 2))
					pass(time.Second)
					wantEqual(t, r.takeMarkers(), []mark{{1, 0, next, commit, 2}, {2, 1, next, commit, 2}, {3, 2, next, commit, 2}})
					_, completed := outcome(commit)
					r.wantStatus("t", completed)
				})
			})
		}
	}
}

func TestMarkersFollowTheirPartitions(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		p := r.open("t", 0, 1, 2)
		r.refuse(2, kerr.NotLeaderForPartition)
		r.apply(registered(3, true), led(ordersID, 2, metadata.NoLeader, 1))
		next := r.end("t", p, true)
		pass(time.Hour)
		wantEqual(t, r.takeMarkers(), []mark{{1, 0, next, true, 0}})
		r.wantStatus("t", prepareCommit)

		r.apply(led(ordersID, 1, self, 1))
		wantEqual(t, r.takeMarkers(), []mark{{1, 1, next, true, 0}})
		r.apply(registered(3, false), led(ordersID, 2, 3, 2))
		wantEqual(t, r.takeMarkers(), []mark{{3, 2, next, true, 0}})
		r.wantStatus("t", completeCommit)
	})
}

func TestOnlyALaterProducerEpochOrADeletionExcusesAMarker(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.refuse(1, kerr.InvalidProducerEpoch)
		r.end("superseded", r.open("superseded", 0), false)
		r.wantStatus("superseded", completeAbort)

		r.refuse(1, kerr.TransactionCoordinatorFenced)
		r.end("t", r.open("t", 0), false)
		pass(time.Minute)
		r.wantStatus("t", prepareAbort)
		r.apply(metadata.RemoveTopicRecord{ID: ordersID})
		r.wantStatus("t", completeAbort)
	})
}

func TestMarkersForOneBrokerShareRequests(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		const transactions = 100
		r.slowDown(time.Millisecond)
		for i := range transactions {
			r.end(fmt.Sprint(i), r.open(fmt.Sprint(i), 1), true)
			synctest.Wait()
		}
		pass(2 * time.Millisecond)
		wantEqual(t, len(r.takeMarkers()), transactions)
		wantEqual(t, r.requests, markingConnections+1)
	})
}

func TestTheNextTransactionWaitsForMarkersInsteadOfBeingRefused(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		const delay = 10 * time.Millisecond
		p, start := r.open("t", 1), time.Now()
		r.slowDown(delay)
		next := r.end("t", p, true)
		wantError(t, r.add("t", p, 1), kerr.ProducerFenced)
		wantEqual(t, time.Since(start), 0)
		wantError(t, r.add("t", next, 1), nil)
		wantEqual(t, time.Since(start), delay)

		successor := r.init("t")
		wantEqual(t, time.Since(start), 2*delay)
		wantEqual(t, r.takeMarkers(), []mark{{2, 1, next, true, 0}, {2, 1, Producer{p.ID, 2}, false, 0}})
		wantEqual(t, successor, Producer{p.ID, 3})
	})
}

func TestTheWaitForMarkersIsBounded(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.refuse(2, kerr.NotEnoughReplicas)
		next, start := r.end("t", r.open("t", 1), true), time.Now()
		wantError(t, r.add("t", next, 0), kerr.ConcurrentTransactions)
		wantEqual(t, time.Since(start), markerPatience)
	})
}

func TestAMarkerOfADiscardedMachineLandsBeforeTheNextTransactionBegins(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		p := r.open("t", 1)
		r.slowDown(time.Second)
		_, err := r.tryEnd(4, "t", p, false)
		wantError(t, err, nil)
		synctest.Wait()
		r.slowDown(0)
		r.failOver()
		wantError(t, r.add("t", p, 1), nil)
		wantEqual(t, len(r.takeMarkers()), 2)
	})
}

func TestAnUnreachableCoordinatorConfirmsNothing(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		p := r.init("t")
		for epoch, leader := range []int32{2, metadata.NoLeader} {
			r.apply(led(transactionsID, 0, leader, int32(epoch+1)))
			wantError(t, r.add("t", p, 0), kerr.CoordinatorNotAvailable)
		}
	})
}
