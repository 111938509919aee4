package order

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTheOrderIsThatOfSlices(t *testing.T) {
	type item struct{ key, arrival int }
	byKey := func(a, b item) int { return cmp.Compare(a.key, b.key) }
	random := rand.New(rand.NewPCG(1, 2))
	var items []item
	for size := range 100 {
		want := slices.SortedStableFunc(slices.Values(items), byKey)
		if got := Sorted(slices.Values(items), byKey); slices.CompareFunc(got, want, byKey) != 0 {
			t.Fatalf("Sorted made %v of %v", got, items)
		}
		got := slices.Clone(items)
		if SortStable(got, byKey); !slices.Equal(got, want) {
			t.Fatalf("SortStable made %v of %v", got, items)
		}
		items = append(items, item{random.IntN(10), size})
	}
}
