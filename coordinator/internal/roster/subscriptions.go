package roster

import (
	"encoding/binary"
	"hash/fnv"
	"maps"
	"slices"

	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/internal/metadata"
)

// subscriptions follows the topics that a group's members name or match.
type subscriptions struct {
	names    map[string]int
	patterns map[string]*pattern

	// As of the last call of follow:
	image   *metadata.Image
	topics  map[string]*metadata.Topic
	hash    int64
	changed bool // names or patterns, since then
}

// TopicSet returns names as a Profile holds them.
func TopicSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

func (subs *subscriptions) count(p *record.Profile, delta int) {
	subs.changed = true
	for _, name := range p.Topics {
		count(subs.names, name, delta)
	}
	if p.Pattern == "" {
		return
	}
	if subs.patterns[p.Pattern] == nil {
		re, _ := compile(p.Pattern) // Checked before it was stored; nil matches nothing.
		subs.patterns[p.Pattern] = &pattern{re: re}
	}
	subs.patterns[p.Pattern].members += delta
}

// forget lets go of the image, which a group without members would hold for long.
func (subs *subscriptions) forget() {
	clear(subs.patterns)
	subs.image, subs.topics = nil, nil
}

// follow brings topics and hash up to date.
func (subs *subscriptions) follow(im *metadata.Image) {
	if im == subs.image && !subs.changed {
		return
	}
	topics := make(map[string]*metadata.Topic, len(subs.topics))
	for name := range subs.names {
		if t := im.Topic(name); t != nil {
			topics[name] = t
		}
	}
	maps.DeleteFunc(subs.patterns, func(_ string, p *pattern) bool { return p.members == 0 })
	for _, p := range subs.patterns {
		p.follow(subs.image, im)
		for name := range p.matched {
			topics[name] = im.Topic(name)
		}
	}
	subs.image, subs.topics, subs.hash, subs.changed = im, topics, 0, false
	for _, t := range topics {
		h := fnv.New64a()
		_, _ = h.Write(binary.BigEndian.AppendUint32(slices.Clone(t.ID[:]), uint32(len(t.Partitions)))) // never fails
		// Mixing keeps changes in two topics from cancelling out in the sum.
		sum := h.Sum64()
		subs.hash += int64(sum * (sum>>32 | 1))
	}
}

// of returns the topics of one member.
func (subs *subscriptions) of(p *record.Profile) []*metadata.Topic {
	names := p.Topics
	if p.Pattern != "" {
		names = TopicSet(slices.AppendSeq(slices.Clone(names), maps.Keys(subs.patterns[p.Pattern].matched)))
	}
	topics := make([]*metadata.Topic, 0, len(names))
	for _, name := range names {
		if t := subs.topics[name]; t != nil {
			topics = append(topics, t)
		}
	}
	return topics
}

// includes reports whether a topic exists and is among one member's.
func (subs *subscriptions) includes(p *record.Profile, id [16]byte) bool {
	t := subs.image.TopicByID(id)
	if t == nil {
		return false
	}
	_, named := slices.BinarySearch(p.Topics, t.Name)
	return named || p.Pattern != "" && subs.patterns[p.Pattern].matched[t.Name]
}

// Subscribes reports whether any member names or matches a topic.
func (r *Roster) Subscribes(topic string) bool {
	if r.subscriptions.names[topic] > 0 {
		return true
	}
	for _, p := range r.subscriptions.patterns {
		if p.members > 0 && p.matches(topic) {
			return true
		}
	}
	return false
}
