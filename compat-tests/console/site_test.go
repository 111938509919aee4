package console

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

// site is one process of the binary, with its console.
type site struct {
	tb      testing.TB
	URL     string `json:"url"`
	Servers string `json:"bootstrap_servers"`
	login   []kgo.Opt
	pid     int
	stop    context.CancelFunc
}

// serve takes settings as key=value.
func serve(tb testing.TB, brokers string, settings ...string) *site {
	tb.Helper()
	binary, err := broker.KlammBinary(tb.Context())
	must.OK(tb, err)
	args := []string{"serve", "--json", "--http", "127.0.0.1:0", "--brokers", brokers}
	defaults := []string{
		"listeners=PLAINTEXT://127.0.0.1:0", "log.dirs=" + tb.TempDir(),
		"broker.heartbeat.interval.ms=20000", // On a busy machine too, a change then waits for every broker, and none is fenced.
	}
	for _, setting := range append(defaults, settings...) {
		args = append(args, "--override", setting)
	}
	// It outlives the test's context, so that clients can leave their groups.
	ctx, stop := context.WithCancel(context.WithoutCancel(tb.Context()))
	cmd := exec.CommandContext(ctx, binary, args...)
	ready, output, err := os.Pipe()
	must.OK(tb, err)
	var log strings.Builder
	cmd.Stdout, cmd.Stderr = output, &log
	exited, err := broker.StartChild(cmd)
	must.OK(tb, err)
	must.OK(tb, output.Close())
	tb.Cleanup(func() {
		stop()
		if err := <-exited; cmd.ProcessState.Exited() {
			tb.Errorf("the broker ended before it was killed: %v", err)
		}
		must.OK(tb, ready.Close())
		if tb.Failed() {
			tb.Log(log.String())
		}
	})
	s := &site{tb: tb, pid: cmd.Process.Pid, stop: stop}
	must.OK(tb, json.NewDecoder(ready).Decode(s))
	return s
}

func (s *site) context() context.Context { return expect.Within(s.tb, patience) }

func (s *site) client(options ...kgo.Opt) *kgo.Client {
	s.tb.Helper()
	base := append([]kgo.Opt{kgo.SeedBrokers(strings.Split(s.Servers, ",")...), kgo.RetryTimeout(patience), kgo.RequestTimeoutOverhead(patience)}, s.login...)
	cl, err := kgo.NewClient(append(base, options...)...)
	must.OK(s.tb, err)
	s.tb.Cleanup(cl.Close)
	return cl
}

func (s *site) admin() *kadm.Client {
	admin := kadm.NewClient(s.client())
	admin.SetTimeoutMillis(int32(patience.Milliseconds()))
	return admin
}

func (s *site) createTopics(partitions int32, names ...string) {
	s.tb.Helper()
	created, err := s.admin().CreateTopics(s.context(), partitions, -1, nil, names...)
	must.OK(s.tb, err)
	must.OK(s.tb, created.Error())
}

func (s *site) produce(cl *kgo.Client, records ...*kgo.Record) {
	s.tb.Helper()
	must.OK(s.tb, cl.ProduceSync(s.context(), records...).FirstErr())
}

func (s *site) commit(group, topic string, offset int64) {
	s.tb.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, -1)
	must.OK(s.tb, s.admin().CommitAllOffsets(s.context(), group, offsets))
}

// openTransaction writes to a topic, and never commits.
func (s *site) openTransaction(id, topic string) {
	s.tb.Helper()
	cl := s.client(kgo.TransactionalID(id), kgo.TransactionTimeout(10*patience))
	must.OK(s.tb, cl.BeginTransaction())
	s.produce(cl, &kgo.Record{Topic: topic, Value: []byte("uncommitted")})
}

// shareFromStart makes a share group read what was written before it began.
func (s *site) shareFromStart(group string) {
	s.tb.Helper()
	request := kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: new("earliest")}},
	}}}
	answer, err := request.RequestWith(s.context(), s.client())
	must.OK(s.tb, err)
	must.OK(s.tb, kerr.ErrorForCode(answer.Resources[0].ErrorCode))
}

// join returns once a new member has been given a record.
func (s *site) join(topic string, options ...kgo.Opt) *kgo.Client {
	s.tb.Helper()
	cl := s.client(append(options, kgo.ConsumeTopics(topic), kgo.FetchMaxWait(100*time.Millisecond))...)
	for ctx := s.context(); ; {
		// Until then a poll may fail, as when a broker has yet to learn of the topic.
		fetches := cl.PollRecords(ctx, 1)
		if fetches.NumRecords() > 0 {
			return cl
		}
		if ctx.Err() != nil {
			s.tb.Fatalf("no record of %s: %v", topic, ctx.Err())
		}
		s.tb.Log(fetches.Errors())
	}
}

// keepProducing writes the records of each round until the test ends.
func (s *site) keepProducing(interval time.Duration, round func(n int) []*kgo.Record) {
	cl, ctx := s.client(), s.tb.Context()
	go func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for n := 0; ctx.Err() == nil; n++ {
			cl.ProduceSync(ctx, round(n)...)
			<-ticker.C
		}
	}()
}
