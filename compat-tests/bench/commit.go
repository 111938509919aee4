//go:build linux

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

const (
	// minCommits gives the 99th percentile a meaning.
	minCommits = 100
	// commitPause lets a broker write the markers. Kafka backs off for 20 ms from a transaction that comes sooner.
	commitPause     = 5 * time.Millisecond
	warmUpProducers = 10
)

func commitScenario() scenario {
	return scenario{
		name: "commit",
		method: fmt.Sprintf("One franz-go producer begins a transaction, produces one 1 KiB record, waits for its ack and "+
			"commits, on one broker, with a pause of %v off the clock after each. Before that, %d producers side by side "+
			"each commit as many transactions as are timed, to warm the broker up. A read_committed consumer then "+
			"finds each record once.", commitPause, warmUpProducers),
		runs: 2,
		rows: []row{
			{"Transaction, p50", "ms", noMoreThanKafka()},
			{"Transaction, p99", "ms", noMoreThanKafka()},
		},
		run: runCommit,
	}
}

func runCommit(ctx context.Context, t *trial) ([]float64, error) {
	if err := t.start(ctx, broker.Config{}); err != nil {
		return nil, err
	}
	node := t.cluster.Node(1)
	if err := sideBySide(warmUpProducers, func(i int) error {
		_, err := commitSeries(ctx, node, fmt.Sprint("warm-up-", i), t.commits)
		return err
	}); err != nil {
		return nil, err
	}
	if err := t.awaitQuiet(ctx); err != nil {
		return nil, err
	}
	const topic = "timed"
	millis, err := commitSeries(ctx, node, topic, t.commits)
	if err != nil {
		return nil, err
	}
	return []float64{percentile(millis, 50), percentile(millis, 99)}, checkCommitted(ctx, node, topic, t.commits)
}

func transactionValue(number int) string { return fmt.Sprintf("%0*d", valueSize, number) }

// commitSeries commits transactions 0 to count to a new topic, and returns the milliseconds that each
// took but the first, in which the producer connects and gets its id.
func commitSeries(ctx context.Context, node *broker.Node, topic string, count int) (millis []float64, err error) {
	if err := createTopic(ctx, node, topic, nil); err != nil {
		return nil, err
	}
	producer, err := newClient(node, kgo.TransactionalID(topic), kgo.DefaultProduceTopic(topic),
		kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return nil, err
	}
	defer producer.Close()
	for number := range count + 1 {
		record := kgo.StringRecord(transactionValue(number))
		began := time.Now()
		if err := commitOne(ctx, producer, record); err != nil {
			return nil, err
		}
		millis = append(millis, time.Since(began).Seconds()*1000)
		if err := sleep(ctx, commitPause); err != nil {
			return nil, err
		}
	}
	return millis[1:], nil
}

func commitOne(ctx context.Context, producer *kgo.Client, record *kgo.Record) error {
	if err := producer.BeginTransaction(); err != nil {
		return err
	}
	if err := producer.ProduceSync(ctx, record).FirstErr(); err != nil {
		return err
	}
	return producer.EndTransaction(ctx, kgo.TryCommit)
}

func checkCommitted(ctx context.Context, node *broker.Node, topic string, last int) error {
	consumer, err := newClient(node, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.DisableFetchSessions())
	if err != nil {
		return err
	}
	defer consumer.Close()
	return readEach(ctx, consumer, int64(last)+1, func(number int64, r *kgo.Record) error {
		if string(r.Value) != transactionValue(int(number)) {
			return fmt.Errorf("%s has a wrong value at offset %d, where transaction %d is due", topic, r.Offset, number)
		}
		return nil
	})
}
