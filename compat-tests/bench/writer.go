//go:build linux

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

const (
	writeTimeout = 200 * time.Millisecond
	writePause   = 5 * time.Millisecond
)

// A writer keeps one partition of a cluster busy, a record at a time, and follows its leader.
type writer struct {
	topic   string
	brokers map[int32]*rawClient
	leader  int32 // as far as it knows
	advisor int32 // the broker last asked for the leader

	acks    []ack
	lastAck time.Time
	longest time.Duration // between two acks
}

func newWriter(cluster *broker.Cluster, topic string) *writer {
	w := &writer{topic: topic, brokers: map[int32]*rawClient{}, leader: 1}
	for _, node := range cluster.Nodes() {
		w.brokers[node.ID] = &rawClient{addr: node.Addr(), timeout: writeTimeout}
	}
	return w
}

func (w *writer) close() {
	for _, client := range w.brokers {
		client.close()
	}
}

// write returns once one more record is acknowledged.
func (w *writer) write(ctx context.Context) error {
	value := fmt.Sprint("record ", len(w.acks))
	return retry(ctx, writePause, func() error {
		offset, err := w.brokers[w.leader].produce(w.topic, value)
		if err != nil {
			w.findLeader()
			return err
		}
		w.acks = append(w.acks, ack{offset, value})
		w.longest, w.lastAck = max(w.longest, time.Since(w.lastAck)), time.Now()
		return nil
	})
}

// findLeader asks the next broker in turn, but not the one that has just failed.
func (w *writer) findLeader() {
	if w.advisor = nextNode(w.advisor); w.advisor == w.leader {
		w.advisor = nextNode(w.advisor)
	}
	if partition, err := w.brokers[w.advisor].describe(w.topic); err == nil {
		w.leader = partition.Leader
	}
}

func (w *writer) writeWhile(ctx context.Context, more func() bool) error {
	for more() {
		if err := sleep(ctx, writePause); err != nil {
			return err
		}
		if err := w.write(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) writeFor(ctx context.Context, d time.Duration) error {
	began := time.Now()
	return w.writeWhile(ctx, func() bool { return time.Since(began) < d })
}

// stallAfter strikes the leader just after an ack, and returns the longest time between acks that follows.
func (w *writer) stallAfter(ctx context.Context, strike func() error) (time.Duration, error) {
	if err := w.write(ctx); err != nil {
		return 0, err
	}
	victim := w.leader
	w.longest = 0
	if err := strike(); err != nil {
		return 0, err
	}
	// A signal takes a moment to land, so the victim may acknowledge once more.
	if err := w.writeWhile(ctx, func() bool { return w.leader == victim }); err != nil {
		return 0, err
	}
	err := w.writeFor(ctx, afterTime)
	return w.longest, err
}
