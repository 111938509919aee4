package replication_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/must"
)

func TestALaggingFollowerLeavesTheISRAndReturns(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		thaw := tp.freeze(3)
		sent := tp.send(1, batchOf("a"))
		pass(maxLag - time.Second)
		sent.want(errWaiting)
		pass(maxLag / 2)
		tp.wantISR(1, 2)
		sent.want(nil)
		thaw()
		tp.wantEverywhere("a")
	})
}

func TestAnIdleFollowerThatHoldsEverythingStaysInSync(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		tp.produce("a")
		tp.freeze(3)
		pass(5 * maxLag)
		tp.wantISR(1, 2, 3)
	})
}

func TestProposalsOfManyPartitionsShareRequests(t *testing.T) {
	withCluster(t, 2, nil, func(t *testing.T, c *cluster) {
		const partitions = 200
		tp := c.createWide("t", partitions, nil, 1, 2)
		c.fence(2)
		pass(time.Second)
		c.setIntercept(func(kmsg.Request) bool {
			time.Sleep(time.Millisecond) // the controller's round trip
			return false
		})
		c.unfence(2)
		for index := range int32(partitions) {
			tp.partition(index).wantISR(1, 2)
		}
		pass(time.Minute)
		if requests := len(c.proposals()); requests > 2 {
			t.Errorf("%d partitions took %d requests", partitions, requests)
		}
	})
}

func TestAJoinerMustReachTheStartOfTheEpoch(t *testing.T) {
	withCluster(t, 4, nil, func(t *testing.T, c *cluster) {
		tp := c.create("t", settings{"min.insync.replicas": "2"}, 1, 2, 3, 4)
		tp.produce("a")
		c.freeze(4)
		c.fence(4)
		c.unfence(4)

		// Broker 2 gets the record, but never hears that it is committed.
		thaw := c.freeze(3)
		sent := tp.send(1, batchOf("b"))
		c.network.hold(link{1, 2})
		thaw()
		sent.want(nil)
		c.freeze(3)
		c.brokers[1].kill()
		tp.wantLeader(2)
		wantEqual(t, "the new leader's high watermark", tp.bounds(2).HighWatermark, 1)

		must.OK(t, tp.fetch(2, tp.asFollower(4), tp.at(1)).err)
		tp.wantISR(2, 3)
		must.OK(t, tp.fetch(2, tp.asFollower(4), tp.at(2)).err)
		tp.wantISR(2, 3, 4)
	})
}

// proposeThird leaves broker 1 with an unanswered proposal to add broker 3, and with no
// other reason to wait for it.
func proposeThird(tp *topic) (proposal *kmsg.AlterPartitionRequest, release, thaw func()) {
	tp.brokers[3].stop()
	tp.produce("a")
	release = tp.holdProposals()
	tp.brokers[3].start()
	tp.wantISR(1, 2)
	thaw = tp.freeze(3)
	pass(2 * maxLag)
	return tp.proposals()[0], release, thaw
}

func TestAnExpansionWithALostAnswerStillHoldsTheHighWatermark(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		proposal, release, thaw := proposeThird(tp)
		releaseImages := tp.brokers[1].holdImages()
		tp.do(proposal)
		tp.wantISR(1, 2, 3)
		release() // repeats are now refused for their partition epoch

		sent := tp.send(1, batchOf("b"))
		pass(2 * maxLag)
		sent.want(errWaiting)
		tp.elect(3)
		releaseImages()
		sent.want(kerr.NotLeaderForPartition)
		thaw()
		tp.wantEverywhere("a")
	})
}

func TestAnUnansweredShrinkDoesNotMoveTheHighWatermark(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		release := tp.holdProposals()
		tp.freeze(3)
		sent := tp.send(1, batchOf("a"))
		pass(3 * maxLag)
		sent.want(errWaiting)
		release()
		pass(time.Second)
		tp.wantISR(1, 2)
		sent.want(nil)
	})
}

func TestALateExpansionCannotAdmitAWipedBroker(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		proposal, _, _ := proposeThird(tp)
		tp.brokers[3].wipe()
		tp.brokers[3].start()
		resp := tp.do(proposal).(*kmsg.AlterPartitionResponse)
		wantError(t, kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode), kerr.IneligibleReplica)
		tp.wantISR(1, 2)
		tp.produce("b")
	})
}

func TestALateCopyOfARefusedExpansionIsRefusedToo(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		proposal, release, _ := proposeThird(tp)
		tp.fence(3)
		release()
		pass(time.Second)
		tp.produce("b")
		tp.unfence(3)
		tp.do(proposal)
		tp.wantISR(1, 2)
	})
}

func TestAFetchFromAFormerRunOfABrokerIsRefused(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		tp.produce("a")
		former := tp.asFollower(3)
		tp.freeze(3)
		tp.brokers[3].wipe()
		tp.brokers[3].start()
		wantError(t, tp.fetch(1, former, tp.at(1)).err, kerr.NotLeaderForPartition)
		wantError(t, tp.fetch(1, tp.asFollower(4), tp.at(1)).err, kerr.NotLeaderForPartition)
		tp.wantISR(1, 2)
	})
}

func TestTheLastReplicaStandingCannotEraseTheOthers(t *testing.T) {
	for name, stop := range map[string]func(*broker){"stopped": (*broker).stop, "killed": (*broker).kill} {
		t.Run("the others "+name, func(t *testing.T) {
			withTopic(t, func(t *testing.T, tp *topic) {
				tp.produce("a")
				stop(tp.brokers[3])
				tp.produce("b")
				stop(tp.brokers[2])
				tp.wantISR(1)
				tp.write(1, "never committed")
				tp.brokers[1].cutPower()

				tp.brokers[1].start()
				tp.brokers[3].start()
				pass(time.Minute)
				tp.wantLeader(metadata.NoLeader)
				tp.brokers[2].start()
				tp.wantLeader(2)
				tp.wantEverywhere("a", "b")
			})
		})
	}
}

func TestAFollowerThatIsFencedStopsHoldingTheHighWatermark(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		tp.freeze(3)
		sent := tp.send(1, batchOf("a"))
		tp.fence(3)
		sent.want(nil)
		tp.unfence(3)
		tp.produce("b")
	})
}
