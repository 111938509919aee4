package metadata

import (
	"bytes"
	"iter"
	"slices"
	"strings"
)

// A table spreads topics over shards that are copied on write, so a change
// copies 1/256 of them.
type table [256]*shard

// A shard is sorted by its table's key. A nil shard is empty.
type shard []*Topic

// shardOf is FNV-1a folded to a byte. It has no seed, so that topics are
// visited in the same order in every run.
func shardOf[K string | []byte](key K) uint8 {
	h := uint32(2166136261)
	for i := range len(key) {
		h = (h ^ uint32(key[i])) * 16777619
	}
	return uint8(h ^ h>>8 ^ h>>16 ^ h>>24)
}

func (s *shard) all() []*Topic {
	if s == nil {
		return nil
	}
	return *s
}

func (s *shard) findName(name string) (int, bool) {
	return slices.BinarySearchFunc(s.all(), name, func(t *Topic, name string) int { return strings.Compare(t.Name, name) })
}

func (s *shard) findID(id [16]byte) (int, bool) {
	return slices.BinarySearchFunc(s.all(), id, func(t *Topic, id [16]byte) int { return bytes.Compare(t.ID[:], id[:]) })
}

func (s *shard) get(i int, found bool) *Topic {
	if !found {
		return nil
	}
	return (*s)[i]
}

// set puts t, or nothing if t is nil, at a place that findName or findID gave.
func (s *shard) set(i int, found bool, t *Topic) {
	switch {
	case t == nil:
		*s = slices.Delete(*s, i, i+1)
	case found:
		(*s)[i] = t
	default:
		*s = slices.Insert(*s, i, t)
	}
}

// writable returns shard n, after copying it if base still shares it.
func (tb *table) writable(n uint8, base *table) *shard {
	if tb[n] == base[n] {
		s := shard(slices.Clone(tb[n].all()))
		tb[n] = &s
	}
	return tb[n]
}

// differences yields each topic of a table by id that other does not share,
// with other's topic of that id.
func (tb *table) differences(other *table) iter.Seq2[*Topic, *Topic] {
	return func(yield func(*Topic, *Topic) bool) {
		for n, s := range tb {
			if s == other[n] {
				continue
			}
			for _, t := range s.all() {
				if theirs := other[n].get(other[n].findID(t.ID)); theirs != t && !yield(t, theirs) {
					return
				}
			}
		}
	}
}
