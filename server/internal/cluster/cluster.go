// Package cluster puts one process together: its nodes, its HTTP listener, and the
// controls of dev mode.
package cluster

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/server/internal/dev"
	"github.com/klamm-broker/klamm/server/internal/fleet"
	"github.com/klamm-broker/klamm/server/internal/seed"
	"github.com/klamm-broker/klamm/server/internal/snapshot"
)

// Options say what to run.
type Options struct {
	Settings map[string]string
	Brokers  int
	Logger   *slog.Logger
	// Seed, if set, stands in for seed.file.
	Seed *seed.Seed
}

// Cluster is what runs in this process.
type Cluster struct {
	*fleet.Fleet

	logger   *slog.Logger
	configs  []*config.Node
	controls *dev.Controls
	site     site
	close    func() error
}

// Start returns once every broker serves clients.
func Start(ctx context.Context, o Options) (_ *Cluster, err error) {
	c := &Cluster{logger: cmp.Or(o.Logger, slog.Default())}
	if c.configs, err = configure(o, c.logger); err != nil {
		return nil, err
	}
	s, err := c.checkedSeed(o.Seed)
	if err != nil {
		return nil, err
	}
	c.spareForeignData()
	if c.Fleet, err = fleet.Bind(c.configs, c.logger); err == nil {
		err = c.start(ctx, s)
	}
	if err != nil {
		_ = c.stop(false) // nothing was served, and its error would repeat err
		return nil, err
	}
	c.site.started.Store(true)
	c.close = sync.OnceValue(func() error { return c.stop(true) })
	return c, nil
}

func (c *Cluster) checkedSeed(s *seed.Seed) (_ *seed.Seed, err error) {
	if file := c.configs[0].SeedFile; s == nil && file != "" {
		s, err = seed.Read(file)
	}
	if s == nil || err != nil {
		return nil, err
	}
	s.LendLogins(c.configs)
	return s, s.Check(c.configs)
}

// spareForeignData keeps dev.disposable from data that was written with syncs.
func (c *Cluster) spareForeignData() {
	if !c.configs[0].Disposable {
		return
	}
	if folder := snapshot.Foreign(disk.OS(), c.configs); folder != "" {
		c.logger.Warn("dev.disposable is ignored, since a data folder was not created under --dev", "folder", folder)
		for _, cfg := range c.configs {
			cfg.Disposable = false
		}
	}
}

func (c *Cluster) start(ctx context.Context, s *seed.Seed) error {
	if !c.Config().Dev || !c.Whole() { // Otherwise the controls take the folders over.
		if err := snapshot.CheckReleased(disk.OS(), c.configs); err != nil {
			return err
		}
	}
	if c.Config().Dev {
		c.controls = dev.New(c.Fleet, s, c.logger)
	}
	if err := c.startHTTP(); err != nil {
		return err
	}
	if c.controls != nil {
		return c.controls.Start(ctx, c.configs)
	}
	return c.Start(ctx, s, nil)
}

func configure(o Options, logger *slog.Logger) ([]*config.Node, error) {
	values := []map[string]string{o.Settings}
	var err error
	switch {
	case o.Brokers < 0:
		return nil, fmt.Errorf("cannot run %d brokers", o.Brokers)
	case o.Brokers > 1:
		if values, err = config.Spread(o.Settings, o.Brokers); err != nil {
			return nil, err
		}
	}
	configs := make([]*config.Node, len(values))
	var warnings []string
	for i := range values {
		if configs[i], warnings, err = config.NewNode(values[i]); err != nil {
			return nil, err
		}
	}
	for _, warning := range warnings { // the same for each node
		logger.Warn(warning)
	}
	return configs, nil
}

// Controls returns nil outside dev mode.
func (c *Cluster) Controls() *dev.Controls { return c.controls }

// Addrs returns the bound address of each broker's first client listener, whether or not it runs.
func (c *Cluster) Addrs() []string {
	var addrs []string
	for _, s := range c.Statuses() {
		if addr := s.Addr(); addr != "" {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// String says where each node listens and stores, a line for each.
func (c *Cluster) String() string {
	var text string
	for _, s := range c.Statuses() {
		text += s.Node.String() + "\n"
	}
	return text + c.site.line()
}

// Close flushes all data and stops. A node of a larger cluster first hands its
// partitions over to other brokers.
func (c *Cluster) Close() error { return c.close() }

func (c *Cluster) stop(handOver bool) error {
	c.site.close()
	stopNodes := func() error { return c.StopAll(handOver) }
	if c.controls != nil {
		return c.controls.Close(stopNodes)
	}
	return stopNodes()
}
