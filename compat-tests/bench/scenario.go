//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

// runLimit bounds one run of a scenario.
const runLimit = 10 * time.Minute

// A scenario is one kind of work, and what is measured of it.
type scenario struct {
	name string
	// method is printed under the table.
	method string
	// runs is the default number of runs on each broker.
	runs int
	rows []row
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

// prepare makes the trial's cluster, with Kafka's storage formatted, but launches nothing.
func (t *trial) prepare(ctx context.Context, config broker.Config) (err error) {
	config.Kind, config.Dir, config.JVMFlags = t.kind, t.dir, broker.ProductionJVM()
	t.cluster, err = broker.New(ctx, config)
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
	return t.cluster.WaitReady(ctx)
}

func newClient(seed *broker.Node, opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(opts, kgo.SeedBrokers(seed.Addr()), kgo.MetadataMinAge(10*time.Millisecond))...)
}

// createTopic makes a topic of one partition and one replica, and waits until it is served.
func createTopic(ctx context.Context, node *broker.Node, topic string, configs map[string]*string) error {
	client, err := newClient(node)
	if err != nil {
		return err
	}
	defer client.Close()
	if _, err := kadm.NewClient(client).CreateTopic(ctx, 1, 1, configs, topic); err != nil {
		return err
	}
	_, err = awaitServed(ctx, client, topic)
	return err
}

// awaitServed waits until the topic's only partition answers, and returns where it ends.
func awaitServed(ctx context.Context, client *kgo.Client, topic string) (end int64, err error) {
	err = retry(ctx, 20*time.Millisecond, func() error {
		ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
		listed, ok := ends.Lookup(topic, 0)
		if !ok {
			return errors.Join(fmt.Errorf("%s is not listed", topic), err, ends.Error())
		}
		end = listed.Offset
		return listed.Err
	})
	return end, err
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
