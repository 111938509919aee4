package clients

import (
	"context"
	"errors"
	"io"
	"iter"
	"net"
	"testing"
	"time"
)

// Settings that every client is given. The rest are its defaults.
const (
	heartbeatInterval = 250 * time.Millisecond
	commitInterval    = 100 * time.Millisecond
	sessionTimeout    = 10 * time.Second
	rejoinBackoff     = 250 * time.Millisecond
	fetchWait         = 250 * time.Millisecond
	// Go's source tree has lines of more than a megabyte.
	maxMessageBytes = 4 << 20
)

// A client is a library or program that speaks to Kafka.
type client interface {
	producer
	consumer
}

type producer interface {
	// produce sends the messages in order, with acks=all and the client's own partitioner,
	// and returns once all are acknowledged.
	produce(ctx context.Context, to topic, codec codec, messages iter.Seq[message]) error
}

type consumer interface {
	// consume is a member of the group, which starts from the earliest offset and commits as it goes.
	// When ctx ends it leaves the group and returns nil. It may call deliver for several partitions at once.
	consume(ctx context.Context, from topic, group string, deliver func(record)) error
}

// A pair spares a consumer's test the slow starts of a producer that is tested elsewhere.
type pair struct {
	producer
	consumer
}

type namedClient struct {
	name string
	client
	protocol groupProtocol
}

// mainClients go through every scenario.
func mainClients(t *testing.T) []namedClient {
	return []namedClient{
		{"franz-go", franz{}, classicProtocol},
		{"sarama", saramaClient{}, classicProtocol},
		{"kafka-go", kafkaGo{}, classicProtocol},
		{"kcat", kcat(t), classicProtocol},
		{"java", java(t, classicProtocol), classicProtocol},
	}
}

// allClients adds those that differ from a main one only in version or in group protocol.
func allClients(t *testing.T) []namedClient {
	return append(mainClients(t),
		namedClient{"java-consumer-protocol", pair{franz{}, java(t, consumerProtocol)}, consumerProtocol},
		namedClient{"librdkafka", confluentKafka(t, classicProtocol), classicProtocol},
		namedClient{"librdkafka-consumer-protocol", pair{franz{}, confluentKafka(t, consumerProtocol)}, consumerProtocol},
	)
}

// brokerAway reports whether err comes from a connection that was closed or refused.
func brokerAway(err error) bool {
	_, failed := errors.AsType[*net.OpError](err)
	return failed || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

type topic struct {
	brokers []string
	name    string
}

// A message's key has no tab, and neither field has a line feed.
type message struct{ key, value string }

type record struct {
	partition int32
	offset    int64
	message
}

// A codec has its number in a batch's attributes.
type codec uint8

const uncompressed, codecCount codec = 0, 5

func (c codec) String() string {
	return [codecCount]string{"none", "gzip", "snappy", "lz4", "zstd"}[c]
}
