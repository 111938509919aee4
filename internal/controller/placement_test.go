package controller

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

// spread returns by how much the busiest broker exceeds the idlest.
func (c *cluster) spread() (leaders, replicas int) {
	totals := make(loads)
	for t := range c.Image.Topics() {
		totals.addTopic(t, 1)
	}
	var led, held []int
	for _, b := range c.Image.Brokers() {
		led, held = append(led, totals[b.ID].leaders), append(held, totals[b.ID].replicas)
	}
	return slices.Max(led) - slices.Min(led), slices.Max(held) - slices.Min(held)
}

func TestPlacementIsEven(t *testing.T) {
	for brokers := int32(1); brokers <= 7; brokers++ {
		for factor := int16(1); factor <= int16(min(brokers, 4)); factor++ {
			for _, partitions := range []int32{1, 2, 5, 50} {
				c := newCluster(t, brokers)
				for i := range 100 / partitions {
					c.succeed(creation(sized(fmt.Sprint("t", i), partitions, factor)))
					if leaders, replicas := c.spread(); leaders > 1 || replicas > 2 {
						t.Fatalf("%d brokers, %d topics of %d x %d: leaders differ by %d, replicas by %d", brokers, i+1, partitions, factor, leaders, replicas)
					}
				}
			}
		}
	}
}

func TestATopicIsSpreadEvenOverUnevenBrokers(t *testing.T) {
	c := newCluster(t, 2)
	c.succeed(creation(sized("old", 100, 2)))
	c.start(3)
	c.succeed(creation(sized(subject, 4, 1)))
	c.succeed(growth(grown(subject, 9)))
	c.succeed(deletionByName("old"))
	if leaders, _ := c.spread(); leaders != 0 {
		t.Errorf("leaders differ by %d", leaders)
	}
}

func TestABrokersPartitionsFailOverToAllOthers(t *testing.T) {
	for brokers := int32(3); brokers <= 6; brokers++ {
		c := newCluster(t, brokers)
		c.succeed(creation(sized(subject, 120, 3)))
		c.kill(1)
		led := make([]int, brokers+1)
		for _, p := range c.Image.Topic(subject).Partitions {
			led[p.Leader]++
		}
		if survivors := led[2:]; slices.Max(survivors)-slices.Min(survivors) > 4 {
			t.Errorf("%d brokers: the survivors lead %v", brokers, survivors)
		}
	}
}

func TestReplicasGoToDifferentRacks(t *testing.T) {
	for _, racks := range []string{"aabbcc", "abcabc", "aaaabc", "aabb"} {
		c := newCluster(t, 0)
		for i, rack := range racks {
			c.racks[int32(i)] = string(rack)
			c.start(int32(i))
		}
		c.succeed(creation(sized(subject, 60, 3)))
		all := len(tally([]rune(racks), func(r rune) rune { return r }))
		for _, p := range c.Image.Topic(subject).Partitions {
			if used := len(tally(p.Replicas, func(id int32) string { return c.racks[id] })); used != all {
				t.Fatalf("racks %s: replicas %v use %d of them", racks, p.Replicas, used)
			}
		}
		if leaders, replicas := c.spread(); leaders > 0 || racks != "aaaabc" && replicas > 2 {
			t.Errorf("racks %s: leaders differ by %d, replicas by %d", racks, leaders, replicas)
		}
	}
}

func TestABrokerThatIsDownGetsReplicasOnlyIfNeeded(t *testing.T) {
	c := newCluster(t, 3)
	c.kill(1)
	c.succeed(creation(sized("two", 6, 2), sized("three", 6, 3)))
	for _, name := range []string{"two", "three"} {
		for _, p := range c.Image.Topic(name).Partitions {
			if p.Leader != p.Replicas[0] || !containsAll(p.ISR, []int32{2, 3}) || len(p.ISR) != 2 {
				t.Errorf("%s: replicas %v, %s", name, p.Replicas, describe(p))
			}
		}
	}
	c.refuse(creation(assigned("n", []int32{1})), kerr.InvalidReplicaAssignment)
	c.kill(2, 3)
	c.refuse(creation(sized("n", 1, 1)), kerr.InvalidReplicationFactor)
}
