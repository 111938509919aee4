// Package server runs Klamm inside a Go program: one node, or a whole cluster.
package server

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
	"github.com/klamm-broker/klamm/server/internal/node"
)

// Options say what to run. The zero value is one node on 127.0.0.1:9092 that
// stores its data in ./klamm-data.
type Options struct {
	// Settings are the keys and values of a server.properties file.
	Settings map[string]string
	// Brokers above 1 makes a cluster of that many, on consecutive ports, each
	// with a folder of its own under log.dirs.
	Brokers int
	// Logger receives warnings and events. The default is slog.Default.
	Logger *slog.Logger
}

// Server is a running node or cluster.
type Server struct {
	nodes   []*node.Node
	failed  chan error
	closing chan struct{}
	close   func() error
}

// Start returns once every broker serves clients. A node of a larger cluster
// first waits for its controller quorum, until ctx ends or, on a broker,
// initial.broker.registration.timeout.ms has passed.
func Start(ctx context.Context, o Options) (*Server, error) {
	s := &Server{failed: make(chan error, 1), closing: make(chan struct{})}
	if err := s.start(ctx, o); err != nil {
		_ = s.closeNodes() // nothing was served, and its error would repeat err
		return nil, err
	}
	s.close = sync.OnceValue(s.handOverAndClose)
	return s, nil
}

func (s *Server) start(ctx context.Context, o Options) error {
	logger := cmp.Or(o.Logger, slog.Default())
	configs, err := configure(o, logger)
	if err != nil {
		return err
	}
	for _, c := range configs {
		nodeLogger := logger
		if len(configs) > 1 {
			nodeLogger = logger.With("node", c.ID)
		}
		n, err := node.Bind(c, disk.OS(), nodeLogger)
		if err != nil {
			return err
		}
		s.nodes = append(s.nodes, n)
	}
	if len(s.nodes) > 1 {
		s.introduceVoters()
	}
	if err := s.startNodes(ctx); err != nil {
		return err
	}
	for _, n := range s.nodes {
		go s.watch(n)
	}
	first := s.nodes[0]
	if len(s.nodes) > 1 {
		first.SpreadLeaders(ctx)
		return first.CreateTopics(ctx, false)
	}
	lone := first.Config.IsController && len(first.Config.Voters) == 1
	return first.CreateTopics(ctx, !lone)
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

// introduceVoters tells the nodes which controller ports the system gave out.
func (s *Server) introduceVoters() {
	var voters []config.Voter
	for _, n := range s.nodes {
		if n.Config.IsController {
			voters = append(voters, config.Voter{ID: n.Config.ID, Addr: n.ControllerAddr()})
		}
	}
	for _, n := range s.nodes {
		n.Config.SetVoters(voters)
	}
}

// startNodes starts all at once, since none is ready before a quorum is.
func (s *Server) startNodes(ctx context.Context) error {
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	var starting sync.WaitGroup
	for _, n := range s.nodes {
		starting.Go(func() {
			if err := n.Start(ctx); err != nil {
				abandon(err)
			}
		})
	}
	starting.Wait()
	return context.Cause(ctx)
}

func (s *Server) watch(n *node.Node) {
	select {
	case err := <-n.Failed():
		select {
		case s.failed <- err:
		default:
		}
	case <-s.closing:
	}
}

// Addrs returns the bound address of each broker's first client listener.
func (s *Server) Addrs() []string {
	var addrs []string
	for _, n := range s.nodes {
		if i := slices.IndexFunc(n.Sockets, func(s *node.Socket) bool { return !s.Config.Controller }); i >= 0 {
			addrs = append(addrs, n.Sockets[i].Addr().String())
		}
	}
	return addrs
}

// String says where each node listens and stores, a line for each.
func (s *Server) String() string {
	var text string
	for _, n := range s.nodes {
		text += n.String() + "\n"
	}
	return text
}

// Failed delivers an error after which a node cannot go on, such as the
// failure of its metadata disk. The caller should then Close the server.
func (s *Server) Failed() <-chan error { return s.failed }

// Close flushes all data and stops. A node of a larger cluster first hands its
// partitions over to other brokers.
func (s *Server) Close() error { return s.close() }

func (s *Server) handOverAndClose() error {
	if len(s.nodes) == 1 {
		s.nodes[0].HandOver()
	}
	return s.closeNodes()
}

func (s *Server) closeNodes() error {
	close(s.closing)
	errs := make([]error, len(s.nodes))
	var stopping sync.WaitGroup
	for i, n := range s.nodes {
		stopping.Go(func() { errs[i] = n.Close() })
	}
	stopping.Wait()
	return errors.Join(errs...)
}
