package shard

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard/shardtest"
	"github.com/klamm-broker/klamm/wire"
)

func TestRepliesFollowTheHighWatermark(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.log.SetFaults(shardtest.Faults{HoldCommits: true})
		first, read, second := r.write("a"), r.write(), r.write("b")
		r.wantWaiting(first, read, second)
		if n := len(r.log.Batches()); n != 2 {
			t.Errorf("%d batches appended while the first commits, want 2", n)
		}
		r.log.Commit(1)
		r.want(first, "a")
		r.want(read, "a")
		r.wantWaiting(second)
		r.log.Commit(2)
		r.want(second, "a b")
		r.want(r.write(), "a b")
	})
}

func TestMailSharesBatchesButAWriteIsNeverSplit(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		// Each record takes 9 bytes, so five fit.
		r.log.SetFaults(shardtest.Faults{MaxBatchBytes: wire.BatchHeaderSize + 5*9})
		release := r.busy()
		r.write("a", "b")
		r.write("c", "d")
		r.write("e", "f")
		tooLarge := r.write("1", "2", "3", "4", "5", "6")
		last := r.write("g", "h", "i")
		release()
		r.wantError(kerr.UnknownServerError, tooLarge)
		r.want(last, "a b c d e f g h i")
		var counts []int32
		for _, b := range r.log.Batches() {
			counts = append(counts, b.RecordCount())
		}
		if !slices.Equal(counts, []int32{4, 5}) || r.log.Replays() != 1 {
			t.Errorf("batches of %v records and %d replays, want [4 5] and 1", counts, r.log.Replays())
		}
	})
}

func TestEncodedSizeIsExact(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var builder wire.BatchBuilder
	for i := range 300 {
		r := Record{Key: make([]byte, random.IntN(130))}
		if i%3 > 0 {
			r.Value = make([]byte, random.IntN(9000))
		}
		want := builder.Size() + encodedSize([]Record{r}, builder.Len())
		builder.Add(1, r.Key, r.Value)
		if builder.Size() != want {
			t.Fatalf("record %d: the batch has %d bytes, predicted %d", i, builder.Size(), want)
		}
	}
}

func TestFailedAppendFailsAllWaitersAndReplays(t *testing.T) {
	for cause, want := range map[error]error{
		kerr.NotEnoughReplicas:     kerr.CoordinatorNotAvailable,
		kerr.MessageTooLarge:       kerr.CoordinatorNotAvailable,
		kerr.NotLeaderForPartition: kerr.NotCoordinator,
		kerr.KafkaStorageError:     kerr.NotCoordinator,
	} {
		run(t, func(t *testing.T, r *rig) {
			r.want(r.write("a"), "a")
			parked := r.park()
			r.log.SetFaults(shardtest.Faults{Append: cause})
			release := r.busy()
			write, read := r.write("lost"), r.write()
			release()
			r.wantError(want, write, read, parked)
			r.log.SetFaults(shardtest.Faults{})
			r.want(r.write("b"), "a b")
		})
	}
}

func TestAfterAFailedCommitReadsWaitForTheReplayedTail(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.log.SetFaults(shardtest.Faults{HoldCommits: true})
		r.wantError(kerr.CoordinatorNotAvailable, r.park(), r.write("a"), r.write())
		read := r.write()
		r.wantWaiting(read)
		r.log.Commit(1)
		r.want(read, "a")
	})
}

func TestRequestsWaitForALoadWithinABound(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.log.SetFaults(shardtest.Faults{ReplayDelay: timeout + time.Second})
		r.apply(leader(0, self, 1))
		start := time.Now()
		r.wantError(kerr.CoordinatorLoadInProgress, r.write("refused"))
		if waited := time.Since(start); waited != timeout {
			t.Errorf("waited %v, want %v", waited, timeout)
		}
		r.want(r.write("a"), "a")
	})
}

func TestFailingLoadIsRetriedEverMoreSlowly(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.log.SetFaults(shardtest.Faults{Replay: errors.New("damaged")})
		r.apply(leader(0, self, 1))
		for range 600 {
			r.wantError(kerr.CoordinatorNotAvailable, r.write("refused"))
			time.Sleep(100 * time.Millisecond)
		}
		if n := r.log.Replays(); n > 20 {
			t.Errorf("%d replays in a minute", n)
		}
		r.log.SetFaults(shardtest.Faults{})
		time.Sleep(maxLoadBackoff)
		r.want(r.write("a"), "a")
	})
}

func TestBacklogIsBounded(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		release := r.busy()
		var last *Reply[string]
		for range maxBacklog {
			last = r.write()
		}
		r.wantError(kerr.CoordinatorLoadInProgress, r.write("refused"))
		r.apply(metadata.TopicRecord{Name: "brief", ID: [16]byte{2}})
		r.apply(metadata.RemoveTopicRecord{ID: [16]byte{2}})
		release()
		r.want(last, "")
		r.want(r.call(func(j *journal, _ *Step) (string, error) { return fmt.Sprint(j.sweeps), nil }), "1")
	})
}

func TestTimers(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		start := time.Now()
		parked := Park(r.set.For(""), func(j *journal, s *Step, reply *Reply[string]) {
			writing := func(value string) *Timer {
				return NewTimer(func(s *Step) { _, _ = j.write(s, value+"@"+s.Now().Sub(start).String()) })
			}
			moved, stopped := writing("moved"), writing("stopped")
			s.Start(moved, time.Second)
			s.Start(stopped, time.Second)
			s.Start(writing("plain"), 2*time.Second)
			s.Start(moved, 3*time.Second)
			s.Stop(stopped)
			s.Start(NewTimer(func(s *Step) { reply.Send(s, strings.Join(j.values, " ")) }), time.Minute)
		})
		r.want(parked, "plain@2s moved@3s")
	})
}

func TestTimersGoWithTheirMachine(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.call(func(j *journal, s *Step) (string, error) {
			s.Start(NewTimer(func(s *Step) { _, _ = j.write(s, "late") }), time.Second)
			return "", nil
		})
		r.log.SetFaults(shardtest.Faults{Append: kerr.NotEnoughReplicas})
		r.wantError(kerr.CoordinatorNotAvailable, r.write("lost"))
		r.log.SetFaults(shardtest.Faults{})
		time.Sleep(time.Minute)
		if n := len(r.log.Batches()); n != 0 {
			t.Errorf("a discarded machine wrote %d batches", n)
		}
	})
}

func TestPanicCostsOnlyTheMachine(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.want(r.write("a"), "a")
		release := r.busy()
		before := r.write("lost")
		culprit := r.call(func(*journal, *Step) (string, error) { panic("bug") })
		after := r.write("never run")
		release()
		r.wantError(kerr.UnknownServerError, culprit)
		r.wantError(kerr.CoordinatorNotAvailable, before, after)
		r.want(r.write(), "a")
	})
}

func TestCancelledWaitKeepsTheEffect(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		release := r.busy()
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := r.write("a").Wait(ctx); !errors.Is(err, kerr.CoordinatorNotAvailable) {
			t.Errorf("got %v", err)
		}
		release()
		r.want(r.write(), "a")
	})
}

func TestProducersBatchesStayInOrderAndAreReplayed(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		writeBatch := func(b wire.Batch) *Reply[string] {
			return r.call(func(_ *journal, s *Step) (string, error) { return "", s.WriteBatch(b) })
		}
		var builder wire.BatchBuilder
		builder.SetProducer(7, 0, 0, true)
		builder.Add(1, []byte("k"), []byte("t"))
		marker := wire.NewMarkerBatch(7, 0, wire.Marker{Commit: true}, 1)

		release := r.busy()
		r.write("a")
		writeBatch(builder.Build())
		r.write("b")
		last := writeBatch(marker)
		release()
		r.want(last, "")

		parked := r.park()
		r.log.SetFaults(shardtest.Faults{Append: kerr.InvalidProducerEpoch})
		r.wantError(kerr.InvalidProducerEpoch, writeBatch(marker))
		r.wantWaiting(parked)
		r.log.SetFaults(shardtest.Faults{Append: kerr.KafkaStorageError})
		r.wantError(kerr.NotCoordinator, writeBatch(marker), parked)
		r.want(r.write(), "a t@7 b marker@7")
	})
}

func TestAnswersAreNeverUndoneByFaults(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		var clients sync.WaitGroup
		seen := make([][]string, 8)
		for c := range seen {
			clients.Go(func() {
				for i := range 60 {
					if journal, err := r.write(string(rune('A'+c)) + string(rune('0'+i))).Wait(t.Context()); err == nil {
						seen[c] = append(seen[c], journal)
					}
					time.Sleep(time.Duration(c+1) * 100 * time.Millisecond)
				}
			})
		}
		random := rand.New(rand.NewPCG(3, 4))
		faults := []shardtest.Faults{{}, {HoldCommits: true}, {Append: kerr.NotEnoughReplicas}, {ReplayDelay: time.Second}}
		for epoch := range int32(100) {
			r.log.SetFaults(faults[random.IntN(len(faults))])
			if random.IntN(10) == 0 {
				synctest.Wait() // the test log would not fence an append of the old epoch
				r.apply(leader(0, self, epoch+1))
			}
			time.Sleep(time.Duration(random.IntN(500)) * time.Millisecond)
			r.log.Commit(random.IntN(len(r.log.Batches()) + 1))
		}
		r.log.SetFaults(shardtest.Faults{})
		clients.Wait()
		time.Sleep(time.Minute)
		r.apply(leader(0, self, 1000))
		synctest.Wait()
		final, err := r.write().Wait(t.Context())
		answers := slices.Concat(seen...)
		if err != nil || len(answers) < 100 {
			t.Fatalf("%d answers, then %v", len(answers), err)
		}
		for _, journal := range answers {
			if !strings.HasPrefix(final, journal) {
				t.Fatalf("a client saw %q, but the log holds %q", journal, final)
			}
		}
	})
}
