package log

import (
	"hash/maphash"
	"math"
	"math/bits"
)

const keySlotSize = 16

// keyMap holds the latest offset of each key, in a fixed amount of memory. It knows
// a key by a 96-bit hash with secret seeds.
type keyMap struct {
	seeds [2]maphash.Seed
	base  int64
	slots []keySlot
	room  int
}

type keySlot struct {
	hash   uint64
	check  uint32
	offset uint32 // less the base, plus 1; 0 in an empty slot
}

// newKeyMap has room for the keys of offsets [from, to), or as many as fit in maxBytes.
func newKeyMap(from, to, maxBytes int64) *keyMap {
	slots := max(2, min(maxBytes/keySlotSize, 2*min(to-from, math.MaxInt32)))
	return &keyMap{
		seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
		base:  from, slots: make([]keySlot, slots), room: int(slots * 4 / 5),
	}
}

// slot finds a key's slot, or the empty one where it belongs.
func (m *keyMap) slot(key []byte) (*keySlot, keySlot) {
	want := keySlot{hash: maphash.Bytes(m.seeds[0], key), check: uint32(maphash.Bytes(m.seeds[1], key))}
	i, _ := bits.Mul64(want.hash, uint64(len(m.slots)))
	for {
		if s := &m.slots[i]; s.offset == 0 || s.hash == want.hash && s.check == want.check {
			return s, want
		}
		if i++; i == uint64(len(m.slots)) {
			i = 0
		}
	}
}

// put reports false if the map has no room for the key or the offset.
func (m *keyMap) put(key []byte, offset int64) bool {
	s, fresh := m.slot(key)
	if offset-m.base >= math.MaxUint32 || s.offset == 0 && m.room == 0 {
		return false
	}
	if s.offset == 0 {
		m.room--
	}
	fresh.offset = uint32(offset-m.base) + 1
	*s = fresh
	return true
}

// superseded reports whether the key was written again after an offset.
func (m *keyMap) superseded(key []byte, offset int64) bool {
	s, _ := m.slot(key)
	return s.offset != 0 && m.base+int64(s.offset)-1 > offset
}
