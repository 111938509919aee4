package protocol

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func (c *client) staticPair() (leader, follower *member) {
	c.Helper()
	group := c.newGroup()
	leader, follower = c.newMember(group, "leader").static(), c.newMember(group, "follower").static()
	c.stabilize(leader, follower)
	return leader, follower
}

// restarted returns the same instance, with a new connection and no memory.
func (m *member) restarted() *member { return m.newMember(m.group, m.name).static() }

func TestStaticMemberJoinsWithoutAskingForAnID(t *testing.T) {
	standard.run(t, func(c *client) {
		resp := call(c, c.newMember(c.newGroup(), "instance").static().joinRequest(5))
		c.mustSucceed("JoinGroup", resp.ErrorCode)
		equal(c, "instance id", text(only(c, resp.Members).InstanceID), "instance")
		if !strings.HasPrefix(resp.MemberID, "instance-") {
			c.Errorf("member id is %q, want one that begins with the instance id", resp.MemberID)
		}
	})
}

func TestRestartedStaticMemberKeepsItsAssignmentAndFencesItsOldSelf(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		leader, old := c.staticPair()
		fresh := old.restarted()
		resp := fresh.join()
		equal(c, "generation", resp.Generation, 2)
		equal(c, "leader", resp.LeaderID, leader.id)
		equal(c, "told to skip assignment", resp.SkipAssignment, false)
		equal(c, "assignment", fresh.sync().MemberAssignment, old.assignment())
		c.wantCode("the leader's heartbeat", leader.heartbeat(), nil)

		c.wantCode("Heartbeat", old.heartbeat(), kerr.FencedInstanceID)
		c.wantCode("SyncGroup", old.sync().ErrorCode, kerr.FencedInstanceID)
		c.wantCode("JoinGroup", call(c, old.joinRequest(9)).ErrorCode, kerr.FencedInstanceID)
		c.wantCode("OffsetCommit", old.commit(topic, 1), kerr.FencedInstanceID)
		c.wantCode("LeaveGroup", old.leave(), kerr.FencedInstanceID)
		old.instance = nil
		c.wantCode("Heartbeat without the instance id", old.heartbeat(), kerr.UnknownMemberID)
	})
}

func TestRestartedStaticLeaderDoesNotAssignAgain(t *testing.T) {
	standard.run(t, func(c *client) {
		old, follower := c.staticPair()
		fresh := old.restarted()
		resp := fresh.join()
		equal(c, "generation", resp.Generation, 2)
		equal(c, "leader", resp.LeaderID, fresh.id)
		equal(c, "told to skip assignment", resp.SkipAssignment, true)
		c.wantMembers(resp, fresh, follower)

		// An older client cannot be told, so it is not shown that it leads.
		resp = call(c, fresh.restarted().joinRequest(8))
		c.mustSucceed("JoinGroup v8", resp.ErrorCode)
		equal(c, "leader at v8", resp.LeaderID, fresh.id)
		c.wantMembers(resp)
		c.wantCode("the follower's heartbeat", follower.heartbeat(), nil)
	})
}

func TestRestartedStaticMemberFencesItsWaitingJoin(t *testing.T) {
	standard.run(t, func(c *client) {
		old, follower := c.staticPair()
		waiting := send(old.client, old.joinRequest(9))
		follower.waitForRebalance()
		replacement := old.restarted().beginJoin()
		c.wantCode("the waiting join", waiting().ErrorCode, kerr.FencedInstanceID)
		equal(c, "generations", []int32{follower.join().Generation, replacement().Generation}, []int32{3, 3})
	})
}

func TestStaticMemberCanBeRemovedByInstanceID(t *testing.T) {
	standard.run(t, func(c *client) {
		leader, follower := c.staticPair()
		byInstance := follower.restarted()
		c.wantCode("LeaveGroup", byInstance.leave(), nil)
		c.wantCode("the same again", byInstance.leave(), kerr.UnknownMemberID)
		c.wantCode("its heartbeat", follower.heartbeat(), kerr.UnknownMemberID)
		c.wantMembers(leader.join(), leader)
	})
}

func TestStaticMemberOutlastsTheRebalanceTimeoutButNotItsSession(t *testing.T) {
	tuned.run(t, func(c *client) {
		group := c.newGroup()
		absent, present := c.newMember(group, "absent").static(), c.newMember(group, "present")
		absent.sessionTimeout = 2 * shortTimeout
		absent.rebalanceTimeout, present.rebalanceTimeout = shortTimeout, shortTimeout
		c.stabilize(absent)

		resp := present.join()
		equal(c, "leader", resp.LeaderID, present.id)
		c.wantMembers(resp, absent, present)
		c.mustSucceed("SyncGroup", present.sync(absent, present).ErrorCode)
		present.waitForRebalance()
		c.wantMembers(present.join(), present)
	})
}
