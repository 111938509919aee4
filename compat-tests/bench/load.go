//go:build linux

package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

const (
	valueSize      = 1024
	smallValueSize = 100
	sourceBytes    = 4 * mib
	// warmUpBytes makes requests small, since Java compiles a path only after thousands of calls.
	warmUpBytes = 16 << 10
)

var noise = sync.OnceValue(func() []byte {
	random := make([]byte, sourceBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	return random
})

// A shape is how much is moved, and in what pieces.
type shape struct {
	mib                    int
	batchBytes, fetchBytes int32

	// The zero values give uncompressed noise of valueSize, on one replica.
	valueBytes int
	source     []byte
	codec      kgo.CompressionCodec
	replicas   int16
	client     []kgo.Opt
}

// A load is a topic of one partition, and the values that belong in it.
type load struct {
	shape
	node    *broker.Node
	topic   string
	records int64

	batches  atomic.Int64 // produced
	received atomic.Int64 // bytes, from the consumer's sockets
}

func newLoad(ctx context.Context, node *broker.Node, topic string, s shape) (*load, error) {
	if s.valueBytes = cmp.Or(s.valueBytes, valueSize); s.source == nil {
		s.source = noise()
	}
	l := &load{shape: s, node: node, topic: topic, records: int64(s.mib) * mib / int64(s.valueBytes)}
	return l, createWideTopic(ctx, node, topic, 1, max(s.replicas, 1), nil)
}

// storeLoad is newLoad, and then produces the values.
func storeLoad(ctx context.Context, node *broker.Node, topic string, s shape) (*load, error) {
	l, err := newLoad(ctx, node, topic, s)
	if err != nil {
		return nil, err
	}
	return l, l.produce(ctx)
}

func produceAndFetch(ctx context.Context, node *broker.Node, topic string, s shape) (*load, error) {
	l, err := storeLoad(ctx, node, topic, s)
	if err != nil {
		return nil, err
	}
	return l, l.fetch(ctx)
}

func (l *load) remove(ctx context.Context) error { return deleteTopic(ctx, l.node, l.topic) }

// warmUp moves a quarter of s in small requests.
func (t *trial) warmUp(ctx context.Context, s shape) error {
	s.mib, s.batchBytes, s.fetchBytes = s.mib/4, warmUpBytes, warmUpBytes
	l, err := produceAndFetch(ctx, t.cluster.Node(1), t.newTopic(), s)
	if err != nil {
		return err
	}
	return l.remove(ctx)
}

// timeLoad times the produce and the fetch of a new load.
func (t *trial) timeLoad(ctx context.Context, s shape) (produce, fetch cost, err error) {
	l, err := newLoad(ctx, t.cluster.Node(1), t.newTopic(), s)
	if err == nil {
		produce, err = t.timedWriting(ctx, s.mib*int(max(s.replicas, 1)), l.produce)
	}
	if err == nil {
		fetch, err = t.timed(ctx, l.fetch)
	}
	if err == nil {
		err = l.remove(ctx)
	}
	return produce, fetch, err
}

// value is a window on the source, so that records differ and cost the client nothing to make.
func (l *load) value(offset int64) []byte {
	return l.source[offset*int64(l.valueBytes)%int64(len(l.source)-l.valueBytes):][:l.valueBytes]
}

func (l *load) newClient(opts ...kgo.Opt) (*kgo.Client, error) {
	return newClient(l.node, append(opts, l.client...)...)
}

func (l *load) produce(ctx context.Context) error {
	producer, err := l.newClient(kgo.DefaultProduceTopic(l.topic), kgo.ProducerBatchCompression(l.codec),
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
	if full := int64(l.mib) * mib / int64(l.batchBytes); l.batches.Load() > full*5/4+1 {
		return fmt.Errorf("the client sent %d batches, where about %d would be full", l.batches.Load(), full)
	}
	return nil
}

func (l *load) fetch(ctx context.Context) error {
	consumer, err := l.newClient(kgo.ConsumeTopics(l.topic), kgo.FetchMaxPartitionBytes(l.fetchBytes),
		kgo.DisableFetchSessions(), // Closing a session would wait, on the clock, for the last long poll.
		kgo.WithHooks(byteCounter{&l.received}))
	if err != nil {
		return err
	}
	defer consumer.Close()
	return readTo(ctx, consumer, l.records, l.checkValue)
}

func (l *load) checkValue(r *kgo.Record) error {
	if !bytes.Equal(r.Value, l.value(r.Offset)) {
		return fmt.Errorf("%s has a wrong value at offset %d", l.topic, r.Offset)
	}
	return nil
}

type batchCounter struct{ count *atomic.Int64 }

func (c batchCounter) OnProduceBatchWritten(kgo.BrokerMetadata, string, int32, kgo.ProduceBatchMetrics) {
	c.count.Add(1)
}

type byteCounter struct{ count *atomic.Int64 }

func (c byteCounter) OnBrokerRead(_ kgo.BrokerMetadata, _ int16, read int, _, _ time.Duration, _ error) {
	c.count.Add(int64(read))
}
