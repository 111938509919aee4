package txn

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard/shardtest"
)

func TestALateEndTxnLeavesTheNextTransactionAlone(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		first := r.open("t", 0)
		second := r.end("t", first, true)
		wantError(t, r.add("t", second, 0), nil)
		r.takeMarkers()
		for _, commit := range []bool{true, false} {
			_, err := r.tryEnd(5, "t", first, commit)
			wantError(t, err, kerr.ProducerFenced)
		}
		wantEqual(t, r.takeMarkers(), nil)
		r.wantStatus("t", ongoing)
	})
}

func TestAFencedProducerChangesNothing(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		zombie := r.init("t")
		current := r.open("t", 0)
		for _, version := range []int16{4, 5} {
			records := len(r.log.Batches())
			_, err := r.tryInit("t", zombie)
			wantError(t, err, kerr.ProducerFenced)
			wantError(t, r.add("t", zombie, 1), kerr.ProducerFenced)
			_, err = r.tryEnd(version, "t", zombie, true)
			wantError(t, err, kerr.ProducerFenced)
			wantEqual(t, len(r.log.Batches()), records)

			// Nor can it take its successor's commit for its own.
			_, err = r.tryEnd(4, "t", current, true)
			wantError(t, err, nil)
			r.wantStatus("t", completeCommit)
		}
	})
}

func TestALostAnswerCanBeAskedForAgainAfterAFailover(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		p := r.init("t")
		for range 2 {
			got, err := r.tryInit("t", p)
			wantError(t, err, nil)
			wantEqual(t, got, Producer{p.ID, 1})
			r.failOver()
		}
		p.Epoch = 1
		wantError(t, r.add("t", p, 0), nil)
		for range 2 {
			wantEqual(t, r.end("t", p, true), Producer{p.ID, 2})
			r.failOver()
		}
		wantEqual(t, len(r.takeMarkers()), 1)
	})
}

func openAt(p Producer, startedAt time.Time) state {
	s := unknown()
	s.Producer, s.status, s.partitions = p, ongoing, []Partition{{"orders", 0}}
	s.timeout, s.startedAt, s.updatedAt = int32(timeout.Milliseconds()), startedAt.UnixMilli(), startedAt.UnixMilli()
	return s
}

func TestEpochsRunOutIntoANewProducerID(t *testing.T) {
	endings := map[string]func(*rig, Producer) (Producer, error){
		"commit":             func(r *rig, p Producer) (Producer, error) { return r.tryEnd(5, "t", p, true) },
		"abort":              func(r *rig, p Producer) (Producer, error) { return r.tryEnd(5, "t", p, false) },
		"init":               func(r *rig, p Producer) (Producer, error) { return r.tryInit("t", p) },
		"timeout then abort": func(r *rig, p Producer) (Producer, error) { pass(timeout); return r.tryEnd(5, "t", p, false) },
		"timeout then init":  func(r *rig, p Producer) (Producer, error) { pass(timeout); return r.tryInit("t", p) },
	}
	const oldID = 1000
	for name, end := range endings {
		for epoch, want := range map[int16]Producer{lastEpoch - 1: {oldID, lastEpoch}, lastEpoch: {1, 0}} {
			t.Run(fmt.Sprint(name, " at ", epoch), func(t *testing.T) {
				run(t, func(t *testing.T, r *rig) {
					p := Producer{oldID, epoch}
					r.plant("t", openAt(p, time.Now()))
					for try := range 3 { // The answer is lost, and lost again with its coordinator.
						got, err := end(r, p)
						wantError(t, err, nil)
						wantEqual(t, got, want)
						if try == 1 {
							r.failOver()
						}
					}
					wantEqual(t, r.takeMarkers(), []mark{{1, 0, Producer{oldID, epoch + 1}, name == "commit", 1}})
					wantError(t, r.add("t", want, 0), nil)
					r.end("t", want, true)
					r.wantStatus("t", completeCommit)
				})
			})
		}
	}
}

func TestTheLastEpochCanBeFencedAtEveryLevel(t *testing.T) {
	for level := range int16(3) {
		run(t, func(t *testing.T, r *rig) {
			r.apply(metadata.FeatureRecord{Name: metadata.TransactionVersion, Level: level})
			r.plant("t", openAt(Producer{1000, lastEpoch}, time.Now()))
			pass(timeout)
			fenced := Producer{1000, fencingEpoch}
			wantEqual(t, r.takeMarkers(), []mark{{1, 0, fenced, false, 1}})
			wantError(t, r.add("t", fenced, 0), kerr.ProducerFenced)
			r.failOver()
			wantEqual(t, r.init("t"), Producer{1, 0})
		})
	}
}

func TestATimeoutRunsFromTheFirstPartitionAndAcrossAFailover(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		p := r.open("t", 0)
		pass(timeout / 3)
		wantError(t, r.add("t", p, 1), nil)
		pass(timeout / 3)
		r.failOver()
		pass(timeout/3 - time.Millisecond)
		r.wantStatus("t", ongoing)
		pass(time.Millisecond)
		r.wantStatus("t", completeAbort)
	})
}

func TestATimeoutSurvivesAFailedWrite(t *testing.T) {
	for _, fault := range []shardtest.Faults{{Append: kerr.NotEnoughReplicas}, {MaxBatchBytes: 70}} {
		run(t, func(t *testing.T, r *rig) {
			r.open("t", 0)
			r.log.SetFaults(fault)
			pass(2 * timeout)
			wantEqual(t, r.takeMarkers(), nil)
			r.log.SetFaults(shardtest.Faults{})
			pass(rewriteDelay)
			r.wantStatus("t", completeAbort)
		})
	}
}

// A stored time far from now is what a step of the clock leaves behind.
func TestATransactionCommitsOrTimesOutWhicheverWayTheClockStepped(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		const step = 1000 * time.Hour
		p := Producer{1000, 0}
		r.plant("forward", openAt(p, time.Now().Add(-step)))
		r.wantStatus("forward", completeAbort)

		r.plant("back", openAt(p, time.Now().Add(step)))
		r.plant("back, committed", openAt(p, time.Now().Add(step)))
		wantError(t, r.add("back, committed", p, 1), nil)
		r.end("back, committed", p, true)
		r.wantStatus("back, committed", completeCommit)
		r.wantStatus("back", ongoing)
		pass(timeout)
		r.wantStatus("back", completeAbort)
	})
}

func TestOnlyAnIdleIDExpires(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.refuse(2, kerr.NotEnoughReplicas)
		idle := r.init("idle")
		r.apply(led(ordersID, 1, metadata.NoLeader, 1))
		r.end("stuck", r.open("stuck", 1), true)
		pass(expiration - time.Millisecond)
		r.wantStatus("idle", empty)
		pass(time.Millisecond)
		for range 2 {
			wantError(t, r.add("idle", idle, 0), kerr.InvalidProducerIDMapping)
			r.wantStatus("stuck", prepareCommit)
			r.failOver()
		}
	})
}

func TestATransactionThatCouldBeOpenedCanBeDecided(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		const limit = 1000
		r.log.SetFaults(shardtest.Faults{MaxBatchBytes: limit})
		for length := limit - 2*decisionBytes; ; length++ {
			id := strings.Repeat("x", length)
			s := openAt(Producer{1000, lastEpoch}, time.Now())
			s.status, s.partitions = empty, nil
			r.plant(id, s)
			if err := r.add(id, s.Producer, 0); err != nil {
				wantError(t, err, kerr.UnknownServerError)
				r.wantStatus(id, empty)
				return
			}
			r.end(id, s.Producer, true)
			r.wantStatus(id, completeCommit)
		}
	})
}
