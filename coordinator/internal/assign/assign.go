// Package assign spreads the partitions of subscribed topics over a group's
// members. Every assignor is sticky: it moves a partition only for the sake of
// balance. Its time is about linear in the partitions plus the subscriptions.
package assign

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/order"
)

// Set is a list of distinct partitions, in the order of Compare.
type Set []metadata.PartitionID

// Compare orders partitions by topic id and index.
func Compare(a, b metadata.PartitionID) int {
	if a.TopicID == b.TopicID {
		return cmp.Compare(a.Index, b.Index)
	}
	return bytes.Compare(a.TopicID[:], b.TopicID[:])
}

// Has reports whether p is in the set.
func (s Set) Has(p metadata.PartitionID) bool {
	_, found := slices.BinarySearchFunc(s, p, Compare)
	return found
}

// Member is what an assignor knows of a member.
type Member struct {
	Topics []*metadata.Topic // distinct, and all from one image
	// Previous may hold partitions that are gone, are not subscribed to any
	// more, or are another member's too.
	Previous Set
}

// An Assignor returns a set for each member. Equal input gives equal sets.
type Assignor func(members []Member) []Set

// nobody is the owner of what has none.
const nobody = -1

// A pool is the topics that have exactly the same subscribers, so that their
// partitions can stand in for each other. Most groups have only one.
type pool struct {
	members []int // ascending
	topics  []*topic
	size    int // in partitions
}

type topic struct {
	id     [16]byte
	pool   *pool
	first  int   // the number of its partition 0 within the pool
	owners []int // by partition: the previous owner's place in pool.members
}

func (t *topic) partition(index int) metadata.PartitionID {
	return metadata.PartitionID{TopicID: t.id, Index: int32(index)}
}

// place finds a member among the pool's.
func (p *pool) place(member int) (int, bool) { return slices.BinarySearch(p.members, member) }

// survey returns the pools, and the subscribed topics by id.
func survey(members []Member) ([]*pool, map[[16]byte]*topic) {
	pools, topics := findPools(members)
	for i, m := range members {
		for _, p := range m.Previous {
			if t := topics[p.TopicID]; t != nil && int(p.Index) < len(t.owners) {
				if place, subscribed := t.pool.place(i); subscribed {
					t.owners[p.Index] = place
				}
			}
		}
	}
	return pools, topics
}

// findPools walks each topic down a trie of its subscribers. Topics that end at
// the same node form a pool.
func findPools(members []Member) ([]*pool, map[[16]byte]*topic) {
	type node struct {
		parent, newest *node
		member         int
		pool           *pool
	}
	type walker struct {
		topic *metadata.Topic
		at    *node
	}
	root := new(node)
	var walkers []walker
	numbers := make(map[*metadata.Topic]int)
	for i, m := range members {
		for _, t := range m.Topics {
			n, seen := numbers[t]
			if !seen {
				n, numbers[t] = len(walkers), len(walkers)
				walkers = append(walkers, walker{t, root})
			}
			at := walkers[n].at
			if at.newest == nil || at.newest.member != i {
				at.newest = &node{parent: at, member: i}
			}
			walkers[n].at = at.newest
		}
	}
	var pools []*pool
	topics := make(map[[16]byte]*topic, len(walkers))
	for _, w := range walkers {
		p := w.at.pool
		if p == nil {
			p = new(pool)
			for n := w.at; n != root; n = n.parent {
				p.members = append(p.members, n.member)
			}
			slices.Reverse(p.members)
			w.at.pool, pools = p, append(pools, p)
		}
		t := &topic{id: w.topic.ID, pool: p, first: p.size, owners: unowned(len(w.topic.Partitions))}
		topics[t.id], p.topics, p.size = t, append(p.topics, t), p.size+len(t.owners)
	}
	return pools, topics
}

func unowned(n int) []int { return slices.Repeat([]int{nobody}, n) }

func sorted(sets []Set) []Set {
	for _, s := range sets {
		order.Sort(s, Compare)
	}
	return sets
}
