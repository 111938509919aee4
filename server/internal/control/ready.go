package control

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/quorum"
)

// Ready returns once the cluster has accepted this node, its folders carry the
// cluster's id, and Image holds all that was committed before Start. A broker
// gives up after initial.broker.registration.timeout.ms.
func (n *Node) Ready(ctx context.Context) error {
	ctx, cancel := n.whileStarting(ctx)
	defer cancel()
	_, err := n.established.await(ctx, func(established bool) bool { return established })
	return err
}

func (n *Node) whileStarting(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := within(ctx, n.life)
	if !n.options.Node.IsBroker || n.options.Patient {
		return ctx, cancel
	}
	timeout := n.static.InitialBrokerRegistrationTimeout
	ctx, cancelTimer := context.WithDeadlineCause(ctx, n.started.Add(timeout), fmt.Errorf(
		"no active controller accepted this broker within %v (initial.broker.registration.timeout.ms); a new cluster needs all its voters, and an older one a majority", timeout))
	return ctx, func() {
		cancelTimer()
		cancel()
	}
}

func (n *Node) establish() {
	if err := n.catchUp(n.life); err != nil {
		n.fail(err)
		return
	}
	n.warnOfMissingUsers()
	n.established.set(true)
	sameID := func(a, b config.Voter) bool { return a.ID == b.ID }
	if listed, actual := sortedVoters(n.options.Node.Voters), n.knownVoters(); len(listed) > 0 && !slices.EqualFunc(listed, actual, sameID) {
		n.options.Logger.Warn("the quorum's voters are not those in controller.quorum.voters; only adding and removing voters changes them", "voters", actual)
	}
}

func (n *Node) catchUp(ctx context.Context) error {
	if n.route.get().local {
		if err := n.checkSeeds(ctx); err != nil {
			return err
		}
	}
	// Any answer comes from a confirmed leader, and with its image.
	if _, err := n.Do(ctx, kmsg.NewPtrDescribeQuorumRequest()); err != nil {
		return err
	}
	// A controller that would replace a voter may yet turn out to be its double.
	if _, err := n.status.await(ctx, func(s quorum.Status) bool {
		voter, found := voterOf(s.Members, n.self.NodeID)
		return n.quorum == nil || !found || voter.ID == n.self.ID
	}); err != nil {
		return err
	}
	return n.options.Folders.SetClusterID(n.Image().ClusterID())
}
