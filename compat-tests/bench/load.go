//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

const valueSize = 1024

// A shape is how much is moved, and in what pieces.
type shape struct {
	mib                    int
	batchBytes, fetchBytes int32
}

// A load is a topic of one partition, and the values that belong in it.
type load struct {
	shape
	node    *broker.Node
	topic   string
	records int64
	noise   []byte

	batches  atomic.Int64 // produced
	received atomic.Int64 // bytes, from the consumer's sockets
}

func newLoad(ctx context.Context, node *broker.Node, topic string, s shape) (*load, error) {
	l := &load{shape: s, node: node, topic: topic, records: int64(s.mib) * mib / valueSize, noise: make([]byte, 4*mib)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(l.noise)
	return l, createTopic(ctx, node, topic, nil)
}

func produceAndFetch(ctx context.Context, node *broker.Node, topic string, s shape) (*load, error) {
	l, err := newLoad(ctx, node, topic, s)
	if err != nil {
		return nil, err
	}
	if err := l.produce(ctx); err != nil {
		return nil, err
	}
	return l, l.fetch(ctx)
}

// value is a window on the noise, so that records differ and cost the client nothing to make.
func (l *load) value(offset int64) []byte {
	return l.noise[offset%int64(len(l.noise)-valueSize):][:valueSize]
}

func (l *load) produce(ctx context.Context) error {
	producer, err := newClient(l.node, kgo.DefaultProduceTopic(l.topic), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(l.batchBytes), kgo.ProducerLinger(time.Second), kgo.WithHooks(batchCounter{&l.batches}))
	if err != nil {
		return err
	}
	defer producer.Close()
	first := kgo.AbortingFirstErrPromise(producer)
	for offset := range l.records {
		producer.Produce(ctx, kgo.SliceRecord(l.value(offset)), first.Promise())
	}
	if err := errors.Join(producer.Flush(ctx), first.Err()); err != nil {
		return err
	}
	if full := l.records * valueSize / int64(l.batchBytes); l.batches.Load() > full*5/4+1 {
		return fmt.Errorf("the client sent %d batches, where about %d would be full", l.batches.Load(), full)
	}
	return nil
}

func (l *load) fetch(ctx context.Context) error {
	consumer, err := newClient(l.node, kgo.ConsumeTopics(l.topic), kgo.FetchMaxPartitionBytes(l.fetchBytes),
		kgo.DisableFetchSessions(), // Closing a session would wait, on the clock, for the last long poll.
		kgo.WithHooks(byteCounter{&l.received}))
	if err != nil {
		return err
	}
	defer consumer.Close()
	return readTo(ctx, consumer, l.records, func(r *kgo.Record) error {
		if !bytes.Equal(r.Value, l.value(r.Offset)) {
			return fmt.Errorf("%s has a wrong value at offset %d", l.topic, r.Offset)
		}
		return nil
	})
}

type batchCounter struct{ count *atomic.Int64 }

func (c batchCounter) OnProduceBatchWritten(kgo.BrokerMetadata, string, int32, kgo.ProduceBatchMetrics) {
	c.count.Add(1)
}

type byteCounter struct{ count *atomic.Int64 }

func (c byteCounter) OnBrokerRead(_ kgo.BrokerMetadata, _ int16, read int, _, _ time.Duration, _ error) {
	c.count.Add(int64(read))
}
