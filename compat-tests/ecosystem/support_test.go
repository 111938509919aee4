package ecosystem

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

// patience bounds each wait. Some cover the start of a JVM.
const patience = 4 * time.Minute

// A cluster is running brokers, with a client that writes to the partition that a record names.
type cluster struct {
	*broker.Cluster
	t      *testing.T
	client *kgo.Client
	admin  *kadm.Client
}

// testedKind is Klamm, or Kafka if only that is selected.
func testedKind(t *testing.T) broker.Kind {
	kinds, err := broker.Kinds()
	must.OK(t, err)
	return kinds[len(kinds)-1]
}

func startTested(t *testing.T) *cluster {
	return startCluster(t, broker.Config{Kind: testedKind(t), Nodes: make([]broker.NodeConfig, 3)})
}

func startCluster(t *testing.T, config broker.Config) *cluster {
	c := &cluster{Cluster: broker.StartForTest(t, config), t: t}
	c.client = c.newClient(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	c.admin = kadm.NewClient(c.client)
	return c
}

func (c *cluster) bootstrap() string { return strings.Join(c.Addrs(), ",") }

func (c *cluster) newClient(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(c.Addrs()...),
		kgo.MetadataMinAge(50*time.Millisecond), kgo.FetchMaxWait(200*time.Millisecond))...)
	must.OK(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

// createTopic makes a topic with a replica on each broker.
func (c *cluster) createTopic(name string, partitions int32, settings map[string]*string) {
	c.t.Helper()
	_, err := c.admin.CreateTopic(expect.Within(c.t, patience), partitions, int16(len(c.Addrs())), settings, name)
	must.OK(c.t, err)
	c.ends(name)
}

func (c *cluster) produce(records ...*kgo.Record) {
	c.t.Helper()
	must.OK(c.t, c.client.ProduceSync(expect.Within(c.t, patience), records...).FirstErr())
}

// positions holds an offset for each partition of a topic.
type positions map[int32]int64

// ends waits until all partitions of a topic are served, and returns where they end.
func (c *cluster) ends(topic string) positions {
	c.t.Helper()
	ends := positions{}
	expect.Eventually(c.t, patience, func(ctx context.Context) error {
		listed, err := c.admin.ListEndOffsets(ctx, topic)
		clear(ends) // A topic that is not yet known is listed as partition -1.
		listed.Each(func(o kadm.ListedOffset) { ends[o.Partition] = o.Offset })
		return cmp.Or(err, listed.Error())
	})
	return ends
}

func (p positions) of(topic string) kadm.Offsets {
	var offsets kadm.Offsets
	for partition, at := range p {
		offsets.AddOffset(topic, partition, at, -1)
	}
	return offsets
}

// commit asks again until the group has a coordinator.
func (c *cluster) commit(group, topic string, at positions) {
	c.t.Helper()
	expect.Eventually(c.t, patience, func(ctx context.Context) error {
		err := c.admin.CommitAllOffsets(ctx, group, at.of(topic))
		if !kerr.IsRetriable(err) {
			must.OK(c.t, err)
		}
		return err
	})
}

func (c *cluster) committed(ctx context.Context, group, topic string) (positions, error) {
	offsets, err := c.admin.FetchOffsets(ctx, group)
	committed := positions{}
	for partition, o := range offsets[topic] {
		committed[partition] = o.At
	}
	return committed, cmp.Or(err, offsets.Error())
}

// awaitNoLag waits until the group has committed the end of each partition.
func (c *cluster) awaitNoLag(group, topic string) {
	c.t.Helper()
	ends := c.ends(topic)
	expect.Eventually(c.t, patience, func(ctx context.Context) error {
		committed, err := c.committed(ctx, group, topic)
		if err == nil && !maps.Equal(committed, ends) {
			return fmt.Errorf("%s has committed %v of %s, which ends at %v", group, committed, topic, ends)
		}
		return err
	})
}

// A reader collects the committed records of a topic.
type reader struct {
	t       *testing.T
	client  *kgo.Client
	records []*kgo.Record
}

func (c *cluster) read(topic string, opts ...kgo.Opt) *reader {
	return &reader{t: c.t, client: c.newClient(append(opts, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))...)}
}

// until reads until check passes.
func (r *reader) until(check func() error) {
	r.t.Helper()
	expect.Eventually(r.t, patience, func(context.Context) error {
		fetches := r.client.PollFetches(nil) //nolint:staticcheck // A nil context asks for what is buffered.
		r.records = append(r.records, fetches.Records()...)
		return cmp.Or(fetches.Err(), check())
	})
}

// atLeast reads until it has count records, and returns all that it has.
func (r *reader) atLeast(count int) []*kgo.Record {
	r.t.Helper()
	r.until(func() error {
		if len(r.records) < count {
			return fmt.Errorf("read %d records, want %d", len(r.records), count)
		}
		return nil
	})
	return r.records
}

// callJSON makes a request, with a body unless that is nil, and decodes the answer.
func callJSON[Answer any](ctx context.Context, method, url string, body []byte) (answer Answer, err error) {
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return answer, err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		return answer, err
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		return answer, fmt.Errorf("%s %s: %s: %s", method, url, resp.Status, text)
	}
	err = json.Unmarshal(text, &answer)
	return answer, err
}

// awaitSettings waits until a topic has the wanted settings, among others.
func (c *cluster) awaitSettings(topic string, want map[string]string) {
	c.t.Helper()
	expect.Eventually(c.t, patience, func(ctx context.Context) error {
		described, err := c.admin.DescribeTopicConfigs(ctx, topic)
		got := map[string]string{}
		for _, resource := range described {
			for _, setting := range resource.Configs {
				if _, wanted := want[setting.Key]; wanted {
					got[setting.Key] = setting.MaybeValue()
				}
			}
		}
		if err == nil && !maps.Equal(got, want) {
			return fmt.Errorf("%s has the settings %v, want %v", topic, got, want)
		}
		return err
	})
}
