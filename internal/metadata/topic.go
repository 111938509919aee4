package metadata

import (
	"errors"
	"fmt"
)

// Topics that the brokers keep for themselves.
const (
	OffsetsTopic      = "__consumer_offsets"
	TransactionsTopic = "__transaction_state"
	ShareStateTopic   = "__share_group_state"
)

// QuorumTopic is the name under which Kafka's tools know the metadata log. No topic can have it.
const QuorumTopic = "__cluster_metadata"

// NoLeader is the Leader of a partition that has none.
const NoLeader int32 = -1

const maxTopicNameLength = 249

// PartitionID names a partition of one incarnation of a topic.
type PartitionID struct {
	TopicID [16]byte
	Index   int32
}

// Topic is a topic with its partitions, by index, and its own settings.
type Topic struct {
	Name       string
	ID         [16]byte
	Partitions []*Partition
	Configs    map[string]string
}

// Partition returns the partition with that index, or nil.
func (t *Topic) Partition(index int32) *Partition {
	if index < 0 || int(index) >= len(t.Partitions) {
		return nil
	}
	return t.Partitions[index]
}

// Partition says where a partition lives and which replicas may lead it.
// Every list is a subset of Replicas.
type Partition struct {
	Leader         int32
	LeaderEpoch    int32 // rises with every change of leadership
	PartitionEpoch int32 // rises with every change

	Replicas []int32 // the preferred leader first
	ISR      []int32
	// ELR holds replicas that left the ISR while it was below its minimum. The
	// high watermark has stood still since, so they have all committed records.
	ELR []int32
	// LastKnownELR holds replicas that would be in the ISR or ELR, had they not
	// stopped uncleanly or lost a disk.
	LastKnownELR []int32
	Adding       []int32 // being added by a reassignment
	Removing     []int32 // to go when the reassignment completes
	Offline      []int32 // on failed disks
}

// AwaitsLogEnds reports whether no replica is known to be complete, so that
// the members of LastKnownELR must tell the controller where their logs end.
// A sole member has no rival, and is elected without that.
func (p *Partition) AwaitsLogEnds() bool {
	return p.Leader == NoLeader && len(p.ISR) == 0 && len(p.ELR) == 0 && len(p.LastKnownELR) > 1
}

// Reassigning reports whether replicas are being added or removed.
func (p *Partition) Reassigning() bool { return len(p.Adding) > 0 || len(p.Removing) > 0 }

// IsInternalTopic reports whether the brokers keep their own state in that topic.
func IsInternalTopic(name string) bool {
	return name == OffsetsTopic || name == TransactionsTopic || name == ShareStateTopic
}

// CheckTopicName says why no topic can have that name, or returns nil. The
// error carries no Kafka code; clients expect INVALID_TOPIC_EXCEPTION.
func CheckTopicName(name string) error {
	switch {
	case name == "":
		return errors.New("the topic name is empty")
	case name == "." || name == "..":
		return fmt.Errorf("%q cannot name a topic", name)
	case len(name) > maxTopicNameLength:
		return fmt.Errorf("the topic name has %d bytes; the limit is %d", len(name), maxTopicNameLength)
	}
	for _, r := range name {
		letter := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
		digit := '0' <= r && r <= '9'
		if !letter && !digit && r != '.' && r != '_' && r != '-' {
			return fmt.Errorf("topic name %q contains %q; use only ASCII letters, digits, '.', '_' and '-'", name, r)
		}
	}
	return nil
}
