package consumer

import (
	"maps"
	"slices"

	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/coordinator/internal/roster"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard"
)

// claim is the partitions that a member says it owns. nil means that it did not say.
type claim []metadata.PartitionID

// mayInclude reports whether the member may still own any of h.
func (c claim) mayInclude(h record.Holding) bool {
	return len(h) > 0 && (c == nil || slices.ContainsFunc(c, func(p metadata.PartitionID) bool { return has(h, p) }))
}

// within reports whether the member is known to own nothing beyond h.
func (c claim) within(h record.Holding) bool {
	return c != nil && !slices.ContainsFunc(c, func(p metadata.PartitionID) bool { return !has(h, p) })
}

func has(h record.Holding, p metadata.PartitionID) bool {
	_, ok := h[p]
	return ok
}

// reconcile takes a member one step towards its target.
func (g *Group) reconcile(s *shard.Step, m *roster.Member, owned claim, resubscribed bool) (changed bool, err error) {
	if !resubscribed && (g.Reconciled(m) || owned.mayInclude(m.Revoked)) {
		return false, nil
	}
	next := g.next(m, owned)
	if next.Epoch == m.Epoch && next.Progress == m.Progress && maps.Equal(next.Assigned, m.Assigned) && maps.Equal(next.Revoked, m.Revoked) {
		return false, nil
	}
	return true, g.SetCurrent(s, m, next)
}

// next first has the member give up what is not in its target, at its old epoch.
// Once it has, it enters the target's epoch and gains whatever is free.
func (g *Group) next(m *roster.Member, owned claim) record.Current {
	wanted := g.Wanted(m)
	next := record.Current{Epoch: m.Epoch, PreviousEpoch: m.Epoch, Progress: record.Revoking, Assigned: make(record.Holding), Revoked: make(record.Holding)}
	if owned.mayInclude(m.Revoked) {
		maps.Copy(next.Revoked, m.Revoked)
	}
	for p, epoch := range m.Assigned {
		if wanted.Has(p) {
			next.Assigned[p] = epoch
		} else {
			next.Revoked[p] = epoch
		}
	}
	if owned.mayInclude(next.Revoked) {
		return next
	}
	next.Epoch, next.Progress, next.Revoked = g.TargetEpoch(), record.Settled, nil
	for _, p := range wanted {
		switch {
		case has(next.Assigned, p):
		case g.heldByOther(m, p):
			next.Progress = record.Awaiting
		default:
			next.Assigned[p] = next.Epoch
		}
	}
	return next
}

// heldByOther is for a partition that is not assigned to m.
func (g *Group) heldByOther(m *roster.Member, p metadata.PartitionID) bool {
	if has(m.Revoked, p) {
		return g.Holders(p) > 1
	}
	return g.Holders(p) > 0
}
