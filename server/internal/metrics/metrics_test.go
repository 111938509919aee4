package metrics_test

import (
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"go.uber.org/goleak"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server"
)

// Importing gnet starts two goroutines that no broker owns.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

type process struct {
	*server.Server
	t   *testing.T
	url string
}

func options(t *testing.T, settings map[string]string) server.Options {
	all := map[string]string{"listeners": "PLAINTEXT://127.0.0.1:0", "http.listener": "127.0.0.1:0", "log.dirs": t.TempDir(), "offsets.topic.num.partitions": "2"}
	maps.Copy(all, settings)
	return server.Options{Settings: all, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
}

func start(t *testing.T, o server.Options) *process {
	s, err := server.Start(t.Context(), o)
	must.OK(t, err)
	t.Cleanup(func() { must.OK(t, s.Close()) })
	return &process{s, t, regexp.MustCompile(`http://\S+`).FindString(s.String())}
}

func (p *process) connect(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(p.Addrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	must.OK(p.t, err)
	p.t.Cleanup(client.Close)
	return client
}

// get takes a user's name, who has that same password.
func (p *process) get(path, user string) (status int, body string) {
	req, err := http.NewRequestWithContext(p.t.Context(), http.MethodGet, p.url+path, nil)
	must.OK(p.t, err)
	if req.Close = true; user != "" {
		req.SetBasicAuth(user, user)
	}
	resp, err := http.DefaultClient.Do(req)
	must.OK(p.t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	must.OK(p.t, err)
	return resp.StatusCode, string(text)
}

// await waits for a page that has each of the texts, and none of those that begin with "!".
func (p *process) await(path, user string, texts ...string) string {
	p.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		_, page := p.get(path, user)
		var wrong []string
		for _, text := range texts {
			if bare, absent := strings.CutPrefix(text, "!"); strings.Contains(page, bare) == absent {
				wrong = append(wrong, text)
			}
		}
		if wrong == nil {
			return page
		} else if time.Now().After(deadline) {
			p.t.Fatalf("%q do not fit:\n%s", wrong, regexp.MustCompile(`(?m)^(#|go_|klamm_request_dur).*\n`).ReplaceAllString(page, ""))
		}
	}
}

func produce(t *testing.T, client *kgo.Client, topic string, partition int32, count int) {
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = &kgo.Record{Topic: topic, Partition: partition}
	}
	must.OK(t, client.ProduceSync(t.Context(), records...).FirstErr())
}

func commit(t *testing.T, client *kgo.Client, group, topic string, offsets ...int64) {
	var all kadm.Offsets
	for partition, at := range offsets {
		all.AddOffset(topic, int32(partition), at, -1)
	}
	must.OK(t, kadm.NewClient(client).CommitAllOffsets(t.Context(), group, all))
}

func TestOneListenerServesThreeBrokersAndLagSpansThem(t *testing.T) {
	t.Parallel()
	o := options(t, map[string]string{"create.topics": "orders:3:1"})
	o.Brokers = 3
	p := start(t, o)
	client := p.connect()
	for partition := range int32(3) {
		produce(t, client, "orders", partition, 10)
	}
	commit(t, client, "billing", "orders", 1, 2, 99)
	p.await("/metrics", "", `klamm_ready{node="1"} 1`, `klamm_ready{node="2"} 1`, `klamm_ready{node="3"} 1`, `,topic="orders"} 17`+"\n")
	p.await("/api/traffic", "", `"brokers":[1,2,3]`, `"records_in":30`)

	_, err := kadm.NewClient(client).DeleteTopic(t.Context(), "orders")
	must.OK(t, err)
	p.await("/metrics", "", "!orders", `klamm_ready{node="3"} 1`)
}

func TestAShareGroupHasALag(t *testing.T) {
	t.Parallel()
	p := start(t, options(t, map[string]string{"create.topics": "jobs:1:1", "share.coordinator.state.topic.num.partitions": "1"}))
	client := p.connect()
	produce(t, client, "jobs", 0, 10)
	req := kmsg.AlterShareGroupOffsetsRequest{GroupID: "workers", Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{
		{Topic: "jobs", Partitions: []kmsg.AlterShareGroupOffsetsRequestTopicPartition{{StartOffset: 4}}},
	}}
	_, err := req.RequestWith(t.Context(), client)
	must.OK(t, err)
	p.await("/metrics", "", `klamm_group_lag_records{group="workers",node="1",topic="jobs"} 6`)
}

func TestNamesOfGroupsStayTextAndStayApart(t *testing.T) {
	t.Parallel()
	p := start(t, options(t, map[string]string{"create.topics": "orders:1:1"}))
	client := p.connect()
	long := strings.Repeat("é", 1000)
	for _, group := range []string{"a\"} 1\n\\", "bad\xff", "bad\xfe", long + "1", long + "2"} {
		commit(t, client, group, "orders", 0)
	}
	page := p.await("/metrics", "", `klamm_group_lag_records{group="a\"} 1\n\\",node="1",topic="orders"} 0`, `part="lag"} 0`, "!"+long, "!\xff")
	if strings.Count(page, "\nklamm_group_lag_records{") != 5 {
		t.Errorf("not five groups in:\n%s", page)
	}
}

func TestOfTooManyLagsTheLargestAreKept(t *testing.T) {
	t.Parallel()
	const groups, limit = 100, 10_000
	var topics []string
	var offsets kadm.Offsets
	for i := range limit/groups + 1 {
		topics = append(topics, fmt.Sprintf("t%03d", i))
		offsets.AddOffset(topics[i], 0, 0, -1)
	}
	p := start(t, options(t, map[string]string{"create.topics": strings.Join(topics, ",")}))
	client := p.connect()
	produce(t, client, "t100", 0, 7)
	want := []string{`klamm_scrape_incomplete{node="1",part="lag"} 1`}
	for i := range groups {
		must.OK(t, kadm.NewClient(client).CommitAllOffsets(t.Context(), fmt.Sprint("g", i), offsets))
		want = append(want, fmt.Sprintf(`{group="g%d",node="1",topic="t100"} 7`, i))
	}
	if lags := strings.Count(p.await("/metrics", "", want...), "\nklamm_group_lag_records{"); lags != limit {
		t.Errorf("%d lags", lags)
	}
}

func TestAScrapeOpensAndCreatesNoLog(t *testing.T) {
	t.Parallel()
	o := options(t, map[string]string{"create.topics": "written:1:1,blank:100:1"})
	p := start(t, o)
	client := p.connect()
	produce(t, client, "written", 0, 5)
	commit(t, client, "g", "written", 1)
	commit(t, client, "g", "blank", make([]int64, 100)...)
	client.Close()
	must.OK(t, p.Close())

	began := time.Now()
	p = start(t, o)
	p.await("/metrics", "", `klamm_group_lag_records{group="g",node="1",topic="blank"} 0`)
	_, page := p.get("/metrics", "")             // a later scrape, which would see what that one has opened
	const firstRetentionCheck = 30 * time.Second // which opens every log
	opened := regexp.MustCompile(`(?m)^klamm_(group_lag_records|topic_log_size_bytes).*"written".*`).FindString(page)
	if opened != "" && time.Since(began) < firstRetentionCheck/2 {
		t.Errorf("the log was opened: %s", opened)
	}
	entries, err := os.ReadDir(o.Settings["log.dirs"])
	must.OK(t, err)
	if strings.Contains(fmt.Sprint(entries), "blank") {
		t.Errorf("folders were made: %v", entries)
	}
	produce(t, p.connect(), "written", 0, 1)
	p.await("/metrics", "", `klamm_group_lag_records{group="g",node="1",topic="written"} 5`, `klamm_scrape_incomplete{node="1",part="lag"} 0`)
}

func TestNamesAreShownOnlyToThoseWhoMayDescribeThem(t *testing.T) {
	t.Parallel()
	o := options(t, map[string]string{
		"listeners": "SASL_PLAINTEXT://127.0.0.1:0", "sasl.enabled.mechanisms": "SCRAM-SHA-256",
		"create.users":          "SCRAM-SHA-256=[name=admin,password=admin],SCRAM-SHA-256=[name=watcher,password=watcher]",
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:admin",
		"create.topics": "orders:1:1,salaries:1:1",
	})
	p := start(t, o)
	client := p.connect(kgo.SASL(scram.Auth{User: "admin", Pass: "admin"}.AsSha256Mechanism()))
	for _, topic := range []string{"orders", "salaries"} {
		produce(t, client, topic, 0, 1)
		commit(t, client, "billing", topic, 0)
		commit(t, client, "payroll", topic, 0)
	}
	_, err := kadm.NewClient(client).CreateACLs(t.Context(),
		kadm.NewACLs().Allow("User:watcher").Topics("orders").Groups("billing").Operations(kadm.OpDescribe).ResourcePatternType(kadm.ACLPatternLiteral))
	must.OK(t, err)
	p.await("/metrics", "", `klamm_produced_records_total{node="1"} 2`, "!topic=", "!group=")
	p.await("/metrics", "admin", "salaries", "payroll")
	p.await("/metrics", "watcher", `{group="billing",node="1",topic="orders"} 1`, "!salaries", "!payroll")
	p.await("/api/traffic", "watcher", "orders", "!salaries", `!"records_in":2`)
	if status, _ := p.get("/metrics", "stranger"); status != http.StatusUnauthorized {
		t.Errorf("wrong credentials got status %d", status)
	}
	client.Close()
	must.OK(t, p.Close())
	o.Settings["http.metrics.public"] = "true"
	start(t, o).await("/metrics", "", "salaries")
}

func TestATakenAddressStopsTheStartUnlessItIsOptional(t *testing.T) {
	t.Parallel()
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must.OK(t, err)
	defer taken.Close()
	o := options(t, map[string]string{"http.listener": taken.Addr().String()})
	if _, err := server.Start(t.Context(), o); err == nil || !strings.Contains(err.Error(), "http.listener") {
		t.Fatalf("the start gave %v", err)
	}
	if made, _ := os.ReadDir(o.Settings["log.dirs"]); len(made) > 0 {
		t.Errorf("it wrote %v", made)
	}
	o.Settings["http.listener.optional"] = "true"
	if p := start(t, o); p.url != "" {
		t.Errorf("it claims to serve at %s", p.url)
	}
}
