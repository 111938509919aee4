//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

const (
	minKeys = 1000
	// cleanPoll is how often the cleaner looks for work, and the client for the end of it.
	cleanPoll = 50 * time.Millisecond
	// warmUpShare is how many times smaller than the timed log the first one is.
	warmUpShare = 20
	segmentAge  = time.Hour
)

func compactionScenario() scenario {
	return scenario{
		name: "compaction",
		method: fmt.Sprintf("One partition gets each key once and every second key again, uncompressed, with keys and values "+
			"of 8 bytes. The clock runs from setting cleanup.policy=compact until a fetch shows that the last superseded "+
			"record is gone; a consumer then checks every record that is left. Both cleaners have their defaults (one thread, "+
			"128 MiB for keys) but for a back-off of %v and a dirty ratio of 0, and first clean a log of 1/%d the size.",
			cleanPoll, warmUpShare),
		runs: 1,
		rows: []row{
			{"Compaction, time", "s", noMoreThanKafka()},
			{"Compaction, broker CPU", "s", noMoreThanKafka()},
		},
		run: runCompaction,
	}
}

func runCompaction(ctx context.Context, t *trial) ([]float64, error) {
	settings := map[string]string{"log.cleaner.backoff.ms": fmt.Sprint(cleanPoll.Milliseconds())}
	if err := t.start(ctx, broker.Config{Settings: settings}); err != nil {
		return nil, err
	}
	node := t.cluster.Node(1)
	if _, err := (keyedLog{node, "warm-up", t.keys / warmUpShare}).measure(ctx, t); err != nil {
		return nil, err
	}
	return keyedLog{node, "timed", t.keys}.measure(ctx, t)
}

// A keyedLog is a topic of one partition. Its keys are numbers, and each value is its record's offset.
//
// It holds every key, then the odd ones again, and then three batches of one record: key 0 twice,
// and a new key that closes the segment. Cleaners work from the start to the end, so the log is
// clean when the first of those batches, the probe, is gone.
type keyedLog struct {
	node  *broker.Node
	topic string
	keys  int64
}

func (l keyedLog) probe() int64 { return l.keys + l.keys/2 }
func (l keyedLog) last() int64  { return l.probe() + 2 }

func (l keyedLog) keyAt(offset int64) int64 {
	switch {
	case offset < l.keys:
		return offset
	case offset < l.probe():
		return (offset-l.keys)*2 + 1
	case offset < l.last():
		return 0
	}
	return l.keys
}

func (l keyedLog) superseded(offset int64) bool {
	return offset == 0 || offset < l.keys && offset%2 == 1 || offset == l.probe()
}

func eightBytes(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

// measure returns the seconds, and the broker's CPU seconds, that compaction takes.
func (l keyedLog) measure(ctx context.Context, t *trial) ([]float64, error) {
	if err := l.fill(ctx); err != nil {
		return nil, err
	}
	c, err := t.timed(ctx, l.compact)
	if err != nil {
		return nil, err
	}
	return []float64{c.wall.Seconds(), c.cpu.Seconds()}, l.check(ctx)
}

func (l keyedLog) fill(ctx context.Context) error {
	configs := map[string]*string{"min.cleanable.dirty.ratio": new("0"), "segment.ms": new(fmt.Sprint(segmentAge.Milliseconds()))}
	if err := createTopic(ctx, l.node, l.topic, configs); err != nil {
		return err
	}
	producer, err := newClient(l.node, kgo.DefaultProduceTopic(l.topic), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return err
	}
	defer producer.Close()
	first := kgo.AbortingFirstErrPromise(producer)
	stamp := time.Now().Add(-2 * segmentAge)
	for offset := range l.last() + 1 {
		if offset >= l.probe() {
			if err := producer.Flush(ctx); err != nil {
				return err
			}
		}
		if offset == l.last() {
			stamp = time.Now()
		}
		producer.Produce(ctx, &kgo.Record{Key: eightBytes(l.keyAt(offset)), Value: eightBytes(offset), Timestamp: stamp}, first.Promise())
	}
	return errors.Join(producer.Flush(ctx), first.Err())
}

func (l keyedLog) compact(ctx context.Context) error {
	if err := configure(ctx, l.node, l.topic, "cleanup.policy", "compact"); err != nil {
		return err
	}
	client := &rawClient{addr: l.node.Addr(), timeout: time.Minute}
	defer client.close()
	return retry(ctx, cleanPoll, func() error {
		base, err := client.batchFrom(l.topic, l.probe())
		if err == nil && base <= l.probe() {
			return fmt.Errorf("%s still has offset %d", l.topic, l.probe())
		}
		return err
	})
}

// check reads the log, which must hold the last record of each key and no other.
func (l keyedLog) check(ctx context.Context) error {
	consumer, err := newClient(l.node, kgo.ConsumeTopics(l.topic), kgo.DisableFetchSessions())
	if err != nil {
		return err
	}
	defer consumer.Close()
	due := int64(0)
	return readEach(ctx, consumer, l.keys+1, func(_ int64, r *kgo.Record) error {
		for l.superseded(due) {
			due++
		}
		if r.Offset != due || !bytes.Equal(r.Key, eightBytes(l.keyAt(due))) || !bytes.Equal(r.Value, eightBytes(due)) {
			return fmt.Errorf("%s has key %x and value %x at offset %d, where offset %d is due", l.topic, r.Key, r.Value, r.Offset, due)
		}
		due++
		return nil
	})
}
