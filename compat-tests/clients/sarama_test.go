package clients

import (
	"context"
	"errors"
	"iter"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/klamm-broker/klamm/internal/must"
)

type saramaClient struct{}

func (saramaClient) produce(ctx context.Context, to topic, codec codec, messages iter.Seq[message]) error {
	config := sarama.NewConfig()
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Compression = sarama.CompressionCodec(codec)
	config.Producer.MaxMessageBytes = maxMessageBytes
	config.Producer.Return.Successes = true
	config.Producer.Idempotent = true
	config.Net.MaxOpenRequests = 1 // Sarama's idempotence requires it.
	producer, err := sarama.NewAsyncProducer(to.brokers, config)
	if err != nil {
		return err
	}
	// Closing fails the messages that are being retried, so it waits until all are answered.
	err = saramaSend(ctx, producer, to, messages)
	return errors.Join(err, producer.Close())
}

func saramaSend(ctx context.Context, producer sarama.AsyncProducer, to topic, messages iter.Seq[message]) error {
	unanswered := 0
	// advance hands over next, if input is not nil, or else takes one answer.
	advance := func(input chan<- *sarama.ProducerMessage, next *sarama.ProducerMessage) (handed bool, err error) {
		select {
		case input <- next:
			unanswered++
			return true, nil
		case <-producer.Successes():
			unanswered--
			return false, nil
		case failure := <-producer.Errors():
			return false, failure
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
	for m := range messages {
		next := &sarama.ProducerMessage{Topic: to.name, Key: sarama.StringEncoder(m.key), Value: sarama.StringEncoder(m.value)}
		for handed := false; !handed; {
			var err error
			if handed, err = advance(producer.Input(), next); err != nil {
				return err
			}
		}
	}
	for unanswered > 0 {
		if _, err := advance(nil, nil); err != nil {
			return err
		}
	}
	return nil
}

func (saramaClient) consume(ctx context.Context, from topic, group string, deliver func(record)) error {
	config := sarama.NewConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Offsets.AutoCommit.Interval = commitInterval
	config.Consumer.Group.Heartbeat.Interval = heartbeatInterval
	config.Consumer.Group.Session.Timeout = sessionTimeout
	config.Consumer.MaxWaitTime = fetchWait
	if from.transactional {
		config.Consumer.IsolationLevel = sarama.ReadCommitted
	}
	// By default, sarama gives up on an absent broker after less than a second.
	config.Metadata.Retry.Max = int(patience / config.Metadata.Retry.Backoff)
	config.Consumer.Group.Rebalance.Retry.Backoff = rejoinBackoff
	config.Consumer.Group.Rebalance.Retry.Max = int(patience / rejoinBackoff)
	member, err := sarama.NewConsumerGroup(from.brokers, group, config)
	if err != nil {
		return err
	}
	// Consume returns at each rebalance, and when the coordinator is not ready.
	for {
		switch err := member.Consume(ctx, []string{from.name}, saramaHandler(deliver)); {
		case ctx.Err() != nil:
			return member.Close()
		case errors.Is(err, sarama.ErrNotCoordinatorForConsumer), errors.Is(err, sarama.ErrOffsetsLoadInProgress), brokerAway(err):
			time.Sleep(rejoinBackoff)
		case err != nil:
			return errors.Join(err, member.Close())
		}
	}
}

type saramaHandler func(record)

func (saramaHandler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (deliver saramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for m := range claim.Messages() {
		deliver(record{m.Partition, m.Offset, message{string(m.Key), string(m.Value)}})
		session.MarkMessage(m, "")
	}
	return nil
}

type saramaTransactor struct {
	producer sarama.SyncProducer
	topic    string
}

func openSaramaTransactor(t *testing.T, to topic, id string) transactor {
	config := sarama.NewConfig()
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Return.Successes = true
	config.Producer.Idempotent = true
	config.Net.MaxOpenRequests = 1
	config.Producer.Transaction.ID = id
	producer, err := sarama.NewSyncProducer(to.brokers, config)
	must.OK(t, err)
	t.Cleanup(func() { must.OK(t, producer.Close()) })
	return saramaTransactor{producer, to.name}
}

func (s saramaTransactor) write(values []string, read position) error {
	if err := s.producer.BeginTxn(); err != nil {
		return err
	}
	err := s.producer.SendMessages(each(values, func(v string) *sarama.ProducerMessage {
		return &sarama.ProducerMessage{Topic: s.topic, Key: sarama.StringEncoder(v), Value: sarama.StringEncoder(v)}
	}))
	offsets := map[string][]*sarama.PartitionOffsetMetadata{read.topic: {{Offset: read.offset, LeaderEpoch: -1}}}
	return errors.Join(err, s.producer.AddOffsetsToTxn(offsets, read.group))
}

func (s saramaTransactor) commit() error { return s.producer.CommitTxn() }
func (s saramaTransactor) abort() error  { return s.producer.AbortTxn() }
