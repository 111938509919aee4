package controller

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/wire"
)

// A placer chooses replicas for the new partitions of one request. It evens
// out each topic first and the cluster second.
type placer struct {
	image   *metadata.Image
	cluster loads
}

func (b *batch) newPlacer() *placer {
	b.c.census.update(b.Image)
	return &placer{image: b.Image, cluster: maps.Clone(b.c.census.loads)}
}

// place returns the replicas of count more partitions of a topic that has the
// given loads. As in Kafka, a broker that is down may get replicas but no leadership.
func (p *placer) place(topic loads, count, factor int) ([][]int32, error) {
	brokers := p.image.Brokers()
	if factor > len(brokers) {
		return nil, wire.Errorf(kerr.InvalidReplicationFactor, "replication factor %d is more than the %d registered brokers", factor, len(brokers))
	}
	if !slices.ContainsFunc(brokers, (*metadata.Broker).Active) {
		return nil, wire.Errorf(kerr.InvalidReplicationFactor, "every broker is fenced or shutting down")
	}
	assignments := make([][]int32, count)
	for i := range assignments {
		assignments[i] = p.placeOne(topic, factor)
		topic.add(assignments[i], 1)
		p.cluster.add(assignments[i], 1)
	}
	return assignments, nil
}

func (p *placer) placeOne(topic loads, factor int) []int32 {
	brokers := p.image.Brokers()
	leader := slices.MinFunc(brokers, func(a, b *metadata.Broker) int {
		return cmp.Or(
			compareBools(b.Active(), a.Active()),
			cmp.Compare(topic[a.ID].leaders, topic[b.ID].leaders),
			cmp.Compare(p.cluster[a.ID].leaders, p.cluster[b.ID].leaders),
			p.compareReplicas(topic, a, b),
		)
	})
	// Ties fall differently each time that a broker leads, so that its
	// partitions do not all fail over to the same neighbour.
	at := slices.Index(brokers, leader)
	others := slices.Concat(brokers[at+1:], brokers[:at])
	turn := p.cluster[leader.ID].leaders % max(len(others), 1)
	others = slices.Concat(others[turn:], others[:turn])

	replicas := append(make([]int32, 0, factor), leader.ID)
	inRack := map[string]int{rackOf(leader): 1}
	for len(replicas) < factor {
		follower := slices.MinFunc(others, func(a, b *metadata.Broker) int {
			return cmp.Or(
				cmp.Compare(inRack[rackOf(a)], inRack[rackOf(b)]),
				compareBools(b.Active(), a.Active()),
				p.compareReplicas(topic, a, b),
				// Those next in turn to lead will get a replica that way.
				cmp.Compare(p.cluster[b.ID].leaders, p.cluster[a.ID].leaders),
			)
		})
		others = slices.DeleteFunc(others, func(b *metadata.Broker) bool { return b == follower })
		replicas = append(replicas, follower.ID)
		inRack[rackOf(follower)]++
	}
	return replicas
}

func (p *placer) compareReplicas(topic loads, a, b *metadata.Broker) int {
	return cmp.Or(
		cmp.Compare(topic[a.ID].replicas, topic[b.ID].replicas),
		cmp.Compare(p.cluster[a.ID].replicas, p.cluster[b.ID].replicas),
	)
}

func rackOf(b *metadata.Broker) string {
	if b.Rack == nil {
		return ""
	}
	return *b.Rack
}

// accept checks and counts the replicas that a client chose for new partitions.
func (p *placer) accept(assignments [][]int32, factor int) error {
	for _, replicas := range assignments {
		if err := checkAssignment(p.image, replicas); err != nil {
			return err
		}
		if len(replicas) != factor {
			return wire.Errorf(kerr.InvalidReplicaAssignment, "the assignment %v does not have %d replicas like the topic's other partitions", replicas, factor)
		}
		if len(activeOf(p.image, replicas)) == 0 {
			return wire.Errorf(kerr.InvalidReplicaAssignment, "every broker of the assignment %v is fenced or shutting down", replicas)
		}
	}
	for _, replicas := range assignments {
		p.cluster.add(replicas, 1)
	}
	return nil
}

func checkAssignment(im *metadata.Image, replicas []int32) error {
	if len(replicas) == 0 {
		return wire.Errorf(kerr.InvalidReplicaAssignment, "an assignment has no replicas")
	}
	for _, id := range replicas {
		if im.Broker(id) == nil {
			return wire.Errorf(kerr.InvalidReplicaAssignment, "an assignment names broker %d, which is not registered", id)
		}
	}
	if hasRepeats(replicas) {
		return wire.Errorf(kerr.InvalidReplicaAssignment, "the assignment %v names a broker twice", replicas)
	}
	return nil
}

func activeOf(im *metadata.Image, replicas []int32) []int32 {
	return filter(replicas, func(id int32) bool { return im.Broker(id).Active() })
}

// addPartitions adds the records of new partitions, from index first on.
func (b *batch) addPartitions(topicID [16]byte, first int, assignments [][]int32) {
	for i, replicas := range assignments {
		isr := activeOf(b.Image, replicas)
		b.records = append(b.records, metadata.PartitionRecord{
			ID:        metadata.PartitionID{TopicID: topicID, Index: int32(first + i)},
			Partition: metadata.Partition{Leader: isr[0], LeaderEpoch: b.FirstEpoch, Replicas: replicas, ISR: isr},
		})
	}
}
