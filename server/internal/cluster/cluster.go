// Package cluster runs the nodes of one process: one node of a larger cluster,
// or all of a small one.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/server/internal/dev"
	"github.com/klamm-broker/klamm/server/internal/node"
)

// Options say what to run.
type Options struct {
	Settings map[string]string
	Brokers  int
	Logger   *slog.Logger
}

// Cluster is the nodes of this process.
type Cluster struct {
	logger   *slog.Logger
	configs  []*config.Node
	nodes    []*node.Node
	controls *dev.Controls
	site     site
	failed   chan error
	closing  chan struct{}
	close    func() error
}

// Start returns once every broker serves clients.
func Start(ctx context.Context, o Options) (*Cluster, error) {
	c := &Cluster{logger: cmp.Or(o.Logger, slog.Default()), failed: make(chan error, 1), closing: make(chan struct{})}
	if err := c.start(ctx, o); err != nil {
		_ = c.closeNodes() // nothing was served, and its error would repeat err
		return nil, err
	}
	c.site.started.Store(true)
	c.close = sync.OnceValue(c.handOverAndClose)
	return c, nil
}

func (c *Cluster) start(ctx context.Context, o Options) (err error) {
	if c.configs, err = configure(o, c.logger); err != nil {
		return err
	}
	if c.Config().Dev {
		c.controls = dev.New(c, c.logger)
	}
	for _, cfg := range c.configs {
		nodeLogger := c.logger
		if len(c.configs) > 1 {
			nodeLogger = c.logger.With("node", cfg.ID)
		}
		n, err := node.Bind(cfg, disk.OS(), nodeLogger, nil)
		if err != nil {
			return err
		}
		c.nodes = append(c.nodes, n)
	}
	if len(c.nodes) > 1 {
		c.introduceVoters()
	}
	if err := c.startHTTP(); err != nil {
		return err
	}
	if err := c.startNodes(ctx); err != nil {
		return err
	}
	for _, n := range c.nodes {
		go c.watch(n)
	}
	first := c.nodes[0]
	if len(c.nodes) > 1 {
		first.SpreadLeaders(ctx)
		return first.CreateTopics(ctx, false)
	}
	lone := first.Config.IsController && len(first.Config.Voters) == 1
	return first.CreateTopics(ctx, !lone)
}

// Nodes returns the nodes that run now. In dev mode that may be none, and a
// restart or a reset replaces them, so callers do not keep them.
func (c *Cluster) Nodes() []*node.Node { return c.nodes }

// Controls returns nil outside dev mode.
func (c *Cluster) Controls() *dev.Controls { return c.controls }

// Config returns the settings of the first node, whether or not it runs.
func (c *Cluster) Config() *config.Node { return c.configs[0] }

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

// introduceVoters tells the nodes which controller ports the system gave out.
func (c *Cluster) introduceVoters() {
	var voters []config.Voter
	for _, n := range c.nodes {
		if n.Config.IsController {
			voters = append(voters, config.Voter{ID: n.Config.ID, Addr: n.ControllerAddr()})
		}
	}
	for _, n := range c.nodes {
		n.Config.SetVoters(voters)
	}
}

// startNodes starts all at once, since none is ready before a quorum is.
func (c *Cluster) startNodes(ctx context.Context) error {
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	var starting sync.WaitGroup
	for _, n := range c.nodes {
		starting.Go(func() {
			if err := n.Start(ctx); err != nil {
				abandon(err)
			}
		})
	}
	starting.Wait()
	return context.Cause(ctx)
}

func (c *Cluster) watch(n *node.Node) {
	select {
	case err := <-n.Failed():
		select {
		case c.failed <- err:
		default:
		}
	case <-c.closing:
	}
}

// Addrs returns the bound address of each broker's first client listener.
func (c *Cluster) Addrs() []string {
	var addrs []string
	for _, n := range c.nodes {
		if i := slices.IndexFunc(n.Sockets, func(s *node.Socket) bool { return !s.Config.Controller }); i >= 0 {
			addrs = append(addrs, n.Sockets[i].Addr().String())
		}
	}
	return addrs
}

// String says where each node listens and stores, a line for each.
func (c *Cluster) String() string {
	var text string
	for _, n := range c.nodes {
		text += n.String() + "\n"
	}
	return text + c.site.line()
}

// Failed delivers an error after which a node cannot go on, such as the
// failure of its metadata disk. The caller should then Close the cluster.
func (c *Cluster) Failed() <-chan error { return c.failed }

// Close flushes all data and stops. A node of a larger cluster first hands its
// partitions over to other brokers.
func (c *Cluster) Close() error { return c.close() }

func (c *Cluster) handOverAndClose() error {
	if len(c.nodes) == 1 {
		c.nodes[0].HandOver()
	}
	return c.closeNodes()
}

func (c *Cluster) closeNodes() error {
	c.site.close()
	close(c.closing)
	errs := make([]error, len(c.nodes))
	var stopping sync.WaitGroup
	for i, n := range c.nodes {
		stopping.Go(func() { errs[i] = n.Close() })
	}
	stopping.Wait()
	return errors.Join(errs...)
}
