package metadata

import (
	"iter"
	"math/rand/v2"
)

// ordered is a key of a tree.
type ordered[K any] interface{ compare(K) int }

// A tree is an immutable sorted map, in which a change copies one path. It is
// a treap with random ranks, so no order of keys unbalances it. A nil tree is empty.
type tree[K ordered[K], V any] struct {
	key         K
	value       V
	left, right *tree[K, V]
	rank        uint32
	size        int32
}

func (t *tree[K, V]) len() int {
	if t == nil {
		return 0
	}
	return int(t.size)
}

func (t *tree[K, V]) get(key K) (value V, found bool) {
	for t != nil {
		switch order := key.compare(t.key); {
		case order < 0:
			t = t.left
		case order > 0:
			t = t.right
		default:
			return t.value, true
		}
	}
	return value, false
}

func (t *tree[K, V]) with(key K, value V) *tree[K, V] {
	below, above := t.split(key)
	return below.join(&tree[K, V]{key: key, value: value, rank: rand.Uint32(), size: 1}).join(above)
}

func (t *tree[K, V]) without(key K) *tree[K, V] {
	below, above := t.split(key)
	return below.join(above)
}

// split returns the entries below key and those above it.
func (t *tree[K, V]) split(key K) (below, above *tree[K, V]) {
	if t == nil {
		return nil, nil
	}
	switch order := key.compare(t.key); {
	case order < 0:
		below, above = t.left.split(key)
		return below, t.over(above, t.right)
	case order > 0:
		below, above = t.right.split(key)
		return t.over(t.left, below), above
	}
	return t.left, t.right
}

// join returns t followed by next, whose keys are all greater.
func (t *tree[K, V]) join(next *tree[K, V]) *tree[K, V] {
	switch {
	case t == nil:
		return next
	case next == nil:
		return t
	case t.rank > next.rank:
		return t.over(t.left, t.right.join(next))
	}
	return next.over(t.join(next.left), next.right)
}

// over returns t's own entry with other children.
func (t *tree[K, V]) over(left, right *tree[K, V]) *tree[K, V] {
	if left == t.left && right == t.right {
		return t
	}
	return &tree[K, V]{t.key, t.value, left, right, t.rank, int32(left.len() + 1 + right.len())}
}

// all yields the entries in order.
func (t *tree[K, V]) all() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) { t.walk(yield) }
}

func (t *tree[K, V]) walk(yield func(K, V) bool) bool {
	return t == nil || t.left.walk(yield) && yield(t.key, t.value) && t.right.walk(yield)
}
