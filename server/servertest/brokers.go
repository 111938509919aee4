package servertest

import (
	"context"
	"fmt"

	"github.com/klamm-broker/klamm/server/internal/dev"
)

// AnyOther lets [Cluster.MoveLeader] choose the broker.
const AnyOther = int(dev.AnyOther)

func (c *Cluster) onBroker(what string, broker int, control func(context.Context, int32) error) {
	c.tb.Helper()
	c.run(what, func(ctx context.Context) error {
		if broker != int(int32(broker)) {
			return fmt.Errorf("there is no broker %d", broker)
		}
		return control(ctx, int32(broker))
	})
}

// StopBroker stops a broker as SIGTERM would: it hands its partitions over first. Until
// it restarts, its port resets every connection.
func (c *Cluster) StopBroker(broker int) {
	c.tb.Helper()
	c.onBroker("StopBroker", broker, c.controls.StopBroker)
}

// CrashBroker ends a broker as kill -9 would. It returns when the others, if they are
// a majority, have taken over its partitions.
func (c *Cluster) CrashBroker(broker int) {
	c.tb.Helper()
	c.onBroker("CrashBroker", broker, c.controls.CrashBroker)
}

// RestartBroker starts a broker on its port and data, and returns when it is in sync.
// One that runs is stopped first. While most of the first three brokers are down it
// returns at once, and the broker comes up when they do.
func (c *Cluster) RestartBroker(broker int) {
	c.tb.Helper()
	c.onBroker("RestartBroker", broker, c.controls.RestartBroker)
}

// CutOffBroker parts a broker from the others, while clients still reach it. It returns
// when they have taken over, after broker.session.timeout.ms.
func (c *Cluster) CutOffBroker(broker int) {
	c.tb.Helper()
	c.onBroker("CutOffBroker", broker, c.controls.CutOffBroker)
}

// HealBroker ends a cut-off, and returns when the broker is in sync.
func (c *Cluster) HealBroker(broker int) {
	c.tb.Helper()
	c.onBroker("HealBroker", broker, c.controls.HealBroker)
}

// MoveLeader makes a broker, or [AnyOther], the leader of a partition, and returns its
// id. A broker without a replica takes over the leader's.
func (c *Cluster) MoveLeader(topic string, partition, broker int) (leader int) {
	c.tb.Helper()
	c.onBroker("MoveLeader", broker, func(ctx context.Context, to int32) error {
		if partition != int(int32(partition)) {
			return fmt.Errorf("there is no partition %d", partition)
		}
		chosen, err := c.controls.MoveLeader(ctx, topic, int32(partition), to)
		leader = int(chosen)
		return err
	})
	return leader
}
