package placement

import (
	"cmp"
	"slices"

	"github.com/klamm-broker/klamm/internal/order"
)

// A handover makes another of a partition's replicas its preferred leader.
type handover struct {
	partition int
	from, to  int32
}

// evenLeaders reorders the replicas of partitions that may change, which copies nothing.
func (p *planner) evenLeaders(mayChange func(partition int) bool) {
	counts, changeable := map[int32]int{}, map[int32][]int{}
	for i, replicas := range p.placed {
		if counts[replicas[0]]++; mayChange(i) {
			changeable[replicas[0]] = append(changeable[replicas[0]], i)
		}
	}
	for {
		var chain []handover
		busiest := slices.Clone(p.targets)
		order.SortStable(busiest, func(a, b *node) int { return cmp.Compare(counts[b.ID], counts[a.ID]) })
		for _, busy := range busiest {
			if chain = p.relieve(busy.ID, counts, changeable); chain != nil {
				break
			}
		}
		if chain == nil {
			return
		}
		for _, h := range chain {
			replicas := p.placed[h.partition]
			replicas[slices.Index(replicas, h.to)], replicas[0] = h.from, h.to
			counts[h.from]--
			counts[h.to]++
			changeable[h.from] = slices.DeleteFunc(changeable[h.from], func(i int) bool { return i == h.partition })
			changeable[h.to] = append(changeable[h.to], h.partition)
		}
	}
}

// relieve finds the shortest chain of handovers from busy to a broker that leads
// at least two fewer. The two may share no partition.
func (p *planner) relieve(busy int32, counts map[int32]int, changeable map[int32][]int) []handover {
	chains := map[int32][]handover{busy: nil}
	for queue := []int32{busy}; len(queue) > 0; queue = queue[1:] {
		from := queue[0]
		var best []handover
		least := counts[busy] - 1
		for _, i := range changeable[from] {
			for _, to := range p.placed[i][1:] {
				if _, seen := chains[to]; seen || !p.nodes[to].Up {
					continue
				}
				chains[to], queue = append(slices.Clone(chains[from]), handover{i, from, to}), append(queue, to)
				if counts[to] < least {
					best, least = chains[to], counts[to]
				}
			}
		}
		if best != nil {
			return best
		}
	}
	return nil
}
