package protocol

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c *client) describeGroup(version int16, group string) kmsg.DescribeGroupsResponseGroup {
	c.Helper()
	return only(c, call(c, &kmsg.DescribeGroupsRequest{Version: version, Groups: []string{group}}).Groups)
}

func allGroupOperations() int32 {
	return operations(kmsg.ACLOperationRead, kmsg.ACLOperationDelete, kmsg.ACLOperationDescribe,
		kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs)
}

func TestDescribeGroupsAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		m, unknown := c.newMember(c.newGroup(), "m").static(), c.newGroup()
		c.stabilize(m)
		c.eachVersion(kmsg.DescribeGroups, func(c *client, version int16) {
			equal(c, "answer", c.describeGroup(version, m.group), kmsg.DescribeGroupsResponseGroup{
				Group: m.group, State: "Stable", ProtocolType: m.protocolType, Protocol: "range", AuthorizedOperations: notAsked,
				Members: []kmsg.DescribeGroupsResponseGroupMember{{
					MemberID: m.id, InstanceID: since(version, 4, m.instance, nil), ClientID: clientID, ClientHost: "/127.0.0.1",
					ProtocolMetadata: m.metadata("range"), MemberAssignment: m.assignment(),
				}},
			})

			got := c.describeGroup(version, unknown)
			c.wantCode("unknown group", got.ErrorCode, since(version, 6, kerr.GroupIDNotFound, nil))
			equal(c, "state of an unknown group", got.State, "Dead")

			req := &kmsg.DescribeGroupsRequest{Version: version, Groups: []string{m.group}, IncludeAuthorizedOperations: true}
			equal(c, "authorized operations", only(c, call(c, req).Groups).AuthorizedOperations, since(version, 3, allGroupOperations(), notAsked))
		})
	})
}

func TestUnstableGroupIsDescribedWithoutProtocolOrMetadata(t *testing.T) {
	standard.run(t, func(c *client) {
		wantState := func(m *member, state string, members int) {
			c.Helper()
			got := c.describeGroup(5, m.group)
			equal(c, "state, type and protocol", []string{got.State, got.ProtocolType, got.Protocol}, []string{state, m.protocolType, ""})
			equal(c, "members while "+state, len(got.Members), members)
			for _, described := range got.Members {
				equal(c, "metadata", described.ProtocolMetadata, nil)
				equal(c, "last assignment", described.MemberAssignment, m.assignment())
			}
		}
		leader, follower := c.stablePair()
		c.wantCode("LeaveGroup", follower.leave(), nil)
		wantState(leader, "PreparingRebalance", 1)
		leader.join()
		wantState(leader, "CompletingRebalance", 1)
		c.wantCode("LeaveGroup", leader.leave(), nil)
		wantState(leader, "Empty", 0)
	})
}

// listGroups returns those of the given groups that the request lists.
func (c *client) listGroups(req *kmsg.ListGroupsRequest, among ...string) (listed []kmsg.ListGroupsResponseGroup) {
	c.Helper()
	var resp *kmsg.ListGroupsResponse
	c.eventually("all coordinators have loaded", func() bool {
		resp = call(c, req)
		return resp.ErrorCode != kerr.CoordinatorLoadInProgress.Code
	})
	c.mustSucceed("ListGroups", resp.ErrorCode)
	for _, group := range among {
		for _, got := range resp.Groups {
			if got.Group == group {
				listed = append(listed, got)
			}
		}
	}
	return listed
}

func TestListGroupsAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		m, memberless := c.stableMember(), c.newCommitter()
		c.mustSucceed("OffsetCommit", memberless.commit(c.newTopic(1), 1))
		c.eachVersion(kmsg.ListGroups, func(c *client, version int16) {
			classic := since(version, 5, "classic", "")
			equal(c, "groups", c.listGroups(&kmsg.ListGroupsRequest{Version: version}, m.group, memberless.group), []kmsg.ListGroupsResponseGroup{
				{Group: m.group, ProtocolType: m.protocolType, GroupState: since(version, 4, "Stable", ""), GroupType: classic},
				{Group: memberless.group, GroupState: since(version, 4, "Empty", ""), GroupType: classic},
			})
		})
	})
}

func TestListGroupsFiltersByStateAndType(t *testing.T) {
	standard.run(t, func(c *client) {
		group := c.stableMember().group
		for name, test := range map[string]struct {
			states, types []string
			want          int
		}{
			"its state":               {[]string{"Empty", "Stable"}, nil, 1},
			"its state in any case":   {[]string{"sTABLE"}, nil, 1},
			"another state":           {[]string{"Empty"}, nil, 0},
			"unknown state":           {[]string{"Sleepy"}, nil, 0},
			"its type in any case":    {nil, []string{"consumer", "Classic"}, 1},
			"another type":            {nil, []string{"consumer"}, 0},
			"unknown type":            {nil, []string{"other"}, 0},
			"its type, another state": {[]string{"Empty"}, []string{"classic"}, 0},
		} {
			req := &kmsg.ListGroupsRequest{Version: 5, StatesFilter: test.states, TypesFilter: test.types}
			equal(c, name, len(c.listGroups(req, group)), test.want)
		}
	})
}

func (c *client) deleteGroup(version int16, group string) int16 {
	c.Helper()
	got := only(c, call(c, &kmsg.DeleteGroupsRequest{Version: version, Groups: []string{group}}).Groups)
	equal(c, "group", got.Group, group)
	return got.ErrorCode
}

func TestDeleteGroupsAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		c.eachVersion(kmsg.DeleteGroups, func(c *client, version int16) {
			m := c.stableMember()
			c.mustSucceed("OffsetCommit", m.commit(topic, 5))
			c.wantCode("with members", c.deleteGroup(version, m.group), kerr.NonEmptyGroup)
			c.wantCode("LeaveGroup", m.leave(), nil)
			equal(c, "offset of the empty group", c.committedOffset(m.group, topic), 5)
			c.wantCode("empty", c.deleteGroup(version, m.group), nil)
			c.wantCode("unknown", c.deleteGroup(version, m.group), kerr.GroupIDNotFound)

			equal(c, "offset of the deleted group", c.committedOffset(m.group, topic), -1)
			equal(c, "listed", c.listGroups(&kmsg.ListGroupsRequest{}, m.group), nil)
			equal(c, "generation of a new group of that name", c.newMember(m.group, "next").join().Generation, 1)
		})
	})
}

// deleteOffset returns the error codes of the request and of partition 0.
func (c *client) deleteOffset(group string, of topic) (top, partition int16) {
	c.Helper()
	resp := call(c, &kmsg.OffsetDeleteRequest{Group: group, Topics: []kmsg.OffsetDeleteRequestTopic{
		{Topic: of.name, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: 0}}},
	}})
	if resp.ErrorCode != 0 {
		return resp.ErrorCode, 0
	}
	return 0, only(c, only(c, resp.Topics).Partitions).ErrorCode
}

func TestOffsetDeleteSparesSubscribedTopics(t *testing.T) {
	standard.run(t, func(c *client) {
		read, former := c.newTopic(1), c.newTopic(1)
		m := c.newMember(c.newGroup(), "m").subscribed(read.name)
		c.stabilize(m)
		c.mustSucceed("OffsetCommit", m.commit(read, 1))
		c.mustSucceed("OffsetCommit", m.commit(former, 2))
		step := func(what string, of topic, want *kerr.Error, offset int64) {
			c.Helper()
			top, partition := c.deleteOffset(m.group, of)
			c.wantCode(what, top, nil)
			c.wantCode(what, partition, want)
			equal(c, what+": offset", c.committedOffset(m.group, of), offset)
		}
		step("subscribed", read, kerr.GroupSubscribedToTopic, 1)
		step("not subscribed", former, nil, -1)
		step("nothing committed", former, nil, -1)
		step("unknown topic", unknownTopic(), kerr.UnknownTopicOrPartition, -1)
		c.wantCode("LeaveGroup", m.leave(), nil)
		step("empty group", read, nil, -1)
	})
}

func TestOffsetDeleteNeedsAGroupWhoseSubscriptionsAreKnown(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		for group, want := range map[string]*kerr.Error{
			"":                     kerr.InvalidGroupID,
			c.newGroup():           kerr.GroupIDNotFound,
			c.stableMember().group: kerr.NonEmptyGroup,
		} {
			top, _ := c.deleteOffset(group, topic)
			c.wantCode("OffsetDelete", top, want)
		}
	})
}
