// Package server runs Klamm inside a Go program: one node, or a whole cluster.
//
// It is what `klamm serve` runs, without the flags, files and variables that the
// command reads. For tests, package servertest adds free ports, clean-up and faults.
package server

import (
	"context"
	"log/slog"

	"github.com/klamm-broker/klamm/server/internal/cluster"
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
type Server struct{ cluster *cluster.Cluster }

// Start returns once every broker serves clients. A node of a larger cluster
// first waits for its controller quorum, until ctx ends or, on a broker,
// initial.broker.registration.timeout.ms has passed. Once Start has returned,
// ctx has no effect: only [Server.Close] stops the server.
func Start(ctx context.Context, o Options) (*Server, error) {
	started, err := cluster.Start(ctx, cluster.Options{Settings: o.Settings, Brokers: o.Brokers, Logger: o.Logger})
	if err != nil {
		return nil, err
	}
	return &Server{started}, nil
}

// Addrs returns the bound address of each broker's first client listener.
func (s *Server) Addrs() []string { return s.cluster.Addrs() }

// URL returns the address of the console and the other HTTP routes, or "" without http.listener.
func (s *Server) URL() string { return s.cluster.URL() }

// String says where each node listens and stores, a line for each.
func (s *Server) String() string { return s.cluster.String() }

// Failed delivers an error after which a node cannot go on, such as the
// failure of its metadata disk. The caller should then Close the server.
func (s *Server) Failed() <-chan error { return s.cluster.Failed() }

// Close flushes all data and stops. A node of a larger cluster first hands its
// partitions over to other brokers. A second call returns what the first did.
func (s *Server) Close() error { return s.cluster.Close() }
