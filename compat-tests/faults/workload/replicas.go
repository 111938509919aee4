package workload

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/faults/history"
)

// lookBack is how far below a replica's high watermark each fetch begins.
const lookBack = 20

// replicaReaders fetch the newest records again and again from every replica, leader or not, in sync or not.
type replicaReaders struct {
	stream *stream
}

func (w *replicaReaders) Start(_ context.Context, env *Env) error {
	nodes, err := env.Direct()
	if err != nil {
		return err
	}
	for id, node := range nodes {
		r := &replicaReader{stream: w.stream, node: node, name: fmt.Sprint("the reader of node ", id)}
		r.count = env.History.Counter("records read by "+r.name, leastRecordsPerSecond)
		env.Every(3*pollPause, r.fetch)
	}
	return nil
}

func (w *replicaReaders) Drain(context.Context) error { return nil }
func (w *replicaReaders) Check(context.Context) error { return nil }

type replicaReader struct {
	stream  *stream
	node    *kgo.Broker
	name    string
	count   *history.Counter
	offsets [streamPartitions]int64
}

func (r *replicaReader) fetch(ctx context.Context) {
	req := kmsg.NewPtrFetchRequest()
	req.Topics = []kmsg.FetchRequestTopic{{Topic: r.stream.topic, TopicID: r.stream.id}}
	for p, offset := range r.offsets {
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = int32(p), offset, 16<<10
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, partition)
	}
	resp, err := req.RequestWith(ctx, r.node)
	if err != nil {
		return
	}
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: r.offsets[p.Partition]}, &p, kgo.DefaultDecompressor(), nil)
			if p.ErrorCode == 0 && fetched.Err != nil {
				r.stream.env.History.Violatef(history.OneValue, "%s got damaged records of %s: %v", r.name, r.stream.partitionName(int(p.Partition)), fetched.Err)
			}
			for _, record := range fetched.Records {
				r.stream.ledgers[p.Partition].Read(r.name, record.Offset, valueOf(record))
			}
			r.count.Add(int64(len(fetched.Records)))
			// A refusal carries -1, which sends the reader to the start, to learn the watermark anew.
			r.offsets[p.Partition] = max(0, p.HighWatermark-lookBack)
		}
	}
}
