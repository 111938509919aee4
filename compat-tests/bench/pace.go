//go:build linux

package main

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sys/unix"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

const (
	pacedRate = 20_000 // records a second
	// pacedBurst is how many records are due at once, each millisecond.
	pacedBurst = pacedRate / 1000
	pacedTime  = 5 * time.Second
)

// pace sends small records to a new topic at a fixed rate. It returns for each the milliseconds
// from when it was due to be sent until a consumer had it, so a stall counts for all that it delays.
func pace(ctx context.Context, node *broker.Node, topic string, replicas int16) (millis []float64, err error) {
	l, err := newLoad(ctx, node, topic, shape{valueBytes: smallValueSize, replicas: replicas})
	if err != nil {
		return nil, err
	}
	producer, err := newClient(node, kgo.DefaultProduceTopic(topic), kgo.ProducerLinger(0),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MaxBufferedRecords(10*pacedRate))
	if err != nil {
		return nil, err
	}
	defer producer.Close()
	consumer, err := newClient(node, kgo.ConsumeTopics(topic), kgo.FetchMaxWait(500*time.Millisecond))
	if err != nil {
		return nil, err
	}
	defer consumer.Close()

	// Record 0 is off the clock. It has both clients connected before the others are due.
	if err := producer.ProduceSync(ctx, kgo.SliceRecord(l.value(0))).FirstErr(); err != nil {
		return nil, err
	}
	const last = int64(pacedTime/time.Second) * pacedRate
	var began time.Time
	due := func(offset int64) time.Time {
		return began.Add(time.Duration((offset-1)/pacedBurst) * time.Millisecond)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	fail := func(_ *kgo.Record, err error) {
		if err != nil {
			cancel(err)
		}
	}
	send := func() {
		for offset := int64(1); offset <= last && ctx.Err() == nil; offset++ {
			sleepUntil(due(offset))
			producer.Produce(ctx, kgo.SliceRecord(l.value(offset)), fail)
		}
	}
	millis = make([]float64, 0, last)
	err = readTo(ctx, consumer, last+1, func(r *kgo.Record) error {
		if r.Offset == 0 {
			began = time.Now()
			go send()
		} else {
			millis = append(millis, time.Since(due(r.Offset)).Seconds()*1000)
		}
		return l.checkValue(r)
	})
	if err != nil {
		return nil, errors.Join(err, context.Cause(ctx))
	}
	return millis, nil
}

// sleepUntil asks the kernel. Go's timers wake up to a millisecond late, which is more than a broker takes.
func sleepUntil(t time.Time) {
	for left := time.Until(t); left > 0; left = time.Until(t) {
		_ = unix.Nanosleep(new(unix.NsecToTimespec(left.Nanoseconds())), nil) // It fails only if it is interrupted.
	}
}

// paceOnce is pace on a quiet cluster and a topic of its own.
func (t *trial) paceOnce(ctx context.Context, replicas int16) (millis []float64, err error) {
	node, topic := t.cluster.Node(1), t.newTopic()
	_, err = t.timed(ctx, func(ctx context.Context) (err error) {
		millis, err = pace(ctx, node, topic, replicas)
		return err
	})
	return millis, errors.Join(err, deleteTopic(ctx, node, topic))
}

// warmPace is warmUp, and then a paced run off the record.
func (t *trial) warmPace(ctx context.Context, replicas int16) error {
	err := t.warmUp(ctx, shape{mib: t.bulkMiB, replicas: replicas})
	if err == nil {
		_, err = t.paceOnce(ctx, replicas)
	}
	return err
}
