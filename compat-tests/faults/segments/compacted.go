package segments

import "encoding/binary"

// Places in a batch's header.
const (
	leaderEpochAt     = 12
	attributesAt      = 21
	lastOffsetDeltaAt = 23
	producerAt        = 43 // its id, epoch and base sequence
	recordCountAt     = 57

	deleteHorizonFlag = 1 << 6
)

// origin is what compaction leaves alone in a batch.
type origin struct {
	lastOffset  int64
	leaderEpoch uint32
	producer    [recordCountAt - producerAt]byte
}

// readOrigin also reports whether the batch is as it was appended.
func readOrigin(data []byte) (o origin, whole bool) {
	delta := binary.BigEndian.Uint32(data[lastOffsetDeltaAt:])
	o.lastOffset, o.leaderEpoch = int64(binary.BigEndian.Uint64(data))+int64(delta), binary.BigEndian.Uint32(data[leaderEpochAt:])
	copy(o.producer[:], data[producerAt:])
	return o, binary.BigEndian.Uint32(data[recordCountAt:]) == delta+1 && binary.BigEndian.Uint16(data[attributesAt:])&deleteHorizonFlag == 0
}

// compactedDifference returns an offset at which two logs cannot stem from the same one, though each
// may have lost other batches and records. Whether the right ones were lost is for a reader to judge.
func compactedDifference(a, b []batch) (offset int64, differ bool) {
	byOffset := map[int64]batch{}
	var endA, endB int64
	for _, x := range a {
		byOffset[x.baseOffset], endA = x, max(endA, x.origin.lastOffset+1)
	}
	for _, y := range b {
		if x, both := byOffset[y.baseOffset]; both && (x.origin != y.origin || x.whole && y.whole && x != y) {
			return y.baseOffset, true
		}
		endB = max(endB, y.origin.lastOffset+1)
	}
	return min(endA, endB), endA != endB
}
