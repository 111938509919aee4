package log

import (
	"cmp"

	"github.com/klamm-broker/klamm/internal/order"
)

// ProducerState is what a log knows of one idempotent producer.
type ProducerState struct {
	ID               int64
	Epoch            int16
	LastSequence     int32 // -1 if it has written no data in this epoch
	LastTimestamp    int64
	CoordinatorEpoch int32 // -1 before its first marker
	TransactionStart int64 // the first offset of its open transaction, or -1
}

// Producers lists the producers that have not expired, by id.
func (l *Log) Producers() []ProducerState {
	if l.lock() != nil {
		return nil
	}
	defer l.mu.Unlock()
	var states []ProducerState
	for id, p := range l.ledger.producers {
		states = append(states, ProducerState{id, p.epoch, p.lastSequence(), p.lastTimestamp, p.coordinatorEpoch, p.transactionFirst})
	}
	order.Sort(states, func(a, b ProducerState) int { return cmp.Compare(a.ID, b.ID) })
	return states
}

// Standing is what decides whether a producer may write in a transaction.
type Standing struct {
	Known         bool // the other fields are set only if it is
	Epoch         int16
	InTransaction bool
	LastOffset    int64 // of its last batch or marker
}

// Standing looks one producer up.
func (l *Log) Standing(producerID int64) (Standing, error) {
	if err := l.lock(); err != nil {
		return Standing{}, err
	}
	defer l.mu.Unlock()
	p := l.ledger.producers[producerID]
	if p == nil {
		return Standing{}, nil
	}
	return Standing{Known: true, Epoch: p.epoch, InTransaction: p.transactionFirst != noOffset, LastOffset: p.lastOffset}, nil
}
