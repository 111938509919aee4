package cluster

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

type place struct {
	partition int32
	offset    int64
}

// load is an ordinary idempotent producer that writes steadily to every partition of a topic.
type load struct {
	*topic
	producer *kgo.Client
	stop     func()

	mu           sync.Mutex
	acknowledged map[place]string
	rounds       []int // acknowledgements by partition
	failure      error
}

// startLoad returns once every partition has acknowledged a record.
func (t *topic) startLoad(options ...kgo.Opt) *load {
	t.Helper()
	options = append(options, kgo.SeedBrokers(t.cluster.Addrs()...), kgo.RecordDeliveryTimeout(patience/2), kgo.StopProducerOnDataLossDetected())
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	l := &load{
		topic: t, acknowledged: map[place]string{}, rounds: make([]int, t.partitions),
		producer: t.connect(options...),
		stop:     func() { cancel(); running.Wait() },
	}
	t.Cleanup(l.stop)
	running.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			for p := range t.partitions {
				l.producer.Produce(t.Context(), &kgo.Record{Topic: t.name, Partition: p, Value: []byte(strconv.Itoa(i))}, l.record)
			}
			time.Sleep(10 * time.Millisecond)
		}
	})
	l.awaitProgress()
	return l
}

func (l *load) record(r *kgo.Record, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.failure = fmt.Errorf("a produce to partition %d failed: %w", r.Partition, err)
		return
	}
	l.acknowledged[place{r.Partition, r.Offset}] = string(r.Value)
	l.rounds[r.Partition]++
}

func (l *load) roundsOf(partition int32) int {
	l.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.must(l.failure)
	return l.rounds[partition]
}

// awaitProgress waits until every partition has acknowledged several more records.
func (l *load) awaitProgress() {
	l.Helper()
	for p := range l.partitions {
		before := l.roundsOf(p)
		l.eventually(func() error {
			if l.roundsOf(p) < before+5 {
				return fmt.Errorf("partition %d acknowledges nothing", p)
			}
			return nil
		})
	}
}

// finish checks that no produce failed, and that from a partition's first record
// of the load onward there is just what was acknowledged, once and in order.
func (l *load) finish() {
	l.Helper()
	l.awaitProgress()
	l.stop()
	l.must(l.producer.Flush(l.patient()))
	l.must(l.failure)
	consumer, ctx := l.connect(kgo.ConsumeTopics(l.name)), l.patient()
	next := make([]int, l.partitions)
	for left := len(l.acknowledged); left > 0; {
		fetches := consumer.PollFetches(ctx)
		l.must(fetches.Err())
		for r := range fetches.RecordsAll() {
			want, ours := l.acknowledged[place{r.Partition, r.Offset}]
			if !ours && next[r.Partition] == 0 {
				continue
			}
			if got := string(r.Value); got != want || got != strconv.Itoa(next[r.Partition]) {
				l.Fatalf("offset %d of partition %d has %q; it was acknowledged for %q, and record %d comes next", r.Offset, r.Partition, got, want, next[r.Partition])
			}
			next[r.Partition]++
			left--
		}
	}
}
