package protocol

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type sharePosition = kmsg.DescribeShareGroupOffsetsResponseGroupTopicPartition

// positions asks for partition 0 of the named topics, or for everything.
func (s *sharer) positions(version int16, names ...string) (found []sharePosition) {
	s.Helper()
	group := kmsg.DescribeShareGroupOffsetsRequestGroup{GroupID: s.group}
	for _, name := range names {
		group.Topics = append(group.Topics, kmsg.DescribeShareGroupOffsetsRequestGroupTopic{Topic: name, Partitions: []int32{0}})
	}
	req := &kmsg.DescribeShareGroupOffsetsRequest{Version: version, Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{group}}
	answer := only(s.client, call(s.client, req).Groups)
	s.mustSucceed("DescribeShareGroupOffsets", answer.ErrorCode)
	for _, t := range answer.Topics {
		for _, p := range t.Partitions {
			p.ErrorMessage = nil
			found = append(found, p)
		}
	}
	return found
}

func (s *sharer) forgetRequest(name string) *kmsg.DeleteShareGroupOffsetsRequest {
	return &kmsg.DeleteShareGroupOffsetsRequest{GroupID: s.group, Topics: []kmsg.DeleteShareGroupOffsetsRequestTopic{{Topic: name}}}
}

func TestDescribeShareGroupOffsetsCountsUnfinishedRecordsAtEveryVersion(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.unplacedSharer()
		none := []sharePosition{{StartOffset: -1, Lag: -1}}
		equal(c, "everything of no group", s.positions(1), nil)
		equal(c, "a topic of no group", s.positions(1, s.topic.name), none)
		equal(c, "no topic", s.positions(1, freshName()), none)
		s.moveTo(0)
		s.put("a", "b", "c", "d", "e")
		s.wantHeld(held{0, 4, 1})
		s.ack(acks(0, 0, ackAccept))
		s.ack(acks(2, 3, ackAccept, ackReject))
		for version := range newest(kmsg.DescribeShareGroupOffsets) + 1 {
			want := []sharePosition{{StartOffset: 1, Lag: since[int64](version, 1, 2, -1)}}
			equal(c, "one topic", s.positions(version, s.topic.name), want)
			equal(c, "everything", s.positions(version), want)
		}
	})
}

func TestAlterShareGroupOffsetsStartsTheGroupAfresh(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer()
		s.put(slices.Repeat([]string{"a"}, 15)...)
		c.wantCode("write", s.writeState(1, s.summary(1).StateEpoch, 0), nil)
		s.moveTo(1)
		s.wantHeld(held{1, 14, 1})

		for name, req := range map[string]*kmsg.AlterShareGroupOffsetsRequest{
			"unknown topic": s.moveRequest(freshName(), 0, 0), "unknown partition": s.moveRequest(s.topic.name, 7, 0),
		} {
			c.wantCode(name, only(c, only(c, call(c, req).Topics).Partitions).ErrorCode, kerr.UnknownTopicOrPartition)
		}
	})
}

func TestShareGroupOffsetsCannotChangeUnderMembers(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.unplacedSharer()
		c.wantCode("deleting from no group", call(c, s.forgetRequest(s.topic.name)).ErrorCode, kerr.GroupIDNotFound)
		s.enrol()
		c.wantCode("altering", call(c, s.moveRequest(s.topic.name, 0, 0)).ErrorCode, kerr.NonEmptyGroup)
		c.wantCode("deleting", call(c, s.forgetRequest(s.topic.name)).ErrorCode, kerr.NonEmptyGroup)
	})
}

func TestShareStateGoesWithItsOffsetsOrItsGroup(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer()
		forget := func(name string) int16 { return only(c, call(c, s.forgetRequest(name)).Topics).ErrorCode }
		c.wantCode("unknown topic", forget(freshName()), kerr.UnknownTopicOrPartition)
		c.wantCode("deleting", forget(s.topic.name), nil)
		equal(c, "stored start", s.summary(1).StartOffset, -1)
		equal(c, "offsets", s.positions(1), nil)
		c.wantCode("deleting again", forget(s.topic.name), kerr.UnknownTopicOrPartition)

		s.moveTo(0)
		c.wantCode("DeleteGroups", c.deleteGroup(2, s.group), nil)
		equal(c, "stored start", s.summary(1).StartOffset, -1)
	})
}
