package coordinator

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestRestartedStaticMemberKeepsItsAssignment(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, b := r.static("g", "a"), r.static("g", "b")
		r.form(a, b)
		restarted := r.static("g", "b")
		resp := restarted.join()
		wantEqual(t, resp, &kmsg.JoinGroupResponse{
			Version: 9, Generation: b.generation, ProtocolType: new("consumer"), Protocol: new("range"), LeaderID: a.req.MemberID, MemberID: restarted.req.MemberID,
		})
		r.reload()
		wantEqual(t, restarted.sync(), b.req.MemberID)
		wantCode(t, a.heartbeat(), nil)
		for _, code := range []int16{b.heartbeat(), b.commit("orders", 1), (<-b.trySync()).ErrorCode, (<-b.tryJoin()).ErrorCode} {
			wantCode(t, code, kerr.FencedInstanceID)
		}
	})
}

func TestRestartedStaticLeaderDoesNotAssign(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.form(r.static("g", "a"))
		modern := r.static("g", "a").join()
		if !modern.SkipAssignment || modern.LeaderID != modern.MemberID || len(modern.Members) != 1 {
			t.Errorf("v9: %+v", modern)
		}
		old := r.static("g", "a")
		old.req.Version = 8
		if resp := old.join(); resp.SkipAssignment || resp.LeaderID != modern.MemberID || resp.Members != nil {
			t.Errorf("v8: %+v", resp)
		}
		r.wantGroup("g", "Stable", 1)
	})
}

func TestStaticMemberRebalancesToChangeProtocol(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.form(r.static("g", "a", "range", "sticky"))
		resp := r.static("g", "a", "sticky", "range").join()
		wantEqual(t, resp.Generation, 2)
		wantEqual(t, *resp.Protocol, "sticky")
	})
}

func TestReplacingAStaticMemberFencesItsWaitingRequests(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, b := r.static("g", "a"), r.static("g", "b")
		r.gather(a, b)
		sync := b.trySync()
		join := r.static("g", "b").tryJoin()
		wantCode(t, (<-sync).ErrorCode, kerr.FencedInstanceID)
		last := r.static("g", "b").tryJoin()
		wantCode(t, (<-join).ErrorCode, kerr.FencedInstanceID)
		wantEqual(t, a.join().Members[1].MemberID, (<-last).MemberID)
	})
}

func TestStaticMemberOutlastsTheRebalanceTimeout(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, b := r.static("g", "a"), r.client("g")
		a.req.SessionTimeoutMillis = int32((10 * time.Minute).Milliseconds())
		r.form(a, b)
		wantCode(t, b.leave(), nil)
		pass(3 * rebalanceTimeout)
		r.wantGroup("g", "PreparingRebalance", 1)

		c := r.client("g")
		resp := c.join()
		wantEqual(t, resp.LeaderID, c.req.MemberID)
		wantEqual(t, resp.Members[0].InstanceID, new("a"))
	})
}

func TestRemovingAStaticMemberByInstanceID(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.form(r.static("g", "a"))
		resp := r.LeaveGroup(t.Context(), &kmsg.LeaveGroupRequest{Version: 5, Group: "g", Members: []kmsg.LeaveGroupRequestMember{
			{MemberID: "x", InstanceID: new("a")}, {InstanceID: new("a")}, {InstanceID: new("b")}, {},
		}})
		wantEqual(t, resp.Members, []kmsg.LeaveGroupResponseMember{
			{MemberID: "x", InstanceID: new("a"), ErrorCode: kerr.FencedInstanceID.Code},
			{InstanceID: new("a")},
			{InstanceID: new("b"), ErrorCode: kerr.UnknownMemberID.Code},
			{ErrorCode: kerr.UnknownMemberID.Code},
		})
		r.wantGroup("g", "Empty", 0)
	})
}
