package control

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/controller"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
)

// formIfAllFresh forms the cluster if that falls to this node. Being greeted by
// all proves that it is the process at its listed address, so that of two with
// the lowest id only one can form a cluster.
func (n *Node) formIfAllFresh(s *search) error {
	listed, own := sortedVoters(n.options.Node.Voters), n.identity()
	if own.Founder != 0 || own.Voters == "" || listed[0].ID != n.self.NodeID {
		return nil
	}
	voters, clusterID := []peer.Member{n.self}, own.ClusterID
	for _, voter := range listed[1:] {
		g := s.latest[voter.Addr]
		if g.hello == nil || g.err != nil {
			return nil
		}
		other := g.hello.From
		clusterID = cmp.Or(clusterID, other.ClusterID)
		if other.Founder != 0 || other.Member.NodeID != voter.ID || other.Voters != own.Voters ||
			!n.accepted.has(other.Incarnation) || cmp.Or(other.ClusterID, clusterID) != clusterID {
			return nil
		}
		voters = append(voters, other.Member)
	}
	snapshot, err := n.firstSnapshot(clusterID)
	if err != nil {
		return err
	}
	return n.quorum.Form(n.life, voters, snapshot)
}

// checkQuorumCanMeet spares a cluster in one process the wait for voters that it does not start.
func (n *Node) checkQuorumCanMeet() error {
	node, stored := n.options.Node, n.knownVoters()
	absent := slices.DeleteFunc(slices.Clone(stored), func(voter config.Voter) bool {
		return slices.ContainsFunc(node.Voters, func(listed config.Voter) bool { return listed.ID == voter.ID })
	})
	if node.InOneProcess && len(absent) > 0 && len(stored)-len(absent) <= len(stored)/2 {
		return fmt.Errorf("data folder %q belongs to a cluster that needs node %d as a controller; start at least 3 brokers, or use another folder",
			node.MetadataDir, absent[0].ID)
	}
	return nil
}

// firstSnapshot returns the state of a new cluster, with a random id if given none.
func (n *Node) firstSnapshot(clusterID string) ([]byte, error) {
	if n.options.Founding != nil {
		return n.options.Founding.Snapshot(), nil
	}
	// An id that was not configured was learnt from a log. Starting anew would
	// make every partition in the folders a stray, to be deleted.
	if former := n.options.Folders.ClusterID(); former != "" && n.options.Node.ClusterID == "" {
		return nil, fmt.Errorf("the data folders belong to the cluster %q, but its metadata log is missing from %s; "+
			"restore it, or empty the folders to start a new cluster", former, n.options.Node.MetadataDir)
	}
	users, err := n.initialUsers()
	if err != nil {
		return nil, err
	}
	image, err := users.Apply(1, controller.Bootstrap(cmp.Or(clusterID, randomClusterID())))
	if err != nil {
		return nil, err
	}
	return image.Snapshot(), nil
}

// BlankImage returns what a node's cluster would hold if it were new.
func BlankImage(node *config.Node, clusterID string) (*metadata.Image, error) {
	users, err := imageOfUsers(node.InitialUsers)
	if err != nil {
		return nil, err
	}
	minISR := map[string]string{"min.insync.replicas": strconv.Itoa(node.Broker(nil, nil).Topic(nil).MinInsyncReplicas)}
	return users.Apply(1, append(controller.Bootstrap(clusterID), metadata.BrokerConfigRecord{BrokerID: metadata.ClusterDefault, Configs: minISR}))
}

// randomClusterID avoids a leading dash, which command lines take for a flag.
func randomClusterID() string {
	for {
		var id [16]byte
		rand.Read(id[:])
		if text := idText(id); text[0] != '-' {
			return text
		}
	}
}
