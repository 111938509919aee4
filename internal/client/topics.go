package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Partition names one partition.
type Partition struct {
	Topic  string `json:"topic"`
	Number int32  `json:"partition"`
}

func (p Partition) String() string { return fmt.Sprintf("%s/%d", p.Topic, p.Number) }

// Compare orders by topic and then by number.
func (p Partition) Compare(other Partition) int {
	return cmp.Or(cmp.Compare(p.Topic, other.Topic), cmp.Compare(p.Number, other.Number))
}

// Topics describes the named topics, or all of them, as they are now: the
// client's cache is passed over. It fails if a topic is missing or forbidden,
// and still returns the others. It never creates one.
func Topics(ctx context.Context, cl *kgo.Client, names ...string) (kadm.TopicDetails, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	answer, err := request.RequestWith(ctx, cl)
	if err != nil {
		return nil, err
	}
	topics := kadm.TopicDetails{}
	for _, t := range answer.Topics {
		name := *cmp.Or(t.Topic, new(""))
		if t.ErrorCode != 0 {
			err = errors.Join(err, AboutTopic(name, kerr.ErrorForCode(t.ErrorCode)))
			continue
		}
		partitions := kadm.PartitionDetails{}
		for _, p := range t.Partitions {
			partitions[p.Partition] = kadm.PartitionDetail{
				Topic: name, Partition: p.Partition, Leader: p.Leader, LeaderEpoch: p.LeaderEpoch,
				Replicas: p.Replicas, ISR: p.ISR, OfflineReplicas: p.OfflineReplicas,
			}
		}
		topics[name] = kadm.TopicDetail{Topic: name, ID: t.TopicID, IsInternal: t.IsInternal, Partitions: partitions}
	}
	return topics, err
}

// AboutTopic names the topic in an error. It is nil for nil.
func AboutTopic(name string, err error) error {
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		err = Refusal(err, "no such topic")
	}
	return About("topic", name, err)
}

// About names what an error is about, such as a group. It is nil for nil.
func About(kind, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %q: %w", kind, name, err)
}

// Places in a partition for Offsets, beside times in milliseconds.
const (
	End   = -1
	Start = -2
)

// Offsets gives each partition's offset at Start, End or a time; a time after
// the last record gives -1. Partitions without a leader are left out, and not
// waited for. After an error, the other partitions are still there.
func Offsets(ctx context.Context, cl *kgo.Client, topics kadm.TopicDetails, at int64) (map[Partition]int64, error) {
	return listOffsets(ctx, cl, topics, at, 0)
}

// StableOffsets is Offsets at the end of what read_committed may read.
func StableOffsets(ctx context.Context, cl *kgo.Client, topics kadm.TopicDetails) (map[Partition]int64, error) {
	return listOffsets(ctx, cl, topics, End, 1)
}

func listOffsets(ctx context.Context, cl *kgo.Client, topics kadm.TopicDetails, at int64, isolation int8) (offsets map[Partition]int64, err error) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = isolation
	for name, partitions := range withLeaders(topics) {
		topic := kmsg.ListOffsetsRequestTopic{Topic: name}
		for number := range partitions {
			partition := kmsg.NewListOffsetsRequestTopicPartition()
			partition.Partition, partition.Timestamp = number, at
			topic.Partitions = append(topic.Partitions, partition)
		}
		request.Topics = append(request.Topics, topic)
	}
	if offsets = map[Partition]int64{}; len(request.Topics) == 0 {
		return offsets, nil
	}
	for _, shard := range cl.RequestSharded(ctx, request) {
		if shard.Err != nil {
			err = cmp.Or(err, shard.Err)
			continue
		}
		for _, t := range shard.Resp.(*kmsg.ListOffsetsResponse).Topics {
			for _, p := range t.Partitions {
				if p.ErrorCode == 0 {
					offsets[Partition{t.Topic, p.Partition}] = p.Offset
				}
				err = cmp.Or(err, AboutTopic(t.Topic, kerr.ErrorForCode(p.ErrorCode)))
			}
		}
	}
	return offsets, err
}

func withLeaders(topics kadm.TopicDetails) (led kadm.TopicsSet) {
	topics.EachPartition(func(p kadm.PartitionDetail) {
		if p.Leader >= 0 {
			led.Add(p.Topic, p.Partition)
		}
	})
	return led
}

// InternalLast orders names with those of internal topics last, so that in a short list they do not hide the user's.
func InternalLast(a, b string) int {
	internalA, internalB := strings.HasPrefix(a, "__"), strings.HasPrefix(b, "__")
	switch {
	case internalA == internalB:
		return strings.Compare(a, b)
	case internalA:
		return 1
	default:
		return -1
	}
}
