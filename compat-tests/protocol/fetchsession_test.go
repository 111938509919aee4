package protocol

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// fetchSession numbers the requests of one incremental fetch session.
type fetchSession struct {
	version   int16
	id, epoch int32
}

func (c *client) openFetchSession(version int16, topics ...kmsg.FetchRequestTopic) *fetchSession {
	c.Helper()
	s := &fetchSession{version: version}
	resp := call(c, s.next(topics...))
	c.mustSucceed("Fetch", resp.ErrorCode)
	if s.id = resp.SessionID; s.id == 0 {
		c.Fatal("the broker granted no fetch session")
	}
	return s
}

func (s *fetchSession) next(changed ...kmsg.FetchRequestTopic) *kmsg.FetchRequest {
	req := fetchRequest(s.version, changed...)
	req.SessionID, req.SessionEpoch = s.id, s.epoch
	s.epoch++
	return req
}

func (c *client) wantSessionError(what string, resp *kmsg.FetchResponse, want *kerr.Error) {
	c.Helper()
	c.wantCode(what, resp.ErrorCode, want)
	equal(c, what+": session id", resp.SessionID, 0)
	equal(c, what+": topics", resp.Topics, nil)
}

func TestFetchSessionReportsOnlyWhatChanged(t *testing.T) {
	standard.run(t, func(c *client) {
		for version := int16(7); version <= newest(kmsg.Fetch); version++ {
			c.subtest(fmt.Sprint("v", version), func(c *client) {
				topic := c.newTopic(3)
				s := c.openFetchSession(version, topic.fetchFrom(0, 0), topic.fetchFrom(1, 0))
				step := func(what string, req *kmsg.FetchRequest, want map[int32][]string) {
					c.Helper()
					resp := call(c, req)
					equal(c, what, c.valuesByPartition(resp), want)
					equal(c, what+": session id", resp.SessionID, s.id)
				}
				step("nothing changed", s.next(), nil)
				c.fill(topic, 1, "a")
				step("new record", s.next(), map[int32][]string{1: {"a"}})
				step("offset not moved", s.next(), map[int32][]string{1: {"a"}})
				step("offset moved", s.next(topic.fetchFrom(1, 1)), nil)
				step("partition added", s.next(topic.fetchFrom(2, 0)), map[int32][]string{2: nil})

				c.fill(topic, 0, "b")
				forget := s.next()
				forget.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: topic.name, TopicID: topic.id, Partitions: []int32{0}}}
				step("partition forgotten", forget, nil)
			})
		}
	})
}

func TestFetchSessionReportsOffsetsAndErrorsWithoutRecords(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(2)
		c.fill(topic, 0, "a")
		s := c.openFetchSession(12, topic.fetchFrom(0, 1), topic.fetchFrom(1, 0))

		c.mustSucceed("DeleteRecords", c.deleteRecords(2, topic, 1).ErrorCode)
		equal(c, "new log start", c.onlyFetched(call(c, s.next())).LogStartOffset, 1)
		equal(c, "answer after that", call(c, s.next()).Topics, nil)

		c.fill(topic, 0, "b")
		equal(c, "new high watermark", c.onlyFetched(call(c, s.next(topic.fetchFrom(0, 2)))).HighWatermark, 2)

		diverged := topic.fetchFrom(0, 9)
		diverged.Partitions[0].LastFetchedEpoch = 0
		equal(c, "diverging epoch ends at", c.onlyFetched(call(c, s.next(diverged))).DivergingEpoch.EndOffset, 2)

		c.wantFetchError("error", c.onlyFetched(call(c, s.next(topic.fetchFrom(0, 9)))), kerr.OffsetOutOfRange)
		c.wantFetchError("lasting error", c.onlyFetched(call(c, s.next())), kerr.OffsetOutOfRange)
	})
}

func TestEmptyIncrementalFetchWaitsOnTheSessionsPartitions(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(2)
		req := c.openFetchSession(13, topic.fetchFrom(0, 0), topic.fetchFrom(1, 0)).next()
		req.MinBytes, req.MaxWaitMillis = 1, forever
		consumer := c.another() // A session does not belong to a connection.
		answer := send(consumer, req)
		consumer.wantNoAnswerYet()
		c.fill(topic, 1, "a")
		equal(c, "records", c.valuesByPartition(answer()), map[int32][]string{1: {"a"}})
	})
}

func TestFetchSessionServesPartitionsInTurn(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(2)
		s := c.openFetchSession(13, topic.fetchFrom(0, 0), topic.fetchFrom(1, 0))
		c.fill(topic, 0, "a")
		c.fill(topic, 1, "b")
		for _, want := range []map[int32][]string{{0: {"a"}, 1: nil}, {1: {"b"}}, {0: {"a"}}} {
			req := s.next()
			req.MaxBytes = 1
			equal(c, "records", c.valuesByPartition(call(c, req)), want)
		}
	})
}

func TestFetchSessionErrors(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		s := c.openFetchSession(12, topic.fetchFrom(0, 0))
		for name, test := range map[string]struct {
			session fetchSession
			want    *kerr.Error
		}{
			"unknown id":             {fetchSession{12, -5, 1}, kerr.FetchSessionIDNotFound},
			"id 0 with an epoch":     {fetchSession{12, 0, 1}, kerr.FetchSessionIDNotFound},
			"wrong epoch":            {fetchSession{12, s.id, 2}, kerr.InvalidFetchSessionEpoch},
			"topic ids, after names": {fetchSession{13, s.id, 1}, kerr.FetchSessionTopicIDError},
		} {
			c.wantSessionError(name, call(c, test.session.next(topic.fetchFrom(0, 0))), test.want)
		}
		c.wantCode("the right epoch afterwards", call(c, s.next()).ErrorCode, nil)
	})
}

func TestFetchSessionEndsWhenClosedOrReplaced(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		for _, epoch := range []int32{-1, 0} {
			s := c.openFetchSession(13, topic.fetchFrom(0, 0))
			last := fetchSession{13, s.id, epoch}
			resp := call(c, last.next(topic.fetchFrom(0, 0)))
			equal(c, "full answer", c.valuesByPartition(resp), map[int32][]string{0: nil})
			equal(c, "a new session began", resp.SessionID != 0, epoch == 0)
			c.wantSessionError("the old session", call(c, s.next()), kerr.FetchSessionIDNotFound)
		}
	})
}

func TestAFetchSessionKeepsANameThatNoTopicCanHave(t *testing.T) {
	standard.run(t, func(c *client) {
		s := c.openFetchSession(12, topic{name: strings.Repeat("n", 300)}.fetchFrom(0, 0))
		c.wantCode("the next fetch", c.onlyFetched(call(c, s.next())).ErrorCode, kerr.UnknownTopicOrPartition)
	})
}

func TestOpeningAFetchSessionKeepsItsPartitionsInOrder(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(2)
		c.fill(topic, 0, "a")
		s := c.openFetchSession(12, topic.fetchFrom(0, 0), topic.fetchFrom(1, 0))
		c.fill(topic, 1, "b")
		req := s.next()
		req.MaxBytes = 1
		equal(c, "room for one batch", c.valuesByPartition(call(c, req)), map[int32][]string{0: {"a"}, 1: nil})
	})
}

func TestFetchSessionRemembersADeletedTopic(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		s := c.openFetchSession(13, topic.fetchFrom(0, 0))
		c.deleteTopic(topic)
		c.wantCode("a deleted topic", c.onlyFetched(call(c, s.next())).ErrorCode, kerr.UnknownTopicOrPartition)
		c.newTopicNamed(topic.name, 1)
		other := c.onlyFetched(call(c, s.next()))
		c.wantCode("another of its name", other.ErrorCode, kerr.InconsistentTopicID)
		equal(c, "its aborted transactions are null", other.AbortedTransactions == nil, true)
	})
}
