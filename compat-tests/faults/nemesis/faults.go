package nemesis

import (
	"context"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/faults/network"
	"github.com/klamm-broker/klamm/compat-tests/faults/segments"
	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

// A fault strikes a running victim. Its undo must bear that all nodes were restarted meanwhile.
type fault struct {
	name      string
	losesData bool
	inject    func(n *Nemesis, ctx context.Context, victim *broker.Node) (undo func() error, err error)
}

var faults = []fault{
	{name: "kill -9", inject: (*Nemesis).kill},
	{name: "SIGTERM", inject: (*Nemesis).terminate},
	{name: "SIGSTOP", inject: (*Nemesis).freeze},
	{name: "split from both nodes", inject: (*Nemesis).isolate},
	{name: "split from one node", inject: (*Nemesis).bridge},
	{name: "split of replication only", inject: (*Nemesis).splitReplication},
	{name: "split of the quorum only", inject: (*Nemesis).splitQuorum},
	{name: "one-way split", inject: (*Nemesis).splitOneWay},
	{name: "answers to clients held", inject: (*Nemesis).holdAnswers},
	{name: "delay", inject: (*Nemesis).delay},
	{name: "preferred election", inject: (*Nemesis).elect},
	{name: "kill -9 of all", inject: (*Nemesis).killAll},
	{name: "wiped disk", losesData: true, inject: (*Nemesis).wipe},
	{name: "unsynced data lost", losesData: true, inject: (*Nemesis).cutPower},
	{name: "data lost on the last replica in sync", losesData: true, inject: (*Nemesis).loseLastReplica},
	{name: "kill -9 of all, unsynced data lost on one", losesData: true, inject: (*Nemesis).killAllAndCutPower},
}

func (n *Nemesis) kill(ctx context.Context, victim *broker.Node) (func() error, error) {
	n.down[victim.ID] = true
	return func() error { return n.revive(ctx, victim) }, victim.Kill()
}

func (n *Nemesis) terminate(ctx context.Context, victim *broker.Node) (func() error, error) {
	n.down[victim.ID] = true
	stopping, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return func() error { return n.revive(ctx, victim) }, victim.Stop(stopping)
}

func (n *Nemesis) freeze(_ context.Context, victim *broker.Node) (func() error, error) {
	return func() error { return victim.Signal(syscall.SIGCONT) }, victim.Signal(syscall.SIGSTOP)
}

func (n *Nemesis) wipe(ctx context.Context, victim *broker.Node) (func() error, error) {
	undo, err := n.kill(ctx, victim)
	if err != nil {
		return nil, err
	}
	return undo, victim.Wipe(ctx)
}

func (n *Nemesis) cutPower(ctx context.Context, victim *broker.Node) (func() error, error) {
	undo, err := n.kill(ctx, victim)
	if err != nil {
		return nil, err
	}
	lost, err := segments.LoseUnsynced(victim.DataDir, n.luck)
	n.history.Notef("node %d lost %d unsynced bytes", victim.ID, lost)
	return undo, err
}

func (n *Nemesis) killAll(ctx context.Context, victim *broker.Node) (func() error, error) {
	return n.restartAll(ctx, victim, (*Nemesis).kill)
}

func (n *Nemesis) killAllAndCutPower(ctx context.Context, victim *broker.Node) (func() error, error) {
	return n.restartAll(ctx, victim, (*Nemesis).cutPower)
}

// restartAll strikes the victim last and starts it first, which makes it the likeliest to be elected.
func (n *Nemesis) restartAll(ctx context.Context, victim *broker.Node,
	strike func(*Nemesis, context.Context, *broker.Node) (func() error, error),
) (func() error, error) {
	others := n.others(victim)
	for _, id := range others {
		if _, err := n.kill(ctx, n.cluster.Node(id)); err != nil {
			return nil, err
		}
	}
	if _, err := strike(n, ctx, victim); err != nil {
		return nil, err
	}
	for _, id := range slices.Insert(others, 0, victim.ID) {
		if err := n.revive(ctx, n.cluster.Node(id)); err != nil {
			return nil, err
		}
		n.pause(ctx, 0, 700*time.Millisecond)
	}
	return func() error { return nil }, nil
}

// others returns the ids of the other nodes, in random order.
func (n *Nemesis) others(victim *broker.Node) (ids []int32) {
	nodes := n.cluster.Nodes()
	for _, i := range n.plan.Perm(len(nodes)) {
		if nodes[i] != victim {
			ids = append(ids, nodes[i].ID)
		}
	}
	return ids
}

func (n *Nemesis) impair(flows []network.Flow, delay time.Duration) (func() error, error) {
	n.history.Notef("flows (caller, direction, callee; 0 is the clients) %v, delay %v", flows, delay)
	heal := n.network.Delay(flows, delay)
	return func() error { heal(); return nil }, nil
}

// isolate leaves the victim its clients, so that it goes on as a deposed leader.
func (n *Nemesis) isolate(_ context.Context, victim *broker.Node) (func() error, error) {
	return n.impair(network.Between(victim.ID, n.others(victim)...), 0)
}

func (n *Nemesis) bridge(_ context.Context, victim *broker.Node) (func() error, error) {
	return n.impair(network.Between(victim.ID, n.others(victim)[0]), 0)
}

// splitReplication leaves the victim its session, so that it shrinks the in-sync sets that it leads to itself.
func (n *Nemesis) splitReplication(_ context.Context, victim *broker.Node) (func() error, error) {
	return n.impair(network.On(broker.Peer, network.Between(victim.ID, n.others(victim)...)), 0)
}

// splitQuorum leaves the victim replicating by metadata that goes stale.
func (n *Nemesis) splitQuorum(_ context.Context, victim *broker.Node) (func() error, error) {
	return n.impair(network.On(broker.Controller, network.Between(victim.ID, n.others(victim)...)), 0)
}

// loseLastReplica has the victim outlast its followers in the in-sync sets: one falls behind, and then
// the other dies. The victim loses its unsynced data, and is back before the only complete replica.
func (n *Nemesis) loseLastReplica(ctx context.Context, victim *broker.Node) (func() error, error) {
	others := n.others(victim)
	heal := n.network.Hold(network.On(broker.Peer, network.Between(victim.ID, others[0])))
	defer heal()
	n.pause(ctx, 3*LagTime/2, 2*LagTime)
	reviveComplete, err := n.kill(ctx, n.cluster.Node(others[1]))
	if err != nil {
		return nil, err
	}
	n.pause(ctx, 200*time.Millisecond, time.Second)
	reviveVictim, err := n.cutPower(ctx, victim)
	if err == nil {
		err = reviveVictim()
	}
	if err != nil {
		return nil, err
	}
	n.pause(ctx, 500*time.Millisecond, 2*time.Second)
	return func() error { return nil }, reviveComplete()
}

// splitOneWay holds either the bytes or the connections that go one way, to or from one or both others.
func (n *Nemesis) splitOneWay(_ context.Context, victim *broker.Node) (func() error, error) {
	direction := []func(from, to int32) []network.Flow{network.OneWay, network.Calls}[n.plan.IntN(2)]
	outward := n.plan.IntN(2) == 0
	var flows []network.Flow
	for _, other := range n.others(victim)[n.plan.IntN(2):] {
		if outward {
			flows = append(flows, direction(victim.ID, other)...)
		} else {
			flows = append(flows, direction(other, victim.ID)...)
		}
	}
	return n.impair(flows, 0)
}

// holdAnswers makes clients repeat requests that have taken effect.
func (n *Nemesis) holdAnswers(_ context.Context, victim *broker.Node) (func() error, error) {
	return n.impair(network.OneWay(victim.ID, network.Clients), 0)
}

func (n *Nemesis) delay(_ context.Context, victim *broker.Node) (func() error, error) {
	parties := append(n.others(victim), network.Clients)
	return n.impair(network.Between(victim.ID, parties...), n.between(5*time.Millisecond, 600*time.Millisecond))
}

// elect asks the victim for a preferred election of all partitions. Another fault may well make that fail.
func (n *Nemesis) elect(ctx context.Context, victim *broker.Node) (func() error, error) {
	req := kmsg.ElectLeadersRequest{TimeoutMillis: 1000}
	resp, err := req.RequestWith(ctx, n.direct[victim.ID])
	if err != nil {
		n.history.Notef("no election: %v", err)
	} else {
		n.history.Notef("the election ended with code %d, for %d topics", resp.ErrorCode, len(resp.Topics))
	}
	return func() error { return nil }, nil
}
