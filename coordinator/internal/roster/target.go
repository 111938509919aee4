package roster

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/klamm-broker/klamm/coordinator/internal/assign"
	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard"
)

var assignors = map[string]assign.Assignor{
	config.UniformAssignor: assign.Uniform,
	config.RangeAssignor:   assign.Range,
	config.SimpleAssignor:  assign.Simple,
}

// AssignorName returns the assignor that most members ask for. The broker's order breaks a tie.
func (r *Roster) AssignorName() string { return r.elect(r.assignors) }

func (r *Roster) elect(votes map[string]int) string {
	if r.kind == record.Share {
		return config.SimpleAssignor
	}
	return slices.MaxFunc(r.Settings().ConsumerAssignors, func(a, b string) int { return votes[a] - votes[b] })
}

// FollowTopics outdates the targets if a subscribed topic has come, grown or
// gone. After a change of members it must precede Topics, Assign and Wanted.
func (r *Roster) FollowTopics(s *shard.Step) error {
	r.subscriptions.follow(r.Image())
	if r.subscriptions.hash != r.epoch.Mark {
		// An epoch that a change of members has only just begun covers this change too.
		if err := r.setEpoch(s, record.Epoch{Number: max(r.Epoch(), max(r.TargetEpoch(), r.followed)+1), Mark: r.subscriptions.hash}); err != nil {
			return err
		}
	}
	r.followed = r.Epoch()
	return nil
}

// Topics yields the subscribed topics that exist.
func (r *Roster) Topics() iter.Seq[*metadata.Topic] { return maps.Values(r.subscriptions.topics) }

// Assign computes outdated targets, unless it did so within the assignment
// interval. Members that join in a crowd thus share one computation.
func (r *Roster) Assign(s *shard.Step) error {
	if !r.Outdated() {
		return nil
	}
	// A mark in the future is from a coordinator with another clock.
	if age := s.Now().Sub(time.UnixMilli(r.targetEpoch.Mark)); age >= 0 && age < r.Pace().AssignmentInterval && r.turn == 0 {
		return nil
	}
	members := r.Members()
	input := make([]assign.Member, len(members))
	for i, m := range members {
		input[(i+r.turn)%len(members)].Previous = m.Target
		if i > 0 && m.Pattern == members[i-1].Pattern && slices.Equal(m.Topics, members[i-1].Topics) {
			input[i].Topics = input[i-1].Topics
		} else {
			input[i].Topics = r.subscriptions.of(&m.Profile)
		}
	}
	for i, m := range members {
		input[i].Topics = r.inSight(m, input[i].Topics)
	}
	for i, target := range assignors[r.AssignorName()](input) {
		if m := members[i]; !slices.Equal(m.Target, target) {
			if err := s.Write(shard.Record{Key: r.Key(record.TargetPart, m.ID).Encode(), Value: record.EncodeTarget(target)}); err != nil {
				return err
			}
			m.Target = target
		}
	}
	epoch := record.Epoch{Number: r.Epoch(), Mark: s.Now().UnixMilli()}
	if err := s.Write(r.epochRecord(record.TargetEpochPart, epoch)); err != nil {
		return err
	}
	r.targetEpoch, r.turn = epoch, 0
	for i, m := range members {
		if r.isSighted(m) {
			m.sighting.topics, m.sighting.assigned = input[i].Topics, true
		}
	}
	return nil
}

// Rotate outdates the targets, and has the next ones pass each member's partitions to
// another. A sticky assignor would else change nothing.
func (r *Roster) Rotate(s *shard.Step) error {
	r.turn = 1
	return r.setEpoch(s, record.Epoch{Number: r.Epoch() + 1, Mark: r.epoch.Mark})
}

// Wanted returns a member's target without the topics that it has dropped, or that have gone, since.
func (r *Roster) Wanted(m *Member) assign.Set {
	return slices.DeleteFunc(slices.Clone(m.Target), func(p metadata.PartitionID) bool { return !r.subscriptions.includes(&m.Profile, p.TopicID) })
}

// coversEachPartitionOnce reports whether the targets give each subscribed partition to one of its subscribers.
func (r *Roster) coversEachPartitionOnce() bool {
	given := make(map[metadata.PartitionID]bool)
	for _, m := range r.members {
		for _, p := range m.Target {
			if given[p] || !r.subscriptions.includes(&m.Profile, p.TopicID) {
				return false
			}
			given[p] = true
		}
	}
	total := 0
	for t := range r.Topics() {
		total += len(t.Partitions)
	}
	return len(given) == total
}

// Reconciled reports whether a member has been given its latest target.
func (r *Roster) Reconciled(m *Member) bool {
	return m.Progress == record.Settled && m.Epoch == r.TargetEpoch()
}

// Named yields the topics of a set that still exist, with their names.
func (r *Roster) Named(set assign.Set) iter.Seq2[string, record.TopicPartitions] {
	return func(yield func(string, record.TopicPartitions) bool) {
		im := r.Image()
		for _, t := range record.ByTopic(set) {
			if topic := im.TopicByID(t.ID); topic != nil && !yield(topic.Name, t) {
				return
			}
		}
	}
}
