package protocol

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestShareFetchLocksRecordsForOneMemberAtEveryVersion(t *testing.T) {
	tuned.run(t, func(c *client) {
		c.eachVersion(kmsg.ShareFetch, func(c *client, version int16) {
			s := c.newSharer()
			s.version = version
			s.put("a", "b", "c")
			equal(c, "values", c.values(s.wantHeld(held{0, 2, 1}).Records), []string{"a", "b", "c"})
			s.colleague().wantNothing()

			s.put("d")
			resp := call(s.client, s.waitingRequest(acks(0, 2, ackAccept)))
			equal(c, "acquired records", s.heldIn(resp), []held{{3, 3, 1}})
			equal(c, "values", c.values(s.onlyShared(resp).Records), []string{"d"})
			equal(c, "lock duration", resp.AcquisitionLockTimeoutMillis, 30_000)
			equal(c, "records finished", s.finished(), 3)
		})
	})
}

func TestShareFetchIsWokenByAnAppend(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer()
		other := s.colleague()
		s.openEmpty()
		answer := send(s.client, s.waitingRequest())
		s.wantNoAnswerYet()
		other.put("a")
		equal(c, "after the append", s.heldIn(answer()), []held{{0, 0, 1}})
	})
}

func TestShareFetchWaitsForMinBytes(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer()
		s.openEmpty()
		s.put("a")
		req := s.waitingRequest()
		req.MinBytes = 1000
		answer := send(s.client, req)
		s.wantNoAnswerYet()
		c.mustSucceed("Produce", c.produce(s.topic, batchOfSize(1000)).ErrorCode)
		equal(c, "acquired records", s.heldIn(answer()), []held{{0, 1, 1}})
	})
}

func TestShareFetchRoundsMaxRecordsToABatchUnlessToldNotTo(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer()
		for range 6 {
			s.put("a", "b", "c")
		}
		got := s.wantHeldWith(func(r *kmsg.ShareFetchRequest) { r.MaxRecords = 4 }, held{0, 5, 1})
		equal(c, "batches sent", len(c.decodeBatches(got.Records)), 2)
		s.wantHeldWith(func(r *kmsg.ShareFetchRequest) { r.MaxRecords, r.ShareAcquireMode = 2, 1 }, held{6, 7, 1})
		s.wantHeldWith(func(r *kmsg.ShareFetchRequest) { r.MaxRecords, r.ShareAcquireMode = 1, 1 }, held{8, 8, 1})
		s.wantHeldWith(func(r *kmsg.ShareFetchRequest) { r.MaxRecords, r.ShareAcquireMode = 9, 1 }, held{9, 17, 1})
		for range 3 {
			s.put("a", "b", "c")
		}
		s.wantHeldWith(func(r *kmsg.ShareFetchRequest) { r.BatchSize = 4 }, held{18, 23, 1}, held{24, 26, 1})
	})
}

func TestShareFetchStopsAtTheLimitOfRecordsInFlight(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer("share.partition.max.record.locks=100")
		for range 3 {
			s.put(slices.Repeat([]string{"a"}, 60)...)
		}
		s.wantHeld(held{0, 119, 1})
		s.ack(acks(1, 119, ackAccept))
		s.wantNothing()
		s.ack(acks(0, 0, ackAccept))
		s.wantHeld(held{120, 179, 1})
	})
}

func TestShareRecordsReturnWhenTheirLockRunsOut(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer("share.record.lock.duration.ms=1000")
		s.put("a", "b")
		s.wantHeld(held{0, 1, 1})
		s.colleague().wantHeld(held{0, 1, 2})
	})
}

func TestShareRecordsAreArchivedAtTheDeliveryLimit(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer("share.delivery.count.limit=2")
		s.put("a")
		for delivery := range int16(2) {
			s.wantHeld(held{0, 0, delivery + 1})
			s.ack(acks(0, 0, ackRelease))
		}
		s.put("b")
		s.wantHeld(held{1, 1, 1})
	})
}

func TestShareRecordsThatKeepReturningGoOutInSmallerSets(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer()
		s.put("a", "b", "c", "d", "e", "f", "g", "h")
		for delivery, last := range []int64{7, 7, 7, 3, 0} {
			s.wantHeld(held{0, last, int16(delivery + 1)})
			s.ack(acks(0, last, ackRelease))
		}
		s.wantHeld(held{1, 1, 5})
	})
}

func TestShareGroupStartsWhereItsResetSays(t *testing.T) {
	tuned.run(t, func(c *client) {
		for reset, first := range map[string]int64{"earliest": 0, "by_duration:PT2H": 1, "latest": 2} {
			c.subtest(reset, func(c *client) {
				s := c.unplacedSharer("share.auto.offset.reset=" + reset)
				c.wantStoredAt("Produce", c.produce(s.topic, batchAt(hoursAgo(3))), 0)
				c.wantStoredAt("Produce", c.produce(s.topic, batchAt(hoursAgo(1))), 1)
				s.enrol()
				if reset == "latest" {
					s.openEmpty()
					// Only records before the start may be acknowledged without being held.
					c.eventually("the start is settled", func() bool { return s.ackCode(s.ackRequest(acks(0, 1, ackAccept))) == 0 })
				}
				s.put("new")
				s.wantHeld(held{first, 2, 1})
			})
		}
	})
}

func TestShareFetchFollowsTheLogStart(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer()
		s.put("a", "b")
		s.wantHeld(held{0, 1, 1})
		s.put("c")
		s.put("d", "e")
		s.ack(acks(0, 1, ackRelease))
		c.mustSucceed("DeleteRecords", c.deleteRecords(2, s.topic, 3).ErrorCode)
		s.wantHeld(held{3, 4, 1})
	})
}

// Kafka also hands out the offsets of markers, which clients then report as gaps.
func TestShareFetchOfCommittedRecordsPassesOverAbortedOnes(t *testing.T) {
	tuned.run(t, func(c *client) {
		s := c.newSharer("share.isolation.level=read_committed")
		p := c.newTransactor()
		p.begin(s.topic, "aborted", "aborted")
		s.put("plain")
		s.wantNothing()
		p.finish(false)
		var data []int64
		p.successor().begin(s.topic, "open")
		c.eventually("the plain record comes", func() bool {
			for _, run := range s.heldIn(call(s.client, s.fetchRequest())) {
				for offset := run.First; offset <= run.Last; offset++ {
					data = append(data, offset)
				}
			}
			return slices.Contains(data, 2)
		})
		const marker = 3
		equal(c, "offsets", slices.DeleteFunc(data, func(offset int64) bool { return offset == marker }), []int64{2})
	})
}
