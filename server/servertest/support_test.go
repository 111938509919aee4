package servertest_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/klamm-broker/klamm/server/servertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

// An app is a client that retries without delay.
type app struct {
	*kgo.Client
	admin *kadm.Client
	t     *testing.T
	ctx   context.Context
}

func newApp(t *testing.T, c *servertest.Cluster, options ...kgo.Opt) *app {
	t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(c.Addrs()...), kgo.MetadataMinAge(10 * time.Millisecond), kgo.ProducerLinger(0), kgo.DisableClientMetrics(),
		kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }), kgo.RequestRetries(5000), kgo.UnknownTopicRetries(-1),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.HeartbeatInterval(100 * time.Millisecond), kgo.FetchMaxWait(100 * time.Millisecond),
	}, options...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return &app{client, kadm.NewClient(client), t, ctx}
}

func (a *app) check(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

// send writes a record for each word, to partition 0.
func (a *app) send(topic, words string) {
	a.t.Helper()
	for word := range strings.FieldsSeq(words) {
		a.check(a.ProduceSync(a.ctx, &kgo.Record{Topic: topic, Value: []byte(word)}).FirstErr())
	}
}

// next returns the next record's value. It passes over the notices that a client gives after a restore.
func (a *app) next() string {
	a.t.Helper()
	for {
		fetches := a.PollRecords(a.ctx, 1)
		for _, e := range fetches.Errors() {
			if !errors.As(e.Err, new(*kgo.ErrDataLoss)) && !errors.As(e.Err, new(*kgo.ErrGroupSession)) && !errors.Is(e.Err, kerr.UnknownTopicID) {
				a.t.Fatal(e.Err)
			}
		}
		if records := fetches.Records(); len(records) > 0 {
			return string(records[0].Value)
		}
	}
}

func (a *app) expect(words string) {
	a.t.Helper()
	for want := range strings.FieldsSeq(words) {
		if got := a.next(); got != want {
			a.t.Fatalf("read %q in place of %q, of %q", got, want, words)
		}
	}
}

func (a *app) partition(topic string) kadm.PartitionDetail {
	a.t.Helper()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	resp, err := request.RequestWith(a.ctx, a)
	a.check(err)
	p := resp.Topics[0].Partitions[0]
	return kadm.PartitionDetail{Leader: p.Leader, LeaderEpoch: p.LeaderEpoch, Replicas: p.Replicas, ISR: p.ISR}
}

// holds checks all that is committed in partition 0, by writing a last record and reading up to it.
func holds(t *testing.T, c *servertest.Cluster, topic, words string) {
	t.Helper()
	a := newApp(t, c, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer a.Close()
	a.send(topic, "end")
	a.expect(words + " end")
}

func onOneBrokerAndThree(t *testing.T, test func(*testing.T, servertest.Option)) {
	t.Parallel()
	for _, brokers := range []int{1, 3} {
		t.Run(fmt.Sprint(brokers), func(t *testing.T) {
			t.Parallel()
			test(t, servertest.Brokers(brokers))
		})
	}
}

// A standIn takes the place of a test, in examples and where a failure is expected.
type standIn struct {
	testing.TB
	mu       sync.Mutex
	cleanups []func()
	log      []string
	failure  string
}

func (*standIn) Helper()            {}
func (s *standIn) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }

func (s *standIn) Logf(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log = append(s.log, fmt.Sprintf(format, args...))
}

func (s *standIn) Errorf(format string, args ...any) { s.failure += fmt.Sprintf(format, args...) }

func (s *standIn) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}

func (s *standIn) Fatal(args ...any) { s.Fatalf("%s", fmt.Sprint(args...)) }

func runAsTest(test func(testing.TB)) *standIn {
	s := new(standIn)
	var running sync.WaitGroup
	running.Go(func() { test(s) })
	running.Wait()
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	return s
}
