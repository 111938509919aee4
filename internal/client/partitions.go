package client

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// PartitionState is where a partition lies, and what it holds. What is not known is nil.
type PartitionState struct {
	Partition int32   `json:"partition"`
	Leader    int32   `json:"leader"` // -1 if there is none
	Replicas  []int32 `json:"replicas"`
	ISR       []int32 `json:"isr"`
	Start     *int64  `json:"start"`
	End       *int64  `json:"end"`
	Bytes     *int64  `json:"bytes"` // on the leader
}

// Measures lack the partitions that could not be asked, or that the user may not ask about.
type Measures struct {
	Starts, Ends map[Partition]int64
	Sizes        Sizes
}

// States describes a topic's partitions, in order.
func (m Measures) States(topic kadm.TopicDetail) (states []PartitionState) {
	for _, p := range topic.Partitions.Sorted() {
		name := Partition{p.Topic, p.Partition}
		states = append(states, PartitionState{
			p.Partition, p.Leader, p.Replicas, append([]int32{}, p.ISR...),
			known(m.Starts, name), known(m.Ends, name), known(m.Sizes[p.Leader], name),
		})
	}
	return states
}

func known(figures map[Partition]int64, p Partition) *int64 {
	if figure, ok := figures[p]; ok && figure >= 0 {
		return &figure
	}
	return nil
}

// Sizes holds the bytes of replicas, by broker. It lacks what brokers do not tell this user.
type Sizes map[int32]map[Partition]int64

// SizesOf asks the brokers that have the partitions.
func SizesOf(ctx context.Context, cl *kgo.Client, partitions kadm.TopicsSet) Sizes {
	if len(partitions) == 0 { // which would ask for all
		return nil
	}
	return askSizes(ctx, cl, partitions)
}

// AllSizes asks every broker for all that it has.
func AllSizes(ctx context.Context, cl *kgo.Client) Sizes { return askSizes(ctx, cl, nil) }

func askSizes(ctx context.Context, cl *kgo.Client, partitions kadm.TopicsSet) Sizes {
	sizes := Sizes{}
	brokers, _ := kadm.NewClient(cl).DescribeAllLogDirs(ctx, partitions)
	for id, folders := range brokers {
		sizes[id] = map[Partition]int64{}
		folders.EachPartition(func(p kadm.DescribedLogDirPartition) {
			if !p.IsFuture {
				sizes[id][Partition{p.Topic, p.Partition}] = p.Size
			}
		})
	}
	return sizes
}
