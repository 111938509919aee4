package clients

import (
	"context"
	"errors"
	"io"
	"iter"
	"net"
	"strings"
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

// A namedClient is a library or program that speaks to Kafka.
type namedClient struct {
	name string
	producer
	consumer
	protocol groupProtocol
	codecs   codec // It has those below this one.
	// These are nil if the client has no such API.
	openAdmin      func(t *testing.T, of topic) admin
	openTransactor func(t *testing.T, to topic, id string) transactor
}

// fastClients can move a large file in seconds.
func fastClients(t *testing.T) []namedClient {
	return []namedClient{
		{"franz-go", franz{}, franz{}, classicProtocol, codecCount, openFranzAdmin, openFranzTransactor},
		{"sarama", saramaClient{}, saramaClient{}, classicProtocol, codecCount, openSaramaAdmin, openSaramaTransactor},
		{"kafka-go", kafkaGo{}, kafkaGo{}, classicProtocol, codecCount, openKafkaGoAdmin, nil},
		kcat(t),
		java(t, classicProtocol).named("java", codecCount),
	}
}

// allClients has each library once.
func allClients(t *testing.T) []namedClient {
	return append(fastClients(t),
		java2(t).named("java2", codecCount),
		confluentKafka(t, classicProtocol).named("confluent-kafka", codecCount),
		javaLike(python(t, "with_kafka_python.py"), classicProtocol).named("kafka-python", codecCount),
		javaLike(python(t, "with_aiokafka.py"), classicProtocol).named("aiokafka", codecCount),
		javaLike(node(t, "with_kafkajs.cjs"), classicProtocol).named("kafkajs", gzip+1), // The others are plug-ins.
	)
}

// consumerProtocolClients are spared the slow starts of producers that are tested elsewhere.
func consumerProtocolClients(t *testing.T) []namedClient {
	of := func(name string, c consumer) namedClient {
		return namedClient{name: name + "-consumer-protocol", producer: franz{}, consumer: c, protocol: consumerProtocol, codecs: codecCount}
	}
	return []namedClient{of("java", java(t, consumerProtocol)), of("confluent-kafka", confluentKafka(t, consumerProtocol))}
}

// brokerAway reports whether err comes from a connection that was closed or refused.
func brokerAway(err error) bool {
	_, failed := errors.AsType[*net.OpError](err)
	return failed || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

type topic struct {
	brokers []string
	name    string
	// transactional makes consumers read only what is committed.
	transactional bool
}

func (t topic) bootstrap() string { return "bootstrap.servers=" + strings.Join(t.brokers, ",") }

func (t topic) isolation() string {
	if t.transactional {
		return "isolation.level=read_committed"
	}
	return "isolation.level=read_uncommitted"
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

const uncompressed, gzip, codecCount codec = 0, 1, 5

func (c codec) String() string {
	return [codecCount]string{"none", "gzip", "snappy", "lz4", "zstd"}[c]
}
