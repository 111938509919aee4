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
	b := newBench(t, servertest.Topic("t", 1))
	a := b.client(kgo.ConsumeTopics("t"))
	for _, takeDown := range []func(int){b.CrashBroker, b.StopBroker} {
		a.write("t", "before")
		takeDown(1)
		if thief, err := net.Listen("tcp", b.Addrs()[0]); err == nil {
			thief.Close()
			t.Error("the port is free")
		}
		if err := b.client().Ping(b.ctx); err == nil || b.ctx.Err() != nil {
			t.Errorf("a ping gives %v", err)
		}
		b.RestartBroker(1)
		a.write("t", "after")
		a.expect("before after")
	}
	b.holds("t", "before after before after")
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
			b := newBench(t, servertest.Brokers(3), servertest.Topic("t", 1))
			b.MoveLeader("t", 0, 1) // It is the active controller too.
			b.client().write("t", "a")

			steps[0](b.Cluster, 1)
			other := b.client(kgo.SeedBrokers(b.Addrs()[1]))
			if p := other.partition("t"); p.Leader == 1 || slices.Contains(p.ISR, 1) {
				t.Errorf("without broker 1, the partition is %+v", p)
			}
			other.write("t", "b")

			steps[1](b.Cluster, 1)
			b.MoveLeader("t", 0, 1)
			b.holds("t", "a b")
		})
	}
}

func TestAllBrokersCrashAndRestartOneByOne(t *testing.T) {
	t.Parallel()
	b := newBench(t, servertest.Brokers(3), servertest.Topic("t", 1))
	b.client().write("t", "a b")
	for _, control := range []func(int){b.CrashBroker, b.RestartBroker} {
		for broker := 1; broker <= 3; broker++ {
			control(broker)
		}
	}
	b.holds("t", "a b")
}

func TestALeaderMovesAlsoToABrokerWithoutAReplica(t *testing.T) {
	t.Parallel()
	b := newBench(t, servertest.Brokers(3), servertest.Seed("topics: [{name: t, replicas: 1, records: [value: a]}]"))
	for _, to := range []int{1, 3, servertest.AnyOther} {
		leader := b.MoveLeader("t", 0, to)
		if to == servertest.AnyOther && leader == 3 || to != servertest.AnyOther && leader != to {
			t.Errorf("asked for %d, got %d", to, leader)
		}
		for _, addr := range b.Addrs() {
			if p := b.client(kgo.SeedBrokers(addr)).partition("t"); int(p.Leader) != leader || len(p.Replicas) != 1 {
				t.Errorf("%s has %+v after a move to %d", addr, p, leader)
			}
		}
	}
	b.holds("t", "a")
}

func TestACleanUpEndsBrokersInAnyState(t *testing.T) {
	t.Parallel()
	b := newBench(t, servertest.Brokers(3))
	b.StopBroker(1)
	b.CutOffBroker(2)
	b.CrashBroker(3)
	b.RestartBroker(3)
	if b.client(kgo.SeedBrokers(b.Addrs()[1])).Ping(b.ctx) != nil {
		t.Error("a client does not reach the broker that is cut off")
	}
}
