package client

import (
	"slices"
	"testing"
)

func TestProblemsNamePartitionsByTopic(t *testing.T) {
	h := Health{
		Offline:         []Partition{{"__consumer_offsets", 0}, {"__consumer_offsets", 1}, {"a", 2}},
		UnderReplicated: []Partition{{"a", 0}, {"a", 1}, {"b", 7}, {"c", 0}, {"d", 0}, {"e", 0}, {"f", 0}, {"f", 1}},
	}
	h.conclude()
	want := []string{"Without a leader: a/2, 2 partitions of __consumer_offsets.", "With replicas out of sync: 2 partitions of a, b/7, c/0, d/0, e/0, and 2 more."}
	if !slices.Equal(h.Problems, want) {
		t.Errorf("the problems are %q, want %q", h.Problems, want)
	}
}
