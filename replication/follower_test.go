package replication_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/must"
)

func TestANewPartitionDoesNotWaitForALongPollToEnd(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		for i := range 3 {
			tp.create(fmt.Sprint("new-", i), nil, 1, 2, 3).produce("a")
		}
	})
}

func TestAFollowerThatIsAheadOfItsLeaderRetriesSoonAndStallsNothing(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		release := tp.brokers[1].holdImages()
		unknown := tp.create("unknown", nil, 1, 2, 3)
		tp.produce("a", "b")
		release()
		settle()
		unknown.produce("c")
	})
}

func TestAFailingPartitionIsRetriedLessAndLessOften(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		tp.brokers[1].holdImages()
		tp.create("unknown", nil, 1, 2)
		pass(10 * time.Second)
		tp.network.takeFetches(link{2, 1})
		pass(10 * time.Second)
		if n := len(tp.network.takeFetches(link{2, 1})); n > 40 {
			t.Errorf("%d fetches in ten idle seconds", n)
		}
		tp.produce("a")
	})
}

func TestFollowersLeaveAFrozenLeaderAtOnce(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		tp.produce("a")
		tp.freeze(1)
		pass(time.Second)
		tp.fence(1)
		tp.produce("b")
	})
}

func TestAFollowerReconnectsToALeaderThatRestartedUnnoticed(t *testing.T) {
	withCluster(t, 2, nil, func(t *testing.T, c *cluster) {
		tp := c.create("t", nil, 1, 2)
		release := c.brokers[2].holdImages()
		c.brokers[1].halt()
		pass(time.Minute) // the back-off is now at its longest
		c.brokers[1].start()
		release()
		pass(time.Second)
		tp.elect(1)
		tp.produce("a")
		tp.wantEverywhere("a")
	})
}

func TestAFetchNamesOnlyThePartitionsThatMoved(t *testing.T) {
	withCluster(t, 2, nil, func(t *testing.T, c *cluster) {
		tp := c.createWide("t", 50, nil, 1, 2)
		gone := c.create("gone", nil, 1, 2)
		c.network.takeFetches(link{2, 1})
		tp.partition(7).produce("a")
		gone.delete()
		pass(5 * time.Second)

		forgotten := 0
		for _, req := range c.network.takeFetches(link{2, 1}) {
			forgotten += len(req.ForgottenTopics)
			for _, topic := range req.Topics {
				if req.SessionEpoch == 0 || len(topic.Partitions) != 1 || topic.Partitions[0].Partition != 7 {
					t.Errorf("a fetch in session epoch %d names %+v", req.SessionEpoch, topic)
				}
			}
		}
		wantEqual(t, "the number of forgotten topics", forgotten, 1)
	})
}

func TestAFollowerCopesWithoutASession(t *testing.T) {
	withCluster(t, 2, nil, func(t *testing.T, c *cluster) {
		c.network.noSessions = true
		tp := c.createWide("t", 2, nil, 1, 2)
		for index := range int32(2) {
			tp.partition(index).produce("a", "b")
			tp.partition(index).wantEverywhere("a", "b")
			pass(time.Second)
		}
	})
}

func TestAnEmptyFollowerStartsInsideABatch(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		tp.produce("a")
		tp.send(1, batchOf("b", "c", "d")).want(nil)
		_, err := tp.deleteEverywhere(2)
		must.OK(t, err)
		tp.reassign(1, 2, 3, 4)
		tp.produce("e")
		tp.wantISR(1, 2, 3, 4)
		wantEqual(t, "the new replica's bounds", tp.bounds(4), tp.bounds(1))
		wantValues(t, tp.consume(4, 2).values, "b", "c", "d", "e")
	})
}

func TestAFollowerBehindTheLeadersStartStartsOver(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		tp.produce("a")
		tp.brokers[3].stop()
		tp.produce("b", "c", "d")
		_, err := tp.deleteEverywhere(3)
		must.OK(t, err)
		tp.brokers[3].start()
		tp.wantEverywhere("d")
	})
}

func TestAFollowerThatStartsPastAnUncleanLeadersEndStartsOver(t *testing.T) {
	withCluster(t, 2, nil, func(t *testing.T, c *cluster) {
		tp := c.create("t", nil, 1, 2)
		tp.produce("a")
		c.brokers[2].stop()
		tp.produce("b", "c", "d")
		_, err := tp.deleteEverywhere(4)
		must.OK(t, err)
		c.brokers[1].stop()
		c.brokers[2].start()
		tp.electUncleanly()
		c.brokers[1].start()
		tp.produce("e")
		tp.wantEverywhere("a", "e")
	})
}

// withThrottle gives broker 1 about 40 records of 10,000 bytes that broker 3 lacks, and
// lets a throttle pass 10,000 bytes a second.
func withThrottle(t *testing.T, side, replicas string, test func(*testing.T, *topic)) {
	withCluster(t, 3, settings{"replica.fetch.max.bytes": "1"}, func(t *testing.T, c *cluster) {
		tp := c.create("t", nil, 1, 2)
		for range 40 {
			tp.produce(strings.Repeat("x", 10_000))
		}
		c.configure(kmsg.ConfigResourceTypeTopic, "t", settings{side + ".replication.throttled.replicas": replicas})
		c.configure(kmsg.ConfigResourceTypeBroker, "", settings{side + ".replication.throttled.rate": "10000"})
		tp.reassign(1, 2, 3)
		test(t, tp)
	})
}

func TestAThrottlePacesOnlyReplicasOutOfSync(t *testing.T) {
	for side, replicas := range map[string]string{"leader": "0:1", "follower": "*"} {
		t.Run(side, func(t *testing.T) {
			withThrottle(t, side, replicas, func(t *testing.T, tp *topic) {
				pass(20 * time.Second)
				if copied := tp.bounds(3).End; copied < 19 || copied > 22 {
					t.Errorf("%d records were copied in 20 seconds", copied)
				}
				tp.produce("in-sync followers are not held back")
				pass(25 * time.Second)
				tp.wantISR(1, 2, 3)
				tp.produce(strings.Repeat("x", 500_000), "nor is the one that joined")
			})
		})
	}
}

func TestARaisedThrottleTakesEffectWithinASecond(t *testing.T) {
	for _, side := range []string{"leader", "follower"} {
		t.Run(side, func(t *testing.T) {
			withThrottle(t, side, "*", func(t *testing.T, tp *topic) {
				tp.configure(kmsg.ConfigResourceTypeBroker, "", settings{side + ".replication.throttled.rate": "1"})
				pass(time.Minute)
				tp.wantISR(1, 2)
				tp.configure(kmsg.ConfigResourceTypeBroker, "", settings{side + ".replication.throttled.rate": "1000000000"})
				pass(time.Second)
				tp.wantISR(1, 2, 3)
			})
		})
	}
}

func TestAThrottleIgnoresReplicasThatItDoesNotList(t *testing.T) {
	for side, replicas := range map[string]string{"leader": "0:2,1:1", "follower": "0:2,1:3"} {
		t.Run(side, func(t *testing.T) {
			withThrottle(t, side, replicas, func(t *testing.T, tp *topic) { tp.wantISR(1, 2, 3) })
		})
	}
}

func TestALeaderThatIsReassignedAwayHandsOverAndDeletesItsLog(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		tp.produce("a")
		former := tp.on(1)
		tp.reassign(4, 2, 3)
		tp.produce("b")
		tp.wantEverywhere("a", "b")
		wantEqual(t, "whether broker 1 stores the topic", tp.brokers[1].stores(tp.name), false)
		_, err := former.Append(batchOf("c"), false)
		wantError(t, err, kerr.NotLeaderForPartition)

		tp.reassign(1, 2, 3)
		tp.wantEverywhere("a", "b")
	})
}
