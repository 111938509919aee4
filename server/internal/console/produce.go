package console

import (
	"context"
	"io"
	"net/http"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/internal/client"
	"github.com/klamm-broker/klamm/internal/recordjson"
	"github.com/klamm-broker/klamm/server/internal/web"
)

// maxProducedBatch is more than a request's body can hold, so that the topic's own limit decides.
const maxProducedBatch = 8 << 20

type position struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
}

func produce(ctx context.Context, r *http.Request, c *web.Caller) (position, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return position{}, err
	}
	given, err := recordjson.Parse(body)
	if err != nil {
		return position{}, web.Errorf(http.StatusBadRequest, "%w", err)
	}
	topic, err := findTopic(ctx, c, given.Topic, given.Partition)
	if err != nil {
		return position{}, err
	}
	partitioner := kgo.StickyKeyPartitioner(nil) // hashes keys as Java does
	if given.Partition != nil {
		partitioner = kgo.ManualPartitioner()
	}
	// With no retries, a refusal shows at once and nothing is written twice.
	producer, err := c.NewClient(kgo.RecordPartitioner(partitioner), kgo.DisableIdempotentWrite(), kgo.RecordRetries(0),
		kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(maxProducedBatch))
	if err != nil {
		return position{}, err
	}
	written, err := producer.ProduceSync(ctx, given.Kgo()).First()
	return position{written.Partition, written.Offset}, client.AboutTopic(topic.Topic, err)
}

// findTopic describes a topic with all its partitions, or with only one.
func findTopic(ctx context.Context, c *web.Caller, name string, only *int32) (kadm.TopicDetail, error) {
	topics, err := client.Topics(ctx, c.Client(), name)
	topic := topics[name]
	if err != nil || only == nil {
		return topic, err
	}
	partition, ok := topic.Partitions[*only]
	if !ok {
		return topic, web.Errorf(http.StatusNotFound, "topic %q has no partition %d", name, *only)
	}
	topic.Partitions = kadm.PartitionDetails{*only: partition}
	return topic, nil
}
