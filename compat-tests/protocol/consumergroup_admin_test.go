package protocol

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAConsumerGroupIsDescribedAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		orders := c.newTopic(1)
		m := c.newConsumer(c.newGroup(), "a", orders)
		join := m.fullBeat()
		join.RackID, join.InstanceID = new("r"), new("i")
		m.beatWith(join)
		assignment := kmsg.Assignment{TopicPartitions: []kmsg.AssignmentTopicPartition{{TopicID: orders.id, Topic: orders.name, Partitions: []int32{0}}}}
		c.eachVersion(kmsg.ConsumerGroupDescribe, func(c *client, version int16) {
			got := only(c, call(c, &kmsg.ConsumerGroupDescribeRequest{Version: version, Groups: []string{m.group}, IncludeAuthorizedOperations: true}).Groups)
			equal(c, "group", got, kmsg.ConsumerGroupDescribeResponseGroup{
				Group: m.group, State: "Stable", Epoch: 2, AssignmentEpoch: 2, AssignorName: "uniform",
				AuthorizedOperations: allGroupOperations(),
				Members: []kmsg.ConsumerGroupDescribeResponseGroupMember{{
					MemberID: "a", InstanceID: new("i"), RackID: new("r"), MemberEpoch: 2, ClientID: clientID, ClientHost: "/127.0.0.1",
					SubscribedTopics: m.topics, SubscribedTopicRegex: new(""), Assignment: assignment, TargetAssignment: assignment,
					MemberType: since[int8](version, 1, 1, -1),
				}},
			})
		})
		c.wantCode("DescribeGroups", only(c, call(c, &kmsg.DescribeGroupsRequest{Version: 6, Groups: []string{m.group}}).Groups).ErrorCode, kerr.GroupIDNotFound)
		c.wantCode("a classic group", c.describeConsumerGroup(c.stableMember().group).ErrorCode, kerr.GroupIDNotFound)
	})
}

func TestAConsumersEpochFencesItsOffsets(t *testing.T) {
	standard.run(t, func(c *client) {
		orders := c.newTopic(2)
		a, b := c.consumerPair(orders)
		ofA, ofB := a.partitions(orders)[0], b.partitions(orders)[0]
		c.wantCode("its epoch", a.commitAt(9, 3, orders, ofA), nil)
		c.wantCode("its epoch, for another's partition", a.commitAt(9, 3, orders, ofB), nil)
		c.wantCode("a later epoch", a.commitAt(9, 4, orders, ofA), kerr.StaleMemberEpoch)
		c.wantCode("the epoch in which it got the partition", a.commitAt(10, 2, orders, ofA), nil)
		c.wantCode("an epoch before it got the partition", b.commitAt(9, 2, orders, ofB), kerr.StaleMemberEpoch)
		c.wantCode("an old epoch, for a partition that it lost", a.commitAt(9, 2, orders, ofB), kerr.StaleMemberEpoch)
		c.wantCode("v8", a.commitAt(8, 3, orders, ofA), kerr.UnsupportedVersion)
		c.wantCode("a tool", c.newConsumer(a.group, "").commitAt(9, -1, orders, ofA), kerr.UnknownMemberID)

		fetch := func(id *string, epoch int32) int16 {
			asked := kmsg.OffsetFetchRequestGroup{Group: a.group, MemberID: id, MemberEpoch: epoch}
			return only(c, call(c, &kmsg.OffsetFetchRequest{Version: 9, Groups: []kmsg.OffsetFetchRequestGroup{asked}}).Groups).ErrorCode
		}
		c.wantCode("fetch at its epoch", fetch(&a.id, 3), nil)
		c.wantCode("fetch at an old epoch", fetch(&a.id, 2), kerr.StaleMemberEpoch)
		c.wantCode("fetch by a stranger", fetch(new("x"), 3), kerr.UnknownMemberID)
		c.wantCode("fetch by a tool", fetch(nil, -1), nil)
		equal(c, "offset at v7", c.committed(7, a.group, orders).Offset, 5)
	})
}

func TestAConsumersEpochFencesItsTransactionalOffsets(t *testing.T) {
	standard.run(t, func(c *client) {
		orders := c.newTopic(1)
		a, _ := c.consumerPair(orders)
		for _, version := range []int16{5, 6} {
			p, stale := c.newTransactor(), since(version, 6, kerr.StaleMemberEpoch, kerr.IllegalGeneration)
			send := func(id string, epoch int32) int16 {
				return p.sendOffset(version, &member{group: a.group, id: id, generation: epoch}, orders, 1)
			}
			c.wantCode("its epoch", send("a", 3), nil)
			c.wantCode("the epoch in which it got the partition", send("a", 2), nil)
			c.wantCode("a later epoch", send("a", 4), stale)
			c.wantCode("an old epoch, for another's partition", send("b", 2), stale)
			c.wantCode("a stranger", send("x", 3), kerr.UnknownMemberID)
			c.wantCode("no member", send("", -1), nil)
			c.mustSucceed("EndTxn", p.end(newerEndTxn, false).ErrorCode)
		}
	})
}

func TestAConsumerGroupKeepsWhatItsMembersUse(t *testing.T) {
	standard.run(t, func(c *client) {
		orders, other := c.newTopic(1), c.newTopic(1)
		m := c.newConsumer(c.newGroup(), "a", orders).beat()
		deleteOffset := func(of topic) int16 {
			top, partition := c.deleteOffset(m.group, of)
			c.mustSucceed("OffsetDelete", top)
			return partition
		}
		c.mustSucceed("OffsetCommit", m.commitAt(9, 2, orders, 0))
		c.wantCode("a subscribed topic", deleteOffset(orders), kerr.GroupSubscribedToTopic)
		c.wantCode("another topic", deleteOffset(other), nil)
		c.wantCode("the group", c.deleteGroup(2, m.group), kerr.NonEmptyGroup)
		m.beatWith(m.bareBeat(-1))
		c.wantCode("the empty group", c.deleteGroup(2, m.group), nil)
		equal(c, "offset", c.committedOffset(m.group, orders), -1)
	})
}

func TestAGroupHasSettingsOfItsOwn(t *testing.T) {
	standard.run(t, func(c *client) {
		const key = "consumer.heartbeat.interval.ms"
		group := c.newGroup()
		of := groupResource(group)
		equal(c, "default", c.config(of, key), setting{"5000", fromDefault})
		for _, bad := range []string{
			key + "=4999", key + "=soon", "consumer.session.timeout.ms=60001", "retention.ms=1",
			"share.auto.offset.reset=none", "share.auto.offset.reset=by_duration:P1W", "share.isolation.level=READ_COMMITTED",
		} {
			c.wantCode(bad, c.editConfigs(of, set(bad)), kerr.InvalidConfig)
		}
		c.wantCode("appending", c.editConfigs(of, add(key+"=1")), kerr.InvalidConfig)
		c.wantCode("altering no group", c.editConfigs(groupResource(""), set(key+"=6000")), kerr.InvalidRequest)
		c.wantCode("describing no group", only(c, call(c, describeConfigsRequest(4, groupResource(""))).Resources).ErrorCode, kerr.InvalidRequest)

		c.setConfig(of, key, "6000")
		equal(c, "its own", c.config(of, key), setting{"6000", fromGroup})
		m := c.newConsumer(group, "a")
		equal(c, "interval", m.beatWith(m.fullBeat()).HeartbeatIntervalMillis, 6000)
		listed := call(c, &kmsg.ListConfigResourcesRequest{Version: 1, ResourceTypes: []int8{int8(of.Type)}}).ConfigResources
		equal(c, "listed", slices.ContainsFunc(listed, func(r kmsg.ListConfigResourcesResponseConfigResource) bool { return r.Name == group }), true)

		c.wantCode("AlterConfigs", c.replaceConfigs(of, "share.auto.offset.reset=by_duration:PT1H"), nil)
		c.waitForConfig(of, key, setting{"5000", fromDefault})
	})
}

// groupRecord returns the newest value of a group's or a member's record of that type.
func (c *client) groupRecord(kind int16, group string, member ...string) string {
	c.Helper()
	key := kbin.AppendInt16(nil, kind)
	for _, part := range append([]string{group}, member...) {
		key = kbin.AppendString(key, part)
	}
	return string(c.lastValue(group, key))
}

func compactString(s string) string { return string(kbin.AppendCompactString(nil, s)) }

func TestAConsumerGroupIsStoredInKafkasRecords(t *testing.T) {
	standard.run(t, func(c *client) {
		orders := c.newTopic(1)
		m := c.newConsumer(c.newGroup(), "a", orders).beat()
		stored := func(kind int16, member ...string) string { return c.groupRecord(kind, m.group, member...) }
		const version, zero, two, timeout = "\x00\x00", "\x00\x00\x00\x00", "\x00\x00\x00\x02", "\x00\x01\xd4\xc0"
		partitions := "\x02" + string(orders.id[:]) + "\x02" + zero
		equal(c, "group epoch, before its hash", stored(3)[:9], version+two+"\x01\x00\x08")
		equal(c, "member", stored(5, "a"), version+"\x00\x00"+compactString(clientID)+compactString("/127.0.0.1")+"\x02"+compactString(orders.name)+"\x01"+timeout+"\x00\x01\x00\x01\x00")
		equal(c, "assignment epoch, before its time", stored(6)[:9], version+two+"\x01\x00\x08")
		equal(c, "target", stored(7, "a"), version+partitions+"\x00\x00")
		equal(c, "current assignment", stored(8, "a"), version+two+zero+"\x00"+partitions+"\x01\x00\x05\x02"+two+"\x01\x00")

		old := c.newMember(m.group, "old").subscribed(orders.name)
		old.join()
		terms := "\x01" + timeout + "\x02" + compactString("range") + compactString(string(old.protocols[0].Metadata)) + "\x00\x00"
		equal(c, "classic member", stored(5, old.id),
			version+"\x00\x00"+compactString(clientID)+compactString("/127.0.0.1")+"\x02"+compactString(orders.name)+"\x01"+timeout+"\x00\x01\x00"+string(rune(len(terms)))+terms)

		m.beatWith(m.bareBeat(-1))
		equal(c, "after a downgrade", stored(3)+stored(5, "a")+stored(5, old.id)+stored(6)+stored(7, "a")+stored(8, "a"), "")
	})
}
