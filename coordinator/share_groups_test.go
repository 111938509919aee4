package coordinator

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard/shardtest"
	"github.com/klamm-broker/klamm/wire"
)

func (r *rig) shareBeat(member string, epoch int32, topics ...string) *kmsg.ShareGroupHeartbeatResponse {
	req := &kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: "g", MemberID: member, MemberEpoch: epoch, SubscribedTopicNames: topics}
	return r.ShareGroupHeartbeat(r.t.Context(), Client{ID: "app", Host: "/127.0.0.1"}, req)
}

func (r *rig) describeSharers() kmsg.ShareGroupDescribeResponseGroup {
	return r.ShareGroupDescribe(r.t.Context(), &kmsg.ShareGroupDescribeRequest{Version: 1, GroupIDs: []string{"g"}}).Groups[0]
}

func (r *rig) wantShareTopics(want ...[16]byte) {
	r.t.Helper()
	got, err := r.ShareTopics(r.t.Context(), "g")
	wantCode(r.t, wire.ErrorCode(err), nil)
	wantEqual(r.t, got, want)
}

func TestAShareGroupOutlivesAReloadAndItsMembers(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.config.ShareGroupMaxSize = 1
		r.apply()
		epoch := r.shareBeat("a", 0, "orders", "users").MemberEpoch
		wantCode(t, r.shareBeat("b", 0, "orders").ErrorCode, kerr.GroupMaxSizeReached)
		before := r.describeSharers()
		r.failOver(r.compacted(false), shardtest.Faults{})
		wantEqual(t, r.describeSharers(), before)

		r.apply(partitionRecord(ordersID, 4, self, 0), metadata.RemoveTopicRecord{ID: usersID})
		r.onStateBegin = func([]metadata.PartitionID) error { return nil }
		pass(assignmentInterval)
		wantEqual(t, r.shareBeat("a", epoch).Assignment.TopicPartitions,
			[]kmsg.ShareGroupHeartbeatResponseAssignmentTopicPartition{{TopicID: ordersID, Partitions: []int32{0, 1, 2, 3, 4}}})
		pass(2 * retention)
		r.reload()
		r.wantListed("share Empty")
		r.wantShareTopics(ordersID)
	})
}

func TestAnAddedPartitionIsAssignedOnlyOnceItsStartIsSaved(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		epoch := r.shareBeat("a", 0, "orders").MemberEpoch
		r.apply(partitionRecord(ordersID, 4, self, 0))
		pass(assignmentInterval)
		r.onStateBegin = func([]metadata.PartitionID) error { return kerr.NotCoordinator }
		wantCode(t, r.shareBeat("a", epoch).ErrorCode, kerr.CoordinatorNotAvailable)

		var begun []metadata.PartitionID
		r.onStateBegin = func(ids []metadata.PartitionID) error {
			begun = append(begun, ids...)
			return nil
		}
		r.reload()
		wantEqual(t, r.shareBeat("a", epoch).Assignment.TopicPartitions[0].Partitions, []int32{0, 1, 2, 3, 4})
		r.reload()
		wantCode(t, r.shareBeat("b", 0, "orders").ErrorCode, nil)
		wantEqual(t, begun, []metadata.PartitionID{{TopicID: ordersID, Index: 4}})
	})
}

func TestAShareGroupIsDeletedOnlyAfterItsState(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		deleteGroup := func() int16 {
			return r.DeleteGroups(t.Context(), &kmsg.DeleteGroupsRequest{Groups: []string{"g"}}).Groups[0].ErrorCode
		}
		r.shareBeat("a", 0, "orders", "users")
		wantCode(t, deleteGroup(), kerr.NonEmptyGroup)
		r.shareBeat("a", -1)
		r.onStateDelete = func(id [16]byte) error {
			wantCode(t, r.shareBeat("b", 0, "orders").ErrorCode, kerr.CoordinatorLoadInProgress)
			_, err := r.ClaimShareTopics(t.Context(), "g", [][16]byte{id})
			wantCode(t, wire.ErrorCode(err), kerr.CoordinatorLoadInProgress)
			if id == usersID {
				return kerr.CoordinatorNotAvailable
			}
			return nil
		}
		wantCode(t, deleteGroup(), kerr.CoordinatorNotAvailable)
		r.wantShareTopics(usersID)
		r.onStateDelete = func([16]byte) error { return nil }
		wantCode(t, deleteGroup(), nil)
		r.reload()
		r.wantListed()
		wantEqual(t, len(r.compacted(false)), 0)
	})
}

func TestOnlyAnEmptyShareGroupHasItsTopicsClaimedOrDeleted(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.onStateDelete = func([16]byte) error { return nil }
		first, err := r.ClaimShareTopics(t.Context(), "g", [][16]byte{usersID, {99}})
		wantCode(t, wire.ErrorCode(err), nil)
		r.reload()
		r.wantShareTopics(usersID)
		second, _ := r.ClaimShareTopics(t.Context(), "g", nil)
		wantEqual(t, second, first+1)

		errs, err := r.DeleteShareTopics(t.Context(), "g", [][16]byte{usersID, ordersID})
		wantEqual(t, []int16{wire.ErrorCode(err), wire.ErrorCode(errs[0]), wire.ErrorCode(errs[1])}, []int16{0, 0, kerr.UnknownTopicOrPartition.Code})
		r.wantShareTopics()

		wantCode(t, r.shareBeat("a", 0, "orders").ErrorCode, nil)
		_, err = r.ClaimShareTopics(t.Context(), "g", nil)
		wantCode(t, wire.ErrorCode(err), kerr.NonEmptyGroup)
		_, err = r.DeleteShareTopics(t.Context(), "g", [][16]byte{ordersID})
		wantCode(t, wire.ErrorCode(err), kerr.NonEmptyGroup)
		r.mustCommit("classic", "orders", 0, 1)
		_, err = r.ClaimShareTopics(t.Context(), "classic", nil)
		wantCode(t, wire.ErrorCode(err), kerr.GroupIDNotFound)
	})
}
