//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

const (
	// A fault comes after calmTime and a random part of faultJitter, so at any phase of the heartbeats.
	calmTime    = time.Second
	faultJitter = 2 * time.Second
	// afterTime is how long writing goes on once another broker acknowledges, in case it stalls again.
	afterTime  = 2 * time.Second
	healthPoll = 100 * time.Millisecond
)

// A fault is what is done to a partition's leader.
type fault struct {
	row
	freeze     bool // SIGSTOP rather than SIGKILL
	controller bool // the leader is also the active controller
}

func faults() []fault {
	return []fault{
		{row{"Stall, leader frozen", "s", atMostOneIn(2)}, true, false},
		{row{"Stall, leader and controller frozen", "s", atMostOneIn(2)}, true, true},
		{row{"Stall, leader killed", "s", atMostOneIn(4)}, false, false},
		{row{"Stall, leader and controller killed", "s", atMostOneIn(4)}, false, true},
	}
}

func failoverScenario() scenario {
	s := scenario{
		name: "failover",
		method: fmt.Sprintf("Three combined nodes on their default timeouts, replication factor 3, min ISR 2, acks=all. "+
			"A partition's leader gets SIGSTOP or SIGKILL, when it is and is not the active controller. The stall is the longest "+
			"time between two acks, until %v after another broker's first. A raw client writes a record at a time, pauses %v "+
			"after each try, gives a request %v, and after a failure asks another broker for the leader. "+
			"All acknowledged records are read back.", afterTime, writePause, writeTimeout),
		runs: 2,
		run:  runFailover,
	}
	for _, f := range faults() {
		s.rows = append(s.rows, f.row)
	}
	return s
}

func runFailover(ctx context.Context, t *trial) (stalls []float64, err error) {
	if err := t.start(ctx, replicatedCluster()); err != nil {
		return nil, err
	}
	heal := func() error { return nil }
	for i, f := range faults() {
		if err := heal(); err != nil {
			return nil, err
		}
		w := newWriter(t.cluster, fmt.Sprint("failover-", i))
		victim, stall, err := f.inflict(ctx, t, w)
		w.close()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.name, err)
		}
		stalls = append(stalls, stall.Seconds())
		heal = func() error { return f.heal(ctx, t, victim, w.topic) }
	}
	return stalls, nil
}

// inflict leaves its victim dead or frozen.
func (f fault) inflict(ctx context.Context, t *trial, w *writer) (*broker.Node, time.Duration, error) {
	controller, err := activeController(ctx, t)
	if err != nil {
		return nil, 0, err
	}
	victim := t.cluster.Node(controller)
	if !f.controller {
		victim = t.cluster.Node(nextNode(controller))
	}
	if err := createLedBy(ctx, t, victim, w.topic); err != nil {
		return nil, 0, err
	}
	if err := w.writeFor(ctx, calmTime+rand.N(faultJitter)); err != nil {
		return nil, 0, err
	}
	if now, err := activeController(ctx, t); err != nil || now != controller || w.leader != victim.ID {
		return nil, 0, errors.Join(fmt.Errorf("before any fault, control went from node %d to %d, or the partition from %d to %d",
			controller, now, victim.ID, w.leader), err)
	}

	stall, err := w.stallAfter(ctx, func() error {
		if f.freeze {
			return victim.Signal(syscall.SIGSTOP)
		}
		return victim.Kill()
	})
	if err != nil {
		return nil, 0, err
	}
	return victim, stall, checkAcks(ctx, t.cluster.Node(w.leader), w.topic, w.acks)
}

func (f fault) heal(ctx context.Context, t *trial, victim *broker.Node, topic string) error {
	revive := victim.Launch
	if f.freeze {
		revive = func() error { return victim.Signal(syscall.SIGCONT) }
	}
	if err := revive(); err != nil {
		return err
	}
	if err := victim.WaitReady(ctx); err != nil {
		return err
	}
	return awaitInSync(ctx, t, topic)
}

func nextNode(id int32) int32 { return id%replicatedNodes + 1 }

func activeController(ctx context.Context, t *trial) (id int32, err error) {
	client, err := newClient(t.cluster.Node(1))
	if err != nil {
		return 0, err
	}
	defer client.Close()
	request := kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{{
		Topic: "__cluster_metadata", Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1),
	}}}
	err = retry(ctx, healthPoll, func() error {
		response, err := request.RequestWith(ctx, client.SeedBrokers()[0])
		if err != nil {
			return err
		}
		if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
			return err
		}
		quorum := response.Topics[0].Partitions[0]
		id = quorum.LeaderID
		return kerr.ErrorForCode(quorum.ErrorCode)
	})
	return id, err
}

func createLedBy(ctx context.Context, t *trial, leader *broker.Node, topic string) error {
	client := &rawClient{addr: leader.Addr(), timeout: 10 * time.Second}
	defer client.close()
	second := nextNode(leader.ID)
	err := retry(ctx, healthPoll, func() error { return client.createTopic(topic, leader.ID, second, nextNode(second)) })
	if err != nil {
		return err
	}
	return awaitInSync(ctx, t, topic)
}

// awaitInSync waits until each broker in turn sees all replicas of the topic in sync.
func awaitInSync(ctx context.Context, t *trial, topic string) error {
	for _, node := range t.cluster.Nodes() {
		client := &rawClient{addr: node.Addr(), timeout: time.Second}
		err := retry(ctx, healthPoll, func() error {
			partition, err := client.describe(topic)
			if err == nil && len(partition.ISR) < replicatedNodes {
				return fmt.Errorf("%s has only %v in sync for %s", node, partition.ISR, topic)
			}
			return err
		})
		client.close()
		if err != nil {
			return err
		}
	}
	return nil
}
