package fetchsession

import (
	"container/list"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/replication"
	"github.com/klamm-broker/klamm/wire"
)

// Topic names a topic as the client did: by name up to Fetch v12, then by id.
type Topic struct {
	Name string
	ID   [16]byte
}

// Partition is a client's position in one partition. The target's topic id is
// the caller's to fill in, since a name may come to mean another topic.
type Partition struct {
	Topic  Topic
	Target replication.FetchTarget
	// KnownAs is the caller's note of the name that the topic's id had. The session keeps it.
	KnownAs string
}

type key struct {
	topic Topic
	index int32
}

func (p *Partition) key() key { return key{p.Topic, p.Target.ID.Index} }

// entry is a position and what the client was last told about it.
type entry struct {
	Partition
	highWatermark, logStart, removableBelow int64
	moved                                   bool // set only while the order is being rearranged
}

// tell records an answer, and reports whether the client needs it.
func (e *entry) tell(answer *wire.FetchPartition) bool {
	news := answer.Records.Length > 0 || answer.ErrorCode != 0 ||
		answer.HighWatermark != e.highWatermark || answer.LogStartOffset != e.logStart ||
		answer.RemovableBelow != e.removableBelow || answer.PreferredReadReplica >= 0 || answer.Diverging != nil
	e.highWatermark, e.logStart, e.removableBelow = answer.HighWatermark, answer.LogStartOffset, answer.RemovableBelow
	if answer.ErrorCode != 0 {
		e.highWatermark = -1 // so that the client also hears when the error ends
	}
	return news
}

// session is guarded by the cache's mutex once it is in the cache.
type session struct {
	id, epoch    int32
	usesTopicIDs bool
	owner        Owner
	replica      int32 // a follower's id
	watchlist    *replication.Watchlist
	order        []*entry
	entries      map[key]*entry
	surcharge    int // of all the entries
	lastUsed     time.Time
	place        *list.Element
}

// size is how many partitions the session counts as.
func (s *session) size() int { return len(s.order) + s.surcharge }

// surcharge is how many more partitions an entry counts as, if its name is longer than a topic's can be.
func (t Topic) surcharge() int { return len(t.Name) / (maxTopicName + 1) }

// update adds or moves the positions that req names.
func (s *session) update(req *kmsg.FetchRequest) {
	for _, t := range req.Topics {
		for i := range t.Partitions {
			position := Partition{Topic: Topic{t.Topic, t.TopicID}, Target: target(&t.Partitions[i])}
			e := s.entries[position.key()]
			if e == nil {
				e = &entry{highWatermark: -1, logStart: -1}
				s.entries[position.key()] = e
				s.order = append(s.order, e)
				s.surcharge += position.Topic.surcharge()
			}
			e.Topic, e.Target = position.Topic, position.Target
		}
	}
}

func target(p *kmsg.FetchRequestTopicPartition) replication.FetchTarget {
	return replication.FetchTarget{
		ID:                 metadata.PartitionID{Index: p.Partition},
		Offset:             p.FetchOffset,
		LogStartOffset:     p.LogStartOffset,
		HighWatermark:      p.HighWatermark,
		MaxBytes:           p.PartitionMaxBytes,
		CurrentLeaderEpoch: max(p.CurrentLeaderEpoch, -1), // Any negative one is none.
		LastFetchedEpoch:   p.LastFetchedEpoch,
		CleanedTo:          wire.CompactionOffset(&p.UnknownTags),
	}
}

func (s *session) forget(topics []kmsg.FetchRequestForgottenTopic) {
	for _, t := range topics {
		for _, index := range t.Partitions {
			if k := (key{Topic{t.Topic, t.TopicID}, index}); s.entries[k] != nil {
				delete(s.entries, k)
				s.surcharge -= k.topic.surcharge()
			}
		}
	}
	if len(s.entries) < len(s.order) {
		s.order = slices.DeleteFunc(s.order, func(e *entry) bool { return s.entries[e.key()] == nil })
	}
	if len(s.order) < cap(s.order)/4 { // Neither a map nor a slice shrinks by itself.
		s.order, s.entries = slices.Clone(s.order), maps.Collect(maps.All(s.entries))
	}
}

// sendToBack moves the entries that just gave data behind the others, so that
// a byte limit cannot starve the partitions at the end.
func (s *session) sendToBack(served []*entry) {
	if len(served) == 0 || len(served) == len(s.order) {
		return
	}
	for _, e := range served {
		e.moved = true
	}
	s.order = append(slices.DeleteFunc(s.order, func(e *entry) bool { return e.moved }), served...)
	for _, e := range served {
		e.moved = false
	}
}

func (s *session) positions() []Partition {
	positions := make([]Partition, len(s.order))
	for i, e := range s.order {
		positions[i] = e.Partition
	}
	return positions
}
