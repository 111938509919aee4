package assign

import "github.com/klamm-broker/klamm/internal/metadata"

// Range balances each topic by itself. Topics with the same subscribers and the
// same number of partitions are assigned alike, so that a member can join them
// by key. A group's first assignment is of consecutive ranges.
func Range(members []Member) []Set {
	sets := make([]Set, len(members))
	pools, _ := survey(members)
	for _, p := range pools {
		bySize := make(map[int][]*topic)
		for _, t := range p.topics {
			bySize[len(t.owners)] = append(bySize[len(t.owners)], t)
		}
		for size, alike := range bySize {
			owners := unowned(size)
			for _, t := range alike {
				for i, owner := range t.owners {
					if owners[i] == nobody {
						owners[i] = owner
					}
				}
			}
			spread(owners, len(p.members))
			for i, owner := range owners {
				for _, t := range alike {
					sets[p.members[owner]] = append(sets[p.members[owner]], t.partition(i))
				}
			}
		}
	}
	return sorted(sets)
}

// Simple is for share groups. Every partition gets a member and every member a
// partition, so partitions are shared where members outnumber them.
func Simple(members []Member) []Set {
	sets := make([]Set, len(members))
	pools, topics := survey(members)
	for _, p := range pools {
		partitions, owners := p.flatten()
		if len(partitions) >= len(p.members) {
			spread(owners, len(p.members))
			for i, owner := range owners {
				sets[p.members[owner]] = append(sets[p.members[owner]], partitions[i])
			}
			continue
		}
		seats := p.previousSeats(members, topics)
		spread(seats, len(partitions))
		for place, seat := range seats {
			sets[p.members[place]] = append(sets[p.members[place]], partitions[seat])
		}
	}
	return sorted(sets)
}

// flatten lists the pool's partitions with their previous owners.
func (p *pool) flatten() (partitions []metadata.PartitionID, owners []int) {
	partitions, owners = make([]metadata.PartitionID, 0, p.size), make([]int, 0, p.size)
	for _, t := range p.topics {
		for i := range t.owners {
			partitions = append(partitions, t.partition(i))
		}
		owners = append(owners, t.owners...)
	}
	return partitions, owners
}

// previousSeats returns, for each of the pool's members, a partition of the pool that it had.
func (p *pool) previousSeats(members []Member, topics map[[16]byte]*topic) []int {
	seats := unowned(len(p.members))
	for place, member := range p.members {
		for _, had := range members[member].Previous {
			if t := topics[had.TopicID]; t != nil && t.pool == p && int(had.Index) < len(t.owners) {
				seats[place] = t.first + int(had.Index)
				break
			}
		}
	}
	return seats
}

// spread gives each item one of the bins, so that their sizes differ by one at
// most and as few items as possible change theirs.
func spread(binOf []int, bins int) {
	quota, spare := len(binOf)/bins, len(binOf)%bins
	sizes := make([]int, bins)
	admit := func(bin int) bool {
		if sizes[bin] == quota && spare > 0 {
			spare--
		} else if sizes[bin] >= quota {
			return false
		}
		sizes[bin]++
		return true
	}
	for i, bin := range binOf {
		if bin != nobody && !admit(bin) {
			binOf[i] = nobody
		}
	}
	open := 0
	for i, bin := range binOf {
		if bin == nobody {
			for !admit(open) {
				open++
			}
			binOf[i] = open
		}
	}
}
