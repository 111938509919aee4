package dev

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/control"
	"github.com/klamm-broker/klamm/server/internal/fleet"
	"github.com/klamm-broker/klamm/server/internal/node"
	"github.com/klamm-broker/klamm/server/internal/snapshot"
)

// revivalPatience bounds the wait for brokers that may be unable to start.
const revivalPatience = 30 * time.Second

// Reset returns to the state after the seed, with every broker running and no fault rule.
func (c *Controls) Reset(ctx context.Context) error {
	return c.inTurn(ctx, func() (err error) {
		if err := c.checkFolders(); err != nil {
			return err
		}
		if c.folders.Has(snapshot.Seeded) {
			err = c.restore(ctx, snapshot.Seeded)
		} else {
			err = c.seedAnew(ctx)
		}
		if err == nil {
			c.logger.Info("reset the cluster on request")
		}
		return err
	})
}

// Restore returns to a snapshot, with every broker running and no fault rule.
func (c *Controls) Restore(ctx context.Context, name string) error {
	return c.onSnapshot(ctx, name, true, func() error {
		err := c.restore(ctx, name)
		if err == nil {
			c.logger.Info("restored a snapshot on request", "name", name)
		}
		return err
	})
}

func (c *Controls) restore(ctx context.Context, name string) error {
	s, err := c.folders.Read(name)
	if err != nil {
		return err
	}
	defer s.Close()
	if own := c.cluster.Image().ClusterID(); own != "" && own != s.Image.ClusterID() {
		return conflict("snapshot %q is of cluster %q, and this is cluster %q", name, s.Image.ClusterID(), own)
	}
	return c.rewind(ctx, s, func(ctx context.Context) error {
		if err := c.cluster.StartBare(ctx); err != nil {
			return err
		}
		return c.folders.Founded()
	})
}

// seedAnew is the first reset of folders that held data at the start. The seed may have
// changed since they were new.
func (c *Controls) seedAnew(ctx context.Context) error {
	blank, err := control.BlankImage(c.cluster.Config(), c.cluster.Image().ClusterID())
	if err != nil {
		return err
	}
	return c.rewind(ctx, &snapshot.Snapshot{Image: blank}, func(ctx context.Context) error {
		return c.cluster.Start(ctx, c.seed, func() error {
			if err := c.folders.Founded(); err != nil {
				return err
			}
			return c.take(ctx, snapshot.Seeded)
		})
	})
}

// rewind puts a snapshot in place, and has start start the nodes.
func (c *Controls) rewind(ctx context.Context, s *snapshot.Snapshot, start func(context.Context) error) error {
	if err := c.checkBrokersOf(s.Image, c.cluster.Image()); err != nil {
		return err
	}
	c.revive(ctx)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	err := c.exchange(context.WithoutCancel(ctx), s, start)
	if c.broken != nil {
		return err
	}
	return errors.Join(err, c.poll(ctx, c.unsettled))
}

// exchange stops the nodes and starts them again, or gives up. It must not be interrupted.
func (c *Controls) exchange(ctx context.Context, s *snapshot.Snapshot, start func(context.Context) error) error {
	var legacy snapshot.Legacy
	c.cluster.CrashAll(func(nodes []*node.Node) { legacy = snapshot.TakeLegacy(c.cluster.Image(), nodes) })

	next := c.past.Leave(legacy.Image, s.Image, legacy.Histories)
	founding, err := c.folders.Commit(s, legacy, next.FirstEpoch())
	if err != nil {
		if err := c.startAgain(ctx, fleet.Founding{}, c.cluster.StartBare); err != nil {
			return c.giveUp(err)
		}
		return fmt.Errorf("the data is unchanged, and the brokers have restarted: %w", err)
	}
	c.past = next
	c.faults.Clear()
	if err = c.folders.Exchange(); err == nil {
		err = c.startAgain(ctx, fleet.Founding{Image: founding, Registered: true, Past: next}, start)
	}
	if err != nil {
		return c.giveUp(err)
	}
	return nil
}

func (c *Controls) startAgain(ctx context.Context, founding fleet.Founding, start func(context.Context) error) error {
	if err := c.cluster.Rebind(founding); err != nil {
		return err
	}
	return start(ctx)
}

// giveUp keeps any control from starting nodes on folders that are half restored.
func (c *Controls) giveUp(err error) error {
	c.broken = fmt.Errorf("a reset or restore has failed: %w", err)
	c.cluster.Fail(c.broken)
	return c.broken
}

func (c *Controls) checkBrokersOf(images ...*metadata.Image) error {
	for _, image := range images {
		for _, b := range image.Brokers() {
			if _, err := c.stateOf(b.ID); err != nil {
				return conflict("broker %d is part of the cluster or the snapshot, but not of this process", b.ID)
			}
		}
	}
	return nil
}

// revive tries to give every partition a leader, so that what clients have seen of it can be read.
func (c *Controls) revive(ctx context.Context) {
	nodes, led := c.cluster.Nodes(), true
	for topic := range c.cluster.Image().Topics() {
		for _, p := range topic.Partitions {
			led = led && slices.ContainsFunc(nodes, func(n *node.Node) bool { return n.Config.ID == p.Leader })
		}
	}
	if led {
		return
	}
	for _, s := range c.cluster.Statuses() {
		if id := s.Node.Config.ID; isDown(s.State) {
			c.cluster.Restart(id)
		} else if s.State == fleet.CutOff {
			c.cluster.SetCut(id, false)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, revivalPatience)
	defer cancel()
	if err := c.poll(ctx, c.unsettled); err != nil {
		c.logger.Warn("going on without some brokers' logs; their clients may have to reconnect", "reason", err)
	}
}
