package api

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/order"
	"github.com/klamm-broker/klamm/log"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

func (b *Broker) describeLogDirs(_ context.Context, _ *session.Request, req *kmsg.DescribeLogDirsRequest) *kmsg.DescribeLogDirsResponse {
	wanted := make(map[namedPartition]bool)
	for _, t := range req.Topics {
		for _, index := range t.Partitions {
			wanted[namedPartition{t.Topic, index}] = true
		}
	}
	resp := kmsg.NewPtrDescribeLogDirsResponse()
	for _, dir := range b.Store.Dirs() {
		answer := kmsg.DescribeLogDirsResponseDir{Dir: dir.Path, TotalBytes: -1, UsableBytes: -1}
		if dir.Err != nil {
			answer.ErrorCode = kerr.KafkaStorageError.Code
		} else {
			answer.TotalBytes, answer.UsableBytes = dir.TotalBytes, dir.UsableBytes
			answer.Topics = logsByTopic(slices.DeleteFunc(dir.Logs, func(l log.LogInfo) bool {
				return req.Topics != nil && !wanted[namedPartition{l.Topic, l.Partition}]
			}))
		}
		resp.Dirs = append(resp.Dirs, answer)
	}
	return resp
}

func logsByTopic(logs []log.LogInfo) []kmsg.DescribeLogDirsResponseDirTopic {
	order.Sort(logs, func(a, b log.LogInfo) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	var topics []kmsg.DescribeLogDirsResponseDirTopic
	for i, l := range logs {
		if i == 0 || logs[i-1].Topic != l.Topic {
			topics = append(topics, kmsg.DescribeLogDirsResponseDirTopic{Topic: l.Topic})
		}
		topic := &topics[len(topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{
			Partition: l.Partition, Size: l.Size, OffsetLag: l.OffsetLag, IsFuture: l.Future,
		})
	}
	return topics
}

func (b *Broker) alterReplicaLogDirs(_ context.Context, _ *session.Request, req *kmsg.AlterReplicaLogDirsRequest) *kmsg.AlterReplicaLogDirsResponse {
	image := b.Views.View().Image
	resp := kmsg.NewPtrAlterReplicaLogDirsResponse()
	for _, dir := range req.Dirs {
		for _, t := range dir.Topics {
			topic := kmsg.AlterReplicaLogDirsResponseTopic{Topic: t.Topic}
			for _, index := range t.Partitions {
				topic.Partitions = append(topic.Partitions, kmsg.AlterReplicaLogDirsResponseTopicPartition{
					Partition: index, ErrorCode: wire.ErrorCode(b.moveLog(image, t.Topic, index, dir.Dir)),
				})
			}
			resp.Topics = append(resp.Topics, topic)
		}
	}
	return resp
}

func (b *Broker) moveLog(image *metadata.Image, topic string, index int32, dir string) error {
	// Kafka copies the log to "topic-index.<32 digits>-future", and a file's name holds 255 characters.
	if utf8.RuneCountInString(topic)+len(strconv.Itoa(int(index))) > 255-32-len("-.-future") {
		return kerr.InvalidTopicException
	}
	if !slices.Contains(b.Node.LogDirs, dir) {
		return kerr.LogDirNotFound
	}
	if _, err := (topicRef{name: topic}).resolve(image, index); err != nil {
		return err
	}
	if _, err := b.hosted(image, topic, index); err != nil {
		return kerr.ReplicaNotAvailable
	}
	return b.Store.Move(log.ID{Topic: topic, TopicID: image.Topic(topic).ID, Partition: index}, dir)
}
