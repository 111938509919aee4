package txn

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	noProducer = -1
	noEpoch    = -1
	noTime     = -1

	// lastEpoch is the highest that a producer is given; one more is left to fence it.
	lastEpoch    = math.MaxInt16 - 1
	fencingEpoch = math.MaxInt16

	// raisingVersion is the transaction version from which each transaction ends
	// its epoch, and a write adds its own partition.
	raisingVersion = 2

	empty          = kmsg.TransactionStateEmpty
	ongoing        = kmsg.TransactionStateOngoing
	prepareCommit  = kmsg.TransactionStatePrepareCommit
	prepareAbort   = kmsg.TransactionStatePrepareAbort
	completeCommit = kmsg.TransactionStateCompleteCommit
	completeAbort  = kmsg.TransactionStateCompleteAbort
)

// Producer is who a request claims to come from.
type Producer struct {
	ID    int64
	Epoch int16
}

// Partition names a partition as transactions do.
type Partition struct {
	Topic string
	Index int32
}

func (p Partition) compare(q Partition) int {
	return cmp.Or(strings.Compare(p.Topic, q.Topic), cmp.Compare(p.Index, q.Index))
}

// byTopic yields each run of partitions that share a topic.
func byTopic(partitions []Partition) iter.Seq2[string, []int32] {
	return func(yield func(string, []int32) bool) {
		for rest := partitions; len(rest) > 0; {
			topic := rest[0].Topic
			var indexes []int32
			for ; len(rest) > 0 && rest[0].Topic == topic; rest = rest[1:] {
				indexes = append(indexes, rest[0].Index)
			}
			if !yield(topic, indexes) {
				return
			}
		}
	}
}

// state is what one record says of a transactional id. It is used by value, and
// its partitions are never changed in place.
type state struct {
	Producer
	// previous is the producer whose request led to this one, and who may repeat
	// that request. Its epoch is noEpoch if it was fenced instead.
	previous   Producer
	nextID     int64 // replaces an exhausted producer once the markers are written
	status     kmsg.TransactionState
	partitions []Partition // sorted
	timeout    int32       // ms
	startedAt  int64       // Unix ms
	updatedAt  int64
	version    int16 // of the protocol that the transaction follows
}

// unknown is the state of an id without a record.
func unknown() state {
	nobody := Producer{noProducer, noEpoch}
	return state{Producer: nobody, previous: nobody, nextID: noProducer, startedAt: noTime}
}

func (s state) decided() bool { return s.status == prepareCommit || s.status == prepareAbort }

func (s state) contains(p Partition) bool {
	_, found := slices.BinarySearchFunc(s.partitions, p, Partition.compare)
	return found
}

// completed is the state once the markers are written.
func (s state) completed() state {
	switch s.status {
	case prepareCommit:
		s.status = completeCommit
	case prepareAbort:
		s.status = completeAbort
	default:
		return s
	}
	if s.nextID != noProducer {
		s.Producer, s.nextID = Producer{s.nextID, 0}, noProducer
	}
	s.partitions = nil
	return s
}
