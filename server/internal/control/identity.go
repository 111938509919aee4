package control

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/wire"
)

// clusterID is "" until the node is given one or finds its cluster.
func (n *Node) clusterID() string {
	if joined := n.joinedID.Load(); joined != nil {
		return *joined
	}
	return cmp.Or(n.Image().ClusterID(), n.options.Node.ClusterID, n.options.Folders.ClusterID())
}

func (n *Node) identity() peer.Identity {
	founder := n.status.get().Founder // read first, so that a cluster id comes with it
	return peer.Identity{
		ClusterID: n.clusterID(), Incarnation: n.incarnation, Member: n.self,
		Founder: founder, Established: n.established.get(), Voters: n.voterList(),
	}
}

// listedSelf finds this node in controller.quorum.voters.
func (n *Node) listedSelf() (config.Voter, bool) {
	node := n.options.Node
	if i := slices.IndexFunc(node.Voters, func(v config.Voter) bool { return v.ID == node.ID }); i >= 0 && node.IsController {
		return node.Voters[i], true
	}
	return config.Voter{}, false
}

func (n *Node) isListedVoter() bool {
	_, listed := n.listedSelf()
	return listed
}

// controllerAddr is where other nodes reach this controller. Several voters use
// their list, as in Kafka. A lone voter's entry may be only a placeholder.
func (n *Node) controllerAddr() string {
	if listed, ok := n.listedSelf(); ok && len(n.options.Node.Voters) > 1 && n.options.ControllerAddr != "" {
		return listed.Addr
	}
	return n.options.ControllerAddr
}

func (n *Node) voterList() string {
	if !n.isListedVoter() {
		return ""
	}
	var entries []string
	for _, voter := range sortedVoters(n.options.Node.Voters) {
		entries = append(entries, fmt.Sprintf("%d@%s", voter.ID, strings.ToLower(voter.Addr)))
	}
	return strings.Join(entries, ",")
}

// seeds are the configured addresses of the other controllers.
func (n *Node) seeds() []string {
	listed, isListed := n.listedSelf()
	seeds := slices.Clone(n.options.Node.BootstrapServers)
	for _, voter := range n.options.Node.Voters {
		seeds = append(seeds, voter.Addr)
	}
	slices.Sort(seeds)
	return slices.DeleteFunc(slices.Compact(seeds), func(addr string) bool {
		return addr == "" || addr == n.self.Addr || isListed && addr == listed.Addr
	})
}

// disagreement says why two nodes cannot be in one cluster, or returns nil.
func disagreement(a, b peer.Identity) error {
	first, second := a.Member.NodeID, b.Member.NodeID
	switch {
	case a.ClusterID != "" && b.ClusterID != "" && a.ClusterID != b.ClusterID:
		return wire.Errorf(kerr.InconsistentClusterID, "node %d has the cluster id %q, but node %d has the cluster id %q",
			first, a.ClusterID, second, b.ClusterID)
	case a.Founder != 0 && b.Founder != 0 && a.Founder != b.Founder:
		return wire.Errorf(kerr.InconsistentClusterID, "nodes %d and %d both have the cluster id %q, but belong to clusters that were formed separately",
			first, second, a.ClusterID)
	case a.Founder == 0 && b.Founder == 0 && a.Voters != "" && b.Voters != "" && a.Voters != b.Voters:
		return wire.Errorf(kerr.InconsistentVoterSet, "the voters disagree: controller.quorum.voters is %q on node %d, but %q on node %d",
			a.Voters, first, b.Voters, second)
	default:
		return nil
	}
}

func (n *Node) checkClusterID(theirs string) error {
	if own := n.clusterID(); own != theirs {
		return wire.Errorf(kerr.InconsistentClusterID, "the request is for the cluster id %q, but node %d has the cluster id %q", theirs, n.self.NodeID, own)
	}
	return nil
}
