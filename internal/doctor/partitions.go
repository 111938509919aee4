package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/client"
)

// checkPartitions gives one finding for all the partitions that miss the same brokers.
func (x *exam) checkPartitions(ctx context.Context, via *endpoint, cluster *kmsg.MetadataResponse) {
	minISR := x.minISRs(ctx, via, cluster)
	offline, short := map[string][]string{}, map[string][]string{}
	for _, t := range cluster.Topics {
		topic := orEmpty(t.Topic)
		for _, p := range t.Partitions {
			name := partitionName(topic, p.Partition)
			if needed := min(minISR[topic], len(p.Replicas)); p.Leader < 0 {
				on := brokerNames(p.Replicas)
				offline[on] = append(offline[on], name)
			} else if len(p.ISR) < needed {
				lagging := brokerNames(slices.DeleteFunc(slices.Clone(p.Replicas), func(id int32) bool { return slices.Contains(p.ISR, id) }))
				short[lagging] = append(short[lagging], fmt.Sprintf("%s (%d of %d)", name, len(p.ISR), needed))
			}
		}
	}
	for _, brokers := range slices.Sorted(maps.Keys(offline)) {
		x.add(Finding{
			Kind: OfflinePartition, Subject: counted(len(offline[brokers]), "partition") + " on " + brokers,
			Problem: "Clients can neither write nor read, for want of a leader: " + listed(offline[brokers]) + ".",
			Advice: "Bring back " + brokers + ". If running, check the disks, and that the listener which clients use is set up. " +
				"An unclean election gives up the records that only the lost replicas had.",
		})
	}
	for _, brokers := range slices.Sorted(maps.Keys(short)) {
		x.add(Finding{
			Kind: UnderMinISR, Subject: counted(len(short[brokers]), "partition") + " without " + brokers,
			Problem: "Writes with acks=all are refused and consumers see nothing new, with fewer replicas in sync than min.insync.replicas: " + listed(short[brokers]) + ".",
			Advice:  "Bring back " + brokers + ", or wait for the replicas to catch up. Lowering min.insync.replicas lets writes go on with fewer copies.",
		})
	}
}

// minISRs reads the setting of those topics that lack a replica.
func (x *exam) minISRs(ctx context.Context, via *endpoint, cluster *kmsg.MetadataResponse) map[string]int {
	req := kmsg.NewPtrDescribeConfigsRequest()
	for _, t := range cluster.Topics {
		switch {
		case !slices.ContainsFunc(t.Partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return len(p.ISR) < len(p.Replicas) }):
		case !allows(t.AuthorizedOperations, kmsg.ACLOperationDescribeConfigs):
			x.skip("min.insync.replicas of some topics that lack a replica: it needs DescribeConfigs on them.")
		default:
			req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{
				ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: orEmpty(t.Topic), ConfigNames: []string{"min.insync.replicas"},
			})
		}
	}
	if len(req.Resources) == 0 {
		return nil
	}
	resp, err := req.RequestWith(ctx, via)
	if err != nil {
		x.skip("min.insync.replicas: %v.", err)
		return nil
	}
	minISR := make(map[string]int)
	for _, topic := range resp.Resources {
		err := kerr.ErrorForCode(topic.ErrorCode)
		for _, setting := range topic.Configs {
			minISR[topic.ResourceName], err = strconv.Atoi(orEmpty(setting.Value))
		}
		if err != nil {
			x.skip("min.insync.replicas of some topics: %v.", err)
		}
	}
	return minISR
}

func partitionName(topic string, number int32) string {
	return client.Partition{Topic: topic, Number: number}.String()
}

func brokerNames(ids []int32) string {
	names := make([]string, len(ids))
	for i, id := range slices.Sorted(slices.Values(ids)) {
		names[i] = strconv.Itoa(int(id))
	}
	if len(ids) == 1 {
		return "broker " + names[0]
	}
	return "brokers " + listed(names)
}
