package servertest_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server/internal/dev"
	"github.com/klamm-broker/klamm/server/servertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

// quickSettings make members call often, and never time out.
func quickSettings(more map[string]string) map[string]string {
	settings := map[string]string{
		"offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1", "share.coordinator.state.topic.num.partitions": "1",
	}
	for _, kind := range []string{"group.consumer.", "group.share."} {
		settings[kind+"min.heartbeat.interval.ms"], settings[kind+"heartbeat.interval.ms"], settings[kind+"assignment.interval.ms"] = "50", "50", "0"
		settings[kind+"max.session.timeout.ms"], settings[kind+"session.timeout.ms"] = "600000", "600000"
	}
	maps.Copy(settings, more)
	return settings
}

// A bench is a cluster with an admin client.
type bench struct {
	*servertest.Cluster
	controls *dev.Controls
	t        *testing.T
	ctx      context.Context
	addrs    []string
	admin    *kadm.Client
}

func newBench(t *testing.T, options ...servertest.Option) *bench {
	t.Helper()
	c := servertest.Start(t, slices.Insert(options, 0, servertest.Settings(quickSettings(nil)))...)
	b := benchAt(t, c.Addrs())
	b.Cluster, b.controls = c, servertest.ControlsOf(c)
	return b
}

// benchAt has no controls.
func benchAt(t *testing.T, addrs []string) *bench {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	b := &bench{t: t, ctx: ctx, addrs: addrs}
	b.admin = b.client(kgo.ClientID("admin")).admin
	return b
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

// create makes a topic with a replica on each broker. configs are names and values in turn.
func (b *bench) create(topic string, partitions int32, configs ...string) {
	b.t.Helper()
	given := map[string]*string{}
	for i := 0; i < len(configs); i += 2 {
		given[configs[i]] = &configs[i+1]
	}
	_, err := b.admin.CreateTopic(b.ctx, partitions, int16(len(b.addrs)), given, topic)
	must.OK(b.t, err)
}

func (b *bench) expectEnd(topic string, want int64) {
	b.t.Helper()
	offsets, err := b.admin.ListEndOffsets(b.ctx, topic)
	must.OK(b.t, errors.Join(err, offsets.Error()))
	if got := offsets[topic][0].Offset; got != want {
		b.t.Errorf("%s ends at %d, want %d", topic, got, want)
	}
}

// holds checks all that is committed in partition 0, by writing a last record and reading up to it.
func (b *bench) holds(topic, words string) {
	b.t.Helper()
	c := b.client(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer c.Close()
	c.write(topic, "end")
	c.expect(words + " end")
}

func (b *bench) shareFromStart(group string) {
	b.t.Helper()
	req := kmsg.NewPtrIncrementalAlterConfigsRequest()
	req.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: new("earliest")}},
	}}
	_, err := req.RequestWith(b.ctx, b.client())
	must.OK(b.t, err)
}

// stuck checks that a wait does not end, and what it says at its deadline. A slow
// machine may need a later deadline to get as far as that.
func (b *bench) stuck(want string, wait func(context.Context) error) {
	b.t.Helper()
	for patience := 5 * time.Millisecond; ; patience *= 2 {
		ctx, cancel := context.WithTimeout(b.ctx, patience)
		err := wait(ctx)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) && strings.Contains(err.Error(), want) {
			return
		}
		if !errors.Is(err, context.DeadlineExceeded) || b.ctx.Err() != nil {
			b.t.Fatalf("the wait gave %v, want it stuck on %q", err, want)
		}
	}
}

func (b *bench) lags(group, want string) {
	b.t.Helper()
	b.stuck(want, func(ctx context.Context) error { return b.controls.WaitNoLag(ctx, group) })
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
