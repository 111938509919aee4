package shard

import (
	"iter"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf16"

	"github.com/klamm-broker/klamm/internal/metadata"
)

// maxLoads bounds the replays that run at once, and so their buffers.
const maxLoads = 4

// Options configure a Set. All are required.
type Options[M Machine] struct {
	Topic      string
	NodeID     int32
	Open       func(id metadata.PartitionID, leaderEpoch int32) (Log, error)
	NewMachine func(partition, leaderEpoch int32) M
	// Timeout bounds a commit, and a request's wait for a load.
	Timeout func() time.Duration
	Logger  *slog.Logger
}

// Set has a shard for each partition of a topic that this broker leads.
type Set[M Machine] struct {
	options Options[M]
	shards  atomic.Pointer[[]*Shard[M]] // by partition; nil where another broker leads
	loads   chan struct{}
	runners sync.WaitGroup

	mu     sync.Mutex
	image  *metadata.Image // as last applied
	topic  *metadata.Topic // in that image
	closed bool
}

// NewSet returns a set without shards.
func NewSet[M Machine](o Options[M]) *Set[M] {
	s := &Set[M]{options: o, loads: make(chan struct{}, maxLoads)}
	s.shards.Store(new([]*Shard[M]))
	return s
}

// Apply takes and drops shards to match the image's leaders, and tells the machines
// if a topic is gone. Shards load in the background; Apply never waits for one.
func (s *Set[M]) Apply(im *metadata.Image) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.image != nil && deletesTopic(s.image, im) {
		for sh := range s.All() {
			sh.raise(&sh.sweep) // Unlike a request, this is never refused.
		}
	}
	s.image = im
	topic := im.Topic(s.options.Topic)
	if s.closed || topic == s.topic {
		return
	}
	s.topic = topic
	var next []*Shard[M]
	if topic != nil {
		next = make([]*Shard[M], len(topic.Partitions))
		for i, p := range topic.Partitions {
			if p.Leader == s.options.NodeID {
				next[i] = s.take(metadata.PartitionID{TopicID: topic.ID, Index: int32(i)}, p.LeaderEpoch)
			}
		}
	}
	s.replace(next)
}

func deletesTopic(before, after *metadata.Image) bool {
	for _, topic := range after.ChangedTopics(before) {
		if topic == nil {
			return true
		}
	}
	return false
}

func (s *Set[M]) take(id metadata.PartitionID, epoch int32) *Shard[M] {
	if shards := *s.shards.Load(); int(id.Index) < len(shards) {
		if sh := shards[id.Index]; sh != nil && sh.id == id && sh.epoch == epoch {
			return sh
		}
	}
	sh := &Shard[M]{set: s, id: id, epoch: epoch}
	sh.raise(&sh.due)
	return sh
}

func (s *Set[M]) replace(next []*Shard[M]) {
	for i, sh := range *s.shards.Swap(&next) {
		if sh != nil && (i >= len(next) || next[i] != sh) {
			sh.close()
		}
	}
}

// Close fails all waiting requests with NOT_COORDINATOR, and returns when no
// shard runs any more.
func (s *Set[M]) Close() {
	s.mu.Lock()
	s.closed = true
	s.replace(nil)
	s.mu.Unlock()
	s.runners.Wait()
}

// For returns the shard that holds key, or nil if this broker does not lead it.
func (s *Set[M]) For(key string) *Shard[M] {
	shards := *s.shards.Load()
	if len(shards) == 0 {
		return nil
	}
	return shards[PartitionFor(key, len(shards))]
}

// At returns a partition's shard, or nil if this broker does not lead it.
func (s *Set[M]) At(partition int32) *Shard[M] {
	shards := *s.shards.Load()
	if partition < 0 || int(partition) >= len(shards) {
		return nil
	}
	return shards[partition]
}

// All yields the shards, by partition.
func (s *Set[M]) All() iter.Seq[*Shard[M]] {
	return func(yield func(*Shard[M]) bool) {
		for _, sh := range *s.shards.Load() {
			if sh != nil && !yield(sh) {
				return
			}
		}
	}
}

// PartitionFor returns where Kafka keeps a key, in a topic with that many partitions.
func PartitionFor(key string, partitions int) int32 { return int32(hash(key) % partitions) }

// LeaderFor returns the broker that coordinates a key, or NoLeader. topic may be nil.
func LeaderFor(key string, topic *metadata.Topic) int32 {
	if topic == nil {
		return metadata.NoLeader
	}
	return topic.Partitions[PartitionFor(key, len(topic.Partitions))].Leader
}

// hash is the absolute value of Java's String.hashCode, with the lowest int32 taken as 0.
func hash(key string) int {
	var h int32
	var units [2]uint16
	for _, r := range key {
		for _, unit := range utf16.AppendRune(units[:0], r) {
			h = 31*h + int32(unit)
		}
	}
	if h == math.MinInt32 {
		return 0
	}
	return int(max(h, -h))
}
