package clients

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

// patience bounds each wait.
const patience = 2 * time.Minute

func newClient(t *testing.T, brokers []string, opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(brokers...), kgo.MetadataMinAge(10*time.Millisecond))...)
	must.OK(t, err)
	t.Cleanup(client.Close)
	return client
}

func newAdmin(t *testing.T, cluster *broker.Cluster) *kadm.Client {
	return kadm.NewClient(newClient(t, cluster.Addrs()))
}

// createTopic makes a topic with a replica on each broker. Settings are KEY=VALUE.
func createTopic(t *testing.T, cluster *broker.Cluster, name string, partitions int32, settings ...string) topic {
	t.Helper()
	admin := newAdmin(t, cluster)
	// Some clients leave a batch's overhead out of their own limit.
	configs := map[string]*string{"max.message.bytes": new(fmt.Sprint(2 * maxMessageBytes))}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	_, err := admin.CreateTopic(expect.Within(t, patience), partitions, int16(len(cluster.Addrs())), configs, name)
	must.OK(t, err)
	created := topic{brokers: cluster.Addrs(), name: name}
	endOffsets(t, admin, created)
	return created
}

// endOffsets waits until all partitions are served, and returns where they end.
func endOffsets(t *testing.T, admin *kadm.Client, of topic) map[int32]int64 {
	t.Helper()
	ends := map[int32]int64{}
	expect.Eventually(t, patience, func(ctx context.Context) error {
		listed, err := admin.ListEndOffsets(ctx, of.name)
		listed.Each(func(o kadm.ListedOffset) { ends[o.Partition] = o.Offset })
		return cmp.Or(err, listed.Error())
	})
	return ends
}

// awaitCommits waits until the group has committed the end of each partition.
func awaitCommits(t *testing.T, admin *kadm.Client, of topic, group string) {
	t.Helper()
	ends := endOffsets(t, admin, of)
	expect.Eventually(t, patience, func(ctx context.Context) error {
		offsets, err := admin.FetchOffsets(ctx, group)
		if err != nil {
			return err
		}
		committed := map[int32]int64{}
		offsets.Each(func(o kadm.OffsetResponse) { committed[o.Partition] = o.At })
		if !maps.Equal(committed, ends) {
			return fmt.Errorf("%s has committed %v, and the partitions end at %v", group, committed, ends)
		}
		return nil
	})
}

// stored reads count records from the start of a topic, each with the codec of its batch.
func stored(t *testing.T, from topic, count int) iter.Seq2[record, codec] {
	return func(yield func(record, codec) bool) {
		reader, err := kgo.NewClient(kgo.SeedBrokers(from.brokers...), kgo.ConsumeTopics(from.name), franzIsolation(from), kgo.FetchMaxWait(fetchWait))
		must.OK(t, err)
		defer reader.Close()
		ctx := expect.Within(t, patience)
		for left := count; left > 0; {
			fetches := reader.PollRecords(ctx, left)
			must.OK(t, fetches.Err())
			for r := range fetches.RecordsAll() {
				left--
				if !yield(franzRecord(r), codec(r.Attrs.CompressionType())) {
					return
				}
			}
		}
	}
}

// join runs a member of a group until leave is called or the test ends.
// Calls to deliver do not overlap, and none follows leave.
func join(t *testing.T, c consumer, from topic, group string, deliver func(record)) (leave func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	var delivering sync.Mutex
	running.Go(func() {
		err := c.consume(ctx, from, group, func(r record) {
			delivering.Lock()
			defer delivering.Unlock()
			deliver(r)
		})
		if err != nil || ctx.Err() == nil {
			t.Errorf("a member of %s ended with: %v", group, err)
		}
	})
	leave = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(leave)
	return leave
}
