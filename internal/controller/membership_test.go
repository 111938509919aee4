package controller

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/peer"
)

func (c *cluster) expectFenced(id int32, want bool) {
	c.t.Helper()
	if got := c.Image.Broker(id).Fenced; got != want {
		c.t.Fatalf("broker %d: fenced is %t", id, got)
	}
}

func TestABrokerIsFencedUntilItHasSeenItsRegistration(t *testing.T) {
	c := newCluster(t, 0)
	c.succeed(c.registration(0))
	behind := c.heartbeat(0)
	behind.CurrentMetadataOffset--
	if resp := c.succeed(behind).(*kmsg.BrokerHeartbeatResponse); resp.IsCaughtUp || !resp.IsFenced {
		t.Fatalf("answer %+v", resp)
	}
	if resp := c.succeed(c.heartbeat(0)).(*kmsg.BrokerHeartbeatResponse); !resp.IsCaughtUp || resp.IsFenced {
		t.Fatalf("answer %+v", resp)
	}
	c.succeed(altered(c.heartbeat(0), func(r *kmsg.BrokerHeartbeatRequest) { r.WantFence = true }))
	c.expectFenced(0, true)
}

func TestARetriedRegistrationGetsTheSameEpoch(t *testing.T) {
	c := newCluster(t, 0)
	req := c.registration(1)
	c.succeed(req)
	c.failOver()
	before := c.written
	if resp := c.succeed(req).(*kmsg.BrokerRegistrationResponse); resp.BrokerEpoch != c.epoch(1) || c.written != before {
		t.Errorf("epoch %d, want %d; wrote %d records", resp.BrokerEpoch, c.epoch(1), c.written-before)
	}
}

func TestAnIDInUseIsRefusedUntilItsSessionEnds(t *testing.T) {
	c := newCluster(t, 2)
	c.refuse(altered(c.registration(3), func(r *kmsg.BrokerRegistrationRequest) { r.ClusterID = "other" }), kerr.InconsistentClusterID)

	delete(c.folders, 1)
	c.refuse(c.registration(1), kerr.DuplicateBrokerRegistration)
	c.failOver()
	c.refuse(c.registration(1), kerr.DuplicateBrokerRegistration)
	c.pass(c.Settings.BrokerSessionTimeout, 2)
	c.succeed(c.registration(1))

	delete(c.folders, 1) // the newcomer holds the id even before it is unfenced
	c.refuse(c.registration(1), kerr.DuplicateBrokerRegistration)
}

func TestAFormerRunIsNotHeard(t *testing.T) {
	c := replicated(t)
	old := c.epoch(1)
	stale := []kmsg.Request{
		c.heartbeat(1), c.proposal(1), c.report(1, peer.ReplicaReport{Failed: true}),
		&kmsg.AllocateProducerIDsRequest{BrokerID: 1, BrokerEpoch: old},
	}
	c.succeed(&kmsg.UnregisterBrokerRequest{BrokerID: 1})
	c.start(1)
	for _, req := range stale {
		c.refuse(req, kerr.StaleBrokerEpoch)
	}
	c.apply(c.controller.BrokerGone(c.Input, 1, old))
	c.expectFenced(1, false)
}

func TestASilentBrokerIsFencedOnTimeAndMayReturn(t *testing.T) {
	c := replicated(t)
	before, end := c.written, c.Now.Add(c.Settings.BrokerSessionTimeout)
	for next := c.tick(); next.Before(end); next = c.tick() {
		c.Now = next
		for _, id := range []int32{2, 3, 4} {
			c.succeed(c.heartbeat(id))
		}
	}
	if c.written != before {
		t.Fatalf("heartbeats wrote %d records", c.written-before)
	}
	c.Now = end
	c.tick()
	c.expect("leader 2, isr [2 3]")

	c.succeed(c.heartbeat(1))
	c.expectFenced(1, false)
	c.expect("leader 2, isr [2 3]")
}

func TestADeadBrokersLastHeartbeatDoesNotBringItBack(t *testing.T) {
	c := replicated(t)
	last := c.heartbeat(1)
	c.kill(1)
	c.succeed(last)
	c.expectFenced(1, true)

	c.succeed(c.heartbeat(1)) // It was taken for dead wrongly.
	c.expectFenced(1, false)
}

func TestAStalledControllerFencesOnlyWhoStaysSilent(t *testing.T) {
	c := replicated(t)
	c.Now = c.Now.Add(time.Minute)
	c.tick()
	c.expect("leader 1, isr [1 2 3]")
	c.pass(c.Settings.BrokerSessionTimeout, 1, 2, 4)
	c.expect("leader 1, isr [1 2]")
}

func TestANewControllerGivesFullSessionsButToItsForerunner(t *testing.T) {
	c := replicated(t)
	c.pass(2 * time.Second)
	c.failOver()
	c.controller.LastHeard(1, c.Now.Add(-2*time.Second))
	c.succeed(c.heartbeat(2))
	c.pass(100*time.Millisecond, 2)
	c.controller.LastHeard(2, c.Now.Add(-time.Hour))
	c.pass(time.Second)
	c.expect("leader 2, isr [2 3]")
}

func TestALoneBrokerNeedsNoHeartbeatsOrTimer(t *testing.T) {
	c := newCluster(t, 1)
	c.pass(time.Minute)
	c.expectFenced(1, false)
	if next := c.tick(); !next.IsZero() {
		t.Errorf("a tick is due at %v", next)
	}
}

func TestAStoppingBrokerLeavesOnceItHasSeenTheHandover(t *testing.T) {
	c := replicated(t)
	unaware := altered(c.heartbeat(1), func(r *kmsg.BrokerHeartbeatRequest) { r.WantShutdown = true })
	for range 2 {
		if c.succeed(unaware).(*kmsg.BrokerHeartbeatResponse).ShouldShutdown {
			t.Fatal("it may leave before it knows the new leader")
		}
	}
	c.expect("leader 2, isr [2 3]")
	c.refuse(c.proposal(2, 3, 1), kerr.IneligibleReplica)
	if !c.askToLeave(1) {
		t.Fatal("it may not leave")
	}
	c.succeed(c.heartbeat(1)) // delayed
	c.expectFenced(1, true)
}

func TestTheLastReplicaMayLeaveAtOnceAndLeadsAgain(t *testing.T) {
	c := newCluster(t, 1)
	c.succeed(creation(sized(subject, 1, 1)))
	if !c.askToLeave(1) {
		t.Fatal("it may not leave")
	}
	c.expect("no leader, elr [1]")
	c.startAfterCleanStop(1)
	c.expect("leader 1, isr [1]")
}

func TestProducerIDBlocksNeverOverlap(t *testing.T) {
	c := newCluster(t, 2)
	var next int64
	for _, id := range []int32{1, 2, 1} {
		block := c.succeed(&kmsg.AllocateProducerIDsRequest{BrokerID: id, BrokerEpoch: c.epoch(id)}).(*kmsg.AllocateProducerIDsResponse)
		if block.ProducerIDStart != next || block.ProducerIDLen != 1000 {
			t.Fatalf("block %+v, want 1000 from %d", block, next)
		}
		next += 1000
		c.failOver()
	}
}
