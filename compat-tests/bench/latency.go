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
			"and one consumer reads them. Each is timed from when it was due to be sent. The bulk run's warm-up and two such runs come first.",
			smallValueSize, pacedRate, pacedTime),
		peers: []broker.Kind{kfake},
		rows: []row{
			{"End to end, p50", "ms", atMostTimes(0.7, broker.Kafka)},
			{"End to end, p99", "ms", tail},
			{"End to end, p99.9", "ms", tail},
		},
		warm: warmLatency,
	}
}

func warmLatency(ctx context.Context, t *trial) (pass, error) {
	if err := t.start(ctx, broker.Config{}); err != nil {
		return nil, err
	}
	if err := t.warmPace(ctx, 1); err != nil {
		return nil, err
	}
	return pass(func(ctx context.Context) ([]float64, error) {
		millis, err := t.paceOnce(ctx, 1)
		if err != nil {
			return nil, err
		}
		return []float64{percentile(millis, 50), percentile(millis, 99), percentile(millis, 99.9)}, nil
	}).after(ctx, 1)
}

const replicatedNodes = 3

func replicatedCluster() broker.Config {
	return broker.Config{Nodes: make([]broker.NodeConfig, replicatedNodes), Settings: map[string]string{"min.insync.replicas": "2"}}
}

func replicatedScenario() scenario {
	return scenario{
		name: "replicated",
		method: "The bulk produce, with a quarter as much, and then the end-to-end run, on three nodes with replication factor 3 and " +
			"min ISR 2. CPU is that of all three.",
		rows: []row{
			{"3 brokers, throughput", "MiB/s", nil},
			{"3 brokers, CPU", "s/GiB", atMostTimes(0.7, broker.Kafka)},
			{"3 brokers, end to end, p50", "ms", nil},
			{"3 brokers, end to end, p99", "ms", atMostTimes(0.5, broker.Kafka)},
		},
		warm: warmReplicated,
	}
}

func warmReplicated(ctx context.Context, t *trial) (pass, error) {
	if err := t.start(ctx, replicatedCluster()); err != nil {
		return nil, err
	}
	s := bulkShape(t.bulkMiB / 4)
	s.replicas = replicatedNodes
	if err := t.warmPace(ctx, s.replicas); err != nil {
		return nil, err
	}
	return pass(func(ctx context.Context) ([]float64, error) {
		produce, _, err := t.timeLoad(ctx, s)
		if err != nil {
			return nil, err
		}
		millis, err := t.paceOnce(ctx, s.replicas)
		if err != nil {
			return nil, err
		}
		return []float64{produce.mibPerSecond(s.mib), produce.cpuPerGiB(s.mib), percentile(millis, 50), percentile(millis, 99)}, nil
	}).after(ctx, 1)
}
