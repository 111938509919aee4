package control

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/wire"
)

// Controllers returns the controllers that this node knows of, with a vote or
// without, and the active one's node id, or -1.
func (n *Node) Controllers() (members []peer.Member, activeID int32) {
	status := n.status.get()
	if status.Leader.ID == 0 {
		return status.Members, -1
	}
	return status.Members, status.Leader.NodeID
}

// unregisterController forgets a controller that has no vote. One that still
// runs joins again.
func (n *Node) unregisterController(ctx context.Context, term uint64, repeat bool, nodeID int32) error {
	progress, err := n.confirmedProgress(ctx, term)
	if err != nil {
		return err
	}
	members := membersOf(progress)
	if _, votes := voterOf(members, nodeID); votes {
		return wire.Errorf(kerr.InvalidRequest, "controller %d is a voter; remove it from the quorum first", nodeID)
	}
	switch member, found := findMember(members, func(m peer.Member) bool { return m.NodeID == nodeID }); {
	case found:
		return attemptError(n.quorum.Reconfigure(ctx, term, members, without(members, member.ID)))
	case repeat:
		return nil
	default:
		return wire.Errorf(kerr.ControllerIDNotRegistered, "no controller has the node id %d", nodeID)
	}
}
