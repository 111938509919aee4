package control

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
)

// Leave asks the controller to move this broker's leaderships, and returns when
// Image shows that it has. It gives up when most voters have stopped, or when no
// controller has answered for a session timeout; the broker may then stop too.
func (m *Membership) Leave(ctx context.Context) error {
	n := m.node
	if !n.static.ControlledShutdownEnable {
		return nil
	}
	ctx, release := within(ctx, n.life)
	defer release()
	var counting sync.WaitGroup
	defer counting.Wait()
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	counting.Go(func() {
		for sleep(ctx, longestPause) {
			if n.mostVotersStopped(ctx) {
				giveUp(errors.New("most controllers have stopped"))
			}
		}
	})

	patience := n.static.BrokerSessionTimeout
	silence := time.AfterFunc(patience, func() { giveUp(errors.New("no active controller answered")) })
	defer silence.Stop()
	m.leaving.Store(true)
	signal(m.wake)
	for {
		select {
		case <-m.answered:
			silence.Reset(patience)
		case <-m.left:
			_, err := n.awaitImage(ctx, func(im *metadata.Image) bool { return im.Index() >= m.leftAt })
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// mostVotersStopped reports whether so many voters' ports refuse this node that
// the rest are no quorum.
func (n *Node) mostVotersStopped(ctx context.Context) bool {
	voters := n.knownVoters()
	running := len(voters)
	for _, voter := range voters {
		if voter.ID == n.self.NodeID {
			continue
		}
		if _, err := n.probe(ctx, voter.Addr); peer.IsRefusal(err) {
			running--
		}
	}
	return running <= len(voters)/2
}
