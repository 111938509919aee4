package replication_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/log"
	"github.com/klamm-broker/klamm/wire"
)

func TestASoleReplicaCommitsAtOnceWhateverTheMinimum(t *testing.T) {
	withCluster(t, 1, nil, func(t *testing.T, c *cluster) {
		p := c.create("t", settings{"min.insync.replicas": "2"}, 1).on(1)
		for _, want := range []int64{0, 3} {
			appended, err := p.Append(batchOf("a", "b", "c"), true)
			must.OK(t, err)
			if appended.BaseOffset != want || appended.LogStartOffset != 0 || !appended.Committed {
				t.Fatalf("got %+v, want it committed at %d", appended, want)
			}
		}
	})
}

func TestASoleReplicaShowsItsWholeLogAfterACrash(t *testing.T) {
	withCluster(t, 1, nil, func(t *testing.T, c *cluster) {
		tp := c.create("t", nil, 1)
		tp.produce("a", "b")
		c.brokers[1].kill()
		c.brokers[1].start()
		wantValues(t, tp.consume(1, 0).values, "a", "b")
		latest, err := tp.latest(1)
		must.OK(t, err)
		wantEqual(t, "the latest offset", latest, 2)
	})
}

func TestAProduceWaitsForEveryInSyncReplica(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		thaw := tp.freeze(3)
		sent := tp.send(1, batchOf("a"))
		sent.want(errWaiting)
		wantValues(t, tp.consume(1, 0).values)
		thaw()
		sent.want(nil)
		tp.wantEverywhere("a")
	})
}

func TestAWaitTimesOutAloneAndOnlyOnce(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		thaw := tp.freeze(3)
		patient, hasty := tp.send(1, batchOf("a")), newOutcome(t)
		appended, err := tp.on(1).Append(batchOf("b"), true)
		must.OK(t, err)
		tp.on(1).AwaitCommit(appended, time.Second, hasty.done)
		pass(time.Second)
		hasty.want(kerr.RequestTimedOut)
		patient.want(errWaiting)
		thaw()
		patient.want(nil)
		pass(produceTimeout)
	})
}

func TestTooFewReplicasRefuseOrFailAProduce(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		thaw := tp.freeze(2, 3)
		sent := tp.send(1, batchOf("a"))
		pass(2 * maxLag)
		tp.wantISR(1)
		sent.want(kerr.NotEnoughReplicasAfterAppend)
		tp.send(1, batchOf("refused")).want(kerr.NotEnoughReplicas)

		tp.write(1, "b")
		wantEqual(t, "the high watermark", tp.bounds(1).HighWatermark, 0)
		thaw()
		tp.wantEverywhere("a", "b")
	})
}

func TestALowerMinimumCommitsWhatWasHeldBack(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		tp.brokers[2].stop()
		tp.brokers[3].stop()
		tp.write(1, "a")
		wantValues(t, tp.consume(1, 0).values)
		tp.configure(kmsg.ConfigResourceTypeTopic, tp.name, settings{"min.insync.replicas": "1"})
		wantValues(t, tp.consume(1, 0).values, "a")
	})
}

func TestOnlyTheLeaderTakesAProduce(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		tp.send(2, batchOf("a")).want(kerr.NotLeaderForPartition)
		_, err := tp.on(2).LeaderConfig()
		wantError(t, err, kerr.NotLeaderForPartition)
		_, err = tp.brokers[4].manager.Partition(tp.id)
		wantError(t, err, kerr.NotLeaderForPartition)
	})
}

func TestANewLeaderKnowsTheLastFiveBatchesOfAProducer(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		for _, leader := range []int32{1, 2} {
			tp.elect(leader)
			for sequence := range int32(5) {
				sent := tp.send(leader, idempotent(sequence, fmt.Sprint(sequence)))
				sent.want(nil)
				wantEqual(t, "the offset", sent.offset, int64(sequence))
			}
		}
		tp.wantEverywhere("0", "1", "2", "3", "4")
	})
}

func TestADuplicateIsAcknowledgedOnlyWithItsOriginal(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		tp.send(1, idempotent(0, "a")).want(nil)
		thaw := tp.freeze(2, 3)
		original, later := tp.send(1, idempotent(1, "b")), tp.send(1, idempotent(2, "c"))
		duplicate := tp.send(1, idempotent(1, "b"))
		duplicate.want(errWaiting)
		tp.send(1, idempotent(0, "a")).want(nil)

		tp.fetch(1, tp.asFollower(2), tp.at(2))
		tp.fetch(1, tp.asFollower(3), tp.at(2))
		original.want(nil)
		duplicate.want(nil)
		later.want(errWaiting)
		thaw()
		tp.wantEverywhere("a", "b", "c")
	})
}

func TestATruncatedRecordIsNeverAcknowledged(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		thaw := tp.network.hold(link{1, 2}, link{1, 3})
		parked := tp.send(1, batchOf("lost"))
		late, err := tp.on(1).Append(batchOf("lost too"), true)
		must.OK(t, err)
		tp.elect(2)
		parked.want(kerr.NotLeaderForPartition)
		thaw()
		tp.produce("a", "b", "c")
		tp.elect(1)

		outcome := newOutcome(t)
		tp.on(1).AwaitCommit(late, time.Minute, outcome.done)
		outcome.want(kerr.NotLeaderForPartition)
		tp.wantEverywhere("a", "b", "c")
	})
}

func TestAProduceOutlastsANewEpochOfTheSameLeader(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		epoch := tp.state().LeaderEpoch
		thaw := tp.freeze(2, 3)
		sent := tp.send(1, batchOf("a"))
		release := tp.brokers[1].holdImages()
		tp.elect(2)
		tp.elect(1)
		release()
		wantEqual(t, "the leader epoch", tp.state().LeaderEpoch, epoch+2)
		sent.want(errWaiting)
		thaw()
		sent.want(nil)
		tp.wantEverywhere("a")
	})
}

func TestDeletionAndShutdownFailAWaitingProduce(t *testing.T) {
	for name, end := range map[string]func(*topic){
		"deletion": (*topic).delete,
		"shutdown": func(tp *topic) { tp.brokers[1].halt() },
	} {
		t.Run(name, func(t *testing.T) {
			withTopic(t, func(t *testing.T, tp *topic) {
				tp.freeze(2)
				sent := tp.send(1, batchOf("a"))
				end(tp)
				sent.want(kerr.NotLeaderForPartition)
			})
		})
	}
}

func TestALeadershipServesOneEpoch(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		epoch := tp.state().LeaderEpoch
		_, err := tp.brokers[2].manager.Leadership(tp.id, epoch)
		wantError(t, err, kerr.NotLeaderForPartition)
		l, err := tp.brokers[1].manager.Leadership(tp.id, epoch)
		must.OK(t, err)
		tp.produce("a")

		tp.freeze(2, 3)
		must.OK(t, l.Append(batchOf("b")))
		var replayed []string
		replay := func(b wire.Batch) error {
			replayed = append(replayed, valuesOf(t, b)...)
			return nil
		}
		must.OK(t, l.Replay(replay))
		wantValues(t, replayed, "a", "b")
		committed := newOutcome(t)
		l.AwaitCommit(time.Minute, committed.done)
		committed.want(errWaiting)

		release := tp.brokers[1].holdImages()
		tp.elect(2)
		tp.elect(1)
		release()
		committed.want(kerr.NotLeaderForPartition)
		wantError(t, l.Append(batchOf("c")), kerr.NotLeaderForPartition)
		wantError(t, l.Replay(replay), kerr.NotLeaderForPartition)
	})
}

func TestALeadershipWaitsOutASmallISR(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		l, err := tp.brokers[1].manager.Leadership(tp.id, tp.state().LeaderEpoch)
		must.OK(t, err)
		thaw := tp.freeze(2, 3)
		must.OK(t, l.Append(batchOf("a")))
		committed := newOutcome(t)
		l.AwaitCommit(time.Minute, committed.done)
		pass(2 * maxLag)
		wantError(t, l.Append(batchOf("b")), kerr.NotEnoughReplicas)
		committed.want(errWaiting)
		thaw()
		committed.want(nil)
	})
}

func TestASoleReplicaAllocatesNoMoreThanItsLog(t *testing.T) {
	withCluster(t, 1, nil, func(t *testing.T, c *cluster) {
		tp, b := c.create("t", nil, 1), batchOf("a")
		p, l := tp.on(1), tp.log(1)
		tp.produce("first")
		bare := testing.AllocsPerRun(100, func() {
			_, err := l.Append(b, 0, log.FromClient)
			must.OK(t, err)
		})
		whole := testing.AllocsPerRun(100, func() {
			_, err := p.Append(b, true)
			must.OK(t, err)
		})
		if whole > bare {
			t.Errorf("an append allocates %v times, and the log alone %v", whole, bare)
		}
	})
}
