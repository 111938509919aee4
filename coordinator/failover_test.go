package coordinator

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/internal/shard/shardtest"
	"github.com/klamm-broker/klamm/wire"
)

func TestMembersOutliveAReload(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, b := r.client("g"), r.static("g", "b")
		r.form(a, b)
		before := r.describe("g")
		r.moveTo(2)
		pass(time.Hour)
		r.moveTo(self)
		wantEqual(t, r.describe("g"), before)
		wantCode(t, a.heartbeat(), nil)
		wantCode(t, b.commit("orders", 1), nil)
		wantEqual(t, b.join().LeaderID, a.req.MemberID)
		wantEqual(t, b.sync(), b.req.MemberID)
	})
}

func TestSessionsExpireAfterAReloadWithoutAnyRequest(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.form(r.client("g"))
		r.reload()
		pass(checkInterval)
		wantEqual(t, r.stored(), nil)
	})
}

func TestFormerCoordinatorSendsClientsAway(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, leader, follower := r.client("g"), r.client("h"), r.client("h")
		r.form(a)
		r.gather(leader, follower)
		join, sync := r.client("g").tryJoin(), follower.trySync()
		r.moveTo(2)
		oldFetch := r.OffsetFetch(t.Context(), fetchRequest(1, "g", "orders", 0))
		for _, code := range []int16{
			(<-join).ErrorCode,
			(<-sync).ErrorCode,
			a.heartbeat(),
			a.commit("orders", 1),
			a.leave(),
			oldFetch.Topics[0].Partitions[0].ErrorCode,
			r.OffsetFetch(t.Context(), fetchRequest(2, "g", "orders", 0)).ErrorCode,
			r.OffsetFetch(t.Context(), &kmsg.OffsetFetchRequest{Version: 8, Groups: []kmsg.OffsetFetchRequestGroup{{Group: "g"}}}).Groups[0].ErrorCode,
			r.OffsetDelete(t.Context(), &kmsg.OffsetDeleteRequest{Group: "g"}).ErrorCode,
			r.DeleteGroups(t.Context(), &kmsg.DeleteGroupsRequest{Groups: []string{"g"}}).Groups[0].ErrorCode,
		} {
			wantCode(t, code, kerr.NotCoordinator)
		}
	})
}

func TestNothingIsShownBeforeItIsCommitted(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a := r.client("g")
		a.join()
		r.logs[0].SetFaults(shardtest.Faults{HoldCommits: true})
		sync := a.trySync(a)
		commit := begin(func() int16 { return r.commit(commitRequest(8, "h", "orders", 0, 1)) })
		fetch := begin(func() *kmsg.OffsetFetchResponse { return r.OffsetFetch(t.Context(), fetchRequest(7, "h", "orders", 0)) })
		wantWaiting(t, sync)
		r.logs[0].Commit(2)
		wantCode(t, (<-sync).ErrorCode, nil)
		wantWaiting(t, commit)
		wantWaiting(t, fetch)
		r.logs[0].Commit(3)
		wantCode(t, <-commit, nil)
		wantEqual(t, (<-fetch).Topics[0].Partitions[0].Offset, 1)

		wantCode(t, a.commit("orders", 2), kerr.CoordinatorNotAvailable) // times out
		r.logs[0].SetFaults(shardtest.Faults{})
	})
}

func TestFailedAppendReturnsToWhatIsStored(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a := r.client("g")
		r.form(a)
		wantCode(t, a.commit("orders", 1), nil)
		join := r.client("g").tryJoin()
		r.logs[0].SetFaults(shardtest.Faults{Append: kerr.NotEnoughReplicas})
		wantCode(t, a.commit("orders", 2), kerr.CoordinatorNotAvailable)
		wantCode(t, (<-join).ErrorCode, kerr.CoordinatorNotAvailable)
		r.wantOffset("g", "orders", 0, 1)
		r.wantGroup("g", "Stable", 1)
		r.logs[0].SetFaults(shardtest.Faults{})
		wantCode(t, a.commit("orders", 3), nil)
	})
}

func TestOversizedWritesFailAlone(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.logs[0].SetFaults(shardtest.Faults{MaxBatchBytes: 1000})
		r.form(r.client("bystander"))
		waiting := r.client("bystander").tryJoin()

		commit := commitRequest(8, "plain", "orders", 0, 1)
		commit.Topics[0].Partitions[0].Metadata = new(string(make([]byte, 1000)))
		wantCode(t, r.commit(commit), kerr.UnknownServerError)
		r.wantOffset("plain", "orders", 0, -1)

		a, b := r.client("g"), r.client("g")
		r.gather(a, b)
		held, sync := b.trySync(), a.syncRequest(a)
		sync.GroupAssignment[0].MemberAssignment = make([]byte, 1000)
		wantCode(t, (<-r.trySync(sync)).ErrorCode, kerr.UnknownServerError)
		wantCode(t, (<-held).ErrorCode, kerr.UnknownServerError)
		r.wantGroup("g", "PreparingRebalance", 2)

		static, grown := r.static("s", "i"), r.static("s", "i")
		r.form(static)
		before := r.describe("s")
		grown.req.Protocols[0].Metadata = make([]byte, 1000)
		wantCode(t, (<-grown.tryJoin()).ErrorCode, kerr.UnknownServerError)
		wantEqual(t, r.describe("s"), before)
		wantCode(t, static.heartbeat(), nil)

		wantWaiting(t, waiting)
		wantEqual(t, r.logs[0].Replays(), 1)
	})
}

func TestRequestsDuringASlowLoad(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a := r.client("g")
		r.form(a)
		r.logs[0].SetFaults(shardtest.Faults{ReplayDelay: 3*r.config.OffsetsCommitTimeout + time.Second})
		r.reload()
		wantCode(t, a.commit("orders", 1), kerr.CoordinatorLoadInProgress)
		wantCode(t, r.ListGroups(t.Context(), &kmsg.ListGroupsRequest{}).ErrorCode, kerr.CoordinatorLoadInProgress)
		wantCode(t, a.heartbeat(), nil)
		wantCode(t, a.commit("orders", 2), nil)
	})
}

func TestReplayOfRecordsFromElsewhere(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		store := func(key, value []byte) {
			var b wire.BatchBuilder
			b.Add(time.Now().UnixMilli(), key, value)
			if err := r.logs[0].Append(b.Build()); err != nil {
				t.Fatal(err)
			}
			r.reload()
		}
		a := r.client("g")
		r.form(a)
		wantCode(t, a.commit("orders", 1), nil)
		store([]byte{0, 99}, []byte("of an unknown type"))
		r.wantGroup("g", "Stable", 1)
		store(record.GroupKey("g"), nil)
		r.wantGroup("g", "Empty", 0)
		r.wantOffset("g", "orders", 0, 1)
		store(record.GroupKey("g"), []byte("damaged"))
		wantCode(t, r.describe("g").ErrorCode, kerr.CoordinatorNotAvailable)
	})
}
