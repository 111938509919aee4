package controller

import (
	"cmp"
	"slices"

	"github.com/klamm-broker/klamm/internal/metadata"
)

// elect gives a leaderless partition the best leader that its policy allows, if any.
func (d *draft) elect() {
	candidates := filter(d.Replicas, d.available)
	if inSync := within(candidates, d.ISR); len(inSync) > 0 {
		d.Leader = inSync[0]
	} else if eligible := within(candidates, d.ELR); len(eligible) > 0 {
		d.leadAlone(eligible[0])
	} else if id, found := d.longestLog(); found {
		d.leadAlone(id)
	} else if d.unclean && len(candidates) > 0 {
		d.leadAlone(slices.MaxFunc(candidates, d.compareClaims))
		// The others' records may now conflict with what gets committed.
		d.ELR, d.LastKnownELR = nil, nil
	}
}

func (d *draft) leadAlone(id int32) { d.Leader, d.ISR = id, []int32{id} }

// longestLog picks a leader when no replica is known to be complete.
//
// Each member of LastKnownELR had every committed record, and a crash only
// cuts a log short, so the longest of their logs is complete if any is. Other
// replicas must not compete: one may end in a later epoch that was never
// committed. A member whose broker is down is waited for. One whose disk failed
// or that was unregistered counts as lost, until its broker registers again.
func (d *draft) longestLog() (int32, bool) {
	if len(d.ELR) > 0 {
		return 0, false
	}
	members := filter(within(d.Replicas, d.LastKnownELR), func(id int32) bool {
		return d.b.Image.Broker(id) != nil && !slices.Contains(d.Offline, id)
	})
	present := filter(members, d.available)
	if len(present) == 0 {
		return 0, false
	}
	if len(members) == 1 {
		return members[0], true
	}
	best := slices.MaxFunc(present, d.compareClaims)
	for _, id := range members {
		if _, reported := d.logEnd(id); !reported || d.compareClaims(id, best) > 0 {
			return 0, false
		}
	}
	return best, true
}

// compareClaims orders replicas by how much they are known to hold.
func (d *draft) compareClaims(a, b int32) int {
	endA, _ := d.logEnd(a)
	endB, _ := d.logEnd(b)
	return cmp.Or(
		compareBools(slices.Contains(d.LastKnownELR, a), slices.Contains(d.LastKnownELR, b)),
		cmp.Compare(endA.recordEpoch, endB.recordEpoch),
		cmp.Compare(endA.offset, endB.offset),
	)
}

// compareBools puts false before true.
func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// canReturnToPreferred reports whether the first replica could take over from another leader.
func canReturnToPreferred(im *metadata.Image, p *metadata.Partition) bool {
	preferred := p.Replicas[0]
	return p.Leader != preferred && slices.Contains(p.ISR, preferred) && im.Broker(preferred).Active()
}
