package clients

import (
	"context"
	"errors"
	"iter"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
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
		kgo.AutoCommitInterval(commitInterval), kgo.FetchMaxWait(fetchWait), franzIsolation(from))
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

func franzIsolation(of topic) kgo.Opt {
	if of.transactional {
		return kgo.FetchIsolationLevel(kgo.ReadCommitted())
	}
	return kgo.FetchIsolationLevel(kgo.ReadUncommitted())
}

func franzRecord(r *kgo.Record) record {
	return record{r.Partition, r.Offset, message{string(r.Key), string(r.Value)}}
}

// A franzTransactor joins the group and reads up to each position: the library commits no other offsets.
type franzTransactor struct {
	t       *testing.T
	to      topic
	id      string
	session *kgo.GroupTransactSession
}

func openFranzTransactor(t *testing.T, to topic, id string) transactor {
	return &franzTransactor{t: t, to: to, id: id}
}

func (f *franzTransactor) write(values []string, read position) (err error) {
	if f.session == nil {
		f.session, err = kgo.NewGroupTransactSession(kgo.SeedBrokers(f.to.brokers...), kgo.DefaultProduceTopic(f.to.name),
			kgo.TransactionalID(f.id), kgo.ConsumerGroup(read.group), kgo.ConsumeTopics(read.topic), kgo.FetchMaxWait(fetchWait))
		if err != nil {
			return err
		}
		f.t.Cleanup(f.session.Close)
	}
	ctx := expect.Within(f.t, patience)
	for next := int64(0); next < read.offset; {
		fetches := f.session.PollRecords(ctx, 1)
		if err := fetches.Err(); err != nil {
			return err
		}
		fetches.EachRecord(func(r *kgo.Record) { next = r.Offset + 1 })
	}
	if err := f.session.Begin(); err != nil {
		return err
	}
	return f.session.ProduceSync(ctx, each(values, func(v string) *kgo.Record { return kgo.KeyStringRecord(v, v) })...).FirstErr()
}

func (f *franzTransactor) commit() error {
	committed, err := f.session.End(expect.Within(f.t, patience), kgo.TryCommit)
	if err == nil && !committed {
		return errors.New("the session aborted instead")
	}
	return err
}

func (f *franzTransactor) abort() error {
	_, err := f.session.End(expect.Within(f.t, patience), kgo.TryAbort)
	return err
}
