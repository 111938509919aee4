package promises

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server"
	"github.com/klamm-broker/klamm/wire"
)

const (
	adminName, adminPassword = "admin", "admin-secret"

	century = "3155760000000" // in milliseconds
	longest = "2147483647"    // of the settings that have 32 bits: 24 days

	// patience bounds a start, and then all that a test does with that broker.
	patience = 3 * time.Minute
)

// common lets nothing expire while a test runs, however old its data is.
var common = map[string]string{
	"listeners":     "SASL_PLAINTEXT://127.0.0.1:0",
	"http.listener": "127.0.0.1:0",

	"broker.heartbeat.interval.ms": "20000", // On a busy machine too, a change then waits for every broker, and none is fenced.

	"sasl.enabled.mechanisms":              "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
	"sasl.mechanism.inter.broker.protocol": "PLAIN",
	"listener.name.sasl_plaintext.plain.sasl.jaas.config": `org.apache.kafka.common.security.plain.PlainLoginModule required ` +
		`username="admin" password="admin-secret" user_admin="admin-secret";`,
	"authorizer.class.name":       "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
	"super.users":                 "User:admin",
	"delegation.token.secret.key": "token-secret",

	"auto.create.topics.enable":                    "false",
	"offsets.topic.num.partitions":                 "1",
	"transaction.state.log.num.partitions":         "1",
	"share.coordinator.state.topic.num.partitions": "1",

	"log.retention.ms":                         "-1",
	"log.cleaner.enable":                       "false",
	"offsets.retention.minutes":                longest,
	"producer.id.expiration.check.interval.ms": longest,
	"delegation.token.max.lifetime.ms":         century,
	"delegation.token.expiry.time.ms":          century,
	"group.consumer.session.timeout.ms":        longest,
	"group.consumer.max.session.timeout.ms":    longest,
	"group.share.session.timeout.ms":           longest,
	"group.share.max.session.timeout.ms":       longest,
}

// A broker is a running node or cluster, and a client of it that may do everything.
type broker struct {
	*server.Server
	t      *testing.T
	ctx    context.Context
	client *kgo.Client
	admin  *kadm.Client
}

// nodeSettings are those of a durable node with two data folders and a seed.
func nodeSettings(dir string) map[string]string {
	return map[string]string{
		"log.dirs":  filepath.Join(dir, "disk1") + "," + filepath.Join(dir, "disk2"),
		"seed.file": "testdata/seed.yaml",
	}
}

// devSettings are those of a cluster in dev mode.
func devSettings(dir string) map[string]string {
	return map[string]string{"log.dirs": dir, "dev.mode": "true"}
}

func launch(t *testing.T, brokers int, settings ...map[string]string) (*server.Server, error) {
	all := maps.Clone(common)
	for _, more := range settings {
		maps.Copy(all, more)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	logger := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	return server.Start(ctx, server.Options{Settings: all, Brokers: brokers, Logger: logger})
}

func start(t *testing.T, brokers int, settings ...map[string]string) *broker {
	t.Helper()
	started := must.Get(launch(t, brokers, settings...))(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	b := &broker{Server: started, t: t, ctx: ctx}
	t.Cleanup(b.stop)
	b.reconnect()
	return b
}

func (b *broker) stop() { must.OK(b.t, b.Close()) }

func (b *broker) reconnect() {
	b.client = b.connect()
	b.admin = kadm.NewClient(b.client)
}

func (b *broker) connect(options ...kgo.Opt) *kgo.Client {
	b.t.Helper()
	client := must.Get(kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(b.Addrs()...), kgo.SASL(plain.Auth{User: adminName, Pass: adminPassword}.AsMechanism()),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(10 * time.Millisecond), kgo.DisableClientMetrics(),
		kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }),
	}, options...)...))(b.t)
	b.t.Cleanup(client.Close)
	return client
}

// older returns a client that uses at most that version of one API.
func (b *broker) older(key kmsg.Key, version int16) *kgo.Client {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(key.Int16(), version)
	return b.connect(kgo.MaxVersions(versions))
}

// call makes an HTTP request, which must succeed, and returns the answer.
func (b *broker) call(method, path, body string) string {
	b.t.Helper()
	request := must.Get(http.NewRequestWithContext(b.ctx, method, b.URL()+path, strings.NewReader(body)))(b.t)
	request.SetBasicAuth(adminName, adminPassword)
	response := must.Get(http.DefaultClient.Do(request))(b.t)
	defer response.Body.Close()
	answer := string(must.Get(io.ReadAll(response.Body))(b.t))
	if response.StatusCode != http.StatusOK {
		b.t.Fatalf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return answer
}

// await asks until the answer is yes, for work whose end no client is told of.
func (b *broker) await(what string, done func() bool) {
	b.t.Helper()
	for again := time.Tick(5 * time.Millisecond); !done(); {
		select {
		case <-again:
		case <-b.ctx.Done():
			b.t.Fatalf("waiting for %s: %v", what, b.ctx.Err())
		}
	}
}

// ask sends a request, and fails at any error code in the answer.
func ask[Response kmsg.Response](b *broker, to kmsg.Requestor, request kmsg.Request) Response {
	b.t.Helper()
	response := must.Get(to.Request(b.ctx, request))(b.t)
	if err := errorIn(reflect.ValueOf(response)); err != nil {
		b.t.Fatalf("%s: %v", kmsg.NameForKey(request.Key()), err)
	}
	return response.(Response)
}

// whole is must.Get for kadm, whose answers hold an error for each part.
func whole[T any](answer T, err error) func(testing.TB) T {
	return must.Get(answer, errors.Join(err, errorIn(reflect.ValueOf(answer))))
}

// errorIn finds the fields ErrorCode and Err, at any depth.
func errorIn(v reflect.Value) (err error) {
	switch v.Kind() {
	case reflect.Pointer:
		return errorIn(v.Elem())
	case reflect.Slice, reflect.Map:
		for _, item := range v.Seq2() {
			err = errors.Join(err, errorIn(item))
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			switch {
			case !field.IsExported():
			case field.Name == "ErrorCode":
				err = errors.Join(err, kerr.ErrorForCode(int16(value.Int())))
			case field.Name == "Err" && !value.IsNil():
				err = errors.Join(err, value.Interface().(error))
			default:
				err = errors.Join(err, errorIn(value))
			}
		}
	}
	return err
}

func (b *broker) topicID(name string) [16]byte {
	b.t.Helper()
	return whole(b.admin.ListTopics(b.ctx, name))(b.t)[name].ID
}

// A producer is an id and an epoch that a broker has given out.
type producer struct {
	id            int64
	epoch         int16
	transactional *string
}

// newProducer asks again while the markers of the id's last transaction are on their way.
func (b *broker) newProducer(transactionalID *string, timeout time.Duration) producer {
	b.t.Helper()
	request := &kmsg.InitProducerIDRequest{
		TransactionalID: transactionalID, TransactionTimeoutMillis: int32(timeout.Milliseconds()), ProducerID: -1, ProducerEpoch: -1,
	}
	var given *kmsg.InitProducerIDResponse
	b.await("a producer id", func() bool {
		given = must.Get(request.RequestWith(b.ctx, b.client))(b.t)
		return given.ErrorCode != kerr.ConcurrentTransactions.Code
	})
	must.OK(b.t, kerr.ErrorForCode(given.ErrorCode))
	return producer{given.ProducerID, given.ProducerEpoch, transactionalID}
}

// send writes one record to partition 0 of a lone node, and returns the offset in the answer.
// Its version of Produce does not add a partition to a transaction.
func (b *broker) send(p producer, topic string, sequence int32, value string) int64 {
	b.t.Helper()
	var batch wire.BatchBuilder
	batch.SetProducer(p.id, p.epoch, sequence, p.transactional != nil)
	batch.Add(firstTime.UnixMilli(), nil, []byte(value))
	return ask[*kmsg.ProduceResponse](b, b.older(kmsg.Produce, 11), &kmsg.ProduceRequest{
		TransactionID: p.transactional, Acks: -1, TimeoutMillis: 60_000,
		Topics: []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch.Build()}}}},
	}).Topics[0].Partitions[0].BaseOffset
}

// acquire opens a share session of the member of "workers", and takes all of "jobs" that a lone node has for it.
func (b *broker) acquire() []kmsg.ShareFetchResponseTopicPartitionAcquiredRecord {
	b.t.Helper()
	fetched := ask[*kmsg.ShareFetchResponse](b, b.client.Broker(1), &kmsg.ShareFetchRequest{
		GroupID: new("workers"), MemberID: new("worker"), MaxWaitMillis: 60_000, MinBytes: 1, MaxBytes: 1 << 20, MaxRecords: 100, BatchSize: 100,
		Topics: []kmsg.ShareFetchRequestTopic{{TopicID: b.topicID("jobs"), Partitions: []kmsg.ShareFetchRequestTopicPartition{{}}}},
	})
	if len(fetched.Topics) == 0 {
		return nil
	}
	return fetched.Topics[0].Partitions[0].AcquiredRecords
}
