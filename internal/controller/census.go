package controller

import (
	"strings"

	"github.com/klamm-broker/klamm/internal/metadata"
)

// A census holds the totals that creating topics needs. It follows the image
// by differences, so that one creation does not cost a walk over all topics.
type census struct {
	image      *metadata.Image
	loads      loads
	partitions int
	// lookalikes counts topics by foldName, for names with '.' or '_'.
	lookalikes map[string]int
}

// loads counts, by broker, replicas and how many of them are preferred leaders.
type loads map[int32]load

type load struct{ leaders, replicas int }

func (l loads) add(replicas []int32, n int) {
	for i, id := range replicas {
		total := l[id]
		total.replicas += n
		if i == 0 {
			total.leaders += n
		}
		l[id] = total
	}
}

func (l loads) addTopic(t *metadata.Topic, n int) {
	for _, p := range t.Partitions {
		l.add(targetReplicas(p), n)
	}
}

// foldName gives the same result for names that Kafka's metrics could not tell apart.
func foldName(name string) string { return strings.ReplaceAll(name, ".", "_") }

func newCensus() census {
	return census{loads: make(loads), lookalikes: make(map[string]int)}
}

func (c *census) update(im *metadata.Image) {
	for old, current := range im.ChangedTopics(c.image) {
		c.count(old, -1)
		c.count(current, 1)
	}
	c.image = im
}

func (c *census) count(t *metadata.Topic, n int) {
	if t == nil {
		return
	}
	c.loads.addTopic(t, n)
	c.partitions += n * len(t.Partitions)
	if folded := foldName(t.Name); strings.Contains(folded, "_") {
		c.lookalikes[folded] += n
		if c.lookalikes[folded] == 0 {
			delete(c.lookalikes, folded)
		}
	}
}
