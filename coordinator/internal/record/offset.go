package record

import "github.com/twmb/franz-go/pkg/kmsg"

// NoExpiry is the ExpiresAt of an offset that lives by offsets.retention.minutes.
const NoExpiry = -1

// Partition names a partition as offset keys do.
type Partition struct {
	Topic string
	Index int32
}

// Commit is a group's position in a partition. Times are Unix milliseconds.
type Commit struct {
	Offset      int64
	LeaderEpoch int32
	Metadata    string
	CommittedAt int64
	ExpiresAt   int64    // set only by the retention time of OffsetCommit v2 to v4
	TopicID     [16]byte // zero if the stored value has none
}

// AppendOffsetKey encodes the key of a committed offset.
func AppendOffsetKey(dst []byte, group string, p Partition) []byte {
	key := kmsg.OffsetCommitKey{Version: int16(Offset), Group: group, Topic: p.Topic, Partition: p.Index}
	return key.AppendTo(dst)
}

// ReadOffsetKey decodes the key of a committed offset.
func ReadOffsetKey(data []byte) (group string, p Partition, err error) {
	var key kmsg.OffsetCommitKey
	err = key.ReadFrom(data)
	return key.Group, Partition{key.Topic, key.Partition}, err
}

// AppendOffsetValue encodes a commit as version 4. One with an expiry time
// needs version 1, which has no leader epoch or topic id.
func AppendOffsetValue(dst []byte, c *Commit) []byte {
	value := kmsg.OffsetCommitValue{
		Version:         4,
		Offset:          c.Offset,
		LeaderEpoch:     c.LeaderEpoch,
		Metadata:        c.Metadata,
		CommitTimestamp: c.CommittedAt,
		ExpireTimestamp: c.ExpiresAt,
		TopicID:         c.TopicID,
	}
	if c.ExpiresAt != NoExpiry {
		value.Version = 1
	}
	return value.AppendTo(dst)
}

// ReadOffsetValue decodes a commit of any version.
func ReadOffsetValue(data []byte) (Commit, error) {
	var value kmsg.OffsetCommitValue
	if err := value.ReadFrom(data); err != nil {
		return Commit{}, err
	}
	c := Commit{
		Offset:      value.Offset,
		LeaderEpoch: -1,
		Metadata:    value.Metadata,
		CommittedAt: value.CommitTimestamp,
		ExpiresAt:   NoExpiry,
		TopicID:     value.TopicID,
	}
	// kmsg leaves absent fields at zero, which is a real epoch and a time long past.
	if value.Version >= 3 {
		c.LeaderEpoch = value.LeaderEpoch
	}
	if value.Version == 1 {
		c.ExpiresAt = value.ExpireTimestamp
	}
	return c, checkVersion(value.Version)
}
