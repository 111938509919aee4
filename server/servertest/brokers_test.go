package servertest_test

import (
	"net"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/server/servertest"
)

func TestABrokerThatIsDownKeepsItsPortAndItsRecords(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t, servertest.Topic("t", 1))
	a := newApp(t, c, kgo.ConsumeTopics("t"))
	for _, takeDown := range []func(int){c.CrashBroker, c.StopBroker} {
		a.send("t", "before")
		takeDown(1)
		if thief, err := net.Listen("tcp", c.Addrs()[0]); err == nil {
			thief.Close()
			t.Error("the port is free")
		}
		if err := newApp(t, c).Ping(a.ctx); err == nil || a.ctx.Err() != nil {
			t.Errorf("a ping gives %v", err)
		}
		c.RestartBroker(1)
		a.send("t", "after")
		a.expect("before after")
	}
	holds(t, c, "t", "before after before after")
}

func TestTheOthersTakeOverAndABrokerReturnsInSync(t *testing.T) {
	t.Parallel()
	type control = func(*servertest.Cluster, int)
	for name, steps := range map[string][2]control{
		"crash": {(*servertest.Cluster).CrashBroker, (*servertest.Cluster).RestartBroker},
		"stop":  {(*servertest.Cluster).StopBroker, (*servertest.Cluster).RestartBroker},
		"cut":   {(*servertest.Cluster).CutOffBroker, (*servertest.Cluster).HealBroker},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := servertest.Start(t, servertest.Brokers(3), servertest.Topic("t", 1))
			c.MoveLeader("t", 0, 1) // It is the active controller too.
			newApp(t, c).send("t", "a")

			steps[0](c, 1)
			other := newApp(t, c, kgo.SeedBrokers(c.Addrs()[1]))
			if p := other.partition("t"); p.Leader == 1 || slices.Contains(p.ISR, 1) {
				t.Errorf("without broker 1, the partition is %+v", p)
			}
			other.send("t", "b")

			steps[1](c, 1)
			c.MoveLeader("t", 0, 1)
			holds(t, c, "t", "a b")
		})
	}
}

func TestAllBrokersCrashAndRestartOneByOne(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t, servertest.Brokers(3), servertest.Topic("t", 1))
	newApp(t, c).send("t", "a b")
	for _, control := range []func(int){c.CrashBroker, c.RestartBroker} {
		for broker := 1; broker <= 3; broker++ {
			control(broker)
		}
	}
	holds(t, c, "t", "a b")
}

func TestALeaderMovesAlsoToABrokerWithoutAReplica(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t, servertest.Brokers(3), servertest.Seed("topics: [{name: t, replicas: 1, records: [value: a]}]"))
	for _, to := range []int{1, 3, servertest.AnyOther} {
		leader := c.MoveLeader("t", 0, to)
		if to == servertest.AnyOther && leader == 3 || to != servertest.AnyOther && leader != to {
			t.Errorf("asked for %d, got %d", to, leader)
		}
		for _, addr := range c.Addrs() {
			if p := newApp(t, c, kgo.SeedBrokers(addr)).partition("t"); int(p.Leader) != leader || len(p.Replicas) != 1 {
				t.Errorf("%s has %+v after a move to %d", addr, p, leader)
			}
		}
	}
	holds(t, c, "t", "a")
}

func TestACleanUpEndsBrokersInAnyState(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t, servertest.Brokers(3))
	c.StopBroker(1)
	c.CutOffBroker(2)
	c.CrashBroker(3)
	c.RestartBroker(3)
	if got := newApp(t, c, kgo.SeedBrokers(c.Addrs()[1])); got.Ping(got.ctx) != nil {
		t.Error("a client does not reach the broker that is cut off")
	}
}
