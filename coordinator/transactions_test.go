package coordinator

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard/shardtest"
	"github.com/klamm-broker/klamm/wire"
)

func enlisted(int32) (func() bool, error) { return func() bool { return true }, nil }

// commitInTransaction commits to partition 0 of "orders" for the group "g".
func (r *rig) commitInTransaction(producerID, offset int64, enlist enlister) int16 {
	req := &kmsg.TxnOffsetCommitRequest{Version: 5, Group: "g", Generation: -1, ProducerID: producerID, Topics: []kmsg.TxnOffsetCommitRequestTopic{
		{Topic: "orders", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}},
	}}
	return r.TxnOffsetCommit(r.t.Context(), req, enlist).Topics[0].Partitions[0].ErrorCode
}

func (r *rig) endTransaction(producerID int64, commit bool) int16 {
	return wire.ErrorCode(r.WriteMarker(0, wire.NewMarkerBatch(producerID, 1, wire.Marker{Commit: commit}, 0), true)(r.t.Context()))
}

func (r *rig) fetchStable() kmsg.OffsetFetchResponseTopicPartition {
	req := fetchRequest(7, "g", "orders", 0)
	req.RequireStable = true
	return r.OffsetFetch(r.t.Context(), req).Topics[0].Partitions[0]
}

func TestAStableFetchNeverSeesTheOffsetThatATransactionReplaces(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.mustCommit("g", "orders", 0, 10)
		wantCode(t, r.commitInTransaction(7, 20, enlisted), nil)
		for range 2 {
			wantCode(t, r.fetchStable().ErrorCode, kerr.UnstableOffsetCommit)
			r.wantOffset("g", "orders", 0, 10)
			r.reload()
		}

		r.logs[0].SetFaults(shardtest.Faults{HoldCommits: true})
		ended := begin(func() int16 { return r.endTransaction(7, true) })
		fetched := begin(r.fetchStable)
		wantWaiting(t, ended)
		wantWaiting(t, fetched)
		r.logs[0].SetFaults(shardtest.Faults{})
		r.logs[0].Commit(3)
		wantCode(t, <-ended, nil)
		wantEqual(t, (<-fetched).Offset, 20)
		r.reload()
		wantEqual(t, r.fetchStable().Offset, 20)
	})
}

func TestAReplayAgreesOnWhichTransactionWon(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		for producer := range int64(3) {
			wantCode(t, r.commitInTransaction(producer, 10+producer, enlisted), nil)
		}
		wantCode(t, r.endTransaction(2, false), nil)
		wantCode(t, r.endTransaction(1, true), nil)
		r.reload()
		wantCode(t, r.endTransaction(0, true), nil)
		for range 2 {
			wantEqual(t, r.fetchStable().Offset, 11)
			r.reload()
		}
	})
}

func TestOffsetsThatAMarkerOvertookAreNotWritten(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		answers := []error{nil, kerr.TransactionAbortable}
		overtaken := func(int32) (func() bool, error) {
			err := answers[0]
			answers = answers[1:]
			return func() bool { return false }, err
		}
		wantCode(t, r.commitInTransaction(7, 20, overtaken), kerr.TransactionAbortable)
		wantEqual(t, len(r.logs[0].Batches()), 0)
	})
}

func TestPendingOffsetsOutlastRetentionButNotTheirTopic(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		wantCode(t, r.commitInTransaction(7, 20, enlisted), nil)
		pass(retention + checkInterval)
		wantCode(t, r.fetchStable().ErrorCode, kerr.UnstableOffsetCommit)

		r.apply(metadata.RemoveTopicRecord{ID: ordersID})
		r.createTopic("orders", [16]byte{9}, 1)
		r.reload()
		wantCode(t, r.fetchStable().ErrorCode, nil)
		wantCode(t, r.endTransaction(7, true), nil)
		wantEqual(t, r.fetchStable().Offset, -1)
	})
}
