//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

const (
	bulkBatchBytes = 1_000_000
	bulkFetchBytes = 8 * mib
	// minBulkMiB keeps the last batch, which is not full, from counting for much.
	minBulkMiB    = 32
	manyConsumers = 8
)

func bulkShape(sizeMiB int) shape {
	return shape{mib: sizeMiB, batchBytes: bulkBatchBytes, fetchBytes: bulkFetchBytes}
}

func bulkScenario() scenario {
	fetchTarget := atMostTimes(0.9, broker.Kafka).and(atMostTimes(1.25, bare))
	return scenario{
		name: "bulk",
		method: fmt.Sprintf("One idempotent franz-go producer writes random 1 KiB values to one partition in full batches of "+
			"%d bytes, uncompressed, with acks=all and no fsync. One consumer, and then %d at once, read them all from the page "+
			"cache, %d MiB a fetch, and compare each. Brokers are warmed up on other topics, with a quarter as much in requests of "+
			"%d KiB and then a whole pass. CPU is the broker's user and system time for a GiB of values, and peak memory its VmHWM. "+
			"The bare server reads pieces of the same size, checksums them and appends them to a file, and sends that with sendfile.",
			bulkBatchBytes, manyConsumers, bulkFetchBytes/mib, warmUpBytes>>10),
		peers: []broker.Kind{kfake, bare},
		rows: []row{
			{"Produce, throughput", "MiB/s", atLeastTimes(1, broker.Kafka)},
			{"Produce, broker CPU", "s/GiB", atMostTimes(0.7, broker.Kafka).and(atMostTimes(1.25, bare))},
			{"Fetch, throughput", "MiB/s", nil},
			{"Fetch, broker CPU", "s/GiB", fetchTarget},
			{"Fetch by 8, throughput", "MiB/s", nil},
			{"Fetch by 8, broker CPU", "s/GiB", fetchTarget},
			{"Memory, peak", "MiB", atMostOneIn(10)},
		},
		warm: warmBulk,
	}
}

// A mover has bytes to write once, and then to read.
type mover interface {
	produce(context.Context) error
	fetch(context.Context) error
	remove(context.Context) error
}

func warmBulk(ctx context.Context, t *trial) (pass, error) {
	err := t.start(ctx, broker.Config{})
	if err == nil && t.kind != bare {
		err = t.warmUp(ctx, bulkShape(t.bulkMiB))
	}
	if err != nil {
		return nil, err
	}
	return pass(t.moveBulk).after(ctx, 1)
}

func (t *trial) moveBulk(ctx context.Context) (values []float64, err error) {
	node := t.cluster.Node(1)
	var m mover
	if t.kind == bare {
		m, err = newBareLoad(node, t.bulkMiB)
	} else {
		m, err = newLoad(ctx, node, t.newTopic(), bulkShape(t.bulkMiB))
	}
	if err != nil {
		return nil, err
	}
	for _, step := range []struct {
		clients, storesMiB int
		work               func(context.Context) error
	}{{1, t.bulkMiB, m.produce}, {1, 0, m.fetch}, {manyConsumers, 0, m.fetch}} {
		c, err := t.timedWriting(ctx, step.storesMiB, func(ctx context.Context) error {
			return sideBySide(step.clients, func(int) error { return step.work(ctx) })
		})
		if err != nil {
			return nil, err
		}
		values = append(values, c.mibPerSecond(step.clients*t.bulkMiB), c.cpuPerGiB(step.clients*t.bulkMiB))
	}
	_, peak, err := residentMiB(node.PID())
	return append(values, peak), errors.Join(err, m.remove(ctx))
}
