package log

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/wire"
)

// Origin says who made a batch, and so which checks it gets.
type Origin int8

const (
	// FromClient batches have their producer's epoch and sequence checked.
	FromClient Origin = iota
	// FromCoordinator batches and markers have only their epochs checked.
	FromCoordinator
	// FromCoordinatorV2 is for markers under transaction version 2, which must
	// raise the producer's epoch to end a transaction.
	FromCoordinatorV2
)

// Appended says where a batch is.
type Appended struct {
	BaseOffset, LastOffset, MaxTimestamp int64
	Duplicate                            bool // it was there already
}

// Append adds a leader's batch, setting its offsets and epoch in place.
func (l *Log) Append(b wire.Batch, leaderEpoch int32, origin Origin) (Appended, error) {
	if len(b) < wire.BatchHeaderSize || len(b) != b.Size() || b.LastOffset() < b.BaseOffset() {
		return Appended{}, wire.Errorf(kerr.InvalidRecord, "the bytes to append are not one batch of records")
	}
	if limit := l.config.Load().SegmentBytes; len(b) > limit {
		return Appended{}, wire.Errorf(kerr.RecordListTooLarge, "a batch of %d bytes does not fit in a segment of %d", len(b), limit)
	}
	if err := l.lock(); err != nil {
		return Appended{}, err
	}
	defer l.mu.Unlock()
	b.SetBaseOffset(l.end())
	if b.ProducerID() >= 0 {
		p := l.ledger.producers[b.ProducerID()]
		if p == nil {
			p = newProducer()
		}
		if earlier, found := p.duplicate(b); found && origin == FromClient {
			// The first try may have been written, and then have failed to flush.
			if err := l.flushByCount(); err != nil {
				return Appended{}, l.fault(err)
			}
			return Appended{earlier.baseOffset, earlier.lastOffset, earlier.maxTimestamp, true}, nil
		}
		if err := p.admit(b, origin); err != nil {
			return Appended{}, cmp.Or(l.rollFor(b), err)
		}
	}
	b.SetLeaderEpoch(leaderEpoch)
	if err := l.write(b); err != nil {
		return Appended{}, l.fault(err)
	}
	return Appended{BaseOffset: b.BaseOffset(), LastOffset: b.LastOffset(), MaxTimestamp: b.MaxTimestamp()}, nil
}

// rollFor begins the segment that a refused batch would have needed. Kafka does, and it
// shows in where a fetch ends.
func (l *Log) rollFor(refused wire.Batch) error {
	if !l.hasFolder || l.active().room(refused, l.config.Load(), nowMillis()) > 0 {
		return nil
	}
	return l.fault(l.roll())
}

// AppendReplicated adds batches from a leader as they are, and ignores a partial one
// at the end. It stops with an error at a batch that is corrupt, goes back in the
// offsets or has an epoch above maxEpoch; those before it are kept. A log that holds
// no records also takes a batch that begins below its start.
func (l *Log) AppendReplicated(batches []byte, maxEpoch int32) error {
	batches, refusal := checkReplicated(batches, maxEpoch)
	if len(batches) == 0 {
		return refusal
	}
	if err := l.lock(); err != nil {
		return err
	}
	if wire.Batch(batches).BaseOffset() < l.end() {
		l.mu.Unlock()
		return errors.Join(l.appendAcrossStart(batches), refusal)
	}
	defer l.mu.Unlock()
	if err := l.write(batches); err != nil {
		return l.fault(err)
	}
	return refusal
}

// checkReplicated returns the leading batches that are sound, and what is wrong with the next.
func checkReplicated(batches []byte, maxEpoch int32) ([]byte, error) {
	for rest, end := batches, int64(0); ; {
		sound := batches[:len(batches)-len(rest)]
		b, after, err := wire.SplitBatch(rest)
		switch {
		case errors.Is(err, wire.ErrPartialBatch):
			return sound, nil
		case err != nil:
			return sound, err
		case !wellFormed(b):
			return sound, wire.Errorf(kerr.CorruptMessage, "a batch has the impossible offsets %d to %d", b.BaseOffset(), b.LastOffset())
		case !b.ChecksumValid():
			return sound, wire.Errorf(kerr.CorruptMessage, "the batch at offset %d fails its checksum", b.BaseOffset())
		case b.BaseOffset() < end:
			return sound, overlapError(b, end)
		case b.LeaderEpoch() > maxEpoch:
			return sound, wire.Errorf(kerr.UnknownLeaderEpoch, "the batch at offset %d is from epoch %d, but was fetched in epoch %d",
				b.BaseOffset(), b.LeaderEpoch(), maxEpoch)
		}
		rest, end = after, b.LastOffset()+1
	}
}

func overlapError(b wire.Batch, end int64) error {
	return wire.Errorf(kerr.InvalidRecord, "a batch at offset %d cannot follow a log that ends at %d", b.BaseOffset(), end)
}

// appendAcrossStart serves a follower whose leader's log starts inside a batch.
func (l *Log) appendAcrossStart(batches []byte) error {
	if err := l.lockAll(); err != nil {
		return err
	}
	defer l.unlockAll()
	first, start := wire.Batch(batches), l.start
	if start != l.end() || first.BaseOffset() >= start || first.LastOffset() < start {
		return overlapError(first, l.end())
	}
	if err := l.reset(first.BaseOffset()); err != nil {
		return l.fault(err)
	}
	if err := l.write(batches); err != nil {
		return l.fault(err)
	}
	l.advanceStart(start)
	return l.fault(l.record(direct))
}

// write adds whole batches, with one write for each segment that they go to.
func (l *Log) write(batches []byte) error {
	if !l.hasFolder {
		if err := l.createFolder(0); err != nil {
			return err
		}
	}
	cfg, now := l.config.Load(), nowMillis()
	for len(batches) > 0 {
		s := l.active()
		n := s.room(batches, cfg, now)
		if n == 0 {
			if err := l.roll(); err != nil {
				return err
			}
			continue
		}
		if err := s.put(batches[:n]); err != nil {
			return err
		}
		for rest := batches[:n]; len(rest) > 0; {
			b := wire.Batch(rest[:wire.Batch(rest).Size()])
			s.track(b, &l.ledger, cfg.IndexIntervalBytes, now)
			s.remember(b)
			rest = rest[len(b):]
		}
		batches = batches[n:]
		l.noteUnsynced(cfg, now)
	}
	return l.flushByCount()
}

// room is how many leading bytes of batches go in the segment. An empty one takes
// at least a batch.
func (s *segment) room(batches []byte, cfg *config.Topic, now int64) (n int) {
	if s.size > 0 && (s.offsets.count() >= cfg.SegmentIndexBytes/offsetEntrySize || s.times.count() >= cfg.SegmentIndexBytes/timeEntrySize-1) {
		return 0
	}
	maxAge := cfg.SegmentAge
	if cfg.Compact && cfg.MaxCompactionLag > 0 {
		maxAge = min(maxAge, cfg.MaxCompactionLag)
	}
	ageLimit := maxAge.Milliseconds() - int64(s.jitter*float64(min(cfg.SegmentJitter, maxAge).Milliseconds()))
	first := s.firstTimestamp
	for n < len(batches) {
		b := wire.Batch(batches[n:])
		if size := s.size + int64(n); size == 0 {
			first = b.MaxTimestamp()
		} else if size+int64(b.Size()) > int64(cfg.SegmentBytes) || !s.reaches(b.LastOffset()) ||
			first >= 0 && max(b.MaxTimestamp(), 0)-first > ageLimit || first < 0 && now-s.opened > ageLimit {
			break
		}
		n += b.Size()
	}
	return n
}

// put writes at the end of the file, or leaves it as it was.
func (s *segment) put(data []byte) error {
	for _, x := range s.indexes() {
		if len(x.pending) >= pendingIndexBytes {
			if err := x.drain(); err != nil {
				return err
			}
		}
	}
	if err := s.file.acquire(); err != nil {
		return err
	}
	defer s.file.Release()
	_, err := s.file.handle.WriteAt(data, s.size)
	if passes(err) {
		if cutErr := s.file.cut(s.size); cutErr != nil {
			return fmt.Errorf("%w after a partial write: %w", errSync, cutErr)
		}
	}
	return err
}

func (l *Log) newSegment(base int64) *segment {
	now := nowMillis()
	s := &segment{extent: emptyExtent(base), recentFrom: base, opened: now, touched: now, jitter: rand.Float64()}
	s.bind(l.store.files, l.folder())
	return s
}

// addSegment makes an empty segment at the end of the log.
func (l *Log) addSegment(base int64) error {
	s := l.newSegment(base)
	if err := s.file.create(); err != nil {
		return err
	}
	s.file.Release()
	l.names++
	l.segments = append(l.segments, s)
	return nil
}

// roll finishes the active segment, which is synced in the background.
func (l *Log) roll() error {
	if l.syncedNames == 0 {
		// Were a power cut to keep only a later segment, the log would seem to start there.
		if err := l.syncNames(direct); err != nil {
			return err
		}
	}
	finished := l.active()
	if err := l.addSegment(finished.end); err != nil {
		return err
	}
	l.finish(finished, l.active())
	if n := len(l.segments); n > 2 {
		l.segments[n-3].forgetRecent()
	}
	return nil
}

// finish closes the books on a segment, now that next follows it.
func (l *Log) finish(s, next *segment) {
	s.indexTime()
	next.pendingState = encodeState(next, l.ledger)
	l.enqueue(l.store.jobs.rolled, soon)
}
