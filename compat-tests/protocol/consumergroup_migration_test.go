package protocol

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// leadAlone makes a classic group whose one member has both partitions of a topic.
func (m *member) leadAlone(of topic, userData []byte) *member {
	m.Helper()
	m.subscribed(of.name).join()
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: of.name, Partitions: []int32{0, 1}}}, UserData: userData}
	req := m.syncRequest(3, m)
	req.GroupAssignment[0].MemberAssignment = assignment.AppendTo(nil)
	m.mustSucceed("SyncGroup", call(m.client, req).ErrorCode)
	return m
}

func TestAGroupChangesItsProtocolBothWaysWhileItHasMembers(t *testing.T) {
	standard.run(t, func(c *client) {
		orders, group := c.newTopic(2), c.newPromptGroup()
		old := c.newMember(group, "old").leadAlone(orders, nil)
		c.mustSucceed("OffsetCommit", old.commit(orders, 7))

		fresh := c.newConsumer(group, "fresh", orders).beat()
		fresh.want(2, orders, 0)
		c.wantListed(group, "consumer", "Reconciling")
		c.wantCode("the classic member's heartbeat", old.heartbeat(), kerr.RebalanceInProgress)
		c.wantCode("its commit", old.commitCode(old.commitRequest(8, orders, 8)), nil)
		joined := old.join()
		equal(c, "its join", *joined, kmsg.JoinGroupResponse{Version: joined.Version, Generation: 2, ProtocolType: new("consumer"), Protocol: new("range"), MemberID: old.id})
		var assignment kmsg.ConsumerMemberAssignment
		c.must(assignment.ReadFrom(old.sync().MemberAssignment))
		equal(c, "its partitions", only(c, assignment.Topics).Partitions, []int32{1 - only(c, fresh.beat().partitions(orders))})
		c.wantCode("its next heartbeat", old.heartbeat(), nil)
		c.wantCode("a later generation", old.with(func(m *member) { m.generation++ }).commit(orders, 9), kerr.IllegalGeneration)
		c.wantCode("the other member, speaking classic", old.with(func(m *member) { m.id = fresh.id }).heartbeat(), kerr.UnknownMemberID)
		c.wantCode("another protocol", call(c, c.newMember(group, "x", "sticky").subscribed(orders.name).joinRequest(3)).ErrorCode, kerr.InconsistentGroupProtocol)

		fresh.beatWith(fresh.bareBeat(-1))
		c.wantListed(group, "classic", "PreparingRebalance")
		c.wantCode("the heartbeat after the downgrade", old.heartbeat(), kerr.RebalanceInProgress)
		equal(c, "leader", old.join().LeaderID, old.id)
		equal(c, "generation", old.generation, 3)
		equal(c, "offset", c.committedOffset(group, orders), 8)
	})
}

func TestAGroupThatTheBrokerCannotAssignStaysClassic(t *testing.T) {
	standard.run(t, func(c *client) {
		orders := c.newTopic(2)
		for name, old := range map[string]*member{"not consumers": c.stableMember(), "user data": c.newMember(c.newGroup(), "old").leadAlone(orders, []byte{1})} {
			c.wantCode(name, call(c, c.newConsumer(old.group, "fresh", orders).fullBeat()).ErrorCode, kerr.GroupIDNotFound)
			c.wantCode(name+": the classic member", old.heartbeat(), nil)
		}
	})
}

func TestAnEmptyGroupTakesItsNextMembersProtocolAndKeepsItsOffsets(t *testing.T) {
	standard.run(t, func(c *client) {
		orders, outsider := c.newTopic(1), c.newCommitter()
		c.mustSucceed("OffsetCommit", outsider.commit(orders, 7))
		m := c.newConsumer(outsider.group, "a", orders).beat()
		m.want(2, orders, 1)
		m.beatWith(m.bareBeat(-1))
		c.wantCode("a tool's commit", outsider.commit(orders, 8), nil)
		c.wantListed(m.group, "consumer", "Empty")
		c.stabilize(c.newMember(m.group, "old"))
		c.wantListed(m.group, "classic", "Stable")
		equal(c, "offset", c.committedOffset(m.group, orders), 8)
	})
}
