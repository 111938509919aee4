package log

import (
	"slices"
	"sort"

	"github.com/klamm-broker/klamm/wire"
)

const noEpoch = -1

type epochStart struct {
	epoch  int32
	offset int64
}

// epochList rises in both epoch and offset. Only its last entry may have no records.
type epochList []epochStart

func (e epochList) latest() int32 {
	if len(e) == 0 {
		return noEpoch
	}
	return e[len(e)-1].epoch
}

// begin notes that an epoch starts at an offset, unless it has started already.
func (e *epochList) begin(epoch int32, offset int64) {
	if epoch < 0 || epoch == e.latest() {
		return
	}
	for *e = e.below(offset); e.latest() > epoch; {
		*e = (*e)[:len(*e)-1]
	}
	if epoch != e.latest() {
		*e = append(*e, epochStart{epoch, offset})
	}
}

// below returns the epochs that start below an offset.
func (e epochList) below(offset int64) epochList {
	return e[:sort.Search(len(e), func(i int) bool { return e[i].offset >= offset })]
}

// trim forgets what lies below the log's start.
func (e *epochList) trim(start int64) {
	if n := len(e.below(start + 1)); n > 0 {
		*e = slices.Delete(*e, 0, n-1)
		(*e)[0].offset = start
	}
}

// BeginEpoch notes that a new leader writes from the log's end on. It does no disk
// work: an epoch is stored by its first batch.
func (l *Log) BeginEpoch(epoch int32) error {
	if err := l.lock(); err != nil {
		return err
	}
	defer l.mu.Unlock()
	l.ledger.epochs.begin(epoch, l.end())
	return nil
}

// LastRecordEpoch is the epoch of the last batch, even if retention has removed it, or -1.
func (l *Log) LastRecordEpoch() int32 {
	if l.lock() != nil {
		return noEpoch
	}
	defer l.mu.Unlock()
	return l.ledger.lastEpoch
}

// EpochAt is the epoch in which an offset was or will be written, or -1.
func (l *Log) EpochAt(offset int64) int32 {
	if l.lock() != nil {
		return noEpoch
	}
	defer l.mu.Unlock()
	return l.ledger.epochs.below(min(offset, l.end()) + 1).latest()
}

// EndOfEpoch returns the greatest epoch not above the one given, and where it ends.
// Both are -1 for an epoch above the latest.
func (l *Log) EndOfEpoch(epoch int32) wire.EpochEnd {
	unknown := wire.EpochEnd{Epoch: noEpoch, EndOffset: -1}
	if l.lock() != nil {
		return unknown
	}
	defer l.mu.Unlock()
	epochs := l.ledger.epochs
	next := sort.Search(len(epochs), func(i int) bool { return epochs[i].epoch > epoch })
	switch {
	case epoch == noEpoch || len(epochs) == 0 || epoch > epochs.latest():
		return unknown
	case next == len(epochs):
		return wire.EpochEnd{Epoch: epoch, EndOffset: l.end()}
	case next == 0:
		return wire.EpochEnd{Epoch: epoch, EndOffset: epochs[0].offset}
	}
	return wire.EpochEnd{Epoch: epochs[next-1].epoch, EndOffset: epochs[next].offset}
}
