package replication_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/replication"
	"github.com/klamm-broker/klamm/wire"
)

func TestARestartedFollowerKeepsRecordsAboveItsHighWatermark(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		thaw := tp.freeze(3)
		sent := tp.send(1, batchOf("a"))
		tp.network.hold(link{1, 2})
		thaw()
		sent.want(nil)
		wantEqual(t, "the follower's high watermark", tp.bounds(2).HighWatermark, 0)

		tp.brokers[3].wipe()
		tp.brokers[2].stop()
		tp.brokers[2].start() // it follows broker 1 for a while, and hears nothing
		tp.brokers[1].kill()
		tp.wantLeader(2)
		tp.brokers[3].start()
		wantValues(t, tp.consume(2, 0).values, "a")
	})
}

func TestReplicasAgreeAfterLeadersAlternateUnheard(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			withTopic(t, func(t *testing.T, tp *topic) {
				random := rand.New(rand.NewPCG(seed, 0))
				tp.produce("first")
				thaw := tp.freeze(1, 2, 3)
				for round := range 8 {
					leader := (tp.state().Leader+random.Int32N(2))%3 + 1
					tp.elect(leader)
					_, _ = tp.latest(leader) // begins the epoch, even if nothing is written
					for range random.IntN(3) {
						tp.write(leader, fmt.Sprint("round ", round))
					}
				}
				want := append(tp.held(tp.state().Leader), "last")
				thaw()
				tp.produce("last")
				tp.wantEverywhere(want...)
			})
		})
	}
}

func TestADivergedFollowerAcknowledgesNothing(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		tp.produce("a")
		oldEpoch := tp.state().LeaderEpoch
		thaw := tp.freeze(1)
		tp.write(1, "tail", "tail", "tail")
		tp.elect(2)
		sent := tp.send(2, batchOf("b"))

		for _, offset := range []int64{2, 4} {
			target := tp.at(offset)
			target.LastFetchedEpoch = oldEpoch
			got := tp.fetch(2, tp.asFollower(1), target)
			must.OK(t, got.err)
			wantEqual(t, "the divergence", *got.Diverging, wire.EpochEnd{Epoch: oldEpoch, EndOffset: 1})
			sent.want(errWaiting)
		}
		thaw()
		sent.want(nil)
		tp.wantEverywhere("a", "b")
	})
}

func TestADivergedFollowerDoesNotTakeTheLeadersHighWatermark(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		tp.produce("a")
		thaw := tp.freeze(1)
		tp.write(1, "tail", "tail")
		tp.fence(1)
		tp.produce("b", "c", "d")

		poll := tp.poll(1, consumer(), tp.at(1))
		thaw()
		wantValues(t, poll.answers()[0].values, "b", "c", "d")
	})
}

func TestCallersMustKnowTheLeaderEpoch(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		tp.elect(2)
		epoch := tp.state().LeaderEpoch
		for claimed, want := range map[int32]error{-1: nil, epoch - 1: kerr.FencedLeaderEpoch, epoch: nil, epoch + 1: kerr.UnknownLeaderEpoch} {
			target := tp.at(0)
			target.CurrentLeaderEpoch = claimed
			wantError(t, tp.fetch(2, consumer(), target).err, want)
			_, err := tp.on(2).ListOffset(replication.OffsetQuery{Timestamp: -1, CurrentLeaderEpoch: claimed, ReplicaID: -1})
			wantError(t, err, want)
			_, err = tp.on(2).EndOfEpoch(claimed, epoch)
			wantError(t, err, want)
		}

		tp.freeze(3)
		sent := tp.send(2, batchOf("a"))
		stale := tp.at(1)
		stale.CurrentLeaderEpoch = epoch - 1
		wantError(t, tp.fetch(2, tp.asFollower(3), stale).err, kerr.FencedLeaderEpoch)
		sent.want(errWaiting)
	})
}

func TestAConsumerLearnsOfAnUncleanElection(t *testing.T) {
	withCluster(t, 2, nil, func(t *testing.T, c *cluster) {
		tp := c.create("t", nil, 1, 2)
		oldEpoch := tp.state().LeaderEpoch
		tp.produce("a")
		c.brokers[2].stop()
		tp.produce("lost", "lost")
		c.brokers[1].stop()
		c.brokers[2].start()
		tp.electUncleanly()
		tp.produce("b", "c", "d")

		want := wire.EpochEnd{Epoch: oldEpoch, EndOffset: 1}
		target := tp.at(3)
		target.LastFetchedEpoch = oldEpoch
		got := tp.fetch(2, consumer(), target)
		wantValues(t, got.values)
		wantEqual(t, "the divergence", *got.Diverging, want)
		end, err := tp.on(2).EndOfEpoch(-1, oldEpoch)
		must.OK(t, err)
		wantEqual(t, "the old epoch's end", end, want)

		c.brokers[1].start()
		tp.wantEverywhere("a", "b", "c", "d")
	})
}

func TestTheLatestOffsetNeverFallsAcrossAnElection(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		thaw := tp.freeze(3)
		sent := tp.send(1, batchOf("a"))
		release := tp.network.hold(link{1, 2})
		thaw()
		sent.want(nil)

		thaw = tp.freeze(3)
		tp.elect(2)
		release()
		_, err := tp.latest(2)
		wantError(t, err, kerr.OffsetNotAvailable)
		_, err = tp.on(2).ListOffset(replication.OffsetQuery{Timestamp: 0, CurrentLeaderEpoch: -1, ReplicaID: -1})
		wantError(t, err, kerr.OffsetNotAvailable)
		_, err = tp.on(2).ListOffset(replication.OffsetQuery{Timestamp: -2, CurrentLeaderEpoch: -1, ReplicaID: -1})
		must.OK(t, err)
		must.OK(t, tp.consume(2, 1).err) // above the high watermark, yet in range

		thaw()
		latest, err := tp.latest(2)
		must.OK(t, err)
		wantEqual(t, "the latest offset", latest, 1)
	})
}

func TestAnAnswerKeepsItsBytesWhenTheLogIsTruncatedAndRefilled(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		tp.produce("a")
		thaw := tp.freeze(1)
		tp.write(1, "old")
		stalled := tp.brokers[1].manager.Fetch(t.Context(), tp.asFollower(3), []replication.FetchTarget{tp.at(1)})
		tp.elect(2)
		thaw()
		tp.produce("new")
		tp.wantEverywhere("a", "new")
		wantValues(t, readAnswer(t, stalled[0]).values, "old")
	})
}

func TestAFollowerIgnoresAnAnswerFromADeposedLeader(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		tp.create("other", nil, 1, 2, 3) // so that the calls to broker 1 go on
		thaw := tp.freeze(1)
		tp.write(1, "old")
		tp.elect(2)
		thaw()
		tp.produce("new")
		tp.wantEverywhere("new")
	})
}
