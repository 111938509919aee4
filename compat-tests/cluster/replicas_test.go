package cluster

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

func TestTooFewReplicasInSync(t *testing.T) {
	onBoth(t, func(c *client) {
		topic := c.topicOn(map[string]string{"min.insync.replicas": "2"}, []int32{1, 2})
		topic.write(1, 0, "committed")
		thaw := c.freeze(2)
		req := topic.produceRequest(0, allReplicas, "appended")
		want := kerr.NotEnoughReplicasAfterAppend
		if c.cluster.Kind == broker.Kafka {
			// Its high watermark stands still, as Klamm's does, but it leaves the produce to wait out its time.
			req.TimeoutMillis, want = sessionMillis+3000, kerr.RequestTimedOut
		}
		c.wantCode("a produce that waits while the ISR shrinks", produced(ask(c, 1, req)).ErrorCode, want)
		topic.await(1, 0, 1, 1)
		c.awaitApplied(1)
		c.wantCode("a produce after that", produced(ask(c, 1, topic.produceRequest(0, allReplicas, "refused"))).ErrorCode, kerr.NotEnoughReplicas)
		c.wantCode("a produce with acks=1", produced(ask(c, 1, topic.produceRequest(0, leaderOnly, "unreplicated"))).ErrorCode, nil)
		wantEqual(c, "the high watermark", ask(c, 1, topic.fetchRequest(-1)).Topics[0].Partitions[0].HighWatermark, 1)

		thaw()
		topic.await(1, 0, 1, 1, 2)
		topic.awaitValues(2, "committed", "appended", "unreplicated")
	})
}

func TestPlacementIsEvenAndSpansRacks(t *testing.T) {
	onBoth(t, func(c *client) {
		const partitions = 12
		for _, factor := range []int16{2, 3} {
			leaders := map[int32]int{}
			for _, p := range c.placedTopic(partitions, factor, nil).states(1) {
				var racks []string
				for _, id := range p.Replicas {
					racks = append(racks, rackOf(id))
				}
				slices.Sort(racks)
				wantEqual(c, fmt.Sprint("the number of racks of ", p.Replicas), len(slices.Compact(racks)), int(factor))
				leaders[p.Leader]++
			}
			if c.cluster.Kind == broker.Klamm { // Kafka's spread over unequal racks is uneven, and varies.
				wantEqual(c, "the partitions that each broker leads", leaders, map[int32]int{1: 3, 2: 3, 3: 3, 4: 3})
			}
		}
	})
}

// source is a hook that remembers which broker last gave records.
type source struct{ atomic.Int32 }

func (s *source) OnFetchBatchRead(from kgo.BrokerMetadata, _ string, _ int32, _ kgo.FetchBatchMetrics) {
	s.Store(from.NodeID)
}

func TestConsumerReadsFromAFollowerInItsRack(t *testing.T) {
	onBoth(t, func(c *client) {
		topic := c.topicOn(nil, []int32{2, 3})
		topic.write(2, 0, "first")
		for rack, want := range map[string]int32{rackOf(3): 3, rackOf(2): -1, rackOf(4): -1, "": -1} {
			req := topic.fetchRequest(-1)
			req.Rack = rack
			answer := ask(c, 2, req).Topics[0].Partitions[0]
			wantEqual(c, "the replica for rack "+rack, answer.PreferredReadReplica, want)
			wantEqual(c, "whether the leader gave records to rack "+rack, len(answer.RecordBatches) > 0, want == -1)
		}

		incremental := topic.fetchRequest(-1)
		incremental.Rack, incremental.SessionEpoch = rackOf(3), 0
		incremental.SessionID = ask(c, 2, incremental).SessionID
		incremental.SessionEpoch, incremental.Topics = 1, nil
		unchanged := ask(c, 2, incremental)
		wantEqual(c, "topics in an incremental answer", len(unchanged.Topics), 1)
		wantEqual(c, "the replica in an incremental answer", unchanged.Topics[0].Partitions[0].PreferredReadReplica, 3)

		var from source
		consumer := c.connect(kgo.ConsumeTopics(topic.name), kgo.Rack(rackOf(3)), kgo.WithHooks(&from))
		for _, next := range []string{"second", ""} {
			values, _ := c.consume(consumer, 1)
			wantEqual(c, "the broker that gave "+values[0], from.Load(), 3)
			if next != "" {
				topic.write(2, 0, next)
			}
		}

		old := topic.fetchRequest(-1)
		old.Version, old.Topics[0].Topic = 10, topic.name
		c.wantCode("fetching from a follower before v11", ask(c, 3, old).Topics[0].Partitions[0].ErrorCode, kerr.NotLeaderForPartition)
	})
}
