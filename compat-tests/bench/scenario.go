//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

const (
	usualRuns = 5
	// runLimit bounds one run of a scenario.
	runLimit = 10 * time.Minute
)

// A scenario is one kind of work, and what is measured of it.
type scenario struct {
	name string
	// method is printed under the table.
	method string
	// runs is the default number of runs on each broker, if not usualRuns.
	runs int
	// peers run beside Klamm and Kafka. A scenario that is alone runs on Klamm only.
	peers []broker.Kind
	alone bool
	rows  []row
	// run returns a value for each of the rows, in their order.
	run func(context.Context, *trial) ([]float64, error)
}

// A trial is one run of a scenario on one kind of broker. It owns the cluster that the run makes.
type trial struct {
	options
	kind    broker.Kind
	cluster *broker.Cluster
}

func (s scenario) runOnce(ctx context.Context, kind broker.Kind, opts options) ([]float64, error) {
	ctx, cancel := context.WithTimeout(ctx, runLimit)
	defer cancel()
	t := &trial{options: opts, kind: kind}
	values, err := s.run(ctx, t)
	if t.cluster == nil {
		return values, err
	}
	if err != nil {
		err = fmt.Errorf("%w\n%s", err, t.cluster.LogTails())
	}
	return values, errors.Join(err, t.cluster.Close())
}

// prepare makes the trial's cluster in place of any other, with Kafka's storage formatted, but launches nothing.
func (t *trial) prepare(ctx context.Context, config broker.Config) (err error) {
	if t.cluster != nil {
		err = t.cluster.Close()
	}
	config.Kind, config.Dir, config.JVMFlags = t.kind, t.dir, broker.ProductionJVM()
	if err == nil && (t.kind == kfake || t.kind == bare) {
		config.Command, err = peerCommand(ctx, t.kind)
	}
	if err == nil {
		t.cluster, err = broker.New(ctx, config)
	}
	return err
}

// start is prepare, and then waits until the cluster serves.
func (t *trial) start(ctx context.Context, config broker.Config) error {
	if err := t.prepare(ctx, config); err != nil {
		return err
	}
	if err := t.cluster.Launch(); err != nil {
		return err
	}
	if t.kind == kfake || t.kind == bare {
		return awaitListening(ctx, t.cluster.Node(1))
	}
	return t.cluster.WaitReady(ctx)
}

// retry calls try, with a pause between calls, until it succeeds or ctx ends.
func retry(ctx context.Context, pause time.Duration, try func() error) error {
	for {
		err := try()
		if err == nil {
			return nil
		}
		if ended := sleep(ctx, pause); ended != nil {
			return fmt.Errorf("%w, after: %w", ended, err)
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
