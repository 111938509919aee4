package api

import (
	"cmp"
	"context"
	"strconv"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/reconcile"
)

// Unless settings say otherwise, an internal topic has these, or as many as the cluster allows.
const (
	usualInternalReplicas = 3
	usualInternalISR      = 2
)

func (b *Broker) internalTopic(view *reconcile.View, name string) config.TopicSpec {
	switch name {
	case metadata.TransactionsTopic:
		return b.transactionsTopic(view)
	case metadata.ShareStateTopic:
		return b.shareStateTopic(view)
	default:
		return b.offsetsTopic(view)
	}
}

func (b *Broker) transactionsTopic(view *reconcile.View) config.TopicSpec {
	s := view.Settings
	replicas := b.internalReplicas(view.Image, s.TransactionsTopicReplicationFactor)
	return config.TopicSpec{
		Name:       metadata.TransactionsTopic,
		Partitions: int32(s.TransactionsTopicPartitions),
		Replicas:   int16(replicas),
		Configs: map[string]string{
			"cleanup.policy":                 "compact",
			"compression.type":               "uncompressed",
			"min.insync.replicas":            strconv.Itoa(cmp.Or(s.TransactionsTopicMinISR, min(usualInternalISR, replicas))),
			"segment.bytes":                  strconv.Itoa(s.TransactionsTopicSegmentBytes),
			"unclean.leader.election.enable": "false",
		},
	}
}

func (b *Broker) offsetsTopic(view *reconcile.View) config.TopicSpec {
	return config.TopicSpec{
		Name:       metadata.OffsetsTopic,
		Partitions: int32(view.Settings.OffsetsTopicPartitions),
		Replicas:   int16(b.internalReplicas(view.Image, view.Settings.OffsetsTopicReplicationFactor)),
		Configs: map[string]string{
			"cleanup.policy":   "compact",
			"compression.type": "producer",
			"segment.bytes":    strconv.Itoa(view.Settings.OffsetsTopicSegmentBytes),
		},
	}
}

// CreateShareStateTopic creates __share_group_state, if it can do so soon.
func (b *Broker) CreateShareStateTopic(ctx context.Context) {
	b.createImplicitly(ctx, b.shareStateTopic(b.Views.View()))
}

// shareStateTopic has no retention and is not compacted: its coordinators delete the
// records that their snapshots have replaced.
func (b *Broker) shareStateTopic(view *reconcile.View) config.TopicSpec {
	s := view.Settings.ShareState
	replicas := b.internalReplicas(view.Image, s.ReplicationFactor)
	return config.TopicSpec{
		Name:       metadata.ShareStateTopic,
		Partitions: int32(s.Partitions),
		Replicas:   int16(replicas),
		Configs: map[string]string{
			"cleanup.policy":      "delete",
			"compression.type":    "producer",
			"min.insync.replicas": strconv.Itoa(cmp.Or(s.MinISR, min(usualInternalISR, replicas))),
			"retention.bytes":     "-1",
			"retention.ms":        "-1",
			"segment.bytes":       strconv.Itoa(s.SegmentBytes),
		},
	}
}

// internalReplicas takes a replication factor from the settings, which is 0 if none is set.
func (b *Broker) internalReplicas(image *metadata.Image, set int) int {
	return cmp.Or(set, min(usualInternalReplicas, b.expectedBrokers(image)))
}

// expectedBrokers also counts those that are still starting, where that can be
// known: the fellow voters of a node with both roles are taken to have both.
func (b *Broker) expectedBrokers(image *metadata.Image) int {
	if b.Node.IsController {
		return max(len(image.Brokers()), len(b.Node.Voters))
	}
	return len(image.Brokers())
}
