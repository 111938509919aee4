//go:build linux

package main

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

func perfToolsScenario() scenario {
	return scenario{
		name: "perftools",
		method: "The bulk produce and fetch again, by Kafka's ProducerPerformance and ConsumerPerformance with the same sizes, " +
			"after the same warm-up. The time includes the start of each tool's JVM.",
		rows: []row{
			{"Kafka's producer tool, throughput", "MiB/s", nil},
			{"Kafka's producer tool, broker CPU", "s/GiB", atMostTimes(0.7, broker.Kafka)},
			{"Kafka's consumer tool, throughput", "MiB/s", nil},
			{"Kafka's consumer tool, broker CPU", "s/GiB", atMostTimes(0.9, broker.Kafka)},
		},
		warm: warmPerfTools,
	}
}

func warmPerfTools(ctx context.Context, t *trial) (pass, error) {
	if err := t.start(ctx, broker.Config{}); err != nil {
		return nil, err
	}
	s := bulkShape(t.bulkMiB)
	if err := t.warmUp(ctx, s); err != nil {
		return nil, err
	}
	_, _, err := t.timeLoad(ctx, s)
	return t.runPerfTools, err
}

func (t *trial) runPerfTools(ctx context.Context) (values []float64, err error) {
	classpath, err := broker.Classpath(ctx)
	if err != nil {
		return nil, err
	}
	l, err := newLoad(ctx, t.cluster.Node(1), t.newTopic(), bulkShape(t.bulkMiB))
	if err == nil { // The offsets topic is made off the clock.
		err = checkOffsets(ctx, l.node, l.topic, 1, 0)
	}
	if err != nil {
		return nil, err
	}
	count := fmt.Sprint(l.records)
	common := []string{"--bootstrap-server", l.node.Addr(), "--topic", l.topic, "--num-records", count}
	for _, tool := range []struct {
		class, prints string
		args          []string
	}{
		{"ProducerPerformance", count + " records sent", []string{
			"--record-size", fmt.Sprint(valueSize), "--throughput", "-1",
			"--command-property", fmt.Sprint("batch.size=", bulkBatchBytes), "linger.ms=1000",
		}},
		{"ConsumerPerformance", ", " + count + ", ", []string{"--fetch-size", fmt.Sprint(bulkFetchBytes)}},
	} {
		c, err := t.timedWriting(ctx, l.mib, func(ctx context.Context) error {
			args := slices.Concat([]string{"-Xmx512m", "-cp", classpath, "org.apache.kafka.tools." + tool.class}, common, tool.args)
			output, err := exec.CommandContext(ctx, "java", args...).CombinedOutput()
			if err != nil || !strings.Contains(string(output), tool.prints) {
				return fmt.Errorf("%s did not print %q (error: %w):\n%s", tool.class, tool.prints, err, output)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		values = append(values, c.mibPerSecond(l.mib), c.cpuPerGiB(l.mib))
	}
	return values, l.remove(ctx)
}
