package coordinator

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/record"
)

func TestEveryCommitVersionOutlivesAReloadAndACheck(t *testing.T) {
	for version := int16(2); version <= 10; version++ {
		run(t, func(t *testing.T, r *rig) {
			r.mustCommit("g", "orders", 1, 10)
			req := commitRequest(version, "g", "orders", 1, 5)
			req.Topics[0].Partitions[0].Metadata = new("note")
			want := kmsg.OffsetFetchResponseTopicPartition{Partition: 1, Offset: 5, LeaderEpoch: -1, Metadata: new("note")}
			if version >= 6 {
				req.Topics[0].Partitions[0].LeaderEpoch, want.LeaderEpoch = 3, 3
			}
			if version == 10 {
				req.Topics[0].Topic, req.Topics[0].TopicID = "", ordersID
			}
			wantCode(t, r.commit(req), nil)
			for range 2 {
				wantEqual(t, r.OffsetFetch(t.Context(), fetchRequest(7, "g", "orders", 1)).Topics[0].Partitions[0], want)
				r.reload()
				pass(checkInterval)
			}
		})
	}
}

func TestFetchWithoutACommit(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.mustCommit("g", "orders", 0, 1)
		for _, req := range []*kmsg.OffsetFetchRequest{fetchRequest(1, "g", "orders", 9), fetchRequest(5, "g", "missing", 9), fetchRequest(7, "unknown", "orders", 9)} {
			wantEqual(t, r.OffsetFetch(t.Context(), req), &kmsg.OffsetFetchResponse{Version: req.Version, Topics: []kmsg.OffsetFetchResponseTopic{{
				Topic:      req.Topics[0].Topic,
				Partitions: []kmsg.OffsetFetchResponseTopicPartition{{Partition: 9, Offset: -1, LeaderEpoch: -1, Metadata: new("")}},
			}}})
		}
		wantEqual(t, len(r.OffsetFetch(t.Context(), &kmsg.OffsetFetchRequest{Version: 2, Group: "g"}).Topics), 1)
		wantEqual(t, len(r.OffsetFetch(t.Context(), &kmsg.OffsetFetchRequest{Version: 2, Group: "g", Topics: []kmsg.OffsetFetchRequestTopic{}}).Topics), 0)
	})
}

func TestFetchManyGroupsByTopicID(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.mustCommit("a", "users", 0, 3)
		r.mustCommit("a", "orders", 2, 2)
		r.mustCommit("a", "orders", 1, 1)
		r.mustCommit("", "orders", 0, 4)
		at := func(partition int32, offset int64) fetchedPartition {
			return fetchedPartition{Partition: partition, Offset: offset, LeaderEpoch: -1, Metadata: new("")}
		}
		unknown := at(0, -1)
		unknown.ErrorCode = kerr.UnknownTopicID.Code
		resp := r.OffsetFetch(t.Context(), &kmsg.OffsetFetchRequest{Version: 10, Groups: []kmsg.OffsetFetchRequestGroup{
			{Group: "a"},
			{Group: "", Topics: []kmsg.OffsetFetchRequestGroupTopic{{TopicID: ordersID, Partitions: []int32{0, 1}}, {TopicID: [16]byte{9}, Partitions: []int32{0}}}},
			{Group: "unknown"},
		}})
		wantEqual(t, resp.Groups, []kmsg.OffsetFetchResponseGroup{
			{Group: "a", Topics: []fetchedTopic{
				{Topic: "orders", TopicID: ordersID, Partitions: []fetchedPartition{at(1, 1), at(2, 2)}},
				{Topic: "users", TopicID: usersID, Partitions: []fetchedPartition{at(0, 3)}},
			}},
			{Group: "", Topics: []fetchedTopic{
				{TopicID: ordersID, Partitions: []fetchedPartition{at(0, 4), at(1, -1)}},
				{TopicID: [16]byte{9}, Partitions: []fetchedPartition{unknown}},
			}},
			{Group: "unknown"},
		})
	})
}

func TestPartitionsOfACommitFailAlone(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		req := commitRequest(8, "g", "missing", 0, 1)
		req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{Topic: "orders", Partitions: []kmsg.OffsetCommitRequestTopicPartition{
			{Partition: 4},
			{Partition: -1},
			{Partition: 0, Offset: 7, Metadata: new(strings.Repeat("é", 4096))},
			{Partition: 1, Metadata: new(strings.Repeat("x", 4097))},
			{Partition: 2, Metadata: new(strings.Repeat("😀", 2049))},
		}})
		codes := func() (codes []int16) {
			for _, topic := range r.OffsetCommit(t.Context(), req).Topics {
				for _, p := range topic.Partitions {
					codes = append(codes, p.ErrorCode)
				}
			}
			return codes
		}
		wantEqual(t, codes(), []int16{3, 3, 3, 0, 12, 12})
		r.wantOffset("g", "orders", 0, 7)
		r.wantOffset("g", "orders", 1, -1)
		req.Generation = 5
		wantEqual(t, codes(), []int16{3, 3, 3, 25, 25, 25})

		wantCode(t, r.commit(commitRequest(10, "new", "", 0, 1)), kerr.UnknownTopicID)
		r.wantGroup("new", "Dead", 0)
	})
}

func TestStringsThatNoRecordCanHoldAreRefused(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.config.OffsetMetadataMaxBytes = 1 << 20
		long := strings.Repeat("x", record.MaxString+1)
		r.apply()
		wantCode(t, r.commit(commitRequest(8, long, "orders", 0, 1)), kerr.InvalidGroupID)
		req := commitRequest(8, long[1:], "orders", 0, 1)
		wantCode(t, r.commit(req), nil)
		req.Topics[0].Partitions[0].Metadata = &long
		wantCode(t, r.commit(req), kerr.OffsetMetadataTooLarge)
		r.reload()
		r.wantOffset(long[1:], "orders", 0, 1)
	})
}

func TestWhoMayCommit(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		for version, want := range map[int16]*kerr.Error{8: kerr.IllegalGeneration, 9: kerr.GroupIDNotFound} {
			req := commitRequest(version, "g", "orders", 0, 1)
			req.Generation = 5
			wantCode(t, r.commit(req), want)
		}
		a := r.client("g")
		a.join()
		wantCode(t, a.commit("orders", 1), kerr.RebalanceInProgress)
		a.sync(a)
		wantCode(t, r.commit(commitRequest(8, "g", "orders", 0, 2)), kerr.UnknownMemberID)
		answer := r.client("g").tryJoin()
		wantCode(t, a.commit("orders", 3), nil)
		stale := *a
		a.join()
		<-answer
		wantCode(t, stale.commit("orders", 4), kerr.IllegalGeneration)
		r.wantOffset("g", "orders", 0, 3)
	})
}

func TestOffsetDelete(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		// remove returns the request's code, and then each partition's.
		remove := func(group string, topics ...string) []int16 {
			req := &kmsg.OffsetDeleteRequest{Group: group}
			for _, topic := range topics {
				req.Topics = append(req.Topics, kmsg.OffsetDeleteRequestTopic{Topic: topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}}})
			}
			resp := r.OffsetDelete(t.Context(), req)
			codes := []int16{resp.ErrorCode}
			for _, topic := range resp.Topics {
				codes = append(codes, topic.Partitions[0].ErrorCode)
			}
			return codes
		}
		wantEqual(t, remove("", "orders"), []int16{kerr.InvalidGroupID.Code})
		wantEqual(t, remove("g", "orders"), []int16{kerr.GroupIDNotFound.Code})

		r.mustCommit("g", "orders", 0, 1)
		r.mustCommit("g", "users", 0, 2)
		a, worker, garbled := r.client("g"), r.client("workers"), r.client("garbled")
		worker.req.ProtocolType = "connect"
		garbled.req.Protocols[0].Metadata = []byte{0, 0, 127, 255, 255, 255}
		r.form(a)
		r.form(worker)
		r.form(garbled)
		for range 2 {
			wantEqual(t, remove("g", "orders", "users", "missing"), []int16{0, kerr.GroupSubscribedToTopic.Code, 0, kerr.UnknownTopicOrPartition.Code})
			wantEqual(t, remove("workers", "orders"), []int16{kerr.NonEmptyGroup.Code})
			wantEqual(t, remove("garbled", "users"), []int16{0, kerr.GroupSubscribedToTopic.Code})
			r.reload()
			r.wantOffset("g", "orders", 0, 1)
			r.wantOffset("g", "users", 0, -1)
		}
		a.leave()
		wantEqual(t, remove("g", "orders"), []int16{0, 0})
		r.wantOffset("g", "orders", 0, -1)
	})
}
