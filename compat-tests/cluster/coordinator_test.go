package cluster

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

// awaitCoordinator returns the coordinator of a group, once that is not the given node.
func (c *client) awaitCoordinator(group string, not int32) (id int32) {
	c.Helper()
	c.eventually(func() error {
		resp := ask(c, c.home, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: group})
		if id = resp.NodeID; id == not {
			return fmt.Errorf("node %d still coordinates", id)
		}
		return kerr.ErrorForCode(resp.ErrorCode)
	})
	return id
}

// whenLoaded repeats a request until the node has taken the group up, and returns the code of that answer.
func (c *client) whenLoaded(attempt func() (code int16)) (code int16) {
	c.Helper()
	c.eventually(func() error {
		switch code = attempt(); code {
		case kerr.NotCoordinator.Code, kerr.CoordinatorNotAvailable.Code, kerr.CoordinatorLoadInProgress.Code:
			return kerr.ErrorForCode(code)
		}
		return nil
	})
	return code
}

func TestCoordinatorFailoverKeepsOffsetsAndMembers(t *testing.T) {
	onBoth(t, func(c *client) {
		topic := c.topicOn(nil, []int32{1})
		group, first := "", c.home
		for i := 0; first == c.home; i++ {
			group = fmt.Sprint(topic.name, "-", i)
			first = c.awaitCoordinator(group, -1)
		}
		var joined *kmsg.JoinGroupResponse
		c.wantCode("joining", c.whenLoaded(func() int16 {
			joined = ask(c, first, &kmsg.JoinGroupRequest{
				Version: 3, Group: group, SessionTimeoutMillis: patienceMillis, RebalanceTimeoutMillis: patienceMillis,
				ProtocolType: "test", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "only", Metadata: []byte("wishes")}},
			})
			return joined.ErrorCode
		}), nil)
		c.wantCode("syncing", ask(c, first, &kmsg.SyncGroupRequest{
			Version: 3, Group: group, Generation: joined.Generation, MemberID: joined.MemberID,
			GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: []byte("share")}},
		}).ErrorCode, nil)

		commit := func(id int32, offset int64) int16 {
			return ask(c, id, &kmsg.OffsetCommitRequest{
				Version: 8, Group: group, Generation: joined.Generation, MemberID: joined.MemberID,
				Topics: []kmsg.OffsetCommitRequestTopic{{Topic: topic.name, Partitions: []kmsg.OffsetCommitRequestTopicPartition{
					{Offset: offset, LeaderEpoch: 7, Metadata: new("note")},
				}}},
			}).Topics[0].Partitions[0].ErrorCode
		}
		heartbeat := func(id int32) int16 {
			return ask(c, id, &kmsg.HeartbeatRequest{Version: 4, Group: group, Generation: joined.Generation, MemberID: joined.MemberID}).ErrorCode
		}
		c.wantCode("committing", commit(first, 42), nil)

		thaw := c.freeze(first)
		second := c.awaitCoordinator(group, first)
		var fetched *kmsg.OffsetFetchResponse
		c.wantCode("fetching offsets", c.whenLoaded(func() int16 {
			fetched = ask(c, second, &kmsg.OffsetFetchRequest{Version: 7, Group: group})
			if c.cluster.Kind == broker.Kafka && fetched.ErrorCode == 0 && len(fetched.Topics) == 0 {
				// Kafka answers as of its high watermark, which trails just after a failover. Klamm waits for it.
				return kerr.CoordinatorLoadInProgress.Code
			}
			return fetched.ErrorCode
		}), nil)
		c.wantCode("a heartbeat to the new coordinator", heartbeat(second), nil)
		wantEqual(c, "the number of topics with offsets", len(fetched.Topics), 1)
		offset := fetched.Topics[0].Partitions[0]
		wantEqual(c, "the offset", fmt.Sprintln(offset.Offset, offset.LeaderEpoch, *offset.Metadata), "42 7 note\n")
		described := ask(c, second, &kmsg.DescribeGroupsRequest{Version: 5, Groups: []string{group}}).Groups[0]
		wantEqual(c, "the group's state", described.State, "Stable")
		wantEqual(c, "the number of members", len(described.Members), 1)
		member := described.Members[0]
		wantEqual(c, "the member", []string{member.MemberID, string(member.ProtocolMetadata), string(member.MemberAssignment)},
			[]string{joined.MemberID, "wishes", "share"})
		c.wantCode("committing in the same generation", commit(second, 43), nil)

		thaw()
		if commit(first, 1) == 0 {
			c.Error("the deposed coordinator acknowledged a commit")
		}
		c.eventually(func() error {
			return differs("a heartbeat to the deposed coordinator", heartbeat(first), kerr.NotCoordinator.Code)
		})
	})
}
