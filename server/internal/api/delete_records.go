package api

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/replication"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

// deletion is done on the leader, and waits for the followers.
type deletion struct {
	partition *replication.Partition
	start     int64
	answer    *kmsg.DeleteRecordsResponseTopicPartition
}

func (b *Broker) deleteRecords(ctx context.Context, _ *session.Request, req *kmsg.DeleteRecordsRequest) *kmsg.DeleteRecordsResponse {
	image := b.Views.View().Image
	resp := kmsg.NewPtrDeleteRecordsResponse()
	var begun []deletion
	for _, t := range req.Topics {
		answers := make([]kmsg.DeleteRecordsResponseTopicPartition, len(t.Partitions))
		resp.Topics = append(resp.Topics, kmsg.DeleteRecordsResponseTopic{Topic: t.Topic, Partitions: answers})
		for i, p := range t.Partitions {
			d, err := b.beginDeletion(image, t.Topic, p)
			answers[i] = kmsg.DeleteRecordsResponseTopicPartition{Partition: p.Partition, LowWatermark: -1, ErrorCode: wire.ErrorCode(err)}
			if err == nil {
				d.answer = &answers[i]
				begun = append(begun, d)
			}
		}
	}

	ctx, cancel := context.WithTimeout(ctx, time.Duration(req.TimeoutMillis)*time.Millisecond)
	defer cancel()
	for _, d := range begun {
		lowWatermark, err := d.partition.AwaitLowWatermark(ctx, d.start)
		d.answer.LowWatermark, d.answer.ErrorCode = lowWatermark, wire.ErrorCode(err)
	}
	return resp
}

func (b *Broker) beginDeletion(image *metadata.Image, topic string, p kmsg.DeleteRecordsRequestTopicPartition) (deletion, error) {
	if metadata.IsInternalTopic(topic) && image.Topic(topic) != nil {
		return deletion{}, kerr.InvalidTopicException
	}
	partition, err := b.hosted(image, topic, p.Partition)
	if err != nil {
		return deletion{}, err
	}
	start, err := partition.DeleteRecords(p.Offset)
	return deletion{partition: partition, start: start}, err
}
