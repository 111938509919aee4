// Package dev holds the controls of dev mode. Each returns once a client can see
// its effect, and all may be called at the same time.
package dev

import (
	"log/slog"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/server/internal/fault"
	"github.com/klamm-broker/klamm/server/internal/node"
)

// Cluster is the nodes of this process.
type Cluster interface {
	// Nodes returns those that run now. A restart or a reset replaces them.
	Nodes() []*node.Node
	// Config returns the settings of the first node, whether or not it runs.
	Config() *config.Node
}

// Controls act on a cluster that runs in dev mode.
type Controls struct {
	cluster Cluster
	logger  *slog.Logger
	faults  *fault.Set
}

// New returns the controls of a cluster whose nodes are yet to start.
func New(cluster Cluster, logger *slog.Logger) *Controls {
	c := &Controls{cluster: cluster, logger: logger, faults: new(fault.Set)}
	c.announceComforts()
	return c
}
