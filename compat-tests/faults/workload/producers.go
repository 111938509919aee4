package workload

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/faults/history"
)

const (
	// producePause is between a producer's rounds of one record for each partition.
	producePause = 50 * time.Millisecond
	// maxUnacknowledged is for one producer and partition, so that one stalled partition stops no other.
	maxUnacknowledged = 20
	// leastRecordsPerSecond is a tenth of what the producers offer.
	leastRecordsPerSecond = 36
)

// producers are idempotent, ask for acks=all and retry without end, so every record must succeed.
type producers struct {
	stream *stream

	env          *Env
	acknowledged *history.Counter
	stop         chan struct{}
	sending      sync.WaitGroup
	clients      []*kgo.Client
}

func (w *producers) Start(ctx context.Context, env *Env) error {
	w.env, w.stop = env, make(chan struct{})
	w.acknowledged = env.History.Counter("records acknowledged", leastRecordsPerSecond)
	for i, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.SnappyCompression(), kgo.NoCompression()} {
		id := int32(i + 1)
		client, err := env.Client(
			kgo.DefaultProduceTopic(w.stream.topic),
			kgo.RecordPartitioner(kgo.ManualPartitioner()),
			kgo.ProducerBatchCompression(codec),
			kgo.ProducerLinger(time.Millisecond),
			// From shorter than a fault to longer, so that produces both time out and stay parked.
			kgo.ProduceRequestTimeout(time.Duration(id*id)*time.Second),
			kgo.UnknownTopicRetries(-1),
			kgo.ProducerOnDataLossDetected(func(topic string, partition int32) {
				env.History.Violatef(history.OnceOnly, "%s-%d no longer follows the sequence of producer %d", topic, partition, id)
			}),
		)
		if err != nil {
			return err
		}
		// A fault may hold up the handing out of ids, and with it all writing.
		if err := retry(ctx, func() error {
			_, _, err := client.ProducerID(ctx)
			return err
		}); err != nil {
			return err
		}
		w.clients = append(w.clients, client)
		w.sending.Add(1)
		env.Go(func(ctx context.Context) {
			defer w.sending.Done()
			w.produce(ctx, id, client)
		})
	}
	return nil
}

func (w *producers) produce(ctx context.Context, id int32, client *kgo.Client) {
	var windows [streamPartitions]chan struct{}
	for p := range windows {
		windows[p] = make(chan struct{}, maxUnacknowledged)
	}
	for sleep(ctx, producePause) {
		select {
		case <-w.stop:
			return
		default:
		}
		for p, ledger := range w.stream.ledgers {
			select {
			case windows[p] <- struct{}{}:
			default:
				continue
			}
			v := ledger.Next(id)
			client.Produce(ctx, &kgo.Record{Partition: int32(p), Value: payload(v)}, func(r *kgo.Record, err error) {
				<-windows[p]
				switch {
				case err == nil:
					ledger.Acknowledged(r.Offset, v)
					w.acknowledged.Add(1)
				case !errors.Is(err, context.Canceled) && !errors.Is(err, kgo.ErrClientClosed):
					w.env.History.Violatef(history.Live, "%s refused %v for good: %v", w.stream.partitionName(p), v, err)
				}
			})
		}
	}
}

func (w *producers) Drain(ctx context.Context) error {
	close(w.stop)
	w.sending.Wait()
	for i, client := range w.clients {
		if err := client.Flush(ctx); err != nil {
			w.env.History.Violatef(history.Live, "producer %d still waits for %d acknowledgements", i+1, client.BufferedProduceRecords())
		}
	}
	return nil
}

func (w *producers) Check(context.Context) error { return nil }
