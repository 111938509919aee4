package cluster

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// awaitEnforced waits until a leader accepts the epoch that it gives in Metadata.
func (t *topic) awaitEnforced(leader int32) {
	t.Helper()
	t.eventually(func() error {
		epoch := t.states(leader)[0].LeaderEpoch
		return differs("a fetch in that epoch", ask(t.client, leader, t.fetchRequest(epoch)).Topics[0].Partitions[0].ErrorCode, 0)
	})
}

func TestListOffsetsGivesTheEpochInWhichAnOffsetWasWritten(t *testing.T) {
	onBoth(t, func(c *client) {
		topic := c.topicOn(nil, []int32{2, 3})
		topic.write(2, 0, "first")
		written := topic.await(2, 0, 2, 2, 3).LeaderEpoch
		c.wantCode("changing the preference", topic.reassign(0, []int32{3, 2}), nil)
		c.wantCode("electing the preferred replica", topic.elect(preferredElection), nil)
		topic.write(3, 0, "second")
		current := topic.await(3, 0, 3, 2, 3).LeaderEpoch

		const latest, earliest, anyTime = -1, -2, 0
		for timestamp, want := range map[int64][2]int64{
			earliest: {0, int64(written)}, anyTime: {0, int64(written)}, latest: {2, int64(current)},
		} {
			got := ask(c, 3, &kmsg.ListOffsetsRequest{Version: 7, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{{
				Topic: topic.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: current, Timestamp: timestamp}},
			}}}).Topics[0].Partitions[0]
			c.wantCode("listing offsets", got.ErrorCode, nil)
			wantEqual(c, "the offset and its epoch", [2]int64{got.Offset, int64(got.LeaderEpoch)}, want)
		}
	})
}

func TestMetadataGivesTheEnforcedEpochDuringAReassignment(t *testing.T) {
	onBoth(t, func(c *client) {
		topic := c.topicOn(nil, []int32{2, 3})
		topic.write(2, 0, "first")
		thaw := c.freeze(4)
		c.wantCode("reassigning", topic.reassign(0, []int32{2, 4}), nil)
		c.eventually(func() error { return differs("the replicas", sorted(topic.states(2)[0].Replicas), []int32{2, 3, 4}) })
		topic.awaitEnforced(2)
		wantEqual(c, "reassignments under way", len(topic.reassignments()), 1)
		thaw()
		topic.awaitReplicas(0, 2, 4)
		topic.awaitEnforced(2)
	})
}
