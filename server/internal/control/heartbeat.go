package control

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// keepMembership sends the broker's heartbeats, from its registration until it
// has left or the node stops.
func (n *Node) keepMembership() {
	var m *Membership
	select {
	case m = <-n.memberships:
	case <-n.life.Done():
		return
	}
	_, routeLasts := n.route.watch()
	for hurry := firstPause; m.awaitTurn(routeLasts, hurry); {
		_, routeLasts = n.route.watch()
		settled, err := m.beat()
		if errors.Is(err, errLeft) {
			return
		} else if err != nil {
			n.fail(err)
			return
		}
		if hurry = min(2*hurry, n.static.BrokerHeartbeatInterval); settled {
			hurry = firstPause
		}
	}
}

// awaitTurn waits until a heartbeat is due, which is soon while the broker's
// state should change. It reports false if the node stops.
func (m *Membership) awaitTurn(routeLasts context.Context, hurry time.Duration) bool {
	n := m.node
	began := time.Now()
	for {
		s, imageLasts := n.metadata.state.watch()
		var due <-chan time.Time
		switch unfenced := m.isUnfenced(s.image); {
		case m.leaving.Load() || m.awaited.Load() && !unfenced:
			due = time.After(time.Until(began.Add(hurry)))
		case unfenced && n.quorum != nil && n.self.Addr == "" && len(s.image.Brokers()) == 1:
			// A lone broker's session never ends, and no other can reach this node.
		default:
			due = time.After(time.Until(began.Add(n.static.BrokerHeartbeatInterval)))
		}
		select {
		case <-imageLasts.Done():
			continue
		case <-due:
		case <-m.wake:
		case <-routeLasts.Done():
		case <-n.life.Done():
		}
		return n.life.Err() == nil
	}
}

var errLeft = errors.New("the broker has left")

// beat sends one heartbeat, and reports whether the broker is unfenced and stays.
// An error ends the membership.
func (m *Membership) beat() (settled bool, err error) {
	n := m.node
	req := kmsg.NewPtrBrokerHeartbeatRequest()
	req.Version = req.MaxVersion()
	req.BrokerID, req.BrokerEpoch = n.self.NodeID, m.epoch
	req.CurrentMetadataOffset, req.WantShutdown = int64(m.applied()), m.leaving.Load()

	// The timeout leaves room for another try, on a new connection, in one session.
	ctx, cancel := context.WithTimeout(n.life, n.static.BrokerSessionTimeout/2)
	defer cancel()
	a, unanswered := n.ask(ctx, req)
	if unanswered != nil {
		n.options.Logger.Debug("a heartbeat went unanswered", "reason", unanswered)
		signal(m.wake)
		sleep(n.life, firstPause)
		return false, nil
	}
	signal(m.answered)
	resp := a.response.(*kmsg.BrokerHeartbeatResponse)
	switch err := kerr.ErrorForCode(resp.ErrorCode); {
	case errors.Is(err, kerr.StaleBrokerEpoch), errors.Is(err, kerr.BrokerIDNotRegistered):
		return false, m.explainLoss(ctx, a.index)
	case resp.ShouldShutdown && req.WantShutdown:
		m.leftAt = a.index
		close(m.left)
		return false, errLeft
	default:
		return err == nil && !resp.IsFenced && !req.WantShutdown, nil
	}
}

func (m *Membership) explainLoss(ctx context.Context, index uint64) error {
	id := m.node.self.NodeID
	s, err := m.node.metadata.state.await(ctx, func(s state) bool { return s.image.Index() >= index })
	switch {
	case err != nil:
		return fmt.Errorf("broker %d was unregistered, or superseded by another process with its node id", id)
	case s.image.Broker(id) == nil:
		return fmt.Errorf("broker %d was unregistered from the cluster", id)
	default:
		return fmt.Errorf("broker %d was superseded: its node id is in use by another process", id)
	}
}
