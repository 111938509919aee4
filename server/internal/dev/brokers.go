package dev

import (
	"context"
	"fmt"
	"slices"

	"github.com/klamm-broker/klamm/server/internal/fleet"
)

// BrokerStatus says what has become of a broker.
type BrokerStatus struct {
	ID    int32
	Addr  string
	State fleet.State
}

// Brokers lists the nodes of this process.
func (c *Controls) Brokers() []BrokerStatus {
	var brokers []BrokerStatus
	for _, s := range c.cluster.Statuses() {
		brokers = append(brokers, BrokerStatus{s.Node.Config.ID, s.Addr(), s.State})
	}
	return brokers
}

func (c *Controls) stateOf(broker int32) (fleet.State, error) {
	brokers := c.Brokers()
	if i := slices.IndexFunc(brokers, func(b BrokerStatus) bool { return b.ID == broker }); i >= 0 {
		return brokers[i].State, nil
	}
	if len(brokers) == 1 {
		return "", notFound("there is no broker %d; the only one is %d", broker, brokers[0].ID)
	}
	return "", notFound("there is no broker %d; the ids are %d to %d", broker, brokers[0].ID, brokers[len(brokers)-1].ID)
}

func isDown(state fleet.State) bool { return state == fleet.Stopped || state == fleet.Crashed }

// onBroker acts in its turn, and then waits until the cluster has come to terms with the outcome.
func (c *Controls) onBroker(ctx context.Context, broker int32, act func(fleet.State) error) error {
	return c.inTurn(ctx, func() error {
		state, err := c.stateOf(broker)
		if err != nil {
			return err
		}
		if err := act(state); err != nil {
			return err
		}
		return c.poll(ctx, c.unsettled)
	})
}

// StopBroker stops a broker as SIGTERM would. One that is down stays as it is.
func (c *Controls) StopBroker(ctx context.Context, broker int32) error {
	return c.onBroker(ctx, broker, func(state fleet.State) error {
		if isDown(state) {
			return nil
		}
		c.logger.Info("stopping a broker on request", "broker", broker)
		return c.cluster.Stop(broker)
	})
}

// CrashBroker ends a broker as kill -9 would. One that is down stays as it is.
func (c *Controls) CrashBroker(ctx context.Context, broker int32) error {
	return c.onBroker(ctx, broker, func(state fleet.State) error {
		if !isDown(state) {
			c.logger.Info("crashing a broker on request", "broker", broker)
			c.cluster.Crash(broker)
		}
		return nil
	})
}

// RestartBroker starts a broker again, and first stops it if it runs. While most voters
// are down it returns at once, and the broker comes up when they do.
func (c *Controls) RestartBroker(ctx context.Context, broker int32) error {
	return c.onBroker(ctx, broker, func(state fleet.State) error {
		if state == fleet.Starting {
			return nil
		}
		c.logger.Info("restarting a broker on request", "broker", broker)
		if err := c.cluster.Stop(broker); err != nil {
			return err
		}
		failure := c.cluster.Restart(broker)
		if err := c.poll(ctx, c.unsettled); err != nil {
			return err
		}
		select {
		case err := <-failure:
			return fmt.Errorf("broker %d did not restart: %w", broker, err)
		default:
			return nil
		}
	})
}

// CutOffBroker parts a broker from the other nodes, while clients still reach it. The
// others notice after broker.session.timeout.ms.
func (c *Controls) CutOffBroker(ctx context.Context, broker int32) error {
	return c.onBroker(ctx, broker, func(state fleet.State) error {
		switch {
		case len(c.Brokers()) == 1:
			return conflict("this process has no other node to cut broker %d off from; use --brokers 3", broker)
		case state != fleet.Running && state != fleet.CutOff:
			return conflict("broker %d is %s, and only a running one can be cut off", broker, state)
		}
		c.logger.Info("cutting a broker off on request", "broker", broker)
		c.cluster.SetCut(broker, true)
		return nil
	})
}

// HealBroker ends a cut-off.
func (c *Controls) HealBroker(ctx context.Context, broker int32) error {
	return c.onBroker(ctx, broker, func(state fleet.State) error {
		if isDown(state) {
			return conflict("broker %d is %s, not cut off; restart it", broker, state)
		}
		if state == fleet.CutOff {
			c.logger.Info("healing a broker on request", "broker", broker)
			c.cluster.SetCut(broker, false)
		}
		return nil
	})
}
