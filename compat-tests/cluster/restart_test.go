package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestRollingRestartFailsNoProduceAndLeadersReturn(t *testing.T) {
	onKlamm(t, threeNodes(map[string]string{"leader.imbalance.check.interval.seconds": "1"}), func(c *client) {
		topic := c.placedTopic(6, 3, map[string]string{"min.insync.replicas": "2"})
		load := topic.startLoad()
		for _, node := range c.cluster.Nodes() {
			c.must(node.Stop(c.patient()))
			for _, p := range topic.states(node.ID%3 + 1) {
				if p.Leader == node.ID || p.Leader == -1 {
					c.Errorf("%s has left, but partition %d has the leader %d", node, p.Partition, p.Leader)
				}
			}
			load.awaitProgress()
			c.must(node.Start(c.patient()))
			c.awaitHealth(1, 2, 3)
		}
		for _, p := range topic.states(1) {
			topic.await(1, p.Partition, p.Replicas[0], 1, 2, 3)
		}
		load.finish()
	})
}

func TestOverloadHoldsNoElectionAndFencesNobody(t *testing.T) {
	const (
		producers  = 6
		partitions = 12
		duration   = 15 * time.Second
	)
	onKlamm(t, threeNodes(map[string]string{"log.retention.check.interval.ms": "500"}), func(c *client) {
		// Retention bounds what the test puts on disk.
		topic := c.placedTopic(partitions, 3, map[string]string{"min.insync.replicas": "2", "segment.bytes": "16777216", "retention.bytes": "16777216"})
		quorum, states := c.quorum(), topic.states(1)

		ctx, cancel := context.WithTimeout(c.Context(), duration)
		defer cancel()
		var running sync.WaitGroup
		var acknowledged atomic.Int64
		for i := range producers {
			producer, value := c.connect(kgo.MaxBufferedBytes(16<<20)), make([]byte, 100<<i)
			running.Go(func() {
				for n := int32(0); ctx.Err() == nil; n++ {
					producer.Produce(c.Context(), &kgo.Record{Topic: topic.name, Partition: n % partitions, Value: value}, func(r *kgo.Record, err error) {
						if err == nil {
							acknowledged.Add(int64(len(r.Value)))
						} else {
							c.Error(err)
							cancel()
						}
					})
				}
				if err := producer.Flush(c.patient()); err != nil {
					c.Error(err)
				}
			})
		}
		running.Wait()
		c.Logf("%d MiB acknowledged", acknowledged.Load()>>20)

		wantEqual(c, "the quorum's epoch", c.quorum().LeaderEpoch, quorum.LeaderEpoch)
		// Every broker leads something, so that fencing any would raise an epoch.
		var errs []error
		for i, p := range topic.states(1) {
			errs = append(errs, differs(fmt.Sprint("the leader epoch of partition ", i), p.LeaderEpoch, states[i].LeaderEpoch),
				differs(fmt.Sprint("the ISR of partition ", i), p.ISR, states[i].ISR))
		}
		c.must(errors.Join(errs...))
	})
}
