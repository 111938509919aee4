package simulation

import (
	"slices"

	"github.com/klamm-broker/klamm/wire"
)

type record struct {
	epoch int32
	value int
}

// modelLog is a replica's log, in which a record's offset is its index.
type modelLog struct {
	records       []record
	highWatermark int64
	synced        int64 // records that survive a power cut
	checkpoint    int64 // the high watermark that a restart finds
}

func (l *modelLog) end() int64 { return int64(len(l.records)) }

func (l *modelLog) lastEpoch() int32 {
	if len(l.records) == 0 {
		return -1
	}
	return l.records[len(l.records)-1].epoch
}

func (l *modelLog) sync() { l.synced, l.checkpoint = l.end(), l.highWatermark }

func (l *modelLog) truncate(offset int64) {
	l.records = slices.Clip(l.records[:offset]) // messages in flight keep the old records
	l.highWatermark, l.synced, l.checkpoint = min(l.highWatermark, offset), min(l.synced, offset), min(l.checkpoint, offset)
}

// history is a log's epochs, with the one that its replica has begun as leader.
type history struct {
	log   *modelLog
	begun int32
}

func (h history) EndOfEpoch(epoch int32) wire.EpochEnd {
	latest := max(h.begun, h.log.lastEpoch())
	if epoch > latest {
		return wire.EpochEnd{Epoch: -1, EndOffset: -1}
	}
	end := h.log.end()
	for end > 0 && h.log.records[end-1].epoch > epoch {
		end--
	}
	if epoch < latest && end > 0 {
		epoch = h.log.records[end-1].epoch
	}
	return wire.EpochEnd{Epoch: epoch, EndOffset: end}
}
