//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

const (
	// scaleIdleTime takes in the jobs that come every minute.
	scaleIdleTime = 65 * time.Second
	// scaleDescriptors is fewer than the partitions.
	scaleDescriptors   = 4096
	partitionsPerTopic = 1000
	crowdTopic         = "crowd"
)

// A crowd makes count of something on a broker. What it returns checks them and lets them go.
type crowd func(ctx context.Context, node *broker.Node, count int) (finish func() error, err error)

func scaleScenarios() []scenario {
	return []scenario{
		scaleScenario("connections", "Each connection has asked for a topic's metadata.", openConnections),
		scaleScenario("partitions", fmt.Sprintf("Topics of %d partitions are created, and each partition gets a record. "+
			"The broker may have %d files open.", partitionsPerTopic, scaleDescriptors), fillPartitions,
			"prlimit", fmt.Sprint("--nofile=", scaleDescriptors)),
		scaleScenario("groups", "Each group commits an offset.", commitGroups),
	}
}

func scaleScenario(name, method string, gather crowd, launcher ...string) scenario {
	counts := []int{1000, 10_000}
	s := scenario{name: name, method: fmt.Sprintf("%s Idle CPU is taken over the %v of rest that follow, and memory is VmRSS at their end.", method, scaleIdleTime), runs: 1, alone: true}
	for _, count := range counts {
		prefix := fmt.Sprintf("%d %s, ", count, name)
		s.rows = append(s.rows, row{prefix + "broker CPU to make", "s", nil},
			row{prefix + "memory", "MiB", atMost(100)}, row{prefix + "idle CPU", "%", atMost(1)})
	}
	s.run = func(ctx context.Context, t *trial) (values []float64, err error) {
		for _, count := range counts {
			if err := t.start(ctx, broker.Config{Launcher: launcher}); err != nil {
				return nil, err
			}
			measured, err := t.measureCrowd(ctx, gather, count)
			if err != nil {
				return nil, err
			}
			values = append(values, measured...)
		}
		return values, nil
	}
	return s
}

func (t *trial) measureCrowd(ctx context.Context, gather crowd, count int) ([]float64, error) {
	node := t.cluster.Node(1)
	if err := createTopic(ctx, node, crowdTopic, nil); err != nil {
		return nil, err
	}
	var finish func() error
	making, err := t.timed(ctx, func(ctx context.Context) (err error) {
		finish, err = gather(ctx, node, count)
		return err
	})
	if err != nil {
		return nil, err
	}
	rest, restErr := t.timed(ctx, func(ctx context.Context) error { return sleep(ctx, scaleIdleTime) })
	memory, _, err := residentMiB(node.PID())
	return []float64{making.cpu.Seconds(), memory, 100 * rest.cpu.Seconds() / rest.wall.Seconds()}, errors.Join(restErr, err, finish())
}

func openConnections(_ context.Context, node *broker.Node, count int) (finish func() error, err error) {
	clients := make([]rawClient, count)
	askAll := func() error {
		for i := range clients {
			clients[i].addr, clients[i].timeout = node.Addr(), time.Minute
			if _, err := clients[i].describe(crowdTopic); err != nil {
				return err
			}
		}
		return nil
	}
	return func() error {
		err := askAll()
		for i := range clients {
			clients[i].close()
		}
		return err
	}, askAll()
}

func fillPartitions(ctx context.Context, node *broker.Node, count int) (finish func() error, err error) {
	producer, err := newClient(node, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		return nil, err
	}
	defer producer.Close()
	value, topics := noise()[:smallValueSize], make([]string, count/partitionsPerTopic)
	for i := range topics {
		topics[i] = fmt.Sprint("wide-", i)
		if err := createWideTopic(ctx, node, topics[i], partitionsPerTopic, 1, nil); err != nil {
			return nil, err
		}
		records := make([]*kgo.Record, partitionsPerTopic)
		for partition := range records {
			records[partition] = &kgo.Record{Topic: topics[i], Partition: int32(partition), Value: value}
		}
		if err := producer.ProduceSync(ctx, records...).FirstErr(); err != nil {
			return nil, err
		}
	}
	return func() error {
		return sideBySide(len(topics), func(i int) error { return checkAllEqual(ctx, node, topics[i], value, partitionsPerTopic) })
	}, nil
}

func commitGroups(ctx context.Context, node *broker.Node, count int) (finish func() error, err error) {
	if err := checkOffsets(ctx, node, crowdTopic, 1, 0); err != nil {
		return nil, err
	}
	return func() error { return checkOffsets(ctx, node, crowdTopic, count, 1) },
		commitEach(node, crowdTopic, count, func(number int) (string, int) { return groupName(number), 1 })
}
