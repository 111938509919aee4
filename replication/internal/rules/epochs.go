package rules

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/wire"
)

// History tells where each leader epoch ends in a log.
type History interface {
	// EndOfEpoch returns the log's greatest epoch not above the given one, and the
	// offset at which it ends; or -1 and -1 if the given one is newer than the log.
	EndOfEpoch(epoch int32) wire.EpochEnd
}

// CheckEpoch compares the leader epoch that a caller believes in with the known one.
func CheckEpoch(claimed, known int32) error {
	switch {
	case claimed == -1 || claimed == known:
		return nil
	case claimed < known:
		return kerr.FencedLeaderEpoch
	default:
		return kerr.UnknownLeaderEpoch
	}
}

// Divergence compares a reader's position with the log that it reads. It returns nil
// if the reader's records are a prefix of the log, and else what the reader needs for
// TruncationPoint. lastEpoch is that of the reader's last record, or -1.
func Divergence(h History, lastEpoch int32, offset int64) (*wire.EpochEnd, error) {
	if lastEpoch < 0 {
		return nil, nil
	}
	end := h.EndOfEpoch(lastEpoch)
	switch {
	case end.Epoch < 0 || end.EndOffset < 0:
		return nil, kerr.OffsetOutOfRange
	case end.Epoch < lastEpoch || end.EndOffset < offset:
		return new(end), nil
	default:
		return nil, nil
	}
}

// TruncationPoint returns the offset from which a follower's log certainly differs from
// its leader's. Earlier records may differ too; the next fetch finds that out.
func TruncationPoint(own History, leaders wire.EpochEnd) int64 {
	if end := own.EndOfEpoch(leaders.Epoch); end.EndOffset >= 0 {
		return min(end.EndOffset, leaders.EndOffset)
	}
	return leaders.EndOffset
}
