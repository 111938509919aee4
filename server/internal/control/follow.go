package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/peer"
)

// A poll that outlasts its wait by pollGrace starts a search for another leader.
// The grace doubles while polls time out, so that a large snapshot gets through.
const (
	pollGrace        = time.Second
	longestPollGrace = time.Minute
)

// followLeaders keeps a broker-only node's image current.
func (n *Node) followLeaders() {
	grace := pollGrace
	for n.findLeader() {
		status := n.status.get()
		client := peer.NewClient(status.Leader.Addr, n.options.Dial, n.clientID)
		err := n.poll(client, grace)
		for ; err == nil; err = n.poll(client, grace) {
			grace = pollGrace
		}
		client.Close()
		if errors.Is(err, context.DeadlineExceeded) {
			grace = min(2*grace, longestPollGrace)
		}
		n.options.Logger.Debug("lost the active controller", "reason", err)
		status = n.status.get()
		status.Leader = peer.Member{}
		n.setStatus(status)
		sleep(n.life, firstPause)
	}
}

// findLeader reports false if the node stops first.
func (n *Node) findLeader() bool {
	s := n.newSearch()
	for g := range n.greetings(n.life) {
		if err := s.weigh(g); err != nil {
			n.fail(err)
			break
		}
		if g.err == nil && g.hello.Leading {
			n.joinedID.Store(&g.hello.From.ClusterID)
			status := n.status.get()
			status.Founder, status.Members, status.Leader = g.hello.From.Founder, g.hello.Members, g.hello.From.Member
			status.Leader.Addr = g.addr
			n.setStatus(status)
			return true
		}
	}
	return false
}

func (n *Node) poll(client *peer.Client, grace time.Duration) error {
	ctx, cancel := context.WithTimeout(n.life, pollWait+grace)
	defer cancel()
	answer, err := client.Call(ctx, &peer.FollowRequest{From: n.identity(), After: n.Image().Index()})
	if err != nil {
		return err
	}
	resp := answer.(*peer.FollowResponse)
	if err := resp.Err(); err != nil {
		if errors.Is(err, kerr.OffsetOutOfRange) {
			n.fail(err) // later entries would belong to another history
		}
		return err
	}
	if status := n.status.get(); !slices.Equal(status.Members, resp.Members) {
		status.Members = resp.Members
		n.setStatus(status)
	}
	if err := n.applyPolled(resp); err != nil {
		n.fail(fmt.Errorf("cannot apply the metadata after entry %d: %w", n.Image().Index(), err))
		return err
	}
	return nil
}

func (n *Node) applyPolled(resp *peer.FollowResponse) error {
	if resp.SnapshotIndex != 0 {
		return n.metadata.Restore(resp.SnapshotIndex, resp.Snapshot)
	}
	for _, data := range resp.Entries {
		if err := n.metadata.Apply(n.Image().Index()+1, data); err != nil {
			return err
		}
	}
	return nil
}
