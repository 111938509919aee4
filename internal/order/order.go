// Package order sorts as package slices does, in less code. The sorts of slices are
// compiled anew for each type, at some 25 KiB each, which for all of Klamm's would be nearly
// 1 MiB of an idle broker's memory. These share one copy, and are somewhat slower.
package order

import (
	"iter"
	"slices"
	"sort"
)

// Sort is slices.SortFunc.
func Sort[E any](s []E, compare func(a, b E) int) {
	sort.Slice(s, func(i, j int) bool { return compare(s[i], s[j]) < 0 })
}

// SortStable is slices.SortStableFunc.
func SortStable[E any](s []E, compare func(a, b E) int) {
	sort.SliceStable(s, func(i, j int) bool { return compare(s[i], s[j]) < 0 })
}

// Sorted is slices.SortedFunc.
func Sorted[E any](values iter.Seq[E], compare func(a, b E) int) []E {
	s := slices.Collect(values)
	Sort(s, compare)
	return s
}
