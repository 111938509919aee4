package clients

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/segmentio/kafka-go"
)

type kafkaGo struct{}

func (kafkaGo) produce(ctx context.Context, to topic, codec codec, messages iter.Seq[message]) error {
	const batchSize = 5000
	// The default transport is shared, and its cached metadata lacks topics made since its first use.
	transport := &kafka.Transport{}
	defer transport.CloseIdleConnections()
	writer := &kafka.Writer{
		Addr: kafka.TCP(to.brokers...), Topic: to.name, Transport: transport, Balancer: &kafka.Hash{},
		RequiredAcks: kafka.RequireAll, Compression: kafka.Compression(codec),
		BatchSize: batchSize, BatchBytes: maxMessageBytes, BatchTimeout: 10 * time.Millisecond,
	}
	var batch []kafka.Message
	for m := range messages {
		batch = append(batch, kafka.Message{Key: []byte(m.key), Value: []byte(m.value)})
		if len(batch) == batchSize {
			if err := writer.WriteMessages(ctx, batch...); err != nil {
				return errors.Join(err, writer.Close())
			}
			batch = batch[:0]
		}
	}
	return errors.Join(writer.WriteMessages(ctx, batch...), writer.Close())
}

func (kafkaGo) consume(ctx context.Context, from topic, group string, deliver func(record)) error {
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers: from.brokers, Topic: from.name, GroupID: group,
		HeartbeatInterval: heartbeatInterval, SessionTimeout: sessionTimeout,
		CommitInterval: commitInterval, MaxWait: fetchWait,
		MaxBytes: maxMessageBytes, QueueCapacity: 5000, JoinGroupBackoff: rejoinBackoff,
	})
	for {
		m, err := reader.ReadMessage(ctx)
		if ctx.Err() != nil {
			return reader.Close()
		}
		// The reader reports a coordinator that is not ready, and tries again by itself.
		if errors.Is(err, kafka.NotCoordinatorForGroup) || errors.Is(err, kafka.GroupCoordinatorNotAvailable) ||
			errors.Is(err, kafka.GroupLoadInProgress) || brokerAway(err) {
			continue
		}
		if err != nil {
			return errors.Join(err, reader.Close())
		}
		deliver(record{int32(m.Partition), m.Offset, message{string(m.Key), string(m.Value)}})
	}
}
