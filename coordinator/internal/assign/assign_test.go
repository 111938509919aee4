package assign

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klamm-broker/klamm/internal/metadata"
)

func newTopics(sizes ...int) (topics []*metadata.Topic) {
	for i, size := range sizes {
		topics = append(topics, &metadata.Topic{ID: [16]byte{byte(i), byte(i >> 8)}, Partitions: make([]*metadata.Partition, size)})
	}
	return topics
}

func someOf(rng *rand.Rand, topics []*metadata.Topic) []*metadata.Topic {
	return slices.DeleteFunc(slices.Clone(topics), func(*metadata.Topic) bool { return rng.IntN(2) == 0 })
}

// settle makes an assignor's result the members' previous one, and counts the partitions that they lost.
func settle(assignor Assignor, members []Member) (lost int) {
	for i, set := range assignor(members) {
		lost += len(slices.DeleteFunc(members[i].Previous, set.Has))
		members[i].Previous = set
	}
	return lost
}

// churn checks an assignor on groups whose members, subscriptions and topics keep changing.
func churn(t *testing.T, assignor Assignor, check func(members []Member, owners map[metadata.PartitionID][]int) string) {
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var members []Member
		for step := range 6 {
			topics := newTopics(1+rng.IntN(3), 4, 4, 1+rng.IntN(40), 7)
			members = append(members[rng.IntN(len(members)+1)/2:], make([]Member, 1+rng.IntN(5))...)
			for i := range members {
				if members[i].Topics = topics; seed%3 > 0 {
					members[i].Topics = someOf(rng, topics)
				}
			}
			settle(assignor, members)
			owners, fault := findOwners(members)
			if fault == "" {
				fault = check(members, owners)
			}
			if fault == "" && settle(assignor, members) > 0 {
				fault = "partitions moved although nothing changed"
			}
			if fault != "" {
				t.Fatalf("seed %d, step %d: %s", seed, step, fault)
			}
		}
	}
}

func findOwners(members []Member) (owners map[metadata.PartitionID][]int, fault string) {
	owners = make(map[metadata.PartitionID][]int)
	for i, m := range members {
		for _, p := range m.Previous {
			owners[p] = append(owners[p], i)
			if !slices.ContainsFunc(m.Topics, func(t *metadata.Topic) bool { return t.ID == p.TopicID && int(p.Index) < len(t.Partitions) }) {
				return nil, "a member has a partition that is not of its topics"
			}
		}
	}
	for _, m := range members {
		for _, t := range m.Topics {
			for index := range int32(len(t.Partitions)) {
				if owners[metadata.PartitionID{TopicID: t.ID, Index: index}] == nil {
					return nil, "a partition has no owner"
				}
			}
		}
	}
	return owners, ""
}

func subscribes(m Member, id [16]byte) bool {
	return slices.ContainsFunc(m.Topics, func(t *metadata.Topic) bool { return t.ID == id })
}

func indexesIn(m Member, id [16]byte) (indexes []int32) {
	for _, p := range m.Previous {
		if p.TopicID == id {
			indexes = append(indexes, p.Index)
		}
	}
	return indexes
}

// singleAndEven finds a partition that another subscriber, with two less of load, should have.
func singleAndEven(members []Member, owners map[metadata.PartitionID][]int, load func(Member, [16]byte) int) string {
	for p, list := range owners {
		if len(list) > 1 {
			return "a partition has two owners"
		}
		for _, other := range members {
			if subscribes(other, p.TopicID) && load(other, p.TopicID)+2 <= load(members[list[0]], p.TopicID) {
				return "a move would improve the balance"
			}
		}
	}
	return ""
}

func TestUniformBalancesTheTotals(t *testing.T) {
	churn(t, Uniform, func(members []Member, owners map[metadata.PartitionID][]int) string {
		return singleAndEven(members, owners, func(m Member, _ [16]byte) int { return len(m.Previous) })
	})
}

func TestRangeBalancesEachTopicAndKeepsLikeTopicsTogether(t *testing.T) {
	churn(t, Range, func(members []Member, owners map[metadata.PartitionID][]int) string {
		left, right := [16]byte{1}, [16]byte{2}
		alike := !slices.ContainsFunc(members, func(m Member) bool { return subscribes(m, left) != subscribes(m, right) })
		if alike && slices.ContainsFunc(members, func(m Member) bool { return !slices.Equal(indexesIn(m, left), indexesIn(m, right)) }) {
			return "like topics are assigned differently"
		}
		return singleAndEven(members, owners, func(m Member, id [16]byte) int { return len(indexesIn(m, id)) })
	})
}

func TestSimpleLeavesNoSubscriberIdle(t *testing.T) {
	churn(t, Simple, func(members []Member, _ map[metadata.PartitionID][]int) string {
		if slices.ContainsFunc(members, func(m Member) bool { return len(m.Topics) > 0 && len(m.Previous) == 0 }) {
			return "a subscriber has no partition"
		}
		return ""
	})
}

func TestSimpleSharesPartitionsEvenly(t *testing.T) {
	members := slices.Repeat([]Member{{Topics: newTopics(2, 1)}}, 9)
	settle(Simple, members)
	owners, _ := findOwners(members)
	for p, list := range owners {
		if len(list) != 3 {
			t.Errorf("%v has the members %v", p, list)
		}
	}
}

func TestOnlyANewMembersShareMoves(t *testing.T) {
	for name, assignor := range assignors() {
		topics := newTopics(60, 60)
		members := []Member{{Topics: topics}}
		settle(assignor, members)
		for size := 2; size <= 6; size++ {
			members = slices.Insert(members, 0, Member{Topics: topics})
			if lost := settle(assignor, members); lost != 120/size {
				t.Errorf("%s: member %d took %d partitions", name, size, lost)
			}
		}
		if lost := settle(assignor, members[1:]); lost > 0 {
			t.Errorf("%s: those who stayed lost %d partitions", name, lost)
		}
	}
}

func assignors() map[string]Assignor {
	return map[string]Assignor{"uniform": Uniform, "range": Range, "simple": Simple}
}

// BenchmarkAssign spreads 100 topics over a new group, and over one that has just doubled.
func BenchmarkAssign(b *testing.B) {
	for _, name := range []string{"uniform", "range", "simple"} {
		for _, shape := range []string{"new", "doubled", "doubled,differing"} {
			for _, size := range []int{100, 1000} {
				b.Run(fmt.Sprintf("%s/%s/members=%d/partitions=%d", name, shape, size, 10*size), func(b *testing.B) {
					rng, assignor := rand.New(rand.NewPCG(1, 0)), assignors()[name]
					topics := newTopics(slices.Repeat([]int{size / 10}, 100)...)
					members := make([]Member, size)
					for i := range members {
						if members[i].Topics = topics; shape == "doubled,differing" {
							members[i].Topics = someOf(rng, topics)
						}
					}
					if shape != "new" {
						settle(assignor, members[:size/2])
					}
					for b.Loop() {
						assignor(members)
					}
				})
			}
		}
	}
}
