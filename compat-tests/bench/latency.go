//go:build linux

package main

import (
	"context"
	"fmt"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

func latencyScenario() scenario {
	tail := atMostTimes(0.5, broker.Kafka)
	return scenario{
		name: "latency",
		method: fmt.Sprintf("One franz-go producer, with no linger, sends %d-byte records to one partition at %d a second for %v, "+
			"and one consumer reads them. Each is timed from when it was due to be sent. Two runs before that warm the broker up.",
			smallValueSize, pacedRate, pacedTime),
		peers: []broker.Kind{kfake},
		rows: []row{
			{"End to end, p50", "ms", atMostTimes(0.7, broker.Kafka)},
			{"End to end, p99", "ms", tail},
			{"End to end, p99.9", "ms", tail},
		},
		run: func(ctx context.Context, t *trial) ([]float64, error) {
			if err := t.start(ctx, broker.Config{}); err != nil {
				return nil, err
			}
			millis, err := t.warmPace(ctx, 1)
			if err != nil {
				return nil, err
			}
			return []float64{percentile(millis, 50), percentile(millis, 99), percentile(millis, 99.9)}, nil
		},
	}
}

func replicatedScenario() scenario {
	return scenario{
		name: "replicated",
		method: "The bulk produce, with half as much, and then the end-to-end run, on three nodes with replication factor 3 and " +
			"min ISR 2. CPU is that of all three.",
		rows: []row{
			{"3 brokers, throughput", "MiB/s", nil},
			{"3 brokers, CPU", "s/GiB", atMostTimes(0.7, broker.Kafka)},
			{"3 brokers, end to end, p50", "ms", nil},
			{"3 brokers, end to end, p99", "ms", atMostTimes(0.5, broker.Kafka)},
		},
		run: runReplicated,
	}
}

func runReplicated(ctx context.Context, t *trial) ([]float64, error) {
	if err := t.start(ctx, broker.Config{Nodes: make([]broker.NodeConfig, 3), Settings: map[string]string{"min.insync.replicas": "2"}}); err != nil {
		return nil, err
	}
	s := bulkShape(t.bulkMiB / 2)
	s.replicas = 3
	l, err := warmLoad(ctx, t.cluster.Node(1), "timed", s)
	if err != nil {
		return nil, err
	}
	c, err := t.timed(ctx, l.produce)
	if err == nil {
		err = l.fetch(ctx)
	}
	if err != nil {
		return nil, err
	}
	millis, err := t.warmPace(ctx, s.replicas)
	if err != nil {
		return nil, err
	}
	return []float64{c.mibPerSecond(s.mib), c.cpuPerGiB(s.mib), percentile(millis, 50), percentile(millis, 99)}, nil
}
