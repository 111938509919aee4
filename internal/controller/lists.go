package controller

import "slices"

// Replica lists are shared with images, so these never modify their arguments.

func filter(ids []int32, keep func(int32) bool) []int32 {
	var kept []int32
	for _, id := range ids {
		if keep(id) {
			kept = append(kept, id)
		}
	}
	return kept
}

func without(ids []int32, others ...int32) []int32 {
	return filter(ids, func(id int32) bool { return !slices.Contains(others, id) })
}

func within(ids, others []int32) []int32 {
	return filter(ids, func(id int32) bool { return slices.Contains(others, id) })
}

func with(ids []int32, others ...int32) []int32 {
	return slices.Concat(ids, without(others, ids...))
}

func containsAll(ids, others []int32) bool { return len(without(others, ids...)) == 0 }

func hasRepeats(ids []int32) bool {
	return len(slices.Compact(slices.Sorted(slices.Values(ids)))) < len(ids)
}

// tally counts how often each key occurs among a request's items.
func tally[T any, K comparable](items []T, key func(T) K) map[K]int {
	counts := make(map[K]int, len(items))
	for _, item := range items {
		counts[key(item)]++
	}
	return counts
}
