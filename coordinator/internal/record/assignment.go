package record

import (
	"maps"

	"github.com/klamm-broker/klamm/coordinator/internal/assign"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/order"
)

// Epoch is the value of an EpochPart, whose Mark is a hash of the subscribed
// topics, or of a TargetEpochPart, whose Mark is when it was computed, in Unix milliseconds.
type Epoch struct {
	Number int32
	Mark   int64
}

// markIsTagged is false only where the field is as old as its record.
func markIsTagged(key RosterKey) bool { return key.Kind != Share || key.Part != EpochPart }

// Encode returns the value for key.
func (e Epoch) Encode(key RosterKey) []byte {
	w := newWriter()
	w.int32(e.Number)
	if !markIsTagged(key) {
		w.int64(e.Mark)
		return w.end()
	}
	return w.endTagged(e.Mark != 0, func(w *writer) { w.int64(e.Mark) })
}

// ReadEpoch decodes the value of key.
func ReadEpoch(key RosterKey, data []byte) (Epoch, error) {
	return read(data, func(r *reader, e *Epoch) {
		e.Number = r.Int32()
		if !markIsTagged(key) {
			e.Mark = r.Int64()
			r.end(nil)
			return
		}
		r.end(func(r *reader) { e.Mark = r.Int64() })
	})
}

// TopicPartitions is the part of a set that is in one topic.
type TopicPartitions struct {
	ID      [16]byte
	Indexes []int32
}

// ByTopic splits a set as records and messages list it.
func ByTopic(set assign.Set) []TopicPartitions {
	var topics []TopicPartitions
	for _, p := range set {
		if len(topics) == 0 || topics[len(topics)-1].ID != p.TopicID {
			topics = append(topics, TopicPartitions{ID: p.TopicID})
		}
		last := &topics[len(topics)-1]
		last.Indexes = append(last.Indexes, p.Index)
	}
	return topics
}

// EncodeTarget returns the value of a TargetPart.
func EncodeTarget(set assign.Set) []byte {
	w := newWriter()
	writeList(w, ByTopic(set), func(t TopicPartitions) {
		w.id(t.ID)
		writeList(w, t.Indexes, w.int32)
		w.end()
	})
	return w.end()
}

// ReadTarget decodes the value of a TargetPart.
func ReadTarget(data []byte) (assign.Set, error) {
	return read(data, func(r *reader, set *assign.Set) {
		*set = r.holding(0).Set()
		r.end(nil)
	})
}

// Holding maps a member's partitions to the epochs in which it got them.
type Holding map[metadata.PartitionID]int32

// Set returns the partitions.
func (h Holding) Set() assign.Set { return order.Sorted(maps.Keys(h), assign.Compare) }

// Progress is how far a member has come towards its target. The numbers are stored.
type Progress int8

// The stages.
const (
	Settled  Progress = 0 // it has its target of its epoch
	Revoking Progress = 1 // it has been told to give partitions up
	Awaiting Progress = 2 // others still hold some of its target
)

// Current is the value of a CurrentPart: what a member has been told. Its maps never change.
type Current struct {
	Epoch, PreviousEpoch int32
	Progress             Progress
	Assigned             Holding
	Revoked              Holding // not yet confirmed as given up; only in consumer groups
}

// Encode returns the stored value.
func (c *Current) Encode(kind Kind) []byte {
	w := newWriter()
	w.int32(c.Epoch)
	w.int32(c.PreviousEpoch)
	w.int8(int8(c.Progress))
	w.holding(kind, c.Assigned)
	if kind == Consumer {
		w.holding(kind, c.Revoked)
	}
	return w.end()
}

func (w *writer) holding(kind Kind, h Holding) {
	writeList(w, ByTopic(h.Set()), func(t TopicPartitions) {
		w.id(t.ID)
		writeList(w, t.Indexes, w.int32)
		w.endTagged(kind == Consumer, func(w *writer) {
			writeList(w, t.Indexes, func(index int32) { w.int32(h[metadata.PartitionID{TopicID: t.ID, Index: index}]) })
		})
	})
}

// ReadCurrent decodes the value of a CurrentPart.
func ReadCurrent(kind Kind, data []byte) (Current, error) {
	return read(data, func(r *reader, c *Current) {
		c.Epoch, c.PreviousEpoch, c.Progress = r.Int32(), r.Int32(), Progress(r.Int8())
		c.Assigned = r.holding(max(c.Epoch, 0))
		if kind == Consumer {
			c.Revoked = r.holding(max(c.Epoch, 0))
		}
		r.end(nil)
	})
}

// holding gives the partitions that were stored without an epoch this one.
func (r *reader) holding(epoch int32) Holding {
	h := make(Holding)
	r.each(func() {
		id, indexes := r.Uuid(), readList(r, r.Int32)
		var epochs []int32
		r.end(func(r *reader) { epochs = readList(r, r.Int32) })
		for i, index := range indexes {
			p := metadata.PartitionID{TopicID: id, Index: index}
			if h[p] = epoch; i < len(epochs) {
				h[p] = epochs[i]
			}
		}
	})
	return h
}

// SharedTopic is a topic in whose first Partitions a share group may have state.
type SharedTopic struct {
	ID         [16]byte
	Name       string
	Partitions int32
}

// EncodeSharedTopics returns the value of a SharedTopicsPart. Kafka also lists
// topics whose state is being made or deleted; here those lists stay empty.
func EncodeSharedTopics(topics []SharedTopic) []byte {
	w := newWriter()
	writeList(w, nil, w.int32)
	writeList(w, topics, func(t SharedTopic) {
		w.id(t.ID)
		w.string(t.Name)
		indexes := make([]int32, t.Partitions)
		for i := range indexes {
			indexes[i] = int32(i)
		}
		writeList(w, indexes, w.int32)
		w.end()
	})
	writeList(w, nil, w.int32)
	return w.end()
}

// ReadSharedTopics decodes the value of a SharedTopicsPart.
func ReadSharedTopics(data []byte) ([]SharedTopic, error) {
	return read(data, func(r *reader, topics *[]SharedTopic) {
		topic := func() SharedTopic {
			t := SharedTopic{r.Uuid(), r.CompactString(), int32(len(readList(r, r.Int32)))}
			r.end(nil)
			return t
		}
		readList(r, topic)
		*topics = readList(r, topic)
	})
}
