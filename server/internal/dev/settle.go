package dev

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/api"
	"github.com/klamm-broker/klamm/server/internal/fleet"
)

const (
	firstPoll   = 500 * time.Microsecond
	longestPoll = 20 * time.Millisecond
)

// poll waits until missing returns nil. Its last error says what the wait was for.
func (c *Controls) poll(ctx context.Context, missing func() error) error {
	for pause := firstPoll; ; pause = min(2*pause, longestPoll) {
		reason := missing()
		if reason == nil {
			return nil
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), reason)
		case <-c.closing:
			return errClosing()
		}
	}
}

// reachable returns the brokers that run and are not cut off.
func (c *Controls) reachable() (brokers []*api.Broker) {
	for _, s := range c.cluster.Statuses() {
		if s.State == fleet.Running && s.Node.Config.IsBroker {
			brokers = append(brokers, s.Node.Broker())
		}
	}
	return brokers
}

// unsettled says what a broker has yet to show its clients of the nodes' states, or
// returns nil. Without a quorum nothing more will happen.
func (c *Controls) unsettled() error {
	if !c.cluster.HasQuorum() {
		return nil
	}
	statuses := c.cluster.Statuses()
	for _, s := range statuses {
		if s.State == fleet.Starting {
			return fmt.Errorf("broker %d is still starting", s.Node.Config.ID)
		}
	}
	brokers := c.reachable()
	epochs := map[int32]int64{} // of the brokers in service
	for _, b := range brokers {
		epochs[b.Node.ID] = b.Epoch
	}
	for _, b := range brokers {
		image := b.Views.View().Image
		for _, s := range statuses {
			id := s.Node.Config.ID
			known := image.Broker(id)
			if epoch, inService := epochs[id]; inService && (!known.Active() || known.Epoch != epoch) {
				return fmt.Errorf("broker %d has not yet seen broker %d return", b.Node.ID, id)
			} else if !inService && known != nil && !known.Fenced {
				return fmt.Errorf("broker %d has not yet seen broker %d go", b.Node.ID, id)
			}
		}
		if err := outOfSync(image, epochs); err != nil {
			return err
		}
	}
	return nil
}

// outOfSync names a replica in service that can catch up, and has not.
func outOfSync(image *metadata.Image, inService map[int32]int64) error {
	for topic := range image.Topics() {
		for index, p := range topic.Partitions {
			absent := func(id int32) bool {
				_, present := inService[id]
				return !present || slices.Contains(p.Offline, id) || slices.Contains(p.Adding, id)
			}
			if p.Leader == metadata.NoLeader && slices.ContainsFunc(p.Replicas, absent) {
				continue // It may be waiting for that replica.
			}
			for _, id := range p.Replicas {
				if !absent(id) && (p.Leader == metadata.NoLeader || !slices.Contains(p.ISR, id)) {
					return fmt.Errorf("broker %d is not yet in sync for %s-%d", id, topic.Name, index)
				}
			}
		}
	}
	return nil
}
