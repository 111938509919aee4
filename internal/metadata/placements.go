package metadata

import (
	"maps"
	"slices"
)

// Placements counts the replicas that were ever placed on a broker. The count
// never falls, and unlike the index it does not rise with mere elections. So a
// broker that has seen a higher one knows that the metadata was rolled back.
func (im *Image) Placements(brokerID int32) int64 { return im.placements[brokerID] }

// A placementsRecord restores a count in a snapshot, after the partitions.
type placementsRecord struct {
	brokerID int32
	count    int64
}

func (placementsRecord) kind() kind { return kindPlacements }

func (r placementsRecord) encode(e *encoder) {
	e.int32(r.brokerID)
	e.int(r.count)
}

func (r placementsRecord) apply(b *builder) error {
	b.writablePlacements()[r.brokerID] = r.count
	return nil
}

// countPlacements counts the replicas that old, which may be nil, does not have.
func (b *builder) countPlacements(old *Partition, replicas []int32) {
	for _, id := range replicas {
		if old == nil || !slices.Contains(old.Replicas, id) {
			b.writablePlacements()[id]++
		}
	}
}

func (b *builder) writablePlacements() map[int32]int64 {
	if !b.ownsPlacements {
		b.placements, b.ownsPlacements = make(map[int32]int64), true
		maps.Copy(b.placements, b.base.placements)
	}
	return b.placements
}
