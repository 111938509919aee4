//go:build linux

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

const (
	restartTopics = 10
	// restartPoll has the topics' clients together ask as often as the one of a start.
	restartPoll = restartTopics * startPoll
)

func restartScenario() scenario {
	return scenario{
		name: "restart",
		method: fmt.Sprintf("The bulk produce fills %d topics, and the broker is killed at once. The clock runs from the next launch "+
			"until each topic has acknowledged a record at the right offset, trying again after %v. The same follows after SIGTERM. "+
			"The page cache is left as it is. The first topic is then read back.", restartTopics, restartPoll),
		rows: []row{
			{"Restart after kill -9", "s", atMostOneIn(10)},
			{"Restart, clean", "s", atMostOneIn(10)},
		},
		run: runRestart,
	}
}

func runRestart(ctx context.Context, t *trial) (values []float64, err error) {
	if err := t.start(ctx, broker.Config{}); err != nil {
		return nil, err
	}
	node, loads := t.cluster.Node(1), make([]*load, restartTopics)
	for i := range loads {
		if loads[i], err = storeLoad(ctx, node, fmt.Sprint("stored-", i), bulkShape(t.bulkMiB)); err != nil {
			return nil, err
		}
	}
	for _, end := range []func() error{node.Kill, func() error { return node.Stop(ctx) }} {
		if err := end(); err != nil {
			return nil, err
		}
		began := time.Now()
		if err := node.Launch(); err != nil {
			return nil, err
		}
		if err := sideBySide(len(loads), func(i int) error { return loads[i].appendNext(ctx) }); err != nil {
			return nil, err
		}
		values = append(values, time.Since(began).Seconds())
	}
	return values, loads[0].fetch(ctx)
}

// appendNext adds one record as soon as the broker takes it.
func (l *load) appendNext(ctx context.Context) error {
	client := &rawClient{addr: l.node.Addr(), timeout: runLimit}
	defer client.close()
	var offset int64
	err := retry(ctx, restartPoll, func() (err error) {
		offset, err = client.produce(l.topic, string(l.value(l.records)))
		return err
	})
	if err == nil && offset != l.records {
		return fmt.Errorf("%s ends at %d after the restart, not at %d", l.topic, offset, l.records)
	}
	l.records++
	return err
}
