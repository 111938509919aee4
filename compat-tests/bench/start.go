//go:build linux

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

const (
	// startPoll keeps the client from taking a core from the broker that it waits for.
	startPoll = time.Millisecond
	idleTime  = 2 * time.Second
)

func startScenario() scenario {
	return scenario{
		name: "start",
		method: fmt.Sprintf("From the launch of the process on a fresh folder, a raw client creates a topic and produces "+
			"one record, trying each again after %v. Kafka's storage is formatted before the clock starts. "+
			"Idle memory is VmRSS %v after the ack.", startPoll, idleTime),
		peers: []broker.Kind{kfake},
		rows: []row{
			{"Launch to first ack", "ms", atMostOneIn(50).and(atMostTimes(2, kfake))},
			{"Memory, idle", "MiB", atMostOneIn(10).and(atMostTimes(2.5, kfake))},
		},
		run: runStart,
	}
}

func runStart(ctx context.Context, t *trial) ([]float64, error) {
	if err := t.prepare(ctx, broker.Config{}); err != nil {
		return nil, err
	}
	const topic = "first"
	node := t.cluster.Node(1)
	began := time.Now()
	if err := node.Launch(); err != nil {
		return nil, err
	}
	first, err := firstAck(ctx, node, topic)
	if err != nil {
		return nil, err
	}
	took := time.Since(began)

	if err := sleep(ctx, idleTime); err != nil {
		return nil, err
	}
	idle, _, err := residentMiB(node.PID())
	if err != nil {
		return nil, err
	}
	return []float64{took.Seconds() * 1000, idle}, checkAcks(ctx, node, topic, []ack{first})
}

func firstAck(ctx context.Context, node *broker.Node, topic string) (ack, error) {
	client := &rawClient{addr: node.Addr(), timeout: time.Minute}
	defer client.close()
	ctx, cancel := context.WithTimeout(ctx, client.timeout)
	defer cancel()
	first := ack{value: "first"}
	if err := retry(ctx, startPoll, func() error { return client.createTopic(topic) }); err != nil {
		return first, err
	}
	err := retry(ctx, startPoll, func() (err error) {
		first.offset, err = client.produce(topic, first.value)
		return err
	})
	return first, err
}
