package protocol

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestFindCoordinatorAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		groups := []string{c.newGroup(), c.newGroup()}
		host, port := c.hostAndPort()
		c.eachVersion(kmsg.FindCoordinator, func(c *client, version int16) {
			resp := call(c, &kmsg.FindCoordinatorRequest{Version: version, CoordinatorKey: groups[0], CoordinatorKeys: groups})
			if version < 4 {
				resp.ErrorMessage = nil
				equal(c, "answer", resp, &kmsg.FindCoordinatorResponse{Version: version, NodeID: nodeID, Host: host, Port: port})
				return
			}
			for i := range resp.Coordinators {
				resp.Coordinators[i].ErrorMessage = nil
			}
			equal(c, "coordinators", resp.Coordinators, []kmsg.FindCoordinatorResponseCoordinator{
				{Key: groups[0], NodeID: nodeID, Host: host, Port: port},
				{Key: groups[1], NodeID: nodeID, Host: host, Port: port},
			})
		})
	})
}

func TestFindCoordinatorRefusesAnUnknownKeyType(t *testing.T) {
	standard.run(t, func(c *client) {
		resp := call(c, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: "key", CoordinatorType: 9})
		c.wantCode("FindCoordinator", resp.ErrorCode, kerr.InvalidRequest)
		equal(c, "node", resp.NodeID, -1)
	})
}

func TestJoinGroupAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		c.eachVersion(kmsg.JoinGroup, func(c *client, version int16) {
			m := c.newMember(c.newGroup(), "m")
			resp := call(c, m.joinRequest(version))
			if m.id = resp.MemberID; !strings.HasPrefix(m.id, clientID+"-") {
				c.Errorf("member id is %q, want one that begins with the client id", m.id)
			}
			if version >= 4 {
				c.wantCode("without an id", resp.ErrorCode, kerr.MemberIDRequired)
				equal(c, "generation without an id", resp.Generation, -1)
				resp = call(c, m.joinRequest(version))
			}
			equal(c, "answer", resp, &kmsg.JoinGroupResponse{
				Version: version, Generation: 1, LeaderID: m.id, MemberID: m.id,
				ProtocolType: since(version, 7, &m.protocolType, nil), Protocol: new("range"),
				Members: []kmsg.JoinGroupResponseMember{{MemberID: m.id, ProtocolMetadata: m.metadata("range")}},
			})

			m.id = "made-up"
			equal(c, "answer to a made-up id", call(c, m.joinRequest(version)), &kmsg.JoinGroupResponse{
				Version: version, ErrorCode: kerr.UnknownMemberID.Code, Generation: -1, MemberID: m.id,
				Protocol: since(version, 7, nil, new("")),
			})
		})
	})
}

func TestJoinGroupRefusesBadRequests(t *testing.T) {
	standard.run(t, func(c *client) {
		settled := c.stableMember()
		for name, test := range map[string]struct {
			spoil func(*member)
			want  *kerr.Error
		}{
			"empty group id":           {func(m *member) { m.group = "" }, kerr.InvalidGroupID},
			"session too short":        {func(m *member) { m.sessionTimeout = 5999 }, kerr.InvalidSessionTimeout},
			"shortest session":         {func(m *member) { m.sessionTimeout = 6000 }, kerr.MemberIDRequired},
			"longest session":          {func(m *member) { m.sessionTimeout = 1_800_000 }, kerr.MemberIDRequired},
			"session too long":         {func(m *member) { m.sessionTimeout = 1_800_001 }, kerr.InvalidSessionTimeout},
			"made-up id, new group":    {func(m *member) { m.id = "made-up" }, kerr.UnknownMemberID},
			"no protocols":             {func(m *member) { m.protocols = nil }, kerr.InconsistentGroupProtocol},
			"no protocol type":         {func(m *member) { m.protocolType = "" }, kerr.InconsistentGroupProtocol},
			"another type":             {func(m *member) { m.group, m.protocolType = settled.group, "other" }, kerr.InconsistentGroupProtocol},
			"no protocol in common":    {func(m *member) { m.group, m.protocols[0].Name = settled.group, "other" }, kerr.InconsistentGroupProtocol},
			"only asking for a new id": {func(m *member) { m.group = settled.group }, kerr.MemberIDRequired},
		} {
			m := c.newMember(c.newGroup(), "m").with(test.spoil)
			c.wantCode(name, call(c, m.joinRequest(9)).ErrorCode, test.want)
		}
		c.wantCode("the settled member", settled.heartbeat(), nil)
	})
}

func TestOnlyTheLeaderLearnsTheMembers(t *testing.T) {
	standard.run(t, func(c *client) {
		group := c.newGroup()
		leader, follower := c.newMember(group, "leader"), c.newMember(group, "follower")
		answers := c.joinAll(leader, follower)
		for _, resp := range answers {
			equal(c, "leader", resp.LeaderID, leader.id)
			equal(c, "generation", resp.Generation, 2)
		}
		equal(c, "members in the follower's answer", answers[1].Members, nil)
		metadata := map[string][]byte{}
		for _, m := range answers[0].Members {
			metadata[m.MemberID] = m.ProtocolMetadata
		}
		equal(c, "metadata", metadata, map[string][]byte{leader.id: leader.metadata("range"), follower.id: follower.metadata("range")})
	})
}

func TestProtocolIsChosenByVoteAmongThoseThatAllOffer(t *testing.T) {
	standard.run(t, func(c *client) {
		group := c.newGroup()
		members := []*member{
			c.newMember(group, "0", "x", "y", "z"), c.newMember(group, "1", "z", "y", "x"), c.newMember(group, "2", "w", "y", "x"),
		}
		answers := c.joinAll(members...)
		for _, resp := range answers {
			equal(c, "protocol", text(resp.Protocol), "y")
		}
		for _, m := range answers[0].Members {
			if !strings.HasSuffix(string(m.ProtocolMetadata), "y") {
				c.Errorf("the leader got %q, which is not metadata of the chosen protocol", m.ProtocolMetadata)
			}
		}
		stranger := c.newMember(group, "3", "z", "w")
		c.wantCode("shares protocols with only some", call(c, stranger.joinRequest(9)).ErrorCode, kerr.InconsistentGroupProtocol)
	})
}

func TestUnchangedFollowerRejoinsWithoutARebalance(t *testing.T) {
	standard.run(t, func(c *client) {
		leader, follower := c.stablePair()
		resp := follower.join()
		equal(c, "generation", resp.Generation, 2)
		equal(c, "leader", resp.LeaderID, leader.id)
		c.wantCode("the leader's heartbeat", leader.heartbeat(), nil)
	})
}

func TestRejoinBeforeTheSyncRepeatsTheAnswer(t *testing.T) {
	standard.run(t, func(c *client) {
		group := c.newGroup()
		leader, follower := c.newMember(group, "leader"), c.newMember(group, "follower")
		c.joinAll(leader, follower)
		c.wantMembers(leader.join(), leader, follower)
		c.wantMembers(follower.join())
		equal(c, "generations", []int32{leader.generation, follower.generation}, []int32{2, 2})
	})
}

func TestRejoinOfTheLeaderOrWithNewMetadataRebalances(t *testing.T) {
	standard.run(t, func(c *client) {
		rebalance := func(c *client, first, second *member) {
			answer := first.beginJoin()
			second.waitForRebalance()
			first.wantNoAnswerYet()
			equal(c, "generations", []int32{second.join().Generation, answer().Generation}, []int32{3, 3})
		}
		c.subtest("leader", func(c *client) {
			leader, follower := c.stablePair()
			rebalance(c, leader, follower)
		})
		// This is the second round of a cooperative rebalance.
		c.subtest("new metadata", func(c *client) {
			leader, follower := c.stablePair()
			follower.protocols[0].Metadata = []byte("owns less")
			rebalance(c, follower, leader)
		})
	})
}

func TestFullGroupRefusesANewMember(t *testing.T) {
	tuned.run(t, func(c *client) {
		group := c.newGroup()
		var members []*member
		for i := range tunedMaxGroupSize {
			members = append(members, c.newMember(group, fmt.Sprint(i)))
		}
		c.stabilize(members...)
		c.wantCode("JoinGroup", call(c, c.newMember(group, "extra").joinRequest(9)).ErrorCode, kerr.GroupMaxSizeReached)
		c.wantCode("Heartbeat", members[0].heartbeat(), nil)
	})
}
