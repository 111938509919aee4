package protocol

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestShareAcknowledgeReturnsOnlyReleasedRecordsAtEveryVersion(t *testing.T) {
	tuned.run(t, func(c *client) {
		c.eachVersion(kmsg.ShareAcknowledge, func(c *client, version int16) {
			s := c.newSharer()
			s.version = version
			s.put("a", "b", "c", "d", "e")
			s.wantHeld(held{0, 4, 1})
			s.ack(acks(0, 4, ackAccept, ackRelease, ackReject, ackGap, ackRelease))
			s.wantHeld(held{1, 1, 2}, held{4, 4, 2})
			s.ack(acks(1, 1, ackAccept), acks(4, 4, ackAccept))
			s.wantNothing()
			equal(c, "records finished", s.finished(), 5)
		})
	})
}

func TestShareAcknowledgeRefusesRecordsThatTheMemberDoesNotHold(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer()
		s.put("a", "b", "c")
		s.wantHeld(held{0, 2, 1})
		other := s.colleague()
		other.wantNothing()
		other.wantAckRefused("another member's", kerr.InvalidRecordState, acks(0, 0, ackAccept))
		s.wantAckRefused("never delivered", kerr.InvalidRequest, acks(2, 3, ackAccept))
		s.ack(acks(1, 1, ackAccept))
		s.wantAckRefused("partly accepted already", kerr.InvalidRecordState, acks(0, 2, ackRelease))
		s.ack(acks(0, 0, ackAccept), acks(2, 2, ackAccept))
		s.ack(acks(0, 2, ackAccept)) // before the start
		s.wantAckRefused("nothing in flight", kerr.InvalidRecordState, acks(3, 3, ackAccept))
	})
}

func TestShareAcknowledgeRefusesMalformedLists(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer()
		s.put("a", "b", "c")
		s.wantHeld(held{0, 2, 1})
		for name, list := range map[string][]shareAck{
			"backwards":           {acks(1, 0, ackAccept)},
			"unsorted":            {acks(2, 2, ackAccept), acks(0, 0, ackAccept)},
			"no type":             {acks(0, 0)},
			"too few types":       {acks(0, 2, ackAccept, ackAccept)},
			"unknown type":        {acks(0, 0, 5)},
			"renewal unannounced": {acks(0, 0, ackRenew)},
		} {
			s.wantAckRefused(name, kerr.InvalidRequest, list...)
		}
		s.ack(acks(0, 2, ackAccept))
	})
}

func TestShareRenewalKeepsRecordsLocked(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer(fmt.Sprint("share.record.lock.duration.ms=", shortTimeout))
		s.put("a", "b")
		s.wantHeld(held{0, 1, 1})
		other := s.colleague()
		var got []held
		c.eventually("the lock that is not renewed runs out", func() bool {
			req := s.fetchRequest(acks(0, 0, ackRenew))
			req.IsRenewAck, req.MinBytes, req.MaxBytes, req.MaxRecords = true, 0, 0, 0
			equal(c, "acquired by a renewal", s.heldIn(call(s.client, req)), nil)
			got = other.heldIn(call(other.client, other.fetchRequest()))
			return len(got) > 0
		})
		equal(c, "acquired records", got, []held{{1, 1, 2}})
		s.ack(acks(0, 0, ackAccept))

		req := s.fetchRequest()
		req.IsRenewAck = true
		c.wantCode("a renewal that also fetches", call(s.client, req).ErrorCode, kerr.InvalidRequest)
	})
}

func TestShareRenewalCanBeTurnedOff(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer("share.renew.acknowledge.enable=false")
		s.put("a")
		s.wantHeld(held{0, 0, 1})
		req := s.ackRequest(acks(0, 0, ackRenew))
		req.IsRenewAck = true
		c.wantCode("renewal", s.ackCode(req), kerr.InvalidRecordState)
	})
}

func TestShareSessionsCheckTheirEpochs(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer()
		at := func(epoch int32) *sharer {
			s.epoch = epoch
			return s
		}
		c.wantCode("acknowledge at epoch 0", call(s.client, at(0).ackRequest()).ErrorCode, kerr.InvalidShareSessionEpoch)
		for _, epoch := range []int32{1, -1} {
			c.wantCode("acknowledge without a session", call(s.client, at(epoch).ackRequest()).ErrorCode, kerr.ShareSessionNotFound)
			c.wantCode("fetch without a session", call(s.client, at(epoch).fetchRequest()).ErrorCode, kerr.ShareSessionNotFound)
		}
		c.wantCode("opening with acknowledgements", call(s.client, at(0).fetchRequest(acks(0, 0, ackAccept))).ErrorCode, kerr.InvalidRequest)
		at(0).wantNothing()
		c.wantCode("acknowledge ahead", call(s.client, at(2).ackRequest()).ErrorCode, kerr.InvalidShareSessionEpoch)
		c.wantCode("fetch ahead", call(s.client, at(2).fetchRequest()).ErrorCode, kerr.InvalidShareSessionEpoch)
		at(1).wantNothing()
		for _, member := range []*string{nil, new(""), new(strings.Repeat("m", 37))} {
			req := at(0).fetchRequest()
			req.MemberID = member
			c.wantCode("member id "+text(member), call(s.client, req).ErrorCode, kerr.InvalidRequest)
		}
	})
}

func TestShareSessionReleasesItsRecordsWhenItEnds(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer("share.record.lock.duration.ms=60000")
		s.put("a", "b")
		s.wantHeld(held{0, 1, 1})
		s.epoch = 0 // A session that is opened again keeps them.
		s.wantNothing()
		s.ack(acks(0, 0, ackAccept))
		other := s.colleague()
		other.wantNothing()
		s.closeSession()
		other.wantHeld(held{1, 1, 2})
		s.wantNothing()
		c.must(other.conn.Close())
		s.wantHeld(held{1, 1, 3})
	})
}

func TestShareSessionRemembersAndForgetsPartitions(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer()
		s.wantNothing()
		s.put("a")
		s.wantHeldWith(func(r *kmsg.ShareFetchRequest) { r.Topics = nil }, held{0, 0, 1})
		s.put("b")
		req := s.fetchRequest()
		req.Topics, req.ForgottenTopicsData = nil, []kmsg.ShareFetchRequestForgottenTopicsData{{TopicID: s.topic.id, Partitions: []int32{0}}}
		equal(c, "acquired records", s.heldIn(call(s.client, req)), nil)
		s.ack(acks(0, 0, ackAccept))
	})
}

func TestShareFetchNamesPartitionsThatDoNotExist(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer()
		req := s.fetchRequest()
		req.Topics[0].Partitions[0].Partition = 7
		c.wantCode("unknown partition", s.onlyShared(call(s.client, req)).ErrorCode, kerr.UnknownTopicOrPartition)
		s.topic, s.epoch = unknownTopic(), 0
		c.wantCode("unknown topic", s.onlyShared(call(s.client, s.fetchRequest())).ErrorCode, kerr.UnknownTopicID)
		s.wantAckRefused("unknown topic", kerr.UnknownTopicID, acks(0, 0, ackAccept))
	})
}
