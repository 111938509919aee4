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
	// One of these is set. run has a fresh broker each time; warm readies one that serves all runs.
	run  func(context.Context, *trial) ([]float64, error)
	warm func(context.Context, *trial) (pass, error)
}

// A pass is one run. It returns a value for each of the rows, in their order, and removes its topics.
type pass func(context.Context) ([]float64, error)

// after returns p once it has run that many times off the record.
func (p pass) after(ctx context.Context, warmUps int) (pass, error) {
	for range warmUps {
		if _, err := p(ctx); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// A trial is a scenario on one kind of broker. It owns the cluster that the runs make.
type trial struct {
	options
	kind    broker.Kind
	cluster *broker.Cluster
	pass    pass
	topics  int
}

func (t *trial) runOnce(ctx context.Context, s scenario) (values []float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, runLimit)
	defer cancel()
	if s.run != nil {
		values, err = s.run(ctx, t)
	} else {
		values, err = t.runWarm(ctx, s)
	}
	if err != nil && t.cluster != nil {
		err = fmt.Errorf("%w\n%s", err, t.cluster.LogTails())
	}
	if s.run != nil {
		err = errors.Join(err, t.close())
	}
	return values, err
}

func (t *trial) runWarm(ctx context.Context, s scenario) (values []float64, err error) {
	if t.pass == nil {
		if t.pass, err = s.warm(ctx, t); err != nil {
			return nil, err
		}
	}
	if values, err = t.pass(ctx); err == nil {
		err = t.awaitQuiet(ctx) // It is another broker's turn.
	}
	return values, err
}

func (t *trial) close() (err error) {
	if t.cluster != nil {
		err, t.cluster = t.cluster.Close(), nil
	}
	return err
}

// newTopic returns a name that no earlier run has used.
func (t *trial) newTopic() string {
	t.topics++
	return fmt.Sprint("topic-", t.topics)
}

// prepare makes the trial's cluster in place of any other, with Kafka's storage formatted, but launches nothing.
func (t *trial) prepare(ctx context.Context, config broker.Config) (err error) {
	err = t.close()
	if config.Settings == nil {
		config.Settings = map[string]string{}
	}
	config.Settings["log.segment.delete.delay.ms"] = "0" // or a run's files would go during a later one
	config.Kind, config.Dir, config.JVMFlags = t.kind, t.dir, broker.ProductionJVM()
	if err == nil && isPeer(t.kind) {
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
	if isPeer(t.kind) {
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
