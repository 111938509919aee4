package protocol

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (p *transactor) wantInit(what string, version, epoch int16) {
	p.Helper()
	resp := p.init(version)
	p.wantCode(what, resp.ErrorCode, nil)
	equal(p.client, what+": epoch", resp.ProducerEpoch, epoch)
	if p.id != -1 {
		equal(p.client, what+": producer id", resp.ProducerID, p.id)
	}
}

func (p *transactor) wantInitRefused(what string, version int16, want *kerr.Error) {
	p.Helper()
	equal(p.client, what, p.init(version), &kmsg.InitProducerIDResponse{Version: version, ErrorCode: want.Code, ProducerID: -1, ProducerEpoch: -1})
}

func TestATransactionalIDKeepsItsProducerIDAndRaisesItsEpoch(t *testing.T) {
	standard.run(t, func(c *client) {
		c.eachVersion(kmsg.InitProducerID, func(c *client, version int16) {
			p := c.unknownTransactor()
			first, second := p.init(version), p.init(version)
			equal(c, "first", first, &kmsg.InitProducerIDResponse{Version: version, ProducerID: first.ProducerID})
			equal(c, "second", second, &kmsg.InitProducerIDResponse{Version: version, ProducerID: first.ProducerID, ProducerEpoch: 1})
			if version < 3 {
				return
			}
			p = p.with(first.ProducerID, 1)
			p.wantInit("with the current epoch", version, 2)
			p.wantInit("the same again", version, 2)
			fenced := since(version, 4, kerr.ProducerFenced, kerr.InvalidProducerEpoch)
			p.with(p.id, 0).wantInitRefused("an older epoch", version, fenced)
			p.with(p.id, 3).wantInitRefused("a future epoch", version, fenced)
			p.with(p.id+1, 2).wantInitRefused("another producer id", version, fenced)
			p.with(p.id, -1).wantInitRefused("an id without an epoch", version, kerr.InvalidRequest)
			p.with(-1, 2).wantInitRefused("an epoch without an id", version, kerr.InvalidRequest)
			p.wantState("Empty", 2)
		})
	})
}

func TestTransactionTimeoutMustBeWithinTheBrokersLimit(t *testing.T) {
	standard.run(t, func(c *client) {
		const limit = 900_000
		p := c.unknownTransactor()
		for _, p.timeout = range []int32{-1, 0, limit + 1} {
			p.wantInitRefused("a bad timeout", 4, kerr.InvalidTransactionTimeout)
		}
		c.wantCode("DescribeTransactions", p.describe().ErrorCode, kerr.TransactionalIDNotFound)
		p.timeout = limit
		p.wantInit("the longest timeout", 4, 0)
	})
}

func TestAForgottenProducerStartsAgainAtEpochZero(t *testing.T) {
	standard.run(t, func(c *client) {
		resp := c.unknownTransactor().with(1<<40, 7).init(4)
		c.wantCode("InitProducerId", resp.ErrorCode, nil)
		equal(c, "epoch", resp.ProducerEpoch, 0)
		equal(c, "the id is a new one", resp.ProducerID != 1<<40, true)
	})
}

func TestANewProducerAbortsAndFencesTheOldOne(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, untouched, old := c.newTopic(1), c.newTopic(1), c.newTransactor()
		old.add(topic)
		c.wantStoredAt("the first write", old.write(olderProduce, topic, 0, "a"), 0)

		old.successor().wantState("Empty", 2)
		got := c.readCommitted(topic.fetchFrom(0, 0))
		equal(c, "last stable offset", got.LastStableOffset, 2)
		equal(c, "aborted", got.AbortedTransactions, []abortedTransaction{{ProducerID: old.id}})

		for _, version := range []int16{3, olderProduce, newerProduce} {
			c.wantRefused("a write after the marker", old.write(version, topic, 1, "b"), kerr.InvalidProducerEpoch)
			c.wantRefused("a write elsewhere", old.write(version, untouched, 0, "b"), kerr.InvalidProducerEpoch)
		}
		c.wantCode("EndTxn", old.end(olderEndTxn, true).ErrorCode, kerr.ProducerFenced)
		old.wantInitRefused("InitProducerId", 4, kerr.ProducerFenced)
		old.wantState("Empty", 2)
	})
}

func TestAProducerMayAbortByAskingForANewEpoch(t *testing.T) {
	standard.run(t, func(c *client) {
		p := c.newTransactor()
		p.begin(c.newTopic(1), "a")
		p.wantInit("with a transaction open", 4, 1)
		p.wantState("Empty", 1)
	})
}

func TestATransactionTimesOutAndItsIDExpires(t *testing.T) {
	tuned.run(t, func(c *client) {
		topic, p := c.newTopic(1), c.unknownTransactor()
		p.timeout = shortTimeout
		p = p.successor()
		p.begin(topic, "a")
		c.eventually("the transaction is aborted", func() bool { return p.describe().State == "CompleteAbort" })
		c.wantCode("a late commit", p.end(newerEndTxn, true).ErrorCode, kerr.InvalidTxnState)
		c.wantCode("a late commit in the older protocol", p.end(olderEndTxn, true).ErrorCode, kerr.ProducerFenced)
		p.wantInit("the producer goes on", 4, 1)
		equal(c, "last stable offset", c.readCommitted(topic.fetchFrom(0, 0)).LastStableOffset, 2)

		c.eventually("the id expires", func() bool { return p.describe().ErrorCode == kerr.TransactionalIDNotFound.Code })
		c.wantCode("an expired producer", p.with(p.id, 1).addCodes(3, false, topic, 0)[0], kerr.InvalidProducerIDMapping)
	})
}
