package protocol

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestShareGroupMembersShareAPartitionWhenTheyOutnumberThem(t *testing.T) {
	tuned.run(t, func(c *client) {
		orders, group := c.newTopic(1), c.newPromptGroup()
		first := c.joinShareGroup(group, "a", orders, 1)
		epoch := c.joinShareGroup(group, "b", orders, 1)
		equal(c, "a's next heartbeat", *call(c, shareGroupBeat(group, "a", first)),
			kmsg.ShareGroupHeartbeatResponse{Version: 1, MemberID: new("a"), MemberEpoch: epoch, HeartbeatIntervalMillis: 5000})
		c.wantCode("the previous epoch", call(c, shareGroupBeat(group, "a", first)).ErrorCode, nil)
		c.wantCode("a later epoch", call(c, shareGroupBeat(group, "a", epoch+1)).ErrorCode, kerr.FencedMemberEpoch)
		c.wantCode("a stranger", call(c, shareGroupBeat(group, "x", epoch)).ErrorCode, kerr.UnknownMemberID)
		c.wantListed(group, "share", "Stable")
		equal(c, "epoch of a leaver", call(c, shareGroupBeat(group, "b", -1)).MemberEpoch, -1)

		equal(c, "group", only(c, call(c, &kmsg.ShareGroupDescribeRequest{Version: 1, GroupIDs: []string{group}}).Groups), kmsg.ShareGroupDescribeResponseGroup{
			GroupID: group, GroupState: "Stable", GroupEpoch: epoch + 1, AssignmentEpoch: epoch, Assignor: "simple", AuthorizedOperations: notAsked,
			Members: []kmsg.ShareGroupDescribeResponseGroupMember{{
				MemberID: "a", MemberEpoch: epoch, ClientID: clientID, ClientHost: "/127.0.0.1", SubscribedTopicNames: []string{orders.name},
				Assignment: kmsg.ShareGroupDescribeResponseGroupMemberAssignment{TopicPartitions: []kmsg.ShareGroupDescribeResponseGroupMemberAssignmentTopicPartition{
					{TopicID: orders.id, Topic: orders.name, Partitions: []int32{0}},
				}},
			}},
		})
		c.wantCode("deleting the group", c.deleteGroup(2, group), kerr.NonEmptyGroup)
		c.mustSucceed("leaving", call(c, shareGroupBeat(group, "a", -1)).ErrorCode)
		c.wantListed(group, "share", "Empty")
		c.wantCode("deleting the empty group", c.deleteGroup(2, group), nil)
	})
}

func TestBadShareGroupHeartbeatsAreRefused(t *testing.T) {
	tuned.run(t, func(c *client) {
		group := c.newGroup()
		c.wantCode("no group id", call(c, shareGroupBeat("", "a", 0, "t")).ErrorCode, kerr.InvalidRequest)
		c.wantCode("no member id", call(c, shareGroupBeat(group, "", 0, "t")).ErrorCode, kerr.InvalidRequest)
		c.wantCode("no topics", call(c, shareGroupBeat(group, "a", 0)).ErrorCode, kerr.InvalidRequest)
		c.wantCode("epoch -2", call(c, shareGroupBeat(group, "a", -2)).ErrorCode, kerr.InvalidRequest)
		c.wantCode("an unknown group", call(c, shareGroupBeat(group, "a", 1)).ErrorCode, kerr.GroupIDNotFound)
	})
}

func TestAShareGroupsIDServesNoOtherKindOfGroup(t *testing.T) {
	tuned.run(t, func(c *client) {
		orders, outsider := c.newTopic(1), c.newCommitter()
		c.mustSucceed("joining", call(c, shareGroupBeat(outsider.group, "a", 0, orders.name)).ErrorCode)
		c.mustSucceed("leaving", call(c, shareGroupBeat(outsider.group, "a", -1)).ErrorCode)
		c.wantCode("JoinGroup", call(c, outsider.joinRequest(3)).ErrorCode, kerr.InconsistentGroupProtocol)
		c.wantCode("ConsumerGroupHeartbeat", call(c, c.newConsumer(outsider.group, "a", orders).fullBeat()).ErrorCode, kerr.GroupIDNotFound)
		c.wantCode("OffsetCommit", outsider.commit(orders, 1), kerr.GroupIDNotFound)
		equal(c, "offset", c.committedOffset(outsider.group, orders), -1)

		m := c.newConsumer(c.newGroup(), "a", orders).beat()
		c.wantCode("sharing a consumer group", call(c, shareGroupBeat(m.group, "b", 0, orders.name)).ErrorCode, kerr.GroupIDNotFound)
		c.wantCode("describing it", only(c, call(c, &kmsg.ShareGroupDescribeRequest{Version: 1, GroupIDs: []string{m.group}}).Groups).ErrorCode, kerr.GroupIDNotFound)
	})
}

func TestAShareGroupsMembersAreStoredInKafkasRecords(t *testing.T) {
	tuned.run(t, func(c *client) {
		orders, group := c.newTopic(1), c.newPromptGroup()
		epoch := string(kbin.AppendInt32(nil, c.joinShareGroup(group, "a", orders, 1)))
		const version, zero = "\x00\x00", "\x00\x00\x00\x00"
		partitions := "\x02" + string(orders.id[:]) + "\x02" + zero + "\x00"
		equal(c, "member", c.groupRecord(10, group, "a"), version+"\x00"+compactString(clientID)+compactString("/127.0.0.1")+"\x02"+compactString(orders.name)+"\x00")
		hashed, current := c.groupRecord(11, group), c.groupRecord(14, group, "a")
		equal(c, "group epoch, without its hash", hashed[:6]+hashed[14:], version+epoch+"\x00")
		equal(c, "assignment epoch, before its time", c.groupRecord(12, group)[:9], version+epoch+"\x01\x00\x08")
		equal(c, "target", c.groupRecord(13, group, "a"), version+partitions+"\x00")
		equal(c, "current assignment, without the previous epoch", current[:6]+current[10:], version+epoch+"\x00"+partitions+"\x00")
		equal(c, "topics", c.groupRecord(15, group), version+"\x01\x02"+string(orders.id[:])+compactString(orders.name)+"\x02"+zero+"\x00\x01\x00")
	})
}
