package assign

import (
	"cmp"
	"slices"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/order"
)

const (
	// maxRounds bounds the time spent where overlapping subscriptions form long
	// chains, along which load spreads slowly. Equal subscriptions need one round.
	maxRounds = 64
	// maxChoices is how many of its pools a member compares to give a partition away.
	maxChoices = 8
)

// Uniform balances the members' total numbers of partitions: no partition is
// left with a member that has two more than another subscriber of its topic.
func Uniform(members []Member) []Set {
	pools, _ := survey(members)
	b := balancer{loads: make([]int, len(members)), hands: make([][]*hand, len(members)), takers: make([]queue, len(pools))}
	b.handOf = make(map[[2]int]*hand, len(members))
	// Pools with few subscribers choose first, as the others can make up for them.
	order.SortStable(pools, func(a, b *pool) int { return cmp.Compare(len(a.members), len(b.members)) })
	free := make([][]metadata.PartitionID, len(pools))
	for n, p := range pools {
		partitions, owners := p.flatten()
		for i, owner := range owners {
			if owner == nobody {
				free[n] = append(free[n], partitions[i])
			} else {
				b.give(p.members[owner], n, partitions[i])
			}
		}
	}
	b.rankTakers(pools)
	for n, partitions := range free {
		for _, p := range partitions {
			b.give(b.lightest(n), n, p)
		}
	}
	for round := 0; round < maxRounds && b.level(); round++ {
		b.rankTakers(pools)
	}
	sets := make([]Set, len(members))
	for i, hands := range b.hands {
		sets[i] = make(Set, 0, b.loads[i])
		for _, h := range hands {
			sets[i] = append(sets[i], h.partitions...)
		}
	}
	return sorted(sets)
}

// A hand is what a member holds of a pool, the latest gain last.
type hand struct {
	pool       int
	partitions []metadata.PartitionID
}

type balancer struct {
	loads  []int            // by member
	hands  [][]*hand        // by member
	handOf map[[2]int]*hand // by member and pool
	takers []queue          // by pool: its members, by a load that they once had
}

func (b *balancer) give(member, pool int, p metadata.PartitionID) {
	h := b.handOf[[2]int{member, pool}]
	if h == nil {
		h = &hand{pool: pool}
		b.handOf[[2]int{member, pool}], b.hands[member] = h, append(b.hands[member], h)
	}
	h.partitions = append(h.partitions, p)
	b.loads[member]++
}

func (b *balancer) rankTakers(pools []*pool) {
	for n, p := range pools {
		q := b.takers[n][:0]
		for _, member := range p.members {
			q = append(q, entry{b.loads[member], member})
		}
		q.init()
		b.takers[n] = q
	}
}

// lightest returns the pool's least loaded member. It may overlook one whose
// load has fallen since rankTakers; the next round sees it.
func (b *balancer) lightest(pool int) int {
	q := b.takers[pool]
	for q[0].key != b.loads[q[0].member] {
		q.rekey(b.loads[q[0].member])
	}
	return q[0].member
}

// level moves partitions away from the most loaded members while that helps,
// and reports whether it moved any.
func (b *balancer) level() (moved bool) {
	givers := make(queue, len(b.loads))
	offers := make([][]*hand, len(b.loads))
	for member, load := range b.loads {
		givers[member], offers[member] = entry{-load, member}, slices.Clone(b.hands[member])
	}
	givers.init()
	for len(givers) > 0 {
		giver := givers[0].member
		var best *hand
		if best, offers[giver] = b.bestOffer(giver, offers[giver]); best == nil {
			givers.pop()
			continue
		}
		last := len(best.partitions) - 1
		b.give(b.lightest(best.pool), best.pool, best.partitions[last])
		best.partitions = best.partitions[:last]
		b.loads[giver]--
		givers.rekey(-b.loads[giver])
		moved = true
	}
	return moved
}

// bestOffer picks the hand that has the lightest taker, or nil. It leaves out
// of rest the hands from which no move helps.
func (b *balancer) bestOffer(giver int, offers []*hand) (best *hand, rest []*hand) {
	bestLoad := b.loads[giver]
	for i := 0; i < min(len(offers), maxChoices); {
		h := offers[i]
		load := b.loads[b.lightest(h.pool)]
		if len(h.partitions) == 0 || load+2 > b.loads[giver] {
			offers[i], offers = offers[len(offers)-1], offers[:len(offers)-1]
			continue
		}
		if load < bestLoad {
			best, bestLoad = h, load
		}
		i++
	}
	return best, offers
}

type entry struct{ key, member int }

func (e entry) before(other entry) bool {
	return e.key < other.key || e.key == other.key && e.member < other.member
}

// queue is a binary heap with the lowest key first. Only its first entry ever changes.
type queue []entry

func (q queue) init() {
	for i := len(q)/2 - 1; i >= 0; i-- {
		q.sink(i)
	}
}

func (q queue) rekey(key int) {
	q[0].key = key
	q.sink(0)
}

func (q *queue) pop() {
	last := len(*q) - 1
	(*q)[0], *q = (*q)[last], (*q)[:last]
	q.sink(0)
}

func (q queue) sink(i int) {
	for child := 2*i + 1; child < len(q); i, child = child, 2*child+1 {
		if child+1 < len(q) && q[child+1].before(q[child]) {
			child++
		}
		if !q[child].before(q[i]) {
			return
		}
		q[i], q[child] = q[child], q[i]
	}
}
