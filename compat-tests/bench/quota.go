//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

const (
	quotaBytes      = 4 * mib
	quotaBatchBytes = 128 << 10
	// quotaSettling is longer than the window of quotas, in which a new client may burst.
	quotaSettling = 12 * time.Second
	quotaTimed    = 20 * time.Second
	quotaAlone    = 5 * time.Second
	// quotaStoredMiB is what a consumer reads over and over.
	quotaStoredMiB = 256
)

func quotaScenario() scenario {
	within := atLeast(90).and(atMost(110))
	return scenario{
		name: "quota",
		method: fmt.Sprintf("A franz-go client with a quota of %d MiB/s produces, or fetches, as fast as it may in pieces of %d KiB. "+
			"After %v it is timed for %v. A client without a quota does the same on another topic, and its speed in that time is "+
			"compared with its mean speed alone, for %v before and after.", quotaBytes/mib, quotaBatchBytes>>10, quotaSettling, quotaTimed, quotaAlone),
		runs: 1,
		rows: []row{
			{name: "Produce, throttled client", unit: "% of quota", target: within},
			{name: "Produce, other client", unit: "% of alone", target: atLeast(90)},
			{name: "Fetch, throttled client", unit: "% of quota", target: within},
			{name: "Fetch, other client", unit: "% of alone", target: atLeast(90)},
		},
		run: runQuota,
	}
}

// A flow moves bytes under a client id, on a topic named after it, until ctx ends.
type flow func(ctx context.Context, node *broker.Node, name string, moved *atomic.Int64) error

func runQuota(ctx context.Context, t *trial) ([]float64, error) {
	// Retention keeps what the free producer writes from filling the disk.
	settings := map[string]string{
		"log.retention.check.interval.ms": "500", "log.initial.task.delay.ms": "0",
		"log.segment.bytes": fmt.Sprint(64 * mib), "log.retention.bytes": fmt.Sprint(2 * quotaStoredMiB * mib),
	}
	if err := t.start(ctx, broker.Config{Settings: settings}); err != nil {
		return nil, err
	}
	node := t.cluster.Node(1)
	for _, name := range []string{"free", "throttled"} {
		if _, err := storeLoad(ctx, node, "read-"+name, shape{mib: quotaStoredMiB, batchBytes: quotaBatchBytes}); err != nil {
			return nil, err
		}
		if err := createTopic(ctx, node, name, nil); err != nil {
			return nil, err
		}
	}
	if err := setQuotas(ctx, node); err != nil {
		return nil, err
	}
	var values []float64
	for _, f := range []flow{produceFlow, fetchFlow} {
		throttled, other, err := compareFlows(ctx, node, f)
		if err != nil {
			return nil, err
		}
		values = append(values, 100*throttled, 100*other)
	}
	return values, nil
}

func setQuotas(ctx context.Context, node *broker.Node) error {
	client, err := newClient(node)
	if err != nil {
		return err
	}
	defer client.Close()
	altered, err := kadm.NewClient(client).AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: new("throttled")}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: quotaBytes}, {Key: "consumer_byte_rate", Value: quotaBytes}},
	}})
	if err != nil {
		return err
	}
	return altered[0].Err
}

// compareFlows returns the throttled client's share of its quota, and the other's of its speed alone.
func compareFlows(ctx context.Context, node *broker.Node, f flow) (throttled, other float64, err error) {
	var free, held atomic.Int64
	begin := func(name string, moved *atomic.Int64) (end func() error) {
		ctx, cancel := context.WithCancel(ctx)
		ended := make(chan error, 1)
		go func() { ended <- f(ctx, node, name, moved) }()
		return sync.OnceValue(func() error { cancel(); return <-ended })
	}
	rates := func(d time.Duration) (ofFree, ofHeld float64) {
		began, free0, held0 := time.Now(), free.Load(), held.Load()
		_ = sleep(ctx, d) // ctx's error is returned below
		seconds := time.Since(began).Seconds()
		return float64(free.Load()-free0) / seconds, float64(held.Load()-held0) / seconds
	}
	endFree := begin("free", &free)
	rates(quotaAlone) // warms up
	before, _ := rates(quotaAlone)
	endHeld := begin("throttled", &held)
	rates(quotaSettling)
	beside, rate := rates(quotaTimed)
	err = endHeld()
	after, _ := rates(quotaAlone)
	return rate / quotaBytes, 2 * beside / (before + after), errors.Join(err, endFree(), ctx.Err())
}

func produceFlow(ctx context.Context, node *broker.Node, name string, moved *atomic.Int64) error {
	client, err := newClient(node, kgo.ClientID(name), kgo.DefaultProduceTopic(name), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0))
	if err != nil {
		return err
	}
	defer client.Close()
	for value := make([]byte, quotaBatchBytes); ; moved.Add(quotaBatchBytes) {
		if err := client.ProduceSync(ctx, kgo.SliceRecord(value)).FirstErr(); ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func fetchFlow(ctx context.Context, node *broker.Node, name string, moved *atomic.Int64) error {
	topic := "read-" + name
	client, err := newClient(node, kgo.ClientID(name), kgo.ConsumeTopics(topic), kgo.FetchMaxPartitionBytes(quotaBatchBytes),
		kgo.DisableFetchSessions(), kgo.FetchMaxWait(10*time.Millisecond))
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if err := fetches.Err(); err != nil {
			return err
		}
		moved.Add(int64(fetches.NumRecords()) * valueSize)
		fetches.EachRecord(func(r *kgo.Record) {
			if r.Offset == quotaStoredMiB*mib/valueSize-1 {
				client.SetOffsets(map[string]map[int32]kgo.EpochOffset{topic: {0: {Epoch: -1}}})
			}
		})
	}
}
