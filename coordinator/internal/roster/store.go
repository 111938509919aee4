package roster

import (
	"time"

	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/internal/shard"
)

// Key names one of the group's records. member is "" for those of the whole group.
func (r *Roster) Key(part record.Part, member string) record.RosterKey {
	return record.RosterKey{Kind: r.kind, Part: part, Group: r.ID, Member: member}
}

func (r *Roster) epochRecord(part record.Part, epoch record.Epoch) shard.Record {
	key := r.Key(part, "")
	return shard.Record{Key: key.Encode(), Value: epoch.Encode(key)}
}

func (r *Roster) profileRecord(id string, p *record.Profile) shard.Record {
	return shard.Record{Key: r.Key(record.ProfilePart, id).Encode(), Value: p.Encode(r.kind)}
}

func (r *Roster) currentRecord(id string, c *record.Current) shard.Record {
	return shard.Record{Key: r.Key(record.CurrentPart, id).Encode(), Value: c.Encode(r.kind)}
}

func (r *Roster) memberRecords(m *Member) []shard.Record {
	return []shard.Record{
		r.profileRecord(m.ID, &m.Profile),
		{Key: r.Key(record.TargetPart, m.ID).Encode(), Value: record.EncodeTarget(m.Target)},
		r.currentRecord(m.ID, &m.Current),
	}
}

func (r *Roster) tombstones(m *Member) []shard.Record {
	return []shard.Record{
		{Key: r.Key(record.CurrentPart, m.ID).Encode()},
		{Key: r.Key(record.TargetPart, m.ID).Encode()},
		{Key: r.Key(record.ProfilePart, m.ID).Encode()},
	}
}

// Adopt fills a new roster with the members of a classic group. If it fails, call Delete.
func (r *Roster) Adopt(s *shard.Step, epoch int32, members []*Member) error {
	r.epoch.Number = max(epoch, firstEpoch)
	r.targetEpoch = r.epoch
	if err := s.Write(r.epochRecord(record.EpochPart, r.epoch), r.epochRecord(record.TargetEpochPart, r.targetEpoch)); err != nil {
		return err
	}
	for _, m := range members {
		if err := s.Write(r.memberRecords(m)...); err != nil {
			return err
		}
		r.add(m)
		r.ExtendSession(s, m)
	}
	if r.subscriptions.follow(r.Image()); !r.coversEachPartitionOnce() {
		return nil // Without the topics' mark, the next FollowTopics outdates the targets.
	}
	return r.setEpoch(s, record.Epoch{Number: r.Epoch(), Mark: r.subscriptions.hash})
}

// Delete writes the tombstones of the members and then of the group, and stops all timers.
func (r *Roster) Delete(s *shard.Step) (err error) {
	for _, m := range r.members {
		if err == nil {
			err = s.Write(r.tombstones(m)...)
		}
		r.drop(s, m)
	}
	if err != nil {
		return err
	}
	return s.Write(shard.Record{Key: r.Key(record.TargetEpochPart, "").Encode()}, shard.Record{Key: r.Key(record.EpochPart, "").Encode()})
}

// Replay applies a stored record. Compaction leaves the latest of each key, so
// they come in any order, and nothing is indexed before Resume.
func (r *Roster) Replay(key record.RosterKey, value []byte) (err error) {
	if value == nil {
		r.replayTombstone(key)
		return nil
	}
	m := r.members[key.Member]
	if m == nil && key.Part <= record.CurrentPart {
		m = &Member{ID: key.Member}
		r.members[m.ID] = m
	}
	switch key.Part {
	case record.ProfilePart:
		m.Profile, err = record.ReadProfile(r.kind, value)
	case record.TargetPart:
		m.Target, err = record.ReadTarget(value)
	case record.CurrentPart:
		m.Current, err = record.ReadCurrent(r.kind, value)
	case record.EpochPart:
		r.epoch, err = record.ReadEpoch(key, value)
	case record.TargetEpochPart:
		r.targetEpoch, err = record.ReadEpoch(key, value)
	}
	return err
}

// replayTombstone handles each part, though a member's tombstones are written
// together: if it has joined again, compaction may have dropped some of them.
func (r *Roster) replayTombstone(key record.RosterKey) {
	switch m := r.members[key.Member]; {
	case key.Part == record.TargetEpochPart:
		r.targetEpoch = record.Epoch{Number: firstEpoch}
	case m == nil:
	case key.Part == record.ProfilePart:
		delete(r.members, m.ID)
	case key.Part == record.TargetPart:
		m.Target = nil
	case key.Part == record.CurrentPart:
		m.Current = record.Current{}
	}
}

// Resume ends the replay. Members get their full time to show themselves, and to finish revoking.
func (r *Roster) Resume(s *shard.Step) {
	for _, m := range r.members {
		r.add(m)
		r.ExtendSession(s, m)
		if m.Progress == record.Revoking {
			m.StartDeadline(s)
		}
	}
}

// StartDeadline gives a member its rebalance timeout to take the step that it owes.
func (m *Member) StartDeadline(s *shard.Step) {
	s.Start(m.Deadline, time.Duration(m.RebalanceTimeoutMillis)*time.Millisecond)
}
