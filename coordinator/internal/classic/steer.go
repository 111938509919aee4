package classic

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/internal/metadata"
)

// Pending returns the ids that were given out and not yet joined with.
func (g *Group) Pending() []string { return slices.Collect(maps.Keys(g.pending)) }

// Topics returns the generation's subscriptions, if it can tell.
func (g *Group) Topics() []string { return slices.Sorted(maps.Keys(g.topics)) }

// HandsOver reports whether a stable group is between the two rounds of a cooperative
// rebalance: a member is giving up a partition that nobody has been assigned yet.
func (g *Group) HandsOver(im *metadata.Image) bool {
	if g.state != stable || g.protocolType != consumerType {
		return false
	}
	assigned := make(map[record.Partition]bool)
	var owned []record.Partition
	for _, m := range g.members {
		var asked kmsg.ConsumerMemberMetadata
		var given kmsg.ConsumerMemberAssignment
		if asked.ReadFrom(m.metadata(g.protocol)) != nil || len(m.assignment) > 0 && given.ReadFrom(m.assignment) != nil {
			return false
		}
		for _, t := range given.Topics {
			for _, index := range t.Partitions {
				assigned[record.Partition{Topic: t.Topic, Index: index}] = true
			}
		}
		for _, t := range asked.OwnedPartitions {
			for _, index := range t.Partitions {
				if topic := im.Topic(t.Topic); topic != nil && topic.Partition(index) != nil && slices.Contains(asked.Topics, t.Topic) {
					owned = append(owned, record.Partition{Topic: t.Topic, Index: index})
				}
			}
		}
	}
	return slices.ContainsFunc(owned, func(p record.Partition) bool { return !assigned[p] })
}
