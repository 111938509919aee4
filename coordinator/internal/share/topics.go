package share

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/wire"
)

// Listed returns the topics in which the group may have state. A topic is listed
// before any member is assigned to it, so that a deletion finds all the state.
func (g *Group) Listed() []record.SharedTopic {
	im := g.Image()
	return slices.DeleteFunc(slices.Clone(g.listed), func(t record.SharedTopic) bool { return im.TopicByID(t.ID) == nil })
}

func (g *Group) list(s *shard.Step, topics iter.Seq[*metadata.Topic]) error {
	byID := make(map[[16]byte]record.SharedTopic)
	for _, t := range g.Listed() {
		byID[t.ID] = t
	}
	for t := range topics {
		byID[t.ID] = record.SharedTopic{ID: t.ID, Name: t.Name, Partitions: int32(len(t.Partitions))}
	}
	return g.setListed(s, slices.SortedFunc(maps.Values(byID), func(a, b record.SharedTopic) int { return cmp.Compare(a.Name, b.Name) }))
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
	return g.list(s, slices.Values(topics))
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
