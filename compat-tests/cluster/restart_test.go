package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

// fencing is what the controller logs of a broker that has died or fallen silent.
const fencing = "fenced a broker"

func (c *client) logged(message string) bool {
	c.Helper()
	return slices.ContainsFunc(c.cluster.Nodes(), func(node *broker.Node) bool {
		output, err := os.ReadFile(node.LogFile)
		c.must(err)
		return strings.Contains(string(output), message)
	})
}

func TestRollingRestartFailsNoProduceAndLeadersReturn(t *testing.T) {
	onKlamm(t, threeNodes(map[string]string{"leader.imbalance.check.interval.seconds": "1"}), func(c *client) {
		topic := c.placedTopic(6, 3, map[string]string{"min.insync.replicas": "2"})
		load := topic.startLoad()
		for _, node := range c.cluster.Nodes() {
			c.must(node.Stop(c.patient()))
			c.eventually(func() error {
				for _, p := range topic.states(node.ID%3 + 1) {
					if p.Leader == node.ID || p.Leader == -1 {
						return fmt.Errorf("%s has left, but partition %d has the leader %d", node, p.Partition, p.Leader)
					}
				}
				return nil
			})
			wantEqual(c, "whether a broker left without handing over", c.logged(fencing), false)
			load.awaitProgress()
			c.must(node.Start(c.patient()))
			c.awaitHealth(1, 2, 3)
		}
		for _, p := range topic.states(1) {
			topic.await(1, p.Partition, p.Replicas[0], 1, 2, 3)
		}
		load.finish()

		c.must(c.cluster.Node(3).Kill())
		c.eventually(func() error { return differs("whether a killed broker was fenced", c.logged(fencing), true) })
	})
}

func TestOverloadHoldsNoElectionAndFencesNobody(t *testing.T) {
	const (
		producers  = 6
		partitions = 12
		duration   = 15 * time.Second
	)
	settings := klammsOwnSession()
	settings["log.retention.check.interval.ms"] = "500"
	onKlamm(t, threeNodes(settings), func(c *client) {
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
