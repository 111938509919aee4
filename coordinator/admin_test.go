package coordinator

import (
	"fmt"
	"math"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/shard"
)

func TestDescribeGroups(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a := r.static("g", "a")
		a.join()
		want := kmsg.DescribeGroupsResponseGroup{
			Group: "g", State: "CompletingRebalance", ProtocolType: "consumer", AuthorizedOperations: math.MinInt32,
			Members: []kmsg.DescribeGroupsResponseGroupMember{{MemberID: a.req.MemberID, InstanceID: new("a"), ClientID: "app", ClientHost: "/127.0.0.1"}},
		}
		wantEqual(t, r.describe("g"), want)
		a.sync(a)
		want.State, want.Protocol = "Stable", "range"
		want.Members[0].ProtocolMetadata, want.Members[0].MemberAssignment = subscription("orders"), []byte(a.req.MemberID)
		wantEqual(t, r.describe("g"), want)

		wantEqual(t, r.describe("x"), kmsg.DescribeGroupsResponseGroup{Group: "x", State: "Dead", AuthorizedOperations: math.MinInt32})
		missing := r.DescribeGroups(t.Context(), &kmsg.DescribeGroupsRequest{Version: 6, Groups: []string{"x"}}).Groups[0]
		if missing.ErrorCode != kerr.GroupIDNotFound.Code || missing.State != "Dead" || missing.ErrorMessage == nil {
			t.Errorf("v6: %+v", missing)
		}
	})
}

func TestListGroups(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.form(r.client("live"))
		r.mustCommit("plain", "orders", 0, 1)
		type groups = []kmsg.ListGroupsResponseGroup
		all := groups{
			{Group: "live", ProtocolType: "consumer", GroupState: "Stable", GroupType: "classic"},
			{Group: "plain", GroupState: "Empty", GroupType: "classic"},
		}
		list := func(states, types []string) groups {
			return r.ListGroups(t.Context(), &kmsg.ListGroupsRequest{Version: 5, StatesFilter: states, TypesFilter: types}).Groups
		}
		wantEqual(t, list(nil, nil), all)
		wantEqual(t, list([]string{" sTable ", "other"}, []string{"CLASSIC"}), all[:1])
		wantEqual(t, list(nil, []string{"consumer"}), nil)
	})
}

func TestDeleteGroups(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.form(r.client("live"))
		r.mustCommit("idle", "orders", 0, 1)
		pending := r.client("idle")
		pending.askForID()
		resp := r.DeleteGroups(t.Context(), &kmsg.DeleteGroupsRequest{Version: 3, Groups: []string{"live", "idle", "idle", "unknown"}})
		wantEqual(t, resp.Groups, []kmsg.DeleteGroupsResponseGroup{
			{Group: "live", ErrorCode: kerr.NonEmptyGroup.Code}, {Group: "idle"}, {Group: "unknown", ErrorCode: kerr.GroupIDNotFound.Code},
		})
		r.wantOffset("idle", "orders", 0, -1)
		wantCode(t, (<-pending.tryJoin()).ErrorCode, kerr.UnknownMemberID)
		wantEqual(t, r.stored(), map[string]bool{"live": true})
	})
}

func TestGroupsAreSpreadOverPartitions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 50)
		var ids []string
		perPartition := make([]int, 50)
		for i := range 200 {
			id := fmt.Sprint("grüppe-", i)
			ids = append(ids, id)
			perPartition[shard.PartitionFor(id, 50)]++
			r.mustCommit(id, "orders", 0, 1)
		}
		for p, want := range perPartition {
			wantEqual(t, len(r.logs[p].Batches()), want)
		}
		r.moveTo(2)
		wantEqual(t, len(r.ListGroups(t.Context(), &kmsg.ListGroupsRequest{}).Groups), len(ids)-perPartition[0])
		for i, d := range r.DescribeGroups(t.Context(), &kmsg.DescribeGroupsRequest{Groups: ids}).Groups {
			wantEqual(t, d.Group, ids[i])
			wantEqual(t, d.ErrorCode == kerr.NotCoordinator.Code, shard.PartitionFor(ids[i], 50) == 0)
		}
	})
}
