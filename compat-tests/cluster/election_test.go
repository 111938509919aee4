package cluster

import (
	"errors"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// requestOverhead is how long a consumer waits for a frozen broker.
const requestOverhead = time.Second

func hostPort(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }

func TestErrorsNameTheLeaderThatAPreferredElectionChose(t *testing.T) {
	onBoth(t, func(c *client) {
		topic := c.topicOn(nil, []int32{2, 3})
		topic.write(2, 0, "first")
		before := topic.await(2, 0, 2, 2, 3)
		c.wantCode("electing the leader again", topic.elect(preferredElection), kerr.ElectionNotNeeded)
		c.wantCode("changing the preference", topic.reassign(0, []int32{3, 2}), nil)
		c.wantCode("electing the preferred replica", topic.elect(preferredElection), nil)
		epoch := topic.await(2, 0, 3, 2, 3).LeaderEpoch
		wantEqual(c, "the new leader epoch", epoch, before.LeaderEpoch+1)
		endpoints := []string{"3 " + c.cluster.Node(3).Addr() + " " + rackOf(3)}

		c.eventually(func() error { // Kafka's metadata runs ahead of its replicas.
			return differs("a fetch in the old epoch", ask(c, 2, topic.fetchRequest(before.LeaderEpoch)).Topics[0].Partitions[0].ErrorCode, kerr.FencedLeaderEpoch.Code)
		})
		fetch := ask(c, 2, topic.fetchRequest(before.LeaderEpoch))
		hint := fetch.Topics[0].Partitions[0].CurrentLeader
		wantEqual(c, "the leader and epoch in a fetch's answer", []int32{hint.LeaderID, hint.LeaderEpoch}, []int32{3, epoch})
		var got []string
		for _, b := range fetch.Brokers {
			got = append(got, strconv.Itoa(int(b.NodeID))+" "+hostPort(b.Host, b.Port)+" "+*b.Rack)
		}
		wantEqual(c, "the endpoints in a fetch's answer", got, endpoints)

		topic.await(4, 0, 3, 2, 3)
		for _, id := range []int32{2, 4} { // the former leader, and a broker with no replica
			resp := ask(c, id, topic.produceRequest(0, allReplicas, "refused"))
			c.wantCode("producing elsewhere", produced(resp).ErrorCode, kerr.NotLeaderForPartition)
			hint := produced(resp).CurrentLeader
			wantEqual(c, "the leader and epoch in a produce's answer", []int32{hint.LeaderID, hint.LeaderEpoch}, []int32{3, epoch})
			got = nil
			for _, b := range resp.Brokers {
				got = append(got, strconv.Itoa(int(b.NodeID))+" "+hostPort(b.Host, b.Port)+" "+*b.Rack)
			}
			wantEqual(c, "the endpoints in a produce's answer", got, endpoints)
		}
		topic.write(3, 0, "second")
		topic.awaitValues(2, "first", "second")
	})
}

func TestLeaderlessPartition(t *testing.T) {
	onBoth(t, func(c *client) {
		topic := c.topicOn(nil, []int32{2})
		topic.write(2, 0, "kept")
		before := topic.await(1, 0, 2, 2)
		thaw := c.freeze(2)
		state := topic.await(1, 0, -1)
		c.wantCode("its metadata", state.ErrorCode, kerr.LeaderNotAvailable)
		wantEqual(c, "its leader epoch", state.LeaderEpoch, before.LeaderEpoch+1)
		wantEqual(c, "its replicas", state.Replicas, []int32{2})
		wantEqual(c, "its offline replicas", state.OfflineReplicas, []int32{2})
		wantEqual(c, "the live brokers", liveBrokers(c.metadata(1)), []int32{1, 3, 4})
		c.wantCode("a preferred election", topic.elect(preferredElection), kerr.PreferredLeaderNotAvailable)
		c.wantCode("an unclean election", topic.elect(uncleanElection), kerr.EligibleLeadersNotAvailable)

		thaw()
		wantEqual(c, "its leader epoch on return", topic.await(1, 0, 2, 2).LeaderEpoch, before.LeaderEpoch+2)
		topic.awaitValues(2, "kept")
	})
}

// consume returns the next n values, and what the consumer said of data loss before them.
func (c *client) consume(consumer *kgo.Client, n int) (values []string, loss *kgo.ErrDataLoss) {
	c.Helper()
	for ctx := c.patient(); len(values) < n; {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); !errors.As(err, &loss) {
			c.must(err)
		}
		for r := range fetches.RecordsAll() {
			values = append(values, string(r.Value))
		}
	}
	return values, loss
}

func TestUncleanElectionIsNoticedByAConsumer(t *testing.T) {
	onBoth(t, func(c *client) {
		manual := c.topicOn(nil, []int32{2, 3})
		automatic := c.topicOn(map[string]string{"unclean.leader.election.enable": "true"}, []int32{2, 3})
		topics := []*topic{manual, automatic}
		for _, topic := range topics {
			topic.write(2, 0, "a", "b")
		}
		thawFollower := c.freeze(3)
		for _, topic := range topics {
			topic.await(2, 0, 2, 2)
			topic.write(2, 0, "lost-1", "lost-2")
		}
		consumer := c.connect(kgo.ConsumeTopics(manual.name), kgo.RequestTimeoutOverhead(requestOverhead), kgo.MetadataMaxAge(requestOverhead))
		values, _ := c.consume(consumer, 4)
		wantEqual(c, "the values before the election", values, []string{"a", "b", "lost-1", "lost-2"})

		thawLeader := c.freeze(2)
		manual.await(1, 0, -1)
		thawFollower()
		automatic.await(1, 0, 3, 3)
		manual.await(1, 0, -1)
		c.wantCode("an unclean election", manual.elect(uncleanElection), nil)
		for _, topic := range topics {
			topic.write(3, 0, "c", "d", "e") // past the consumer's position, which is thus in range
		}
		values, loss := c.consume(consumer, 3)
		wantEqual(c, "the values after the election", values, []string{"c", "d", "e"})
		if loss == nil || loss.ConsumedTo != 4 || loss.ResetTo != 2 {
			c.Errorf("the consumer reported %v, want a truncation from offset 4 to 2", loss)
		}

		thawLeader()
		for _, topic := range topics {
			topic.await(1, 0, 3, 2, 3)
			topic.awaitValues(2, "a", "b", "c", "d", "e")
		}
	})
}
