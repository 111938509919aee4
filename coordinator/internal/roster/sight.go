package roster

import (
	"slices"

	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard"
)

// Sight reports whether a member may describe a topic. Its pattern matches no others.
type Sight func(topic string) bool

// sighting is not stored. Until a member's first heartbeat to a new coordinator,
// its pattern matches only the topics that it has already.
type sighting struct {
	sight    Sight
	checked  uint64            // the index of the image, which holds the ACLs too
	topics   []*metadata.Topic // that its target was computed from
	assigned bool              // by this coordinator, so topics is known
}

func (r *Roster) isSighted(m *Member) bool { return r.ChecksACLs && m.Pattern != "" }

// FollowSight outdates the targets if a member may now describe other topics than
// its target was computed from.
func (r *Roster) FollowSight(s *shard.Step, m *Member, sight Sight) error {
	im := r.Image()
	m.sighting.sight = sight
	if !r.isSighted(m) || r.Outdated() || m.sighting.checked == im.Index() {
		return nil
	}
	r.subscriptions.follow(im)
	sameID := func(a, b *metadata.Topic) bool { return a.ID == b.ID }
	if m.sighting.assigned && slices.EqualFunc(r.inSight(m, r.subscriptions.of(&m.Profile)), m.sighting.topics, sameID) {
		m.sighting.checked = im.Index()
		return nil
	}
	return r.setEpoch(s, record.Epoch{Number: r.TargetEpoch() + 1, Mark: r.epoch.Mark})
}

// inSight returns those of a member's topics that it named, or may describe.
func (r *Roster) inSight(m *Member, topics []*metadata.Topic) []*metadata.Topic {
	if !r.isSighted(m) {
		return topics
	}
	visible := func(t *metadata.Topic) bool { return m.sighting.sight(t.Name) }
	if m.sighting.sight == nil {
		held := make(map[[16]byte]bool)
		for _, p := range m.Target {
			held[p.TopicID] = true
		}
		visible = func(t *metadata.Topic) bool { return held[t.ID] }
	}
	hidden := func(t *metadata.Topic) bool {
		_, named := slices.BinarySearch(m.Topics, t.Name)
		return !named && !visible(t)
	}
	if !slices.ContainsFunc(topics, hidden) {
		return topics // Members with the same topics share the list.
	}
	return slices.DeleteFunc(slices.Clone(topics), hidden)
}
