package protocol

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestSyncGroupAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		c.eachVersion(kmsg.SyncGroup, func(c *client, version int16) {
			m := c.newMember(c.newGroup(), "m")
			m.join()
			want := &kmsg.SyncGroupResponse{
				Version: version, MemberAssignment: m.assignment(),
				ProtocolType: since(version, 5, &m.protocolType, nil), Protocol: since(version, 5, new("range"), nil),
			}
			equal(c, "answer", call(c, m.syncRequest(version, m)), want)
			m.name = "another assignment"
			equal(c, "answer once stable", call(c, m.syncRequest(version, m)), want)
		})
	})
}

func TestFollowersSyncWaitsForTheLeaders(t *testing.T) {
	standard.run(t, func(c *client) {
		group := c.newGroup()
		leader, follower, leftOut := c.newMember(group, "leader"), c.newMember(group, "follower"), c.newMember(group, "left out")
		c.joinAll(leader, follower, leftOut)
		c.wantCode("heartbeat before the sync", follower.heartbeat(), nil)
		early := send(follower.client, follower.syncRequest(5))
		follower.wantNoAnswerYet()

		equal(c, "the leader's assignment", leader.sync(leader, follower).MemberAssignment, leader.assignment())
		equal(c, "the follower's assignment", early().MemberAssignment, follower.assignment())
		equal(c, "answer to the member left out", leftOut.sync(), &kmsg.SyncGroupResponse{Version: 4})
	})
}

func TestNewRebalanceFailsHeartbeatsAndSyncs(t *testing.T) {
	standard.run(t, func(c *client) {
		group := c.newGroup()
		leader, follower := c.newMember(group, "leader"), c.newMember(group, "follower")
		c.joinAll(leader, follower)
		waiting := send(follower.client, follower.syncRequest(5))
		follower.wantNoAnswerYet()

		c.newMember(group, "newcomer").beginJoin()
		c.wantCode("waiting sync", waiting().ErrorCode, kerr.RebalanceInProgress)
		c.wantCode("later sync", leader.sync(leader).ErrorCode, kerr.RebalanceInProgress)
		c.wantCode("heartbeat", leader.heartbeat(), kerr.RebalanceInProgress)
	})
}

func TestSyncGroupChecksTheProtocol(t *testing.T) {
	standard.run(t, func(c *client) {
		m := c.stableMember()
		wrongName, wrongType, unstated := m.syncRequest(5), m.syncRequest(5), m.syncRequest(5)
		wrongName.Protocol, wrongType.ProtocolType = new("other"), new("other")
		unstated.Protocol, unstated.ProtocolType = nil, nil
		for name, req := range map[string]*kmsg.SyncGroupRequest{"name": wrongName, "type": wrongType, "neither": unstated} {
			c.wantCode(name, call(c, req).ErrorCode, kerr.InconsistentGroupProtocol)
		}
	})
}

func TestHeartbeatAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		m := c.stableMember()
		stale := m.with(func(m *member) { m.generation++ })
		c.eachVersion(kmsg.Heartbeat, func(c *client, version int16) {
			c.wantCode("current member", call(c, m.heartbeatRequest(version)).ErrorCode, nil)
			c.wantCode("wrong generation", call(c, stale.heartbeatRequest(version)).ErrorCode, kerr.IllegalGeneration)
		})
	})
}

func TestHeartbeatAndSyncCheckWhoIsAsking(t *testing.T) {
	standard.run(t, func(c *client) {
		m, unknown := c.stableMember(), c.newGroup()
		for name, test := range map[string]struct {
			spoil func(*member)
			want  *kerr.Error
		}{
			"older generation": {func(m *member) { m.generation-- }, kerr.IllegalGeneration},
			"later generation": {func(m *member) { m.generation++ }, kerr.IllegalGeneration},
			"unknown member":   {func(m *member) { m.id = "made-up" }, kerr.UnknownMemberID},
			"both":             {func(m *member) { m.id, m.generation = "made-up", 9 }, kerr.UnknownMemberID},
			"unknown group":    {func(m *member) { m.group = unknown }, kerr.UnknownMemberID},
			"empty group id":   {func(m *member) { m.group = "" }, kerr.InvalidGroupID},
		} {
			c.wantCode("Heartbeat, "+name, m.with(test.spoil).heartbeat(), test.want)
			c.wantCode("SyncGroup, "+name, m.with(test.spoil).sync().ErrorCode, test.want)
		}
	})
}

func TestLeaveGroupAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		c.eachVersion(kmsg.LeaveGroup, func(c *client, version int16) {
			m := c.stableMember()
			for _, code := range []int16{0, kerr.UnknownMemberID.Code} {
				equal(c, "answer", call(c, m.leaveRequest(version)), &kmsg.LeaveGroupResponse{
					Version:   version,
					ErrorCode: since(version, 3, 0, code),
					Members:   since(version, 3, []kmsg.LeaveGroupResponseMember{{MemberID: m.id, ErrorCode: code}}, nil),
				})
			}
			equal(c, "state", c.describeGroup(5, m.group).State, "Empty")
		})
	})
}

func TestFollowerLeadsOnceTheLeaderHasLeft(t *testing.T) {
	standard.run(t, func(c *client) {
		leader, follower := c.stablePair()
		c.wantCode("LeaveGroup", leader.leave(), nil)
		c.wantCode("the follower's heartbeat", follower.heartbeat(), kerr.RebalanceInProgress)
		resp := follower.join()
		equal(c, "leader", resp.LeaderID, follower.id)
		equal(c, "generation", resp.Generation, 3)
		c.wantMembers(resp, follower)

		// Becoming empty takes a generation too, and frees the group for another protocol type.
		c.wantCode("LeaveGroup", follower.leave(), nil)
		equal(c, "generation after being empty", c.newMember(leader.group, "next").subscribed().join().Generation, 5)
	})
}

func (c *client) wantTimeoutPassed(since time.Time) {
	c.Helper()
	if waited := time.Since(since); waited < shortTimeout*time.Millisecond-quiet {
		c.Errorf("it took only %v, though the timeout is %d ms", waited, shortTimeout)
	}
}

func TestSilentMemberIsRemovedAfterItsSessionTimeout(t *testing.T) {
	tuned.run(t, func(c *client) {
		group := c.newGroup()
		alive, silent := c.newMember(group, "alive"), c.newMember(group, "silent")
		alive.sessionTimeout, silent.sessionTimeout = shortTimeout-500, shortTimeout
		began := time.Now()
		c.stabilize(alive, silent)
		c.must(silent.conn.Close()) // which is not leaving

		alive.waitForRebalance()
		c.wantTimeoutPassed(began)
		c.wantMembers(alive.join(), alive)
		c.wantCode("the silent member", call(c, silent.heartbeatRequest(4)).ErrorCode, kerr.UnknownMemberID)
	})
}

func TestMemberThatDoesNotRejoinIsRemovedAfterTheRebalanceTimeout(t *testing.T) {
	tuned.run(t, func(c *client) {
		group := c.newGroup()
		slow, prompt := c.newMember(group, "slow"), c.newMember(group, "prompt")
		// The group waits for the longest rebalance timeout, and a waiting member's session does not run out.
		slow.rebalanceTimeout, prompt.rebalanceTimeout, prompt.sessionTimeout = shortTimeout, 100, shortTimeout-1000
		c.stabilize(slow)
		began := time.Now()
		resp := prompt.join()
		c.wantTimeoutPassed(began)
		equal(c, "leader", resp.LeaderID, prompt.id)
		c.wantMembers(resp, prompt)
		c.wantCode("the slow member", slow.heartbeat(), kerr.UnknownMemberID)
	})
}

func TestLeaderThatDoesNotSyncIsRemovedAfterTheRebalanceTimeout(t *testing.T) {
	tuned.run(t, func(c *client) {
		group := c.newGroup()
		leader, follower := c.newMember(group, "leader"), c.newMember(group, "follower")
		leader.rebalanceTimeout, follower.rebalanceTimeout = shortTimeout, shortTimeout
		began := time.Now()
		c.joinAll(leader, follower)
		c.wantCode("the follower's sync", follower.sync().ErrorCode, kerr.RebalanceInProgress)
		c.wantTimeoutPassed(began)
		c.wantMembers(follower.join(), follower)
	})
}

func TestUnusedMemberIDHoldsUpARebalanceUntilItExpires(t *testing.T) {
	tuned.run(t, func(c *client) {
		leader := c.stableMember()
		ghost := c.newMember(leader.group, "ghost")
		ghost.sessionTimeout = shortTimeout
		began := time.Now()
		ghost.id = call(c, ghost.joinRequest(9)).MemberID
		c.wantMembers(leader.join(), leader)
		c.wantTimeoutPassed(began)
		c.wantCode("the expired id", call(c, ghost.joinRequest(9)).ErrorCode, kerr.UnknownMemberID)
	})
}
