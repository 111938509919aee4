package shard

import (
	"encoding/binary"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/wire"
)

// Record is a key and its value. A nil value is a tombstone.
type Record struct{ Key, Value []byte }

// Step collects the effects of a machine's steps: records, answers and timers.
// It may be used only during the call that it was passed to.
type Step struct {
	log      Log
	now      time.Time
	limit    int // the log's MaxBatchBytes in this round
	batch    wire.BatchBuilder
	appended bool  // the log has grown in this round
	failure  error // the machine is ahead of the log, and must be discarded
	answered []*waiter
	parked   map[*waiter]struct{}
	timers   timerHeap
}

// Now is the time of the step.
func (s *Step) Now() time.Time { return s.now }

// Write copies records into the log, all in the same batch. It fails only if
// they are too large for one, and then writes none; so a step writes first and
// changes its machine afterwards. Other failures are the shard's to handle.
func (s *Step) Write(records ...Record) error {
	if len(records) == 0 {
		return nil
	}
	if s.batch.Size()+encodedSize(records, s.batch.Len()) > s.limit {
		if err := s.CheckSize(wire.BatchHeaderSize + encodedSize(records, 0)); err != nil {
			return err
		}
		s.flush()
	}
	for _, r := range records {
		s.batch.Add(s.now.UnixMilli(), r.Key, r.Value)
	}
	return nil
}

// WriteBatch appends a producer's transactional batch or a marker, after the
// records written so far. If the log refuses it because of the producer's state
// or its size, that is this step's failure alone.
func (s *Step) WriteBatch(b wire.Batch) error {
	if err := s.CheckSize(len(b)); err != nil {
		return err
	}
	s.flush()
	if s.failure != nil {
		return s.failure
	}
	err := s.log.Append(b)
	switch wire.ErrorCode(err) {
	case 0:
		s.appended = true
	case kerr.InvalidProducerEpoch.Code, kerr.ProducerFenced.Code, kerr.InvalidTxnState.Code,
		kerr.TransactionCoordinatorFenced.Code, kerr.OutOfOrderSequenceNumber.Code:
	default:
		s.failure = err
	}
	return err
}

func (s *Step) flush() {
	if s.batch.Len() == 0 {
		return
	}
	b := s.batch.Build()
	if s.failure == nil {
		s.failure = s.log.Append(b)
		s.appended = true
	}
}

// CheckSize fails if a batch cannot hold that many bytes, with the code that
// Kafka's coordinators give an oversized write.
func (s *Step) CheckSize(size int) error {
	if size <= s.limit {
		return nil
	}
	return wire.Errorf(kerr.UnknownServerError, "the request's records exceed the %d bytes that max.message.bytes allows in the coordinator's topic", s.limit)
}

// encodedSize is what records add to a batch that holds some already.
func encodedSize(records []Record, already int) int {
	const fixed = 3 // attributes, a zero timestamp delta, no headers
	total := 0
	for i, r := range records {
		size := fixed + varintSize(already+i) + varintSize(len(r.Key)) + len(r.Key) + varintSize(len(r.Value)) + len(r.Value)
		total += varintSize(size) + size
	}
	return total
}

func varintSize(n int) int {
	var buf [binary.MaxVarintLen64]byte
	return binary.PutVarint(buf[:], int64(n))
}
