package log

import (
	"encoding/binary"
	"fmt"
	"math"
	"path/filepath"
	"strconv"

	"github.com/klamm-broker/klamm/wire"
)

// The files of a segment.
const (
	logSuffix     = ".log"
	offsetsSuffix = ".index"
	timesSuffix   = ".timeindex"
	abortedSuffix = ".txnindex"
	stateSuffix   = ".state"
)

const (
	offsetDigits  = 20
	noTimestamp   = -1
	recentBatches = 64
)

func segmentPath(folder string, base int64, suffix string) string {
	return filepath.Join(folder, fmt.Sprintf("%0*d%s", offsetDigits, base, suffix))
}

func parseSegmentName(name string) (base int64, suffix string, ok bool) {
	if len(name) <= offsetDigits {
		return 0, "", false
	}
	n, err := strconv.ParseUint(name[:offsetDigits], 10, 63)
	return int64(n), name[offsetDigits:], err == nil
}

// extent is how far a segment has come. With its indexes' lengths it is all that
// is needed to go on appending.
type extent struct {
	base, end, size int64
	firstTimestamp  int64 // the first batch's greatest
	maxTimestamp    int64
	maxTimestampAt  int64 // the last offset of the first batch that has it
	indexedTime     int64 // in the last entry of the time index
	unindexedBytes  int64
	lastAborted     int64 // the offset of the last abort marker
}

func emptyExtent(base int64) extent {
	return extent{
		base: base, end: base,
		firstTimestamp: noTimestamp, maxTimestamp: noTimestamp, indexedTime: noTimestamp, lastAborted: -1,
	}
}

// segment is one file of batches, with its indexes. Each segment ends at the
// offset where the next begins. A copy stays valid while the original grows, so
// readers take one and do their disk work without a lock.
type segment struct {
	extent
	file                    *file
	offsets, times, aborted index

	recent     []span // every batch from offset recentFrom on
	recentFrom int64

	synced       int64  // bytes
	unverified   int64  // bytes below this were loaded without a look at their checksums
	lent         int64  // bytes below this may be in a socket's queue, even after their range is released
	pendingState []byte // the state at base, until all before it is synced and it is written
	opened       int64  // the clock stands in for batches that have no timestamp
	touched      int64
	jitter       float64 // the share of segment.jitter.ms by which it rolls early
}

// span is where a batch lies in its file.
type span struct{ lastOffset, position, end int64 }

func (s *segment) indexes() [3]*index { return [...]*index{&s.aborted, &s.offsets, &s.times} }

// bind points the segment at its files in a folder.
func (s *segment) bind(files *fileCache, folder string) {
	s.file = files.file(segmentPath(folder, s.base, logSuffix))
	s.offsets.file, s.offsets.width = files.file(segmentPath(folder, s.base, offsetsSuffix)), offsetEntrySize
	s.times.file, s.times.width = files.file(segmentPath(folder, s.base, timesSuffix)), timeEntrySize
	s.aborted.file, s.aborted.width = files.file(segmentPath(folder, s.base, abortedSuffix)), abortedEntrySize
}

func (s *segment) retire() {
	s.file.retire()
	for _, x := range s.indexes() {
		x.file.retire()
	}
}

// reaches reports whether an index entry can hold the offset.
func (s *segment) reaches(offset int64) bool { return offset-s.base <= math.MaxInt32 }

// track accounts for a batch that lies at the end of the file, and for its effect
// on g. Only a control batch is needed whole.
func (s *segment) track(b wire.Batch, g *ledger, indexInterval int, now int64) {
	last, size := b.LastOffset(), int64(b.Size())
	if s.size == 0 {
		s.firstTimestamp = b.MaxTimestamp()
	}
	if b.MaxTimestamp() > s.maxTimestamp {
		s.maxTimestamp, s.maxTimestampAt = b.MaxTimestamp(), last
	}
	if s.unindexedBytes > int64(indexInterval) && s.reaches(last) && s.size <= math.MaxInt32 {
		s.offsets.pending = binary.BigEndian.AppendUint32(s.offsets.pending, uint32(last-s.base))
		s.offsets.pending = binary.BigEndian.AppendUint32(s.offsets.pending, uint32(s.size))
		s.indexTime()
		s.unindexedBytes = 0
	}
	if a, isAbort := g.apply(b, now); isAbort {
		s.aborted.pending, s.lastAborted = a.appendTo(s.aborted.pending), a.marker
	}
	s.unindexedBytes += size
	s.size += size
	s.end, s.touched = last+1, now
}

// remember lets readers at the tail find the batch just tracked without the disk.
func (s *segment) remember(b wire.Batch) {
	if len(s.recent) >= recentBatches {
		const half = recentBatches / 2
		s.recentFrom = s.recent[half-1].lastOffset + 1
		s.recent = append(make([]span, 0, recentBatches), s.recent[half:]...) // Readers may hold the old array.
	}
	s.recent = append(s.recent, span{b.LastOffset(), s.size - int64(b.Size()), s.size})
}

func (s *segment) forgetRecent() { s.recent, s.recentFrom = nil, s.end }

// indexTime adds the greatest time to the time index if it is new. That of a
// finished segment is always its last entry.
func (s *segment) indexTime() {
	if s.maxTimestamp > s.indexedTime && s.reaches(s.maxTimestampAt) {
		s.times.pending = binary.BigEndian.AppendUint64(s.times.pending, uint64(s.maxTimestamp))
		s.times.pending = binary.BigEndian.AppendUint32(s.times.pending, uint32(s.maxTimestampAt-s.base))
		s.indexedTime = s.maxTimestamp
	}
}

// saveIndexes writes the indexes of a finished segment that has no index files.
// The time index comes last, so that a crash leaves a set that is seen to be partial.
func (s *segment) saveIndexes() error {
	for _, x := range s.indexes() {
		if err := x.drain(); err != nil {
			return err
		}
		if x.stored > 0 {
			if err := x.file.sync(); err != nil {
				return err
			}
		}
		x.synced = x.stored
	}
	return nil
}

// newestTime is the time by which retention and compaction judge the segment.
func (s *segment) newestTime() int64 {
	if s.maxTimestamp < 0 {
		return s.touched
	}
	return s.maxTimestamp
}
