package placement

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klamm-broker/klamm/internal/client"
)

// scatter puts partitions on random brokers among the first few.
func scatter(r *rand.Rand, racks, perRack, replicas int) (brokers []Broker, partitions []Partition) {
	for id := range racks * perRack {
		brokers = append(brokers, Broker{int32(id), fmt.Sprint(id % racks), true})
	}
	used := replicas + r.IntN(len(brokers)-replicas+1)
	for i := range 1 + r.IntN(40) {
		p := Partition{Partition: client.Partition{Topic: fmt.Sprint(i % 3), Number: int32(i)}, Bytes: r.Int64N(100)}
		for _, id := range r.Perm(used)[:replicas] {
			p.Replicas = append(p.Replicas, int32(id))
		}
		partitions = append(partitions, p)
	}
	return brokers, partitions
}

func tally(brokers []Broker, placed [][]int32, depth int) map[int32]int {
	counts := map[int32]int{}
	for _, b := range brokers {
		counts[b.ID] = 0
	}
	for _, replicas := range placed {
		for _, id := range replicas[:depth] {
			counts[id]++
		}
	}
	return counts
}

func unevenness(counts map[int32]int) int {
	values := slices.Collect(maps.Values(counts))
	return slices.Max(values) - slices.Min(values)
}

func copies(partitions []Partition, placed [][]int32) (count int) {
	for i, p := range partitions {
		for _, id := range placed[i] {
			if !slices.Contains(p.Replicas, id) {
				count++
			}
		}
	}
	return count
}

func distinct(replicas []int32, modulus int) int {
	seen := map[int32]bool{}
	for _, id := range replicas {
		seen[id%int32(modulus)] = true
	}
	return len(seen)
}

func TestWithoutRacksRebalancingIsEvenWithTheFewestCopies(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 1))
		replicas := 1 + r.IntN(3)
		brokers, partitions := scatter(r, 1, 3+r.IntN(5), replicas)
		var before [][]int32
		for _, p := range partitions {
			before = append(before, p.Replicas)
		}
		placed := Rebalance(brokers, partitions)
		total, fewest := len(partitions)*replicas, 0
		for rank, held := range slices.Sorted(maps.Values(tally(brokers, before, replicas))) {
			fewest += max(0, held-(total+rank)/len(brokers))
		}
		if got := copies(partitions, placed); got != fewest || unevenness(tally(brokers, placed, replicas)) > 1 || unevenness(tally(brokers, placed, 1)) > 1 {
			t.Fatalf("seed %d: %d copies where %d would do, from %v to %v", seed, got, fewest, before, placed)
		}
	}
}

func TestRebalancingSpreadsOverRacksAndThenRests(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 2))
		racks, replicas := 2+r.IntN(3), 2+r.IntN(2)
		brokers, partitions := scatter(r, racks, 2+r.IntN(2), replicas)
		placed := Rebalance(brokers, partitions)
		for i, ids := range placed {
			if partitions[i].Replicas = ids; distinct(ids, racks) != min(racks, replicas) || distinct(ids, len(brokers)) != replicas {
				t.Fatalf("seed %d: %v over %d racks", seed, ids, racks)
			}
		}
		if counts := tally(brokers, placed, replicas); unevenness(counts) > 1 {
			t.Fatalf("seed %d: brokers hold %v", seed, counts)
		}
		if again := Rebalance(brokers, partitions); !slices.EqualFunc(again, placed, slices.Equal) {
			t.Fatalf("seed %d: a second plan goes from %v to %v", seed, placed, again)
		}
	}
}

func TestDrainingMovesOnlyThatBrokersReplicasAndKeepsRacks(t *testing.T) {
	for seed := range uint64(300) {
		brokers, partitions := scatter(rand.New(rand.NewPCG(seed, 3)), 3, 3, 3)
		brokers[3].Up = false
		placed, err := Drain(brokers, partitions, []int32{0})
		if err != nil {
			t.Fatal(err)
		}
		for i, p := range partitions {
			now, moved := placed[i], slices.Contains(p.Replicas, 0)
			if slices.Contains(now, 0) || slices.Contains(now, 3) != slices.Contains(p.Replicas, 3) || distinct(now, 3) < distinct(p.Replicas, 3) ||
				moved == slices.Equal(now, p.Replicas) || copies(partitions[i:i+1], placed[i:]) > 1 {
				t.Fatalf("seed %d: from %v to %v", seed, p.Replicas, now)
			}
		}
	}
}
