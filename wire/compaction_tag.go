package wire

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// compactionTag is Klamm's own tagged field on the partitions of a follower's Fetch and of
// its answer. It holds a big-endian int64.
const compactionTag = 10_000

// CompactionOffset reads Klamm's own tag from a partition of a follower's Fetch, where it says
// how far that follower has compacted, or of the answer, where it says how far all replicas
// have. It returns 0 if there is none.
func CompactionOffset(tags *kmsg.Tags) (offset int64) {
	tags.Each(func(tag uint32, value []byte) {
		if tag == compactionTag && len(value) == 8 {
			offset = int64(binary.BigEndian.Uint64(value))
		}
	})
	return offset
}

// SetCompactionOffset adds the tag that CompactionOffset reads, if the offset is positive.
func SetCompactionOffset(tags *kmsg.Tags, offset int64) {
	if offset > 0 {
		tags.Set(compactionTag, binary.BigEndian.AppendUint64(nil, uint64(offset)))
	}
}
