// Package placement plans where replicas go. It keeps each partition spread over
// racks first, brokers' numbers of replicas even second, and moves little.
package placement

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/klamm-broker/klamm/internal/client"
	"github.com/klamm-broker/klamm/internal/order"
)

// Broker is a place for replicas. Brokers without a rack share one.
type Broker struct {
	ID   int32
	Rack string
	Up   bool
}

// Partition is a partition as it lies now. Its first replica is the preferred leader.
type Partition struct {
	client.Partition
	Replicas []int32
	Bytes    int64
}

type node struct {
	Broker
	replicas int
	byTopic  map[string]int
}

type planner struct {
	nodes      map[int32]*node
	targets    []*node // those that may be given replicas
	partitions []Partition
	placed     [][]int32
}

func newPlanner(brokers []Broker, partitions []Partition, drained []int32) *planner {
	p := &planner{nodes: map[int32]*node{}, partitions: partitions}
	for _, b := range brokers {
		if p.nodes[b.ID] = (&node{Broker: b, byTopic: map[string]int{}}); b.Up && !slices.Contains(drained, b.ID) {
			p.targets = append(p.targets, p.nodes[b.ID])
		}
	}
	for _, partition := range partitions {
		p.placed = append(p.placed, slices.Clone(partition.Replicas))
		for _, id := range partition.Replicas {
			p.nodes[id].replicas++
			p.nodes[id].byTopic[partition.Topic]++
		}
	}
	return p
}

// Drain returns new replicas for each partition, none on a drained broker.
// brokers must include all that hold a replica.
func Drain(brokers []Broker, partitions []Partition, drained []int32) ([][]int32, error) {
	p := newPlanner(brokers, partitions, drained)
	for i, partition := range partitions {
		for _, id := range partition.Replicas {
			if !slices.Contains(drained, id) {
				continue
			}
			to := p.bestTarget(i, p.nodes[id], drained)
			if to == nil {
				return nil, fmt.Errorf("%s is on the brokers %v, and no other is running that could take the place of %d", partition.Partition, partition.Replicas, id)
			}
			p.move(i, p.nodes[id], to)
		}
	}
	p.evenLeaders(func(i int) bool { return !slices.Equal(p.placed[i], partitions[i].Replicas) })
	return p.placed, nil
}

// Rebalance returns new replicas for each partition. brokers must include all that hold a replica.
func Rebalance(brokers []Broker, partitions []Partition) [][]int32 {
	p := newPlanner(brokers, partitions, nil)
	for i := range partitions {
		for p.spread(i) {
		}
	}
	for p.evenReplicas() {
	}
	for i, partition := range partitions { // Moves may have brought the same brokers back in another order.
		if !slices.ContainsFunc(p.placed[i], func(id int32) bool { return !slices.Contains(partition.Replicas, id) }) {
			copy(p.placed[i], partition.Replicas)
		}
	}
	p.evenLeaders(func(int) bool { return true })
	return p.placed
}

func (p *planner) move(i int, from, to *node) {
	p.placed[i][slices.Index(p.placed[i], from.ID)] = to.ID
	topic := p.partitions[i].Topic
	from.replicas, to.replicas = from.replicas-1, to.replicas+1
	from.byTopic[topic]--
	to.byTopic[topic]++
}

// neighbours counts the replicas of partition i in a rack, but for those that leave.
func (p *planner) neighbours(i int, rack string, leaving ...int32) (count int) {
	for _, id := range p.placed[i] {
		if p.nodes[id].Rack == rack && !slices.Contains(leaving, id) {
			count++
		}
	}
	return count
}

// bestTarget is nil if all that could take the replica have one already.
func (p *planner) bestTarget(i int, from *node, drained []int32) *node {
	free := slices.DeleteFunc(slices.Clone(p.targets), func(n *node) bool { return slices.Contains(p.placed[i], n.ID) })
	if len(free) == 0 {
		return nil
	}
	topic, leaving := p.partitions[i].Topic, append([]int32{from.ID}, drained...)
	return slices.MinFunc(free, func(a, b *node) int {
		return cmp.Or(cmp.Compare(p.neighbours(i, a.Rack, leaving...), p.neighbours(i, b.Rack, leaving...)),
			cmp.Compare(a.replicas, b.replicas), cmp.Compare(a.byTopic[topic], b.byTopic[topic]))
	})
}

// spread moves one replica of partition i to a rack with fewer of them, if it can.
func (p *planner) spread(i int) (moved bool) {
	from := p.nodes[slices.MaxFunc(p.placed[i], func(a, b int32) int {
		return cmp.Or(cmp.Compare(p.neighbours(i, p.nodes[a].Rack), p.neighbours(i, p.nodes[b].Rack)), cmp.Compare(p.nodes[a].replicas, p.nodes[b].replicas))
	})]
	to := p.bestTarget(i, from, nil)
	if to == nil || p.neighbours(i, to.Rack, from.ID) >= p.neighbours(i, from.Rack, from.ID) {
		return false
	}
	p.move(i, from, to)
	return true
}

// evenReplicas moves a replica from the fullest to the emptiest broker that racks
// allow. Where they allow no such move, it goes by way of a third broker.
func (p *planner) evenReplicas() (moved bool) {
	byLoad := slices.Clone(p.targets)
	order.SortStable(byLoad, func(a, b *node) int { return cmp.Compare(a.replicas, b.replicas) })
	for _, shift := range []func(from, to *node) bool{p.shift, p.relay} {
		for _, from := range slices.Backward(byLoad) {
			for _, to := range byLoad {
				if from.replicas-to.replicas >= 2 && shift(from, to) {
					return true
				}
			}
		}
	}
	return false
}

func (p *planner) shift(from, to *node) (moved bool) {
	i := p.cheapest(from, to)
	if i >= 0 {
		p.move(i, from, to)
	}
	return i >= 0
}

func (p *planner) relay(from, to *node) (moved bool) {
	for _, via := range p.targets {
		if i := p.cheapest(from, via); i >= 0 {
			if p.move(i, from, via); p.shift(via, to) {
				return true
			}
			p.move(i, via, from)
		}
	}
	return false
}

// cheapest picks the partition to move, or -1. It prefers one that adds no copy
// to the plan, then one whose topic is lopsided, and then a small one.
func (p *planner) cheapest(from, to *node) int {
	best, bestCost := -1, [3]int64{}
	for i, replicas := range p.placed {
		if !slices.Contains(replicas, from.ID) || slices.Contains(replicas, to.ID) ||
			from.Rack != to.Rack && p.neighbours(i, to.Rack) > p.neighbours(i, from.Rack, from.ID) {
			continue
		}
		now := &p.partitions[i]
		cost := [3]int64{0, int64(to.byTopic[now.Topic] - from.byTopic[now.Topic]), now.Bytes}
		if slices.Contains(now.Replicas, from.ID) {
			cost[0]++
		}
		if slices.Contains(now.Replicas, to.ID) {
			cost[0]--
		}
		if best < 0 || slices.Compare(cost[:], bestCost[:]) < 0 {
			best, bestCost = i, cost
		}
	}
	return best
}
