package roster

import (
	"maps"
	"slices"

	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/internal/shard"
)

// Put adds the member with that id, or changes its profile. resubscribed says
// that its topics or its pattern changed.
func (r *Roster) Put(s *shard.Step, id string, profile record.Profile) (m *Member, resubscribed bool, err error) {
	m = r.members[id]
	known := m != nil
	if !known {
		m = &Member{ID: id, Joined: s.Now()}
	} else if profile.Equal(&m.Profile) {
		return m, false, nil
	}
	resubscribed = m.Pattern != profile.Pattern || !slices.Equal(m.Topics, profile.Topics)
	epoch, records := r.epoch, []shard.Record{r.profileRecord(id, &profile)}
	if resubscribed || r.changesAssignor(m.Assignor, profile.Assignor) {
		epoch.Number++
	}
	if epoch != r.epoch || r.Len() == 0 {
		records = append(records, r.epochRecord(record.EpochPart, epoch))
	}
	if err := s.Write(records...); err != nil {
		return nil, false, err
	}
	r.epoch = epoch
	if known {
		r.countProfile(m, &m.Profile, -1)
		m.Profile = profile
		r.countProfile(m, &m.Profile, 1)
	} else {
		m.Profile = profile
		r.add(m)
	}
	r.ExtendSession(s, m) // So that it goes even if the rest of its request fails.
	return m, resubscribed, nil
}

func (r *Roster) changesAssignor(from, to string) bool {
	votes := maps.Clone(r.assignors)
	votes[from]--
	votes[to]++
	return r.elect(votes) != r.AssignorName()
}

// Replace hands a static member's place and partitions to its successor, at epoch 0.
func (r *Roster) Replace(s *shard.Step, old *Member, id string) (*Member, error) {
	m := &Member{ID: id, Profile: old.Profile, Current: old.Current, Target: old.Target, Joined: s.Now()}
	m.Epoch, m.PreviousEpoch = 0, 0
	if err := s.Write(append(r.tombstones(old), r.memberRecords(m)...)...); err != nil {
		return nil, err
	}
	r.drop(s, old)
	r.add(m)
	r.ExtendSession(s, m)
	return m, nil
}

// SetCurrent stores what a member is about to be told.
func (r *Roster) SetCurrent(s *shard.Step, m *Member, current record.Current) error {
	if err := s.Write(r.currentRecord(m.ID, &current)); err != nil {
		return err
	}
	r.countHoldings(m, -1)
	m.Current = current
	r.countHoldings(m, 1)
	return nil
}

// Remove takes a member out, and frees its partitions.
func (r *Roster) Remove(s *shard.Step, m *Member) error { return r.RemoveAt(s, m, r.Epoch()+1) }

// RemoveAt raises the group's epoch only to that number, so that members who leave together take one epoch.
func (r *Roster) RemoveAt(s *shard.Step, m *Member, number int32) error {
	epoch, targetEpoch := record.Epoch{Number: max(r.Epoch(), number), Mark: r.epoch.Mark}, r.targetEpoch
	records := r.tombstones(m)
	if r.Len() == 1 {
		// Nothing is left to assign, and the next member need not wait for its turn.
		epoch.Mark = 0
		targetEpoch = epoch
		records = append(records, r.epochRecord(record.TargetEpochPart, targetEpoch))
	}
	if err := s.Write(append(records, r.epochRecord(record.EpochPart, epoch))...); err != nil {
		return err
	}
	r.epoch, r.targetEpoch, r.followed = epoch, targetEpoch, min(r.followed, epoch.Number-1)
	r.drop(s, m)
	if r.Len() == 0 {
		r.subscriptions.forget()
	} else {
		_ = r.FollowTopics(s) // The member is gone in any case, and the next heartbeat tries again.
	}
	return nil
}

// PassEpoch stores the epoch of a group without members, and first raises it unless it is above used.
func (r *Roster) PassEpoch(s *shard.Step, used int32) error {
	if r.Epoch() > used {
		return r.setEpoch(s, r.epoch)
	}
	return r.setEpoch(s, record.Epoch{Number: r.Epoch() + 1})
}

func (r *Roster) setEpoch(s *shard.Step, epoch record.Epoch) error {
	err := s.Write(r.epochRecord(record.EpochPart, epoch))
	if err == nil {
		r.epoch = epoch
	}
	return err
}
