// Package dev holds the controls of dev mode. Each returns once a client can see
// its effect, and all may be called at the same time. Those that stop or start
// nodes, move leaders or use snapshots take turns.
package dev

import (
	"context"
	"errors"
	"log/slog"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/server/internal/fabric"
	"github.com/klamm-broker/klamm/server/internal/fault"
	"github.com/klamm-broker/klamm/server/internal/fleet"
	"github.com/klamm-broker/klamm/server/internal/past"
	"github.com/klamm-broker/klamm/server/internal/seed"
	"github.com/klamm-broker/klamm/server/internal/snapshot"
)

// Controls act on a cluster that runs in dev mode.
type Controls struct {
	cluster *fleet.Fleet
	faults  *fault.Set
	seed    *seed.Seed // nil if there is none
	logger  *slog.Logger
	closing chan struct{}

	turn    chan struct{} // full while someone has the turn, which guards the rest
	folders *snapshot.Folders
	past    *past.Past
	broken  error // why no control may start or stop a node
}

// New returns the controls of nodes that are bound.
func New(cluster *fleet.Fleet, s *seed.Seed, logger *slog.Logger) *Controls {
	c := &Controls{
		cluster: cluster, faults: &cluster.Faults, seed: s, logger: logger,
		closing: make(chan struct{}), turn: make(chan struct{}, 1), broken: conflict("the cluster is starting"),
	}
	c.announceComforts()
	return c
}

// announceComforts tells of the ways in which dev mode is less strict than Kafka.
func (c *Controls) announceComforts() {
	if c.cluster.Config().LowerReplicationFactor {
		c.logger.Info("dev mode lowers a replication factor that is above the number of brokers", "switch", "dev.lower.replication.factor")
	}
	if c.cluster.Config().LeaveOnDisconnect {
		c.logger.Info("dev mode removes a dynamic group member whose connections have all closed", "switch", "dev.leave.on.disconnect")
	}
}

// Start starts the nodes, and notes the state that a reset returns to.
func (c *Controls) Start(ctx context.Context, configs []*config.Node) (err error) {
	c.turn <- struct{}{}
	defer func() {
		c.broken = err
		<-c.turn
	}()
	if !c.cluster.Whole() {
		return c.cluster.Start(ctx, c.seed, nil)
	}
	folders, founding, err := snapshot.Open(fabric.NewDisk(configs[0].Disposable), configs, c.logger)
	if c.folders = folders; err == nil && founding != nil {
		err = c.cluster.Rebind(fleet.Founding{Image: founding})
	}
	if err != nil {
		return err
	}
	return c.cluster.Start(ctx, c.seed, func() error {
		// On new disposable folders the claim waits for a control, which most tests never use.
		if !folders.IsNew() || !configs[0].Disposable {
			if err := folders.Claim(); err != nil {
				return err
			}
		}
		switch {
		case founding != nil:
			return folders.Founded()
		case folders.IsNew():
			return c.take(ctx, snapshot.Seeded)
		}
		return nil
	})
}

func errClosing() error { return conflict("the cluster is stopping") }

func (c *Controls) inTurn(ctx context.Context, act func() error) error {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-c.closing:
		return errClosing()
	}
	if c.broken != nil {
		return c.broken
	}
	if c.folders != nil {
		if err := c.folders.Claim(); err != nil {
			return err
		}
	}
	return act()
}

// Close waits for a control that has the turn, calls stopNodes, and unlocks the folders.
func (c *Controls) Close(stopNodes func() error) error {
	close(c.closing)
	c.turn <- struct{}{}
	err := stopNodes()
	c.faults.Clear() // to end the waits for them
	if c.folders != nil {
		err = errors.Join(err, c.folders.Close())
	}
	return err
}
