package config

// ReplicaSet is a set of a topic's replicas. The zero value is empty.
type ReplicaSet struct {
	all     bool
	members map[replica]bool
}

type replica struct{ partition, broker int32 }

// Contains reports whether the set holds a broker's replica of a partition.
func (s ReplicaSet) Contains(partition, broker int32) bool {
	return s.all || s.members[replica{partition, broker}]
}
