package control

import (
	"slices"

	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/internal/quorum"
)

func findMember(members []peer.Member, wanted func(peer.Member) bool) (peer.Member, bool) {
	if i := slices.IndexFunc(members, wanted); i >= 0 {
		return members[i], true
	}
	return peer.Member{}, false
}

// voterOf returns the voter with that node id.
func voterOf(members []peer.Member, nodeID int32) (peer.Member, bool) {
	return findMember(members, func(m peer.Member) bool { return m.Voter && m.NodeID == nodeID })
}

// without returns a copy of members that lacks those with the given Raft ids.
func without(members []peer.Member, ids ...uint64) []peer.Member {
	return slices.DeleteFunc(slices.Clone(members), func(m peer.Member) bool { return slices.Contains(ids, m.ID) })
}

// with returns a copy of members in which member is added or replaced.
func with(members []peer.Member, member peer.Member) []peer.Member {
	return append(without(members, member.ID), member)
}

func membersOf(progress []quorum.Progress) []peer.Member {
	members := make([]peer.Member, len(progress))
	for i, p := range progress {
		members[i] = p.Member
	}
	return members
}
