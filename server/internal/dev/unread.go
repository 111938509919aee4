package dev

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/log"
	"github.com/klamm-broker/klamm/replication"
	"github.com/klamm-broker/klamm/wire"
)

// unreadChunk is small, since the first batch usually settles the matter.
const unreadChunk = 16 << 10

// unread says what a consumer at an offset has yet to read, or "" if nothing.
func unread(partition *replication.Leadership, offset int64) (string, error) {
	for {
		slice, err := partition.Read(offset, log.ReadOptions{Limit: log.ToLastStable, MaxBytes: unreadChunk, AtLeastOne: true})
		bounds := slice.Bounds
		switch outside := errors.Is(err, kerr.OffsetOutOfRange); {
		case outside && offset < bounds.Start:
			offset = bounds.Start
			continue
		case outside || err == nil && offset >= bounds.End:
			return "", nil
		case err != nil:
			return "", err
		case slice.Records.Length > 0:
		case bounds.LastStable < bounds.HighWatermark:
			return fmt.Sprintf("a transaction open since offset %d", bounds.LastStable), nil
		case bounds.HighWatermark < bounds.End:
			return fmt.Sprintf("records not yet replicated from offset %d", bounds.HighWatermark), nil
		default:
			return "", nil // Compaction has left nothing.
		}
		found := false
		if offset, found, err = skipUnreadable(slice, offset); found || err != nil {
			return fmt.Sprintf("records up to offset %d", bounds.End), err
		}
	}
}

// skipUnreadable releases a slice, and reports whether it has a record from offset on
// that a read_committed consumer would be given. If not, it returns where it ends.
func skipUnreadable(slice log.Slice, offset int64) (next int64, found bool, err error) {
	defer slice.Records.Release()
	rest := make([]byte, slice.Records.Length)
	if n, err := slice.Records.File.ReadAt(rest, slice.Records.Offset); n < len(rest) {
		return 0, false, err
	}
	for len(rest) > 0 {
		var b wire.Batch
		if b, rest, err = wire.SplitBatch(rest); err != nil {
			return 0, false, err
		}
		aborted := slices.IndexFunc(slice.Aborted, func(t wire.AbortedTransaction) bool {
			return b.IsTransactional() && t.ProducerID == b.ProducerID() && t.FirstOffset <= b.LastOffset()
		})
		if aborted >= 0 && b.IsControl() {
			slice.Aborted = slices.Delete(slice.Aborted, aborted, aborted+1)
		} else if aborted < 0 && !b.IsControl() {
			for record, err := range b.Records() { // Compaction may have taken its last ones.
				if err != nil || record.Offset >= offset {
					return 0, true, err
				}
			}
		}
		next = b.LastOffset() + 1
	}
	return next, false, nil
}
