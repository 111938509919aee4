package sharegroup

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/order"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/wire"
)

// Listed returns the topics in which the group may have state. A topic is listed
// before any member is assigned to it, so that a deletion finds all the state.
func (g *Group) Listed() []record.SharedTopic {
	im := g.Image()
	return slices.DeleteFunc(slices.Clone(g.listed), func(t record.SharedTopic) bool { return im.TopicByID(t.ID) == nil })
}

// list adds the topics that are new. If whole, share.auto.offset.reset applies to the
// partitions that they have now; all others count as added.
func (g *Group) list(s *shard.Step, topics iter.Seq[*metadata.Topic], whole bool) error {
	byID := make(map[[16]byte]record.SharedTopic)
	for _, t := range g.Listed() {
		byID[t.ID] = t
	}
	for t := range topics {
		if _, listed := byID[t.ID]; !listed {
			entry := record.SharedTopic{ID: t.ID, Name: t.Name}
			if whole {
				entry.Partitions = int32(len(t.Partitions))
			}
			byID[t.ID] = entry
		}
	}
	return g.setListed(s, order.Sorted(maps.Values(byID), func(a, b record.SharedTopic) int { return cmp.Compare(a.Name, b.Name) }))
}

// ErrAdded holds back an assignment until the partitions of Added have begun. Should a client see it, it tries again.
var ErrAdded = wire.Errorf(kerr.CoordinatorNotAvailable, "the group's start in added partitions is not saved yet")

// Added returns the partitions that subscribed topics have beyond the listed ones, each topic's in
// order. The group reads them from offset 0, or it would skip what is written before its first fetch.
func (g *Group) Added() (added []metadata.PartitionID) {
	counts := make(map[[16]byte]int32, len(g.listed))
	for _, t := range g.listed {
		counts[t.ID] = t.Partitions
	}
	for t := range g.Topics() {
		for i, listed := counts[t.ID]; listed && int(i) < len(t.Partitions); i++ {
			added = append(added, metadata.PartitionID{TopicID: t.ID, Index: i})
		}
	}
	return added
}

// Begun lists partitions from Added, now that their starts are saved.
func (g *Group) Begun(s *shard.Step, added []metadata.PartitionID) error {
	counts := make(map[[16]byte]int32)
	for _, id := range added {
		counts[id.TopicID] = id.Index + 1
	}
	topics := g.Listed()
	for i, t := range topics {
		topics[i].Partitions = max(t.Partitions, counts[t.ID])
	}
	return g.setListed(s, topics)
}

func (g *Group) setListed(s *shard.Step, topics []record.SharedTopic) error {
	if slices.Equal(topics, g.listed) {
		return nil
	}
	err := s.Write(shard.Record{Key: g.Key(record.SharedTopicsPart, "").Encode(), Value: record.EncodeSharedTopics(topics)})
	if err == nil {
		g.listed = topics
	}
	return err
}

// Claim lists topics whose state is about to be set, at an epoch above that of any earlier claim.
func (g *Group) Claim(s *shard.Step, topics []*metadata.Topic) error {
	if err := cmp.Or(g.CheckDelete(), g.checkNotHeld()); err != nil {
		return err
	}
	if err := g.PassEpoch(s, g.claimed); err != nil {
		return err
	}
	g.claimed = g.Epoch()
	return g.list(s, slices.Values(topics), false)
}

// Hold keeps members and claims out of an empty group until Release, while its state is being deleted.
func (g *Group) Hold() error {
	err := g.CheckDelete()
	if err == nil {
		g.holds++
	}
	return err
}

func (g *Group) checkNotHeld() error {
	if g.holds > 0 {
		return wire.Errorf(kerr.CoordinatorLoadInProgress, "the state of group %q is being deleted", g.ID)
	}
	return nil
}

// Release ends a Hold, and takes the topics whose state is gone off the list.
func (g *Group) Release(s *shard.Step, gone map[[16]byte]bool) error {
	g.holds--
	return g.setListed(s, slices.DeleteFunc(g.Listed(), func(t record.SharedTopic) bool { return gone[t.ID] }))
}

// Delete writes the group's tombstones.
func (g *Group) Delete(s *shard.Step) error {
	if err := s.Write(shard.Record{Key: g.Key(record.SharedTopicsPart, "").Encode()}); err != nil {
		return err
	}
	g.listed = nil
	return g.Roster.Delete(s)
}

// Replay applies a stored record.
func (g *Group) Replay(key record.RosterKey, value []byte) (err error) {
	g.claimed = math.MaxInt32
	switch {
	case key.Part != record.SharedTopicsPart:
		return g.Roster.Replay(key, value)
	case value == nil:
		g.listed = nil
	default:
		g.listed, err = record.ReadSharedTopics(value)
	}
	return err
}
