package promises

import (
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/must"
)

func (b *broker) commit(group, topic string, partition int32, offset int64) {
	must.OK(b.t, b.admin.CommitAllOffsets(b.ctx, group, kadm.Offsets{topic: {partition: {Topic: topic, Partition: partition, At: offset, Metadata: "read by " + group}}}))
}

func (b *broker) writeOffsets() {
	b.commit("idle", "orders", 0, 3)
	b.commit("idle", "orders", 1, 0)
	whole(b.admin.DeleteOffsets(b.ctx, "idle", kadm.TopicsSet{"orders": {1: {}}}))(b.t)
	// Only the older versions give an offset an expiry time of its own.
	ask[*kmsg.OffsetCommitResponse](b, b.older(kmsg.OffsetCommit, 4), &kmsg.OffsetCommitRequest{
		Group: "idle", Generation: -1, RetentionTimeMillis: (100 * 365 * 24 * time.Hour).Milliseconds(),
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: "ledger", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 1}}}},
	})
}

// joinClassic makes a static member, which needs only one JoinGroup.
func (b *broker) joinClassic(group string) (memberID string) {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{"orders"}}
	joined := ask[*kmsg.JoinGroupResponse](b, b.client, &kmsg.JoinGroupRequest{
		Group: group, InstanceID: new("static"), SessionTimeoutMillis: 1_800_000, RebalanceTimeoutMillis: 1_800_000, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	})
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "orders", Partitions: []int32{0, 1, 2}}}}
	ask[*kmsg.SyncGroupResponse](b, b.client, &kmsg.SyncGroupRequest{
		Group: group, Generation: joined.Generation, MemberID: joined.MemberID, InstanceID: new("static"), ProtocolType: joined.ProtocolType, Protocol: joined.Protocol,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: assignment.AppendTo(nil)}},
	})
	return joined.MemberID
}

func (b *broker) writeClassicGroups() {
	b.commit("classic", "orders", 0, 5)
	b.joinClassic("classic")

	b.commit("deleted", "orders", 0, 1)
	ask[*kmsg.LeaveGroupResponse](b, b.client, &kmsg.LeaveGroupRequest{Group: "deleted", Members: []kmsg.LeaveGroupRequestMember{{MemberID: b.joinClassic("deleted")}}})
	whole(b.admin.DeleteGroup(b.ctx, "deleted"))(b.t)
}

// writeConsumerGroup converts a classic group, and leaves it with partitions on their way between members.
func (b *broker) writeConsumerGroup() {
	b.set(kmsg.ConfigResourceTypeGroupConfig, "consumer", "consumer.assignment.interval.ms", "0")
	b.commit("consumer", "orders", 0, 6)
	b.joinClassic("consumer")
	beat := func(request *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
		request.Group = "consumer"
		if request.MemberEpoch == 0 {
			request.RebalanceTimeoutMillis, request.Topics = 1_800_000, []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		}
		return ask[*kmsg.ConsumerGroupHeartbeatResponse](b, b.client, request)
	}
	first := beat(&kmsg.ConsumerGroupHeartbeatRequest{MemberID: "first", SubscribedTopicNames: []string{"recreated"}, RackID: new("north"), ServerAssignor: new("uniform")})
	beat(&kmsg.ConsumerGroupHeartbeatRequest{MemberID: "gone", SubscribedTopicNames: []string{"stamped"}})
	beat(&kmsg.ConsumerGroupHeartbeatRequest{MemberID: "gone", MemberEpoch: -1, RebalanceTimeoutMillis: -1})
	beat(&kmsg.ConsumerGroupHeartbeatRequest{MemberID: "second", InstanceID: new("pod-2"), SubscribedTopicRegex: new("recreat.*")})
	beat(&kmsg.ConsumerGroupHeartbeatRequest{MemberID: "first", MemberEpoch: first.MemberEpoch, RebalanceTimeoutMillis: -1})
}

// writeShareGroup leaves a record in each state that is stored.
func (b *broker) writeShareGroup() {
	b.set(kmsg.ConfigResourceTypeGroupConfig, "workers", "share.assignment.interval.ms", "0")
	b.createTopic("jobs", 1)
	b.produce(b.client, "jobs", 5)
	request := &kmsg.ShareGroupHeartbeatRequest{GroupID: "workers", MemberID: "worker", RackID: new("north"), SubscribedTopicNames: []string{"jobs"}}
	b.await("an assignment", func() bool {
		answer := ask[*kmsg.ShareGroupHeartbeatResponse](b, b.client, request)
		request.MemberEpoch = answer.MemberEpoch
		return answer.Assignment != nil && len(answer.Assignment.TopicPartitions) > 0
	})
	b.acquire()
	const accept, release, reject = 1, 2, 3
	ask[*kmsg.ShareAcknowledgeResponse](b, b.client.Broker(1), &kmsg.ShareAcknowledgeRequest{
		GroupID: new("workers"), MemberID: new("worker"), ShareSessionEpoch: 1,
		Topics: []kmsg.ShareAcknowledgeRequestTopic{{TopicID: b.topicID("jobs"), Partitions: []kmsg.ShareAcknowledgeRequestTopicPartition{{
			AcknowledgementBatches: []kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{{LastOffset: 4, AcknowledgeTypes: []int8{accept, release, accept, reject, release}}},
		}}}},
	})

	whole(b.admin.AlterShareGroupOffsets(b.ctx, "disbanded", kadm.Offsets{"jobs": {0: {Topic: "jobs", At: 2}}}))(b.t)
	whole(b.admin.DeleteGroup(b.ctx, "disbanded"))(b.t)
}
