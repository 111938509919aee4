package crash

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/internal/must"
)

const (
	recordsTopic     = "records"
	recordPartitions = 3
	segmentBytes     = 128 << 10
)

// producer is a workload of an idempotent producer, which retries each record until it is acknowledged.
type producer struct {
	id     int
	node   *broker.Node
	client *kgo.Client
	// acked has the place of each record, by its number.
	acked []place
}

type place struct {
	partition int32
	offset    int64
}

// newProducers returns producers that share the partitions of a new topic.
func newProducers(t *testing.T, node *broker.Node, count int) []workload {
	configs := map[string]*string{"internal.segment.bytes": new(fmt.Sprint(segmentBytes))}
	_, err := kadm.NewClient(newClient(t, node)).CreateTopic(patiently(t), recordPartitions, 1, configs, recordsTopic)
	must.OK(t, err)
	producers := make([]workload, count)
	for id := range producers {
		producers[id] = &producer{id: id, node: node, client: newClient(t, node,
			kgo.DefaultProduceTopic(recordsTopic), kgo.RecordPartitioner(kgo.ManualPartitioner()),
			// Small batches keep several requests in flight.
			kgo.ProducerLinger(0), kgo.ProducerBatchMaxBytes(2048),
			kgo.UnknownTopicRetries(-1), kgo.StopProducerOnDataLossDetected())}
	}
	return producers
}

func (p *producer) String() string { return fmt.Sprint("producer-", p.id) }

func (p *producer) value(number int) string {
	return fmt.Sprintf("%s %d %s", p, number, strings.Repeat("x", number*37%400))
}

func (p *producer) step(ctx context.Context) (bool, error) {
	records := make([]*kgo.Record, 1+len(p.acked)%60)
	for i := range records {
		number := len(p.acked) + i
		records[i] = &kgo.Record{Partition: int32(number % recordPartitions), Value: []byte(p.value(number))}
	}
	if err := p.client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return false, err
	}
	for _, r := range records {
		p.acked = append(p.acked, place{r.Partition, r.Offset})
	}
	return true, nil
}

func (p *producer) check(t *testing.T) {
	log := readPartitions(t, p.node, recordsTopic)
	last := map[int32]int64{}
	for number, at := range p.acked {
		if at.offset < last[at.partition] || at.offset >= int64(len(log[at.partition])) {
			t.Fatalf("record %d was acknowledged at %+v, after one at %d; the partition ends at %d",
				number, at, last[at.partition], len(log[at.partition]))
		}
		if got := log[at.partition][at.offset]; got != p.value(number) {
			t.Fatalf("record %d was acknowledged at %+v, which holds %.40q", number, at, got)
		}
		last[at.partition] = at.offset
	}
	stored := 0
	for _, values := range log {
		for _, value := range values {
			if strings.HasPrefix(value, p.String()+" ") {
				stored++
			}
		}
	}
	if stored != len(p.acked) {
		t.Errorf("%d records are stored, and %d were sent", stored, len(p.acked))
	}
	t.Logf("%d records", stored)
}

func checkSegmentsRolled(t *testing.T, node *broker.Node) {
	segments, err := filepath.Glob(filepath.Join(node.DataDir, recordsTopic+"-*", "*.log"))
	must.OK(t, err)
	if len(segments) <= recordPartitions {
		t.Errorf("no segment rolled: there are only %q", segments)
	}
	t.Logf("%d segments", len(segments))
}
