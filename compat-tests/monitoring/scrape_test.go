package monitoring

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

const recordsEach = 100 // in each of the three partitions of orders

type bed struct {
	t       *testing.T
	cluster *broker.Cluster
	admin   *kadm.Client
}

func (b bed) connect(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(b.cluster.Addrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	must.OK(b.t, err)
	b.t.Cleanup(client.Close)
	return client
}

// createTopic takes the replicas of each partition.
func (b bed) createTopic(name, minISR string, replicas ...[]int32) {
	topic := kmsg.CreateTopicsRequestTopic{
		Topic: name, NumPartitions: -1, ReplicationFactor: -1,
		Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: "min.insync.replicas", Value: &minISR}},
	}
	for i := range replicas {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: replicas[i]})
	}
	req := kmsg.CreateTopicsRequest{TimeoutMillis: 60_000, Topics: []kmsg.CreateTopicsRequestTopic{topic}}
	resp, err := req.RequestWith(b.t.Context(), b.connect())
	if must.OK(b.t, err); resp.Topics[0].ErrorCode != 0 {
		b.t.Fatalf("%s was refused with code %d", name, resp.Topics[0].ErrorCode)
	}
}

// batchBytes adds up whole batches, of which the client tells only the records.
type batchBytes struct{ atomic.Int64 }

func (b *batchBytes) OnProduceBatchWritten(_ kgo.BrokerMetadata, _ string, _ int32, m kgo.ProduceBatchMetrics) {
	const header = 61
	b.Add(int64(header + m.CompressedBytes))
}

// fillOrders writes the topic, and returns the size of its batches.
func (b bed) fillOrders() float64 {
	var sent batchBytes
	var records []*kgo.Record
	for i := range 3 * recordsEach {
		records = append(records, &kgo.Record{Topic: "orders", Partition: int32(i % 3), Value: fmt.Append(nil, "order ", i)})
	}
	producer := b.connect(kgo.WithHooks(&sent), kgo.ProducerBatchCompression(kgo.NoCompression()))
	must.OK(b.t, producer.ProduceSync(b.t.Context(), records...).FirstErr())
	expect.Eventually(b.t, patience, func(context.Context) error { // The hook runs after the acknowledgement.
		dirs, err := b.admin.DescribeBrokerLogDirs(b.t.Context(), 1, kadm.TopicsSet{"orders": {0: {}, 1: {}, 2: {}}})
		if err == nil && dirs.Size() != sent.Load() {
			err = fmt.Errorf("%d bytes were sent and %d stored", sent.Load(), dirs.Size())
		}
		return err
	})
	return float64(sent.Load())
}

// readOrders fetches by hand, since a consumer may drop an answer and ask again. It returns the bytes that it got.
func (b bed) readOrders() (bytes float64) {
	client := b.connect()
	for partition := range int32(3) {
		expect.Eventually(b.t, patience, func(context.Context) error {
			topics, err := b.admin.ListTopics(b.t.Context(), "orders")
			if err != nil {
				return err
			}
			at := kmsg.NewFetchRequestTopicPartition()
			at.Partition, at.PartitionMaxBytes = partition, 1<<20
			req := kmsg.NewPtrFetchRequest()
			req.Topics = []kmsg.FetchRequestTopic{{Topic: "orders", TopicID: topics["orders"].ID, Partitions: []kmsg.FetchRequestTopicPartition{at}}}
			resp, err := req.RequestWith(b.t.Context(), client.Broker(int(topics["orders"].Partitions[partition].Leader)))
			if err != nil {
				return err
			}
			got := resp.Topics[0].Partitions[0]
			if bytes += float64(len(got.RecordBatches)); len(got.RecordBatches) == 0 {
				return fmt.Errorf("no records in partition %d, and code %d", partition, got.ErrorCode)
			}
			return nil
		})
	}
	return bytes
}

// trickle gives every rate something to show: writes over a quota, and an error.
func (b bed) trickle() (stop func()) {
	altered, err := b.admin.AlterClientQuotas(b.t.Context(), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: new("greedy")}}, Ops: []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 10_000}},
	}})
	must.OK(b.t, err)
	must.OK(b.t, altered[0].Err)
	client := b.connect(kgo.ClientID("greedy"), kgo.ProducerBatchCompression(kgo.NoCompression()))
	ctx, cancel := context.WithCancel(b.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-tick {
			client.ProduceSync(ctx, &kgo.Record{Topic: "strict", Value: make([]byte, 5000)})
			_, _ = b.admin.DescribeTopicConfigs(ctx, "missing") // It is meant to fail.
		}
	})
	return func() {
		cancel()
		client.Close()
		running.Wait()
	}
}

func (b bed) commit(group string, offsets ...int64) {
	var all kadm.Offsets
	for partition, at := range offsets {
		all.AddOffset("orders", int32(partition), at, -1)
	}
	expect.Eventually(b.t, patience, func(context.Context) error { return b.admin.CommitAllOffsets(b.t.Context(), group, all) })
}

func dashboardQueries(t *testing.T) (queries []string) {
	text, err := os.ReadFile(shipped(t, "grafana.json"))
	must.OK(t, err)
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must.OK(t, json.Unmarshal(text, &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.NewReplacer("$job", "klamm", "$__rate_interval", "1m").Replace(target.Expr))
		}
	}
	if len(queries) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	return queries
}

// wholeScrape asks again if a busy node has left series out.
func wholeScrape(t *testing.T, addr string) (page string) {
	incomplete := regexp.MustCompile(`(?m)^klamm_scrape_incomplete.* 1$`)
	expect.Eventually(t, patience, func(context.Context) error {
		status, body, err := get(t, addr, "/metrics")
		if page = body; err == nil && (status != http.StatusOK || incomplete.MatchString(page)) {
			err = fmt.Errorf("%s gave %d with %q", addr, status, incomplete.FindString(page))
		}
		return err
	})
	// Neither the encoder nor promtool objects to a repeated series.
	seen := make(map[string]bool)
	for line := range strings.Lines(page) {
		series := line[:strings.LastIndex(line, " ")]
		if seen[series] {
			t.Errorf("%s gave %s twice", addr, series)
		}
		seen[series] = true
	}
	return page
}

// checkNames holds the rules and the manual against what a broker really serves.
func checkNames(t *testing.T, page string) {
	rules, err := os.ReadFile(shipped(t, "alerts.yml"))
	must.OK(t, err)
	for _, name := range regexp.MustCompile(`\b(klamm|process)_\w+`).FindAllString(string(rules), -1) {
		if !strings.Contains(page, "\n"+name+"{") && !strings.Contains(page, "\n"+name+" ") {
			t.Errorf("an alert uses %s, which is not served", name)
		}
	}
	manual, err := os.ReadFile(shipped(t, "../monitoring.md"))
	must.OK(t, err)
	for _, metric := range regexp.MustCompile(`# TYPE (?:klamm_)?(\w+)`).FindAllStringSubmatch(page, -1) {
		if !strings.Contains(string(manual), "`"+metric[1]+"`") {
			t.Errorf("monitoring.md lacks %s", metric[1])
		}
	}
	for _, name := range regexp.MustCompile("`((?:process|go)_\\w+)`").FindAllStringSubmatch(string(manual), -1) {
		if !strings.Contains(page, "\n"+name[1]+" ") {
			t.Errorf("monitoring.md has %s, which is not served", name[1])
		}
	}
}

func TestPrometheusSeesWhatClientsDid(t *testing.T) {
	t.Parallel()
	nodes, addrs := withHTTP(t, broker.Combined, broker.Combined, broker.Combined)
	p := startPrometheus(t, addrs)
	b := bed{t: t, cluster: broker.StartForTest(t, broker.Config{Kind: broker.Klamm, Nodes: nodes, Settings: map[string]string{
		"offsets.topic.num.partitions": "3", "transaction.state.log.num.partitions": "3",
		"broker.heartbeat.interval.ms": "20000", // On a busy machine too, a change then waits for every broker, and none is fenced.
	}})}
	b.admin = kadm.NewClient(b.connect())
	b.createTopic("orders", "2", []int32{1, 2, 3}, []int32{2, 3, 1}, []int32{3, 1, 2})
	b.createTopic("strict", "3", []int32{1, 2, 3})
	b.createTopic("lone", "1", []int32{3})
	stopTrickle := sync.OnceFunc(b.trickle())
	defer stopTrickle()
	bytes := b.fillOrders()
	fetched := b.readOrders()
	b.commit("billing", 10, 20, 30)
	transactor := b.connect(kgo.TransactionalID("pay"), kgo.TransactionTimeout(10*time.Minute))
	must.OK(t, transactor.BeginTransaction())
	must.OK(t, transactor.ProduceSync(t.Context(), &kgo.Record{Topic: "lone"}).FirstErr())

	p.awaitValue(3, `sum(klamm_ready)`)
	p.awaitValue(1, `sum(klamm_active_controller)`)
	p.awaitValue(3*recordsEach, `sum(klamm_topic_produced_records_total{topic="orders"})`)
	p.awaitValue(bytes, `sum(klamm_topic_produced_bytes_total{topic="orders"})`)
	p.awaitValue(fetched, `sum(klamm_topic_consumed_bytes_total{topic="orders"})`)
	p.awaitValue(3*bytes, `sum(klamm_topic_log_size_bytes{topic="orders"})`)
	p.awaitValue(3*recordsEach-60, `klamm_group_lag_records{group="billing",topic="orders"}`)
	p.awaitValue(3, `min(klamm_topic_in_sync_replicas{topic="orders"})`)
	p.awaitValue(1, `sum(klamm_open_transactions)`)
	p.awaitValue(0, `sum(klamm_under_replicated_partitions + klamm_under_min_isr_partitions + klamm_cluster_offline_partitions)`)
	p.awaitValue(0, `sum(klamm_scrape_incomplete)`)
	p.awaitData(`klamm_oldest_transaction_seconds > 0`)
	p.awaitData(`klamm_throttled_seconds_total > 0`)
	p.awaitData(`klamm_request_errors_total{api="DescribeConfigs",error="UNKNOWN_TOPIC_OR_PARTITION"}`)
	p.awaitData(fmt.Sprintf(`sum(klamm_replicated_bytes_total) >= %v`, 2*bytes))
	for _, expr := range dashboardQueries(t) {
		p.awaitData(expr)
	}
	var pages string
	for _, addr := range addrs {
		page := wholeScrape(t, addr)
		promtool(t, page, "check", "metrics")
		pages += page
	}
	checkNames(t, pages)

	stopTrickle()
	must.OK(t, transactor.EndTransaction(t.Context(), kgo.TryCommit))
	p.awaitValue(0, `sum(klamm_open_transactions)`)
	must.OK(t, b.cluster.Node(3).Stop(t.Context()))
	p.awaitValue(1, `max(klamm_cluster_offline_partitions)`)
	p.awaitValue(1, `sum(klamm_under_min_isr_partitions)`)
	p.awaitValue(3+1+3+3, `sum(klamm_under_replicated_partitions)`) // orders, strict and the two internal topics
	p.awaitValue(2, `min(klamm_topic_in_sync_replicas{topic="orders"})`)
	p.awaitValue(3*recordsEach-60, `klamm_group_lag_records{group="billing",topic="orders"}`)
	for _, alert := range []string{"KlammDown", "KlammOfflinePartitions", "KlammUnderMinISR", "KlammUnderReplicated"} {
		p.awaitData(fmt.Sprintf(`ALERTS{alertname=%q}`, alert))
	}
}
