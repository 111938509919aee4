package doctor_test

import (
	"context"
	"log/slog"
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/klamm-broker/klamm/internal/doctor"
	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server"
)

const patience = time.Minute

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

var listening = regexp.MustCompile(`(\w+)://([\d.:]+)`)

// start runs a broker with the topic "orders", and returns its addresses by listener.
func start(t *testing.T, settings ...map[string]string) map[string]string {
	t.Helper()
	addrs := make(map[string]string)
	for _, found := range listening.FindAllStringSubmatch(startServer(t, settings...).String(), -1) {
		addrs[found[1]] = found[2]
	}
	return addrs
}

func startServer(t *testing.T, settings ...map[string]string) *server.Server {
	t.Helper()
	all := map[string]string{
		"listeners": "PLAINTEXT://127.0.0.1:0", "log.dirs": t.TempDir(), "create.topics": "orders:2",
		"offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1",
		"broker.heartbeat.interval.ms": "20000", // On a busy machine too, a change then waits for every broker, and none is fenced.
	}
	for _, more := range settings {
		maps.Copy(all, more)
	}
	s := must.Get(server.Start(bounded(t), server.Options{Settings: all, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}))(t)
	t.Cleanup(func() { must.OK(t, s.Close()) })
	return s
}

// withLogins adds a SASL listener to the plain one, whose clients may do everything.
func withLogins() map[string]string {
	return map[string]string{
		"listeners":               "PLAINTEXT://127.0.0.1:0,SASL_PLAINTEXT://127.0.0.1:0",
		"sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256", "connection.failed.authentication.delay.ms": "0",
		"listener.name.sasl_plaintext.plain.sasl.jaas.config":         `org.apache.kafka.common.security.plain.PlainLoginModule required user_alice="right-secret";`,
		"listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config": "org.apache.kafka.common.security.scram.ScramLoginModule required;",
		"authorizer.class.name":                                       "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users":                                                 "User:ANONYMOUS",
	}
}

func asAlice(password string) kgo.Opt {
	return kgo.SASL(plain.Auth{User: "alice", Pass: password}.AsMechanism())
}

func connect(t *testing.T, addr string, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	cl := must.Get(kgo.NewClient(slices.Concat([]kgo.Opt{kgo.SeedBrokers(addr), kgo.DisableClientMetrics(), kgo.MetadataMinAge(10 * time.Millisecond)}, opts)...))(t)
	t.Cleanup(cl.Close)
	return cl
}

// closedPort stays closed, since it is the near end of a connection.
func closedPort(t *testing.T) string {
	listener := must.Get(net.Listen("tcp", "127.0.0.1:0"))(t)
	conn := must.Get(net.Dial("tcp", listener.Addr().String()))(t)
	t.Cleanup(func() { _, _ = conn.Close(), listener.Close() })
	return conn.LocalAddr().String()
}

// examine takes any open transaction for a finding.
func examine(t *testing.T, cl *kgo.Client) doctor.Report {
	return doctor.Examine(bounded(t), cl, doctor.Options{Timeout: patience, TransactionAge: time.Nanosecond})
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ctx := bounded(t)
	for tick := time.Tick(20 * time.Millisecond); !holds(); <-tick {
		if ctx.Err() != nil {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func says(f doctor.Finding, kind doctor.Kind, words ...string) bool {
	text := strings.Join([]string{f.Subject, f.Problem, f.Advice, f.Command}, "\n")
	return f.Kind == kind && f.Advice != "" && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

// await returns a finding with those words. A broker may note a refusal after its client has met it.
func await(t *testing.T, cl *kgo.Client, kind doctor.Kind, words ...string) doctor.Finding {
	t.Helper()
	var report doctor.Report
	at := -1
	defer func() { t.Logf("%+v", report) }()
	eventually(t, string(kind)+" with "+strings.Join(words, ", "), func() bool {
		report = examine(t, cl)
		at = slices.IndexFunc(report.Findings, func(f doctor.Finding) bool { return says(f, kind, words...) })
		return at >= 0
	})
	return report.Findings[at]
}

// expectOnly is for what the first examination must show.
func expectOnly(t *testing.T, cl *kgo.Client, kind doctor.Kind, words ...string) {
	t.Helper()
	if report := examine(t, cl); len(report.Findings) != 1 || !says(report.Findings[0], kind, words...) {
		t.Fatalf("want only %s with %q, got %+v", kind, words, report)
	}
}

func expectNothing(t *testing.T, cl *kgo.Client) {
	t.Helper()
	if report := examine(t, cl); len(report.Findings)+len(report.Skipped) > 0 {
		t.Fatalf("want an empty report, got %+v", report)
	}
}

func refused(t *testing.T, err error) {
	t.Helper()
	if err == nil {
		t.Fatal("the client was served")
	}
}

func produce(t *testing.T, cl *kgo.Client, topic string) error {
	return cl.ProduceSync(bounded(t), &kgo.Record{Topic: topic, Value: []byte("one")}).FirstErr()
}
