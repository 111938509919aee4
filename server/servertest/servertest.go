// Package servertest gives a Go test a Kafka-compatible cluster of its own, in
// milliseconds, and controls to break it with.
//
// The cluster is Klamm's real engine, as `klamm serve --dev --ephemeral` runs it. It
// listens on free loopback ports, writes to the test's log, and is removed with its
// data when the test ends.
//
// Dev mode departs from Kafka in two ways: a topic's replication factor is lowered to
// the number of brokers, and a group member whose connections have closed soon leaves.
// To have that off, set dev.lower.replication.factor and dev.leave.on.disconnect to false.
//
// A method that cannot do its work within a minute fails the test as t.Fatal does, so
// call it on the test's goroutine.
//
// A dependency starts two goroutines when it is imported. They belong to no cluster;
// give goleak IgnoreCurrent.
package servertest

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/klamm-broker/klamm/server/internal/cluster"
	"github.com/klamm-broker/klamm/server/internal/dev"
)

const patience = time.Minute

// Cluster is one broker or several, with the ids 1, 2 and so on.
type Cluster struct {
	tb       testing.TB
	controls *dev.Controls
	addrs    []string
	tls      *tls.Config
}

// Start returns a cluster that is ready for clients.
func Start(tb testing.TB, options ...Option) *Cluster {
	tb.Helper()
	c := &Cluster{tb: tb}
	c.run("Start", func(ctx context.Context) error { return c.start(ctx, options) })
	return c
}

func (c *Cluster) start(ctx context.Context, options []Option) error {
	p := newPlan()
	for _, o := range options {
		if o.apply == nil {
			continue
		}
		if err := o.apply(p); err != nil {
			return err
		}
	}
	// TempDir would put the test's name in the path, and log.dirs cannot hold a comma.
	dir, err := os.MkdirTemp("", "klamm-")
	if err != nil {
		return err
	}
	log := &testLog{tb: c.tb}
	running, err := cluster.Start(ctx, cluster.Options{
		Settings: p.allSettings(dir), Brokers: p.brokers, Seed: p.seed, Logger: slog.New(slog.NewTextHandler(log, nil)),
	})
	if err != nil {
		log.end()
		return errors.Join(err, os.RemoveAll(dir))
	}
	c.controls, c.addrs = running.Controls(), running.Addrs()
	if p.identity != nil {
		c.tls = p.identity.client
	}
	c.tb.Cleanup(func() {
		defer log.end()
		var failure error
		select {
		case failure = <-running.Failed():
		default:
		}
		if err := errors.Join(failure, running.Close(), os.RemoveAll(dir)); err != nil {
			c.tb.Errorf("servertest: %v", err)
		}
	})
	return nil
}

func (c *Cluster) run(what string, control func(context.Context) error) {
	c.tb.Helper()
	// The test's own context ends before its cleanups, which may use controls.
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	c.check(what, control(ctx))
}

func (c *Cluster) check(what string, err error) {
	c.tb.Helper()
	if err != nil {
		c.tb.Fatalf("servertest: %s: %v", what, err)
	}
}

// Addrs returns each broker's host and port, in the order of their ids. They never change.
func (c *Cluster) Addrs() []string { return slices.Clone(c.addrs) }

// TLSConfig returns what a client needs to trust a cluster that was started with
// [TLS], and otherwise nil.
func (c *Cluster) TLSConfig() *tls.Config { return c.tls.Clone() }

// testLog drops lines that come too late, at which package testing would panic.
type testLog struct {
	mu sync.Mutex
	tb testing.TB // nil after the end
}

func (l *testLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tb != nil {
		l.tb.Logf("%s", bytes.TrimSuffix(line, []byte("\n")))
	}
	return len(line), nil
}

func (l *testLog) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tb = nil
}
