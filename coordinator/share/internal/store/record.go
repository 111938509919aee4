package store

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/share/internal/window"
	"github.com/klamm-broker/klamm/internal/shard"
)

// The types of record, as Kafka numbers them. A snapshot holds a whole state, and
// an update a change to the snapshot before it.
const (
	snapshotRecord = 0
	updateRecord   = 1
)

// spanSize is what a span takes in a record.
const spanSize = 8 + 8 + 1 + 2 + 1

// entry is a state with what its records say beyond it.
type entry struct {
	State
	snapshotEpoch int32
	created       int64
}

func encodeKey(kind int16, k Key) []byte {
	b := kbin.AppendString(kbin.AppendInt16(nil, kind), k.Group)
	return kbin.AppendInt32(append(b, k.ID.TopicID[:]...), k.ID.Index)
}

func encodeSnapshot(k Key, e *entry, now int64) shard.Record {
	b := kbin.AppendInt16(nil, 0)
	b = kbin.AppendInt32(b, e.snapshotEpoch)
	b = kbin.AppendInt32(b, e.StateEpoch)
	b = kbin.AppendInt32(b, e.LeaderEpoch)
	b = kbin.AppendInt64(b, e.Start)
	b = kbin.AppendInt64(b, e.created)
	b = kbin.AppendInt64(b, now)
	return shard.Record{Key: encodeKey(snapshotRecord, k), Value: appendSpans(b, e.Spans, e.completedCount())}
}

// encodeUpdate takes the entry as it is once the spans are merged into it.
func encodeUpdate(k Key, e *entry, spans []window.Span) shard.Record {
	b := kbin.AppendInt16(nil, 0)
	b = kbin.AppendInt32(b, e.snapshotEpoch)
	b = kbin.AppendInt32(b, e.LeaderEpoch)
	b = kbin.AppendInt64(b, e.Start)
	return shard.Record{Key: encodeKey(updateRecord, k), Value: appendSpans(b, spans, e.completedCount())}
}

func appendSpans(b []byte, spans []window.Span, completed int32) []byte {
	b = kbin.AppendCompactArrayLen(b, len(spans))
	for _, s := range spans {
		b = kbin.AppendInt64(b, s.First)
		b = kbin.AppendInt64(b, s.Last)
		b = kbin.AppendInt8(b, int8(s.State))
		b = append(kbin.AppendInt16(b, s.Deliveries), 0)
	}
	if completed < 0 {
		return append(b, 0)
	}
	return kbin.AppendInt32(append(b, 1, 0, 4), completed) // one tag, number 0, of 4 bytes
}

// completedCount is Completed as the protocol carries it: -1 until there is a start.
func (s *State) completedCount() int32 {
	if s.Start < 0 {
		return -1
	}
	return int32(min(s.Completed(), math.MaxInt32))
}

func decodeKey(data []byte) (kind int16, k Key, err error) {
	r := kbin.Reader{Src: data}
	if kind = r.Int16(); kind == snapshotRecord || kind == updateRecord {
		k.Group, k.ID.TopicID, k.ID.Index = r.String(), r.Uuid(), r.Int32()
	}
	return kind, k, r.Complete()
}

// decodeValue leaves the spans as they were written.
func decodeValue(kind int16, data []byte) (*entry, error) {
	r := kbin.Reader{Src: data}
	if version := r.Int16(); version != 0 {
		return nil, fmt.Errorf("version %d is unknown", version)
	}
	e := &entry{snapshotEpoch: r.Int32()}
	if kind == snapshotRecord {
		e.StateEpoch = r.Int32()
	}
	e.LeaderEpoch, e.Start = r.Int32(), r.Int64()
	if kind == snapshotRecord {
		e.created, _ = r.Int64(), r.Int64()
	}
	for n := r.CompactArrayLen(); n > 0 && r.Ok(); n-- {
		e.Spans = append(e.Spans, window.Span{First: r.Int64(), Last: r.Int64(), State: window.State(r.Int8()), Deliveries: r.Int16()})
		kmsg.SkipTags(&r)
	}
	if slices.ContainsFunc(e.Spans, outOfRange) {
		return nil, errors.New("a span lies outside the offsets that a log can have")
	}
	return e, r.Complete()
}
