package dev

import (
	"context"
	"errors"
	"time"

	"github.com/klamm-broker/klamm/server/internal/snapshot"
)

const (
	maxSnapshots = 100
	// snapshotPatience is how long a snapshot waits for transactions to end, and for leaders.
	snapshotPatience = 10 * time.Second
)

// checkFolders says why the cluster has no snapshots and no reset, or returns nil.
func (c *Controls) checkFolders() error {
	if !c.cluster.Whole() {
		return conflict("reset and snapshots need the whole cluster in one process, as --brokers gives it")
	}
	if folder := c.folders.Unclaimed(); folder != "" {
		return conflict("data folder %q was not created under --dev, so reset and snapshots leave it alone; use a new folder, or --ephemeral", folder)
	}
	return nil
}

// onSnapshot acts in its turn, on a name that has been checked.
func (c *Controls) onSnapshot(ctx context.Context, name string, mustExist bool, act func() error) error {
	if err := snapshot.CheckName(name); err != nil {
		return invalid("%w", err)
	}
	return c.inTurn(ctx, func() error {
		if err := c.checkFolders(); err != nil {
			return err
		}
		if mustExist && !c.folders.Has(name) {
			return notFound("there is no snapshot %q", name)
		}
		return act()
	})
}

// Snapshot stores the present state, in place of any snapshot with that name. Clients notice nothing.
func (c *Controls) Snapshot(ctx context.Context, name string) error {
	return c.onSnapshot(ctx, name, false, func() error {
		stored, err := c.folders.List()
		if err != nil {
			return err
		}
		if len(stored) >= maxSnapshots && !c.folders.Has(name) {
			return conflict("there are %d snapshots, which is the limit; delete one", len(stored))
		}
		return c.take(ctx, name)
	})
}

func (c *Controls) take(ctx context.Context, name string) (err error) {
	waiting, cancel := context.WithTimeout(ctx, snapshotPatience)
	defer cancel()
	gaveUp := c.poll(waiting, func() error {
		nodes := c.cluster.Nodes()
		if len(nodes) == 0 {
			err = conflict("no snapshot can be taken while no broker runs")
		} else if err = c.folders.Take(ctx, name, nodes); errors.Is(err, snapshot.ErrUnsettled) {
			return err
		}
		return nil
	})
	if gaveUp != nil {
		return conflict("%w", err)
	}
	return err
}

// Snapshots lists the snapshots in the order of their names.
func (c *Controls) Snapshots(ctx context.Context) (infos []snapshot.Info, err error) {
	err = c.inTurn(ctx, func() error {
		if err = c.checkFolders(); err == nil {
			infos, err = c.folders.List()
		}
		return err
	})
	return infos, err
}

// DeleteSnapshot removes a snapshot.
func (c *Controls) DeleteSnapshot(ctx context.Context, name string) error {
	return c.onSnapshot(ctx, name, true, func() error { return c.folders.Delete(name) })
}
