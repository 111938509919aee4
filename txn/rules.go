package txn

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/order"
)

// A rule edits a copy of an id's state for one request, and says whether that
// needs a record. It never sees a decided transaction, only its completion.
type rule func(s *state, in input) (changed bool, err error)

type input struct {
	now     int64 // Unix ms; only ever stored
	level   int16 // of transaction.version
	spareID int64 // an unused producer id, or noProducer
}

// errNeedsID has a rule run again with a spare id, which a step cannot wait for.
var errNeedsID = errors.New("a new producer id is needed")

// initialize gives the id to a new producer, or a new epoch to the one it has, who
// then names itself as claimed. If a transaction is open, it only aborts that.
func (s *state) initialize(in input, claimed Producer, timeout int32) (bool, error) {
	repeated := claimed.Epoch != noEpoch && claimed == s.previous && s.status != ongoing
	// No fenced producer has the next epoch, and the abort makes it the current one.
	ahead := s.status == ongoing && claimed == Producer{s.ID, s.Epoch + 1}
	switch {
	case s.ID == noProducer:
		claimed.Epoch = noEpoch // whoever it was has expired
	case claimed.ID != noProducer && claimed != s.Producer && !repeated && !ahead:
		return false, kerr.ProducerFenced
	case s.status == ongoing:
		s.fence(in.level)
		return true, nil
	}
	if !repeated {
		s.previous = Producer{s.ID, claimed.Epoch}
	}
	switch {
	case repeated && s.Epoch <= lastEpoch:
	case s.ID != noProducer && s.Epoch < lastEpoch:
		s.Epoch++
	case in.spareID == noProducer:
		return false, errNeedsID
	default:
		s.Producer = Producer{in.spareID, 0}
	}
	if s.previous.ID == noProducer {
		s.previous.ID = s.ID // as Kafka stores it
	}
	s.status, s.timeout, s.startedAt = empty, timeout, noTime
	return true, nil
}

// fence aborts an open transaction without its producer. From transaction version
// 2 on, that producer can still learn its new epoch.
func (s *state) fence(level int16) {
	s.previous, s.version = Producer{s.ID, noEpoch}, 0
	if level >= raisingVersion {
		s.previous, s.version = s.Producer, raisingVersion
	}
	s.status = prepareAbort
	s.Epoch++
}

func (s *state) checkProducer(p Producer) error {
	switch {
	case s.ID == noProducer || p.ID != s.ID:
		return kerr.InvalidProducerIDMapping
	case p.Epoch != s.Epoch || p.Epoch == fencingEpoch:
		return kerr.ProducerFenced
	}
	return nil
}

// add puts partitions into the producer's transaction, which it opens if need be.
func (s *state) add(in input, p Producer, partitions []Partition, version int16) (bool, error) {
	if err := s.checkProducer(p); err != nil {
		return false, err
	}
	missing := slices.DeleteFunc(slices.Clone(partitions), s.contains)
	if s.status != ongoing {
		s.status, s.startedAt = ongoing, in.now
	} else if len(missing) == 0 {
		return false, nil
	}
	s.partitions = slices.Concat(s.partitions, missing)
	order.Sort(s.partitions, Partition.compare)
	s.partitions, s.version = slices.Compact(s.partitions), version
	return true, nil
}

func outcome(commit bool) (prepared, completed kmsg.TransactionState) {
	if commit {
		return prepareCommit, completeCommit
	}
	return prepareAbort, completeAbort
}

// end decides a transaction in the older protocol, where the epoch stays.
func (s *state) end(p Producer, commit bool) (bool, error) {
	prepared, completed := outcome(commit)
	switch err := s.checkProducer(p); {
	case err != nil:
		return false, err
	case s.status == completed:
		return false, nil
	case s.status != ongoing:
		return false, kerr.InvalidTxnState
	}
	s.status, s.version = prepared, 0
	return true, nil
}

// endEpoch decides a transaction in version 2. Its epoch ends with it, so a request
// in the epoch before can only repeat the last decision.
func (s *state) endEpoch(in input, p Producer, commit bool) (bool, error) {
	prepared, completed := outcome(commit)
	if p == s.previous && p.Epoch != noEpoch && s.version == raisingVersion && (s.status == completeCommit || s.status == completeAbort) {
		if s.status != completed {
			return false, kerr.InvalidTxnState
		}
		return s.replaceFenced(in)
	}
	switch err := s.checkProducer(p); {
	case err != nil:
		return false, err
	case s.status == ongoing:
	case commit:
		return false, kerr.InvalidTxnState
	default: // The producer cannot know whether a failed write opened a transaction.
		s.startedAt = in.now
	}
	if s.Epoch == lastEpoch {
		if in.spareID == noProducer {
			return false, errNeedsID
		}
		s.nextID = in.spareID
	}
	s.previous, s.status, s.version = p, prepared, raisingVersion
	s.Epoch++
	return true, nil
}

// replaceFenced moves to a new producer id if a timeout used up the epochs.
func (s *state) replaceFenced(in input) (bool, error) {
	switch {
	case s.Epoch != fencingEpoch:
		return false, nil
	case in.spareID == noProducer:
		return false, errNeedsID
	}
	s.Producer = Producer{in.spareID, 0}
	return true, nil
}
