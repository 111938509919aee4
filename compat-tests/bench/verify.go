//go:build linux

package main

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

// readEach passes check a consumer's records, numbered from 0, until it has had count or more.
func readEach(ctx context.Context, consumer *kgo.Client, count int64, check func(number int64, r *kgo.Record) error) error {
	for number := int64(0); number < count; {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for r := range fetches.RecordsAll() {
			if err := check(number, r); err != nil {
				return err
			}
			number++
		}
	}
	return nil
}

// readTo passes check the records of a consumer's only partition, from offset 0 up to end.
func readTo(ctx context.Context, consumer *kgo.Client, end int64, check func(*kgo.Record) error) error {
	return readEach(ctx, consumer, end, func(due int64, r *kgo.Record) error {
		if r.Offset != due {
			return fmt.Errorf("%s has offset %d where %d is due", r.Topic, r.Offset, due)
		}
		return check(r)
	})
}

// An ack is a value, and the offset that the broker gave it.
type ack struct {
	offset int64
	value  string
}

// checkAcks checks that each acknowledged value is at its offset. They come in the order sent.
func checkAcks(ctx context.Context, node *broker.Node, topic string, acks []ack) error {
	consumer, err := newClient(node, kgo.ConsumeTopics(topic))
	if err != nil {
		return err
	}
	defer consumer.Close()
	end, err := awaitServed(ctx, consumer, topic)
	if err != nil {
		return err
	}
	err = readTo(ctx, consumer, end, func(r *kgo.Record) error {
		if len(acks) > 0 && acks[0] == (ack{r.Offset, string(r.Value)}) {
			acks = acks[1:]
		}
		return nil
	})
	if err == nil && len(acks) > 0 {
		return fmt.Errorf("%s lacks %q, acknowledged at offset %d", topic, acks[0].value, acks[0].offset)
	}
	return err
}
