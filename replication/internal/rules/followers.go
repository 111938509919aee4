package rules

import "github.com/klamm-broker/klamm/internal/metadata"

// LowWatermark returns the lowest log start among the online replicas.
func (l *Leader) LowWatermark(ownStart int64, im *metadata.Image) int64 {
	low := ownStart
	for _, f := range l.followers {
		if l.online(f.id, im) {
			low = min(low, f.start)
		}
	}
	return low
}

// RemovableBelow returns the offset that every assigned replica has compacted to. An
// absent replica holds it back, since it has yet to see the tombstones and markers.
func (l *Leader) RemovableBelow(ownCleanedTo int64) int64 {
	low := ownCleanedTo
	for _, f := range l.followers {
		low = min(low, f.cleanedTo)
	}
	return low
}

// ReplicaInRack returns the in-sync follower that a consumer in a rack should read an
// offset from, or -1 if it should stay with the leader.
func (l *Leader) ReplicaInRack(rack string, offset int64, im *metadata.Image) int32 {
	inRack := func(id int32) bool {
		b := im.Broker(id)
		return b != nil && b.Rack != nil && *b.Rack == rack
	}
	if inRack(l.state.Leader) {
		return -1
	}
	best, longest := int32(-1), int64(-1)
	for _, f := range l.followers {
		if f.start <= offset && offset <= f.end && f.end > longest && l.InSync(f.id) && inRack(f.id) {
			best, longest = f.id, f.end
		}
	}
	return best
}
