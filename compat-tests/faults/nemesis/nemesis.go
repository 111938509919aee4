// Package nemesis injects faults into a cluster of three combined nodes.
//
// Faults overlap, and the next may come before the cluster has recovered. The exception
// is loss of data: with min.insync.replicas=2 a cluster survives that on one node, so
// another loses nothing until the first is back in every in-sync set and in the quorum.
package nemesis

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/faults/history"
	"github.com/klamm-broker/klamm/compat-tests/faults/network"
	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

const (
	// LagTime is the replica.lag.time.max.ms that the cluster must have.
	LagTime = 2 * time.Second
	// patience bounds a node's stop, and the cluster's recovery while no fault lasts.
	patience = time.Minute
)

// Nemesis is for one goroutine.
type Nemesis struct {
	cluster *broker.Cluster
	network *network.Network
	history *history.History
	direct  map[int32]*kgo.Broker

	// plan makes the choices that follow from the seed alone; luck makes those that depend on the run.
	plan, luck *rand.Rand
	deck       []fault
	down       map[int32]bool // by the nemesis's doing
	lostData   bool           // since all replicas were last seen in sync
	counts     map[string]int
}

// New returns a nemesis whose faults, victims and pauses follow from seed. It asks nodes through direct.
func New(c *broker.Cluster, n *network.Network, h *history.History, direct map[int32]*kgo.Broker, seed uint64) *Nemesis {
	return &Nemesis{
		cluster: c, network: n, history: h, direct: direct,
		plan: rand.New(rand.NewPCG(seed, 1)), luck: rand.New(rand.NewPCG(seed, 2)),
		down: map[int32]bool{}, counts: map[string]int{},
	}
}

// Counts returns a line for each kind of fault, with how often it ran.
func (n *Nemesis) Counts() (lines []string) {
	for _, f := range faults {
		lines = append(lines, fmt.Sprintf("%d %s", n.counts[f.name], f.name))
	}
	return lines
}

// Mix runs episodes of one or two faults until ctx ends, and leaves none in force.
func (n *Nemesis) Mix(ctx context.Context) error {
	for ctx.Err() == nil {
		if err := n.episode(ctx); err != nil {
			return err
		}
		n.pause(ctx, 200*time.Millisecond, 2*time.Second)
	}
	return nil
}

// next shows the coming fault. They are dealt from a shuffled deck, so that none repeats before all have run.
func (n *Nemesis) next() fault {
	if len(n.deck) == 0 {
		n.deck = slices.Clone(faults)
		n.plan.Shuffle(len(n.deck), func(i, j int) { n.deck[i], n.deck[j] = n.deck[j], n.deck[i] })
	}
	return n.deck[0]
}

func (n *Nemesis) deal() fault {
	f := n.next()
	n.deck = n.deck[1:]
	return f
}

func (n *Nemesis) episode(ctx context.Context) error {
	// A fault, once begun, is carried through when the run ends; only pauses are cut short.
	steady := context.WithoutCancel(ctx)
	hand := []fault{n.deal()}
	if n.plan.IntN(2) == 0 && (!hand[0].losesData || !n.next().losesData) {
		hand = append(hand, n.deal())
	}
	if n.lostData && slices.ContainsFunc(hand, func(f fault) bool { return f.losesData }) {
		if err := n.AwaitHealth(steady); err != nil {
			return err
		}
	}
	nodes := n.cluster.Nodes()
	n.plan.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	var undos []func() error
	for i, f := range hand {
		undo, err := n.inject(steady, f, nodes[i])
		if err != nil {
			return err
		}
		undos = append(undos, undo)
		// From too short to be noticed to longer than every timeout of the cluster.
		n.pause(ctx, 100*time.Millisecond, 6*time.Second/time.Duration(len(hand)))
	}
	n.plan.Shuffle(len(undos), func(i, j int) { undos[i], undos[j] = undos[j], undos[i] })
	for _, undo := range undos {
		if err := undo(); err != nil {
			return err
		}
		n.pause(ctx, 0, 500*time.Millisecond)
	}
	return n.checkAlive()
}

func (n *Nemesis) inject(ctx context.Context, f fault, victim *broker.Node) (undo func() error, err error) {
	n.history.Notef("FAULT %s: node %d", f.name, victim.ID)
	n.counts[f.name]++
	n.lostData = n.lostData || f.losesData
	end, err := f.inject(n, ctx, victim)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.name, err)
	}
	return func() error {
		n.history.Notef("END of %s: node %d", f.name, victim.ID)
		return end()
	}, nil
}

func (n *Nemesis) between(least, most time.Duration) time.Duration {
	return least + time.Duration(n.plan.Int64N(int64(most-least)))
}

func (n *Nemesis) pause(ctx context.Context, least, most time.Duration) {
	sleep(ctx, n.between(least, most))
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// checkAlive fails if a node has exited by itself.
func (n *Nemesis) checkAlive() error {
	for _, node := range n.cluster.Nodes() {
		if !n.down[node.ID] && !node.Running() {
			return errors.Join(fmt.Errorf("%s exited by itself", node), node.Kill())
		}
	}
	return nil
}

// await returns once condition does, unless a node exits or patience runs out.
func (n *Nemesis) await(ctx context.Context, condition func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := condition(ctx)
		if err == nil {
			return nil
		}
		if err := n.checkAlive(); err != nil {
			return err
		}
		if !sleep(ctx, 20*time.Millisecond) {
			n.history.Violatef(history.Live, "after %v, %v", patience, err)
			return err
		}
	}
}

// AwaitHealth waits until every node sees every replica in sync. A node serves only once it votes.
func (n *Nemesis) AwaitHealth(ctx context.Context) error {
	err := n.await(ctx, func(ctx context.Context) error {
		for id, node := range n.direct {
			resp, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, node)
			if err != nil {
				return fmt.Errorf("node %d does not answer: %w", id, err)
			}
			for _, topic := range resp.Topics {
				for _, p := range topic.Partitions {
					if p.Leader < 0 || len(p.ISR) < len(p.Replicas) {
						return fmt.Errorf("node %d sees %s-%d with leader %d and only %v in sync", id, *topic.Topic, p.Partition, p.Leader, p.ISR)
					}
				}
			}
		}
		return nil
	})
	if err == nil {
		n.lostData = false
		n.history.Notef("all replicas are in sync")
	}
	return err
}

// revive launches a node that is down. It waits for the node to take its ports, after which
// it handles signals, but not for it to serve: another fault may keep it from that.
func (n *Nemesis) revive(ctx context.Context, node *broker.Node) error {
	if !n.down[node.ID] {
		return nil
	}
	if err := node.Launch(); err != nil {
		return err
	}
	n.down[node.ID] = false
	return n.await(ctx, func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", node.Bound(broker.Controller))
		if err != nil {
			return err
		}
		return conn.Close()
	})
}
