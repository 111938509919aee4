package config

import (
	"strconv"
	"strings"
)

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

func parseReplicaSet(items []string) (set ReplicaSet, ok bool) {
	if len(items) == 1 && items[0] == "*" {
		return ReplicaSet{all: true}, true
	}
	for _, item := range items {
		if item == "" {
			continue
		}
		left, right, _ := strings.Cut(item, ":")
		if !isDigits(left) || !isDigits(right) {
			return ReplicaSet{}, false
		}
		partition, partitionErr := strconv.ParseInt(left, 10, 32)
		broker, brokerErr := strconv.ParseInt(right, 10, 32)
		if partitionErr != nil || brokerErr != nil {
			continue // Well formed, but too large to name any replica.
		}
		if set.members == nil {
			set.members = make(map[replica]bool, len(items))
		}
		set.members[replica{int32(partition), int32(broker)}] = true
	}
	return set, true
}

func isDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }
