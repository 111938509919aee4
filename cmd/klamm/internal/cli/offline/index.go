package offline

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/klamm-broker/klamm/wire"
)

// The sizes of entries in the three index files.
const offsetEntrySize, timeEntrySize, abortedEntrySize = 8, 12, 34

// maxIndexBytes is more than a segment of 2 GiB needs.
const maxIndexBytes = 512 << 20

// index is a file of entries of one size. A missing one is empty, since brokers rebuild it.
type index struct {
	path    string
	base    int64
	entries [][]byte
	ragged  int // bytes after the last whole entry
	width   int
}

func readIndex(s segment, suffix string, width int) (x index, err error) {
	x = index{path: strings.TrimSuffix(s.path, ".log") + suffix, base: s.base, width: width}
	if s.base < 0 {
		return x, nil
	}
	file, err := os.Open(x.path)
	if errors.Is(err, fs.ErrNotExist) {
		return x, nil
	}
	if err != nil {
		return x, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxIndexBytes))
	x.ragged = len(data) % width
	used := len(bytes.TrimRight(data[:len(data)-x.ragged], "\x00")) // Kafka pads the index of an open segment.
	x.entries = slices.Collect(slices.Chunk(data[:(used+width-1)/width*width], width))
	return x, err
}

func (x index) offsetAt(entry []byte) int64 { return x.base + int64(binary.BigEndian.Uint32(entry)) }

// judge reports the first entry that wrong finds a problem with.
func (x index) judge(report func(damage), wrong func(i int, entry []byte) string) {
	const remedy = "; delete the file while the broker is stopped, and it is rebuilt"
	for i, entry := range x.entries {
		if problem := wrong(i, entry); problem != "" {
			report(damage{x.path, int64(i * x.width), problem + remedy})
			return
		}
	}
	if x.ragged > 0 {
		report(damage{x.path, int64(len(x.entries) * x.width), "the index ends inside an entry" + remedy})
	}
}

// indexes are a segment's three. They are read before it, so that they are not ahead of a log that grows.
type indexes struct {
	offsets, times, aborted index
	matched                 int // the offset entries before this one fit the batches that have passed
}

func readIndexes(s segment) (*indexes, error) {
	offsets, offsetsErr := readIndex(s, ".index", offsetEntrySize)
	times, timesErr := readIndex(s, ".timeindex", timeEntrySize)
	aborted, abortedErr := readIndex(s, ".txnindex", abortedEntrySize)
	return &indexes{offsets: offsets, times: times, aborted: aborted}, errors.Join(offsetsErr, timesErr, abortedErr)
}

func positionAt(entry []byte) int64 { return int64(binary.BigEndian.Uint32(entry[4:])) }

// pass allows an offset in a later batch: Kafka may index a run of them by the last.
func (all *indexes) pass(position int64, b wire.Batch) {
	if rest := all.offsets.entries[all.matched:]; len(rest) > 0 && positionAt(rest[0]) == position && all.offsets.offsetAt(rest[0]) >= b.BaseOffset() {
		all.matched++
	}
}

// finish judges the indexes of a segment that ends before the offset end.
func (all *indexes) finish(end int64, report func(damage)) {
	x := all.offsets
	x.judge(report, func(i int, entry []byte) string {
		if offset := x.offsetAt(entry); i >= all.matched || offset >= end || i > 0 && offset <= x.offsetAt(x.entries[i-1]) {
			return fmt.Sprintf("the index puts offset %d at byte %d, and the log does not", offset, positionAt(entry))
		}
		return ""
	})
	checkTimes(all.times, end, report)
	checkAborted(all.aborted, end, report)
}

func checkTimes(x index, end int64, report func(damage)) {
	timeAt := func(entry []byte) int64 { return int64(binary.BigEndian.Uint64(entry)) }
	x.judge(report, func(i int, entry []byte) string {
		if offset := x.offsetAt(entry[8:]); offset >= end || i > 0 && (timeAt(entry) < timeAt(x.entries[i-1]) || offset < x.offsetAt(x.entries[i-1][8:])) {
			return fmt.Sprintf("the entry for offset %d is out of order, or past the log's end", offset)
		}
		return ""
	})
}

func checkAborted(x index, end int64, report func(damage)) {
	x.judge(report, func(_ int, entry []byte) string {
		first, marker := int64(binary.BigEndian.Uint64(entry[10:])), int64(binary.BigEndian.Uint64(entry[18:]))
		if binary.BigEndian.Uint16(entry) != 0 || first < 0 || first > marker || marker < x.base || marker >= end {
			return fmt.Sprintf("the aborted transaction from offset %d to %d does not end in this segment", first, marker)
		}
		return ""
	})
}
