package coordinator

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/classic"
	"github.com/klamm-broker/klamm/coordinator/internal/record"
)

func TestRefusedJoins(t *testing.T) {
	type request = kmsg.JoinGroupRequest
	long := strings.Repeat("x", record.MaxString+1)
	for name, test := range map[string]struct {
		change func(*request)
		want   *kerr.Error
	}{
		"empty group id":       {func(r *request) { r.Group = "" }, kerr.InvalidGroupID},
		"long group id":        {func(r *request) { r.Group = long }, kerr.InvalidGroupID},
		"long instance id":     {func(r *request) { r.InstanceID = new(long[:record.MaxString-36]) }, kerr.InvalidRequest},
		"long protocol type":   {func(r *request) { r.ProtocolType = long }, kerr.InvalidRequest},
		"long protocol name":   {func(r *request) { r.Protocols[0].Name = long }, kerr.InvalidRequest},
		"short session":        {func(r *request) { r.SessionTimeoutMillis = 5999 }, kerr.InvalidSessionTimeout},
		"long session":         {func(r *request) { r.SessionTimeoutMillis = 1800001 }, kerr.InvalidSessionTimeout},
		"made-up id":           {func(r *request) { r.MemberID = "x" }, kerr.UnknownMemberID},
		"made-up id and group": {func(r *request) { r.MemberID, r.Group = "x", "new" }, kerr.UnknownMemberID},
		"no protocols":         {func(r *request) { r.Protocols, r.Group = nil, "new" }, kerr.InconsistentGroupProtocol},
		"no protocol type":     {func(r *request) { r.ProtocolType, r.Group = "", "new" }, kerr.InconsistentGroupProtocol},
		"other protocol type":  {func(r *request) { r.ProtocolType = "connect" }, kerr.InconsistentGroupProtocol},
		"one member's choice":  {func(r *request) { r.Protocols[0].Name = "sticky" }, kerr.InconsistentGroupProtocol},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(t *testing.T, r *rig) {
				r.form(r.client("g", "range", "sticky"), r.client("g"))
				c := r.client("g")
				test.change(&c.req)
				for version, protocol := range map[int16]*string{6: new(""), 7: nil} {
					c.req.Version = version
					wantEqual(t, <-c.tryJoin(), &kmsg.JoinGroupResponse{Version: version, ErrorCode: test.want.Code, Generation: -1, Protocol: protocol, MemberID: c.req.MemberID})
				}
				r.wantGroup("g", "Stable", 2)
			})
		})
	}
}

func TestSecondMemberJoins(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, b := r.client("g"), r.client("g")
		b.req.Protocols[0].Metadata = []byte("\x00opaque\xff")
		a.askForID()
		r.wantGroup("g", "Empty", 0)
		r.form(a)
		wantEqual(t, a.generation, 1)

		second := b.tryJoin()
		wantWaiting(t, second)
		wantCode(t, a.heartbeat(), kerr.RebalanceInProgress)
		wantCode(t, (<-a.trySync()).ErrorCode, kerr.RebalanceInProgress)
		leaders, followers := a.join(), b.joined(second)
		want := &kmsg.JoinGroupResponse{Version: 3, Generation: 2, ProtocolType: new("consumer"), Protocol: new("range"), LeaderID: a.req.MemberID, MemberID: b.req.MemberID}
		wantEqual(t, followers, want)
		wantEqual(t, leaders.Members, []kmsg.JoinGroupResponseMember{
			{MemberID: a.req.MemberID, ProtocolMetadata: subscription("orders")},
			{MemberID: b.req.MemberID, ProtocolMetadata: []byte("\x00opaque\xff")},
		})

		wantCode(t, b.heartbeat(), nil)
		wantEqual(t, a.join().Members, leaders.Members) // a lost answer is repeated
		held := b.trySync()
		wantWaiting(t, held)
		wantEqual(t, a.sync(b), "")
		wantEqual(t, string((<-held).MemberAssignment), b.req.MemberID)
		wantEqual(t, b.sync(), b.req.MemberID)
	})
}

func TestRejoiningAStableGroup(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, b := r.client("g"), r.client("g")
		r.form(a, b)
		wantEqual(t, b.join().Generation, 2)
		r.wantGroup("g", "Stable", 2)

		// A cooperative member rejoins with new metadata once it has given partitions up.
		b.req.Protocols[0].Metadata = subscription("users")
		answer := b.tryJoin()
		wantEqual(t, a.join().Members[1].ProtocolMetadata, subscription("users"))
		wantEqual(t, b.joined(answer).Generation, 3)
		a.sync(a, b)

		first := a.tryJoin()
		r.wantGroup("g", "PreparingRebalance", 2)
		again := a.tryJoin()
		wantCode(t, (<-first).ErrorCode, kerr.RebalanceInProgress)
		b.join()
		wantEqual(t, a.joined(again).Generation, 4)
	})
}

func TestProtocolIsChosenByVote(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		resp := r.gather(r.client("g", "x", "a", "b"), r.client("g", "x", "b", "a"), r.client("g", "b", "b", "a"))
		wantEqual(t, *resp.Protocol, "b")
		resp = r.gather(r.client("tie", "a", "b"), r.client("tie", "b", "a"))
		wantEqual(t, *resp.Protocol, "a")
	})
}

func TestStrangersAndOldGenerations(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a := r.client("g")
		r.form(a)
		for _, test := range []struct {
			group, member string
			generation    int32
			want          *kerr.Error
		}{
			{"g", a.req.MemberID, 2, kerr.IllegalGeneration},
			{"g", "x", 1, kerr.UnknownMemberID},
			{"g", "x", 2, kerr.UnknownMemberID},
			{"other", a.req.MemberID, 1, kerr.UnknownMemberID},
			{"", a.req.MemberID, 1, kerr.InvalidGroupID},
		} {
			c := r.client(test.group)
			c.req.MemberID, c.generation = test.member, test.generation
			wantCode(t, c.heartbeat(), test.want)
			wantCode(t, (<-c.trySync()).ErrorCode, test.want)
		}
	})
}

func TestSyncNamesTheProtocol(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a := r.client("g")
		a.join()
		sync := func(protocolType, protocol *string) *kmsg.SyncGroupResponse {
			req := a.syncRequest(a)
			req.Version, req.ProtocolType, req.Protocol = 5, protocolType, protocol
			return <-r.trySync(req)
		}
		refused := &kmsg.SyncGroupResponse{Version: 5, ErrorCode: kerr.InconsistentGroupProtocol.Code}
		wantEqual(t, sync(new("consumer"), nil), refused)
		wantEqual(t, sync(new("consumer"), new("sticky")), refused)
		wantEqual(t, sync(new("connect"), new("range")), refused)
		wantEqual(t, sync(new("consumer"), new("range")),
			&kmsg.SyncGroupResponse{Version: 5, ProtocolType: new("consumer"), Protocol: new("range"), MemberAssignment: []byte(a.req.MemberID)})
	})
}

func TestLeaving(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, b := r.client("g"), r.client("g")
		r.gather(a, b)
		held := b.trySync()
		wantCode(t, a.leave(), nil)
		wantCode(t, (<-held).ErrorCode, kerr.RebalanceInProgress)
		wantCode(t, a.leave(), kerr.UnknownMemberID)
		resp := b.join()
		wantEqual(t, resp.LeaderID, b.req.MemberID)

		for _, group := range []string{"g", "unknown"} {
			left := r.LeaveGroup(t.Context(), &kmsg.LeaveGroupRequest{Version: 3, Group: group, Members: []kmsg.LeaveGroupRequestMember{{MemberID: "x"}}})
			wantEqual(t, left, &kmsg.LeaveGroupResponse{Version: 3, Members: []kmsg.LeaveGroupResponseMember{{MemberID: "x", ErrorCode: kerr.UnknownMemberID.Code}}})
		}
		wantCode(t, b.leave(), nil)
		r.wantGroup("g", "Empty", 0)

		other := r.client("g", "v1")
		other.req.ProtocolType = "connect"
		wantEqual(t, other.join().Generation, resp.Generation+2)
	})
}

func TestSessionTimeout(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, b, c := r.client("g"), r.client("g"), r.client("g")
		r.form(a, b, c)
		pass(sessionTimeout - time.Millisecond)
		wantCode(t, a.heartbeat(), nil)
		wantCode(t, b.commit("orders", 1), nil)
		pass(time.Millisecond)
		r.wantGroup("g", "PreparingRebalance", 2)
		wantCode(t, c.heartbeat(), kerr.UnknownMemberID)
		pass(sessionTimeout)
		r.wantGroup("g", "Empty", 0)
	})
}

// keepAlive heartbeats for a whole rebalance timeout, but for its last second.
func keepAlive(c *client) {
	for range rebalanceTimeout/time.Second - 1 {
		pass(time.Second)
		c.heartbeat()
	}
}

func TestRebalanceTimeoutDropsAMemberThatDoesNotRejoin(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, b := r.client("g"), r.client("g")
		r.form(a, b)
		answer := a.tryJoin() // outlasts its own session
		keepAlive(b)
		wantWaiting(t, answer)
		pass(time.Second)
		wantCode(t, b.heartbeat(), kerr.UnknownMemberID)
		wantEqual(t, len(a.joined(answer).Members), 1)
	})
}

func TestSyncTimeoutDropsALeaderThatDoesNotAssign(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, b := r.client("g"), r.client("g")
		r.gather(a, b)
		held := b.trySync()
		keepAlive(a)
		wantWaiting(t, held)
		pass(time.Second)
		wantCode(t, a.heartbeat(), kerr.UnknownMemberID)
		wantCode(t, (<-held).ErrorCode, kerr.RebalanceInProgress)
		wantEqual(t, b.join().LeaderID, b.req.MemberID)
		b.sync(b)
		keepAlive(b)
		pass(2 * time.Second)
		r.wantGroup("g", "Stable", 1)
	})
}

func TestVersionZeroRebalancesWithinTheSessionTimeout(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a := r.client("g")
		a.req.Version, a.req.RebalanceTimeoutMillis = 0, -1
		a.join()
		pass(sessionTimeout - time.Second)
		wantCode(t, a.heartbeat(), nil)
		pass(time.Second)
		r.wantGroup("g", "Empty", 0)
	})
}

func TestRebalanceWaitsForAPendingMember(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, b := r.client("g"), r.client("g")
		r.form(a)
		b.askForID()
		answer := a.tryJoin()
		pass(sessionTimeout - time.Millisecond)
		wantWaiting(t, answer)
		pass(time.Millisecond)
		r.wantGroup("g", "CompletingRebalance", 1)
		wantCode(t, (<-b.tryJoin()).ErrorCode, kerr.UnknownMemberID)
	})
}

func TestInitialDelayLastsWhileMembersArrive(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.config.GroupInitialRebalanceDelay = 3 * time.Second
		r.apply()
		for group, test := range map[string]struct {
			arrivals int
			want     time.Duration
		}{"alone": {0, 3 * time.Second}, "pair": {1, 6 * time.Second}, "stream": {29, rebalanceTimeout}} {
			start := time.Now()
			answer := r.client(group).tryJoin()
			for range test.arrivals {
				pass(2 * time.Second)
				r.client(group).tryJoin()
			}
			wantEqual(t, len((<-answer).Members), test.arrivals+1)
			wantEqual(t, time.Since(start), test.want)
		}
	})
}

func TestGroupMaxSize(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.config.GroupMaxSize = 2
		r.apply()
		a, b := r.client("g"), r.client("g")
		r.form(a, b)
		wantCode(t, (<-r.client("g").tryJoin()).ErrorCode, kerr.GroupMaxSizeReached)
		r.wantGroup("g", "Stable", 2)

		r.config.GroupMaxSize = 1
		r.reload()
		wantCode(t, b.heartbeat(), kerr.RebalanceInProgress)
		answer := b.tryJoin()
		wantCode(t, (<-a.tryJoin()).ErrorCode, kerr.GroupMaxSizeReached)
		wantEqual(t, len(b.joined(answer).Members), 1)
	})
}

func TestUnusedMemberIDsAreBoundedAndKeepNobodyOut(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		asked := &kmsg.LeaveGroupRequest{Version: 3, Group: "g"}
		for range classic.MaxPending + 5 {
			c := r.client("g")
			c.askForID()
			asked.Members = append(asked.Members, kmsg.LeaveGroupRequestMember{MemberID: c.req.MemberID})
		}
		last := r.client("g")
		last.askForID()
		known := 0
		for _, m := range r.LeaveGroup(t.Context(), asked).Members {
			if m.ErrorCode == 0 {
				known++
			}
		}
		wantEqual(t, known, classic.MaxPending-1)
		last.join()
	})
}
