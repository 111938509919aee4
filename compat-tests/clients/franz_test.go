package clients

import (
	"context"
	"errors"
	"iter"

	"github.com/twmb/franz-go/pkg/kgo"
)

type franz struct{}

func franzProducer(to topic, codec codec, opts ...kgo.Opt) (*kgo.Client, error) {
	compression := [codecCount]kgo.CompressionCodec{
		kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
	}[codec]
	return kgo.NewClient(append(opts, kgo.SeedBrokers(to.brokers...), kgo.DefaultProduceTopic(to.name),
		kgo.ProducerBatchCompression(compression), kgo.ProducerBatchMaxBytes(maxMessageBytes))...)
}

func (franz) produce(ctx context.Context, to topic, codec codec, messages iter.Seq[message]) error {
	cl, err := franzProducer(to, codec)
	if err != nil {
		return err
	}
	defer cl.Close()
	first := kgo.AbortingFirstErrPromise(cl)
	for m := range messages {
		cl.Produce(ctx, kgo.KeyStringRecord(m.key, m.value), first.Promise())
	}
	if err := cl.Flush(ctx); err != nil {
		return err
	}
	return first.Err()
}

func (franz) consume(ctx context.Context, from topic, group string, deliver func(record)) error {
	cl, err := kgo.NewClient(kgo.SeedBrokers(from.brokers...), kgo.ConsumeTopics(from.name), kgo.ConsumerGroup(group),
		kgo.HeartbeatInterval(heartbeatInterval), kgo.SessionTimeout(sessionTimeout),
		kgo.AutoCommitInterval(commitInterval), kgo.FetchMaxWait(fetchWait))
	if err != nil {
		return err
	}
	defer cl.Close()
	for {
		fetches := cl.PollFetches(ctx)
		if ctx.Err() != nil {
			return nil
		}
		// The client reports a lost session, as when the broker restarts, and joins again by itself.
		var lostSession *kgo.ErrGroupSession
		if err := fetches.Err(); err != nil && !errors.As(err, &lostSession) {
			return err
		}
		fetches.EachRecord(func(r *kgo.Record) { deliver(franzRecord(r)) })
	}
}

func franzRecord(r *kgo.Record) record {
	return record{r.Partition, r.Offset, message{string(r.Key), string(r.Value)}}
}
