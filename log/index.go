package log

import (
	"encoding/binary"
	"sort"
	"sync"
)

// The sizes of entries in Kafka's three index files.
const (
	offsetEntrySize  = 8  // a batch's last offset less the base, and its position
	timeEntrySize    = 12 // the greatest time so far, and its batch's last offset less the base
	abortedEntrySize = 34 // version 0, producer, first offset, marker's offset, last stable offset
)

const (
	pendingIndexBytes = 2 << 10 // An index is written out when this much has gathered.
	scratchSize       = 8 << 10
)

var scratchPool = sync.Pool{New: func() any { return new([scratchSize]byte) }}

// index is a sorted file of entries of one size, the newest of them still in
// memory. A copy stays valid while the original grows.
type index struct {
	file    *file
	width   int
	exists  bool
	stored  int // entries in the file
	synced  int
	pending []byte
}

func (x *index) count() int { return x.stored + len(x.pending)/x.width }

// drain writes the pending entries, making the file if need be.
func (x *index) drain() error {
	if x.exists && len(x.pending) == 0 {
		return nil
	}
	open := x.file.acquire
	if !x.exists {
		open = x.file.create
	}
	if err := open(); err != nil {
		return err
	}
	defer x.file.Release()
	x.exists = true
	if _, err := x.file.handle.WriteAt(x.pending, int64(x.stored*x.width)); err != nil {
		return err
	}
	x.stored, x.pending = x.count(), nil
	return nil
}

// entries returns one or more entries from number i on, using buf if they are on disk.
func (x *index) entries(i int, buf []byte) ([]byte, error) {
	if i >= x.stored {
		return x.pending[(i-x.stored)*x.width:], nil
	}
	buf = buf[:min(len(buf)/x.width, x.stored-i)*x.width]
	return buf, x.file.read(buf, int64(i*x.width))
}

// search returns the number of the first entry that is beyond what is sought.
func (x *index) search(buf []byte, beyond func(entry []byte) bool) (int, error) {
	within := func(entries []byte) int {
		return sort.Search(len(entries)/x.width, func(i int) bool { return beyond(entries[i*x.width:]) })
	}
	if n := within(x.pending); n > 0 || x.stored == 0 {
		return x.stored + n, nil
	}
	low, high := 0, x.stored
	for (high-low)*x.width > len(buf) {
		middle := (low + high) / 2
		entry, err := x.entries(middle, buf[:x.width])
		if err != nil {
			return 0, err
		}
		if beyond(entry) {
			high = middle
		} else {
			low = middle
		}
	}
	entries, err := x.entries(low, buf[:(high-low)*x.width])
	if err != nil {
		return 0, err
	}
	return low + within(entries), nil
}

func int32At(b []byte, at int) int64 { return int64(int32(binary.BigEndian.Uint32(b[at:]))) }
func int64At(b []byte, at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }

// aborted is an entry of the aborted index. No transaction that ends later has
// records below stable.
type aborted struct{ producerID, first, marker, stable int64 }

func (a aborted) appendTo(b []byte) []byte {
	b = append(b, 0, 0)
	for _, v := range [...]int64{a.producerID, a.first, a.marker, a.stable} {
		b = binary.BigEndian.AppendUint64(b, uint64(v))
	}
	return b
}

func decodeAborted(b []byte) (a aborted, valid bool) {
	a = aborted{int64At(b, 2), int64At(b, 10), int64At(b, 18), int64At(b, 26)}
	return a, b[0] == 0 && b[1] == 0 && 0 <= a.first && a.first < a.marker && a.stable <= a.marker+1
}
