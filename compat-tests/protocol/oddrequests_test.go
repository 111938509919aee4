package protocol

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// withAnother adds a partition's records to a request's one topic.
func withAnother(req *kmsg.ProduceRequest, partition int32, records []byte) *kmsg.ProduceRequest {
	req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.ProduceRequestTopicPartition{Partition: partition, Records: records})
	return req
}

func TestOnlyTheLastMentionOfAPartitionCounts(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		req := withAnother(produceRequest(12, topic, 0, newBatch("first").encode()), 0, newBatch("a", "b", "c").encode())
		c.wantStoredAt("a repeated partition", c.onlyProduced(call(c, req)), 0)
		equal(c, "records", c.values(c.read(topic, 0, 0)), []string{"a", "b", "c"})

		trim := &kmsg.DeleteRecordsRequest{TimeoutMillis: forever, Topics: []kmsg.DeleteRecordsRequestTopic{{
			Topic: topic.name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 2}, {Offset: 1}},
		}}}
		equal(c, "low watermark", only(c, only(c, call(c, trim).Topics).Partitions).LowWatermark, 1)
	})
}

func TestAMalformedMentionOfAPartitionFailsItWhereverItStands(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, sound, none := c.newTopic(1), newBatch("a").encode(), []byte{}
		c.wantRefused("first", c.onlyProduced(call(c, withAnother(produceRequest(12, topic, 0, none), 0, sound))), kerr.InvalidRecord)
		c.wantRefused("last", c.onlyProduced(call(c, withAnother(produceRequest(12, topic, 0, sound), 0, none))), kerr.InvalidRecord)

		unknownFormat := newBatch("a")
		unknownFormat.Magic = 3
		req := withAnother(produceRequest(12, topic, 0, unknownFormat.encode()), 0, none)
		c.wantRefused("one that fails the request", c.onlyProduced(call(c, req)), kerr.CorruptMessage)
	})
}

func TestATransactionalBatchWithoutAProducerIsWrittenAsAPlainOne(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, b := c.newTopic(1), newBatch("a")
		b.Attributes = transactionalBit
		req := produceRequest(12, topic, 0, b.encode())
		req.TransactionID = new(freshName())
		c.wantStoredAt("the batch", c.onlyProduced(call(c, req)), 0)
		equal(c, "last stable offset", c.readCommitted(topic.fetchFrom(0, 0)).LastStableOffset, 1)
	})
}

func TestTheLogsOwnRefusalsTellItsStart(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, id := c.newTopic(1), c.newProducerID()
		first := newBatch("a", "b").from(id, 0, 0)
		c.wantStoredAt("the first batch", c.produce(topic, first), 0)
		c.mustSucceed("DeleteRecords", c.deleteRecords(2, topic, 1).ErrorCode)

		gap := c.produce(topic, newBatch("c").from(id, 0, 5))
		c.wantRefused("a gap", gap, kerr.OutOfOrderSequenceNumber)
		equal(c, "log start after a gap", gap.LogStartOffset, 1)

		corrupt := newBatch("c").encode()
		corrupt[crcStart]++
		equal(c, "log start after a bad checksum", c.produceBytes(12, topic, corrupt).LogStartOffset, -1)
		equal(c, "a duplicate's time", c.produce(topic, first).LogAppendTime, first.MaxTimestamp)
	})
}

func TestSomeBadBatchesFailTheWholeProduce(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(2)
		unknownFormat, transactional := newBatch("a"), newBatch("a").from(c.newProducerID(), 0, 0)
		unknownFormat.Magic, transactional.Attributes = 3, transactionalBit
		for want, bad := range map[*kerr.Error]*batch{kerr.CorruptMessage: unknownFormat, kerr.TransactionalIDAuthorizationFailed: transactional} {
			resp := call(c, withAnother(produceRequest(12, topic, 0, newBatch("good").encode()), 1, bad.encode()))
			equal(c, "partitions", len(only(c, resp.Topics).Partitions), 2)
			for _, p := range resp.Topics[0].Partitions {
				c.wantRefused("a partition", p, want)
			}
		}
	})
}

func TestOddFetches(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		c.fill(topic, 0, "a")

		from := topic.fetchFrom(0, 0)
		from.Partitions[0].CurrentLeaderEpoch = -2
		c.mustSucceed("a negative leader epoch", c.fetch(12, from).ErrorCode)

		stranger := fetchRequest(12, topic.fetchFrom(0, 0))
		stranger.ReplicaID = 7
		c.wantCode("a broker that has no replica", c.onlyFetched(call(c, stranger)).ErrorCode, kerr.NotLeaderForPartition)

		last := c.openFetchSession(12, topic.fetchFrom(0, 1)).next(topic.fetchFrom(0, 0))
		last.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: topic.name, Partitions: []int32{0}}}
		equal(c, "a partition that is named and forgotten", c.values(c.onlyFetched(call(c, last)).RecordBatches), []string{"a"})

		early := fetchRequest(14, topic.fetchFrom(0, 0))
		early.ReplicaState.ID = 7
		send(c, early)
		c.wantClosed()
	})
}

func TestEpochsBelowNone(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		c.fill(topic, 0, "a")
		end := c.epochEnd(4, topic, -1, -2)
		equal(c, "the end of leader epoch -2", [2]int64{int64(end.LeaderEpoch), end.EndOffset}, [2]int64{-2, 0})
		c.wantCode("coordinator epoch -2", c.newTransactor().mark(1, topic.name, 0, -2, 0), kerr.TransactionCoordinatorFenced)
	})
}

func TestAFetchThatNoBatchFitsHasNoListOfAborts(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(2)
		c.fill(topic, 0, "a")
		c.fill(topic, 1, "b")
		req := fetchRequest(12, topic.fetchFrom(0, 0), topic.fetchFrom(1, 0))
		req.IsolationLevel, req.Topics[1].Partitions[0].PartitionMaxBytes = 1, 1
		second := only(c, call(c, req).Topics).Partitions[1]
		equal(c, "null list", second.AbortedTransactions == nil, true)
	})
}

func TestWhichFaultAnAlterationReports(t *testing.T) {
	standard.run(t, func(c *client) {
		badName := resource{kmsg.ConfigResourceTypeTopic, "bad name"}
		c.wantCode("appending to a number", c.editConfigs(badName, add("retention.ms=1")), kerr.InvalidConfig)
		c.wantCode("appending nothing", c.editConfigs(allBrokers(), add("log.cleanup.policy=")), kerr.InvalidRequest)

		move := &kmsg.AlterReplicaLogDirsRequest{Version: 2, Dirs: []kmsg.AlterReplicaLogDirsRequestDir{{
			Dir: c.cluster.Nodes()[0].DataDir, Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: freshName(), Partitions: []int32{0, 0}}},
		}}}
		c.wantCode("moving an unknown topic", only(c, only(c, call(c, move).Topics).Partitions).ErrorCode, kerr.UnknownTopicOrPartition)
	})
}

func TestTwoProducersFailEvenThePlainBatchBesideThem(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, p := c.newTopic(3), c.newTransactor()
		other := c.newTransactor().writeRequest(12, topic, 0, newBatch("b")).Topics[0].Partitions[0].Records
		req := withAnother(withAnother(p.writeRequest(12, topic, 0, newBatch("a")), 1, other), 2, newBatch("c").encode())
		answers := only(c, call(c, req).Topics).Partitions
		equal(c, "partitions", len(answers), 3)
		for _, answer := range answers {
			c.wantRefused("a partition", answer, kerr.InvalidProducerIDMapping)
		}
	})
}

func TestAMarkerHasItsTopicsKindOfTime(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1, "message.timestamp.type=LogAppendTime")
		c.mustSucceed("WriteTxnMarkers", c.newTransactor().mark(1, topic.name, 0, 0, 0))
		equal(c, "attribute", only(c, c.decodeBatches(c.read(topic, 0, 0))).Attributes&logAppendTimeBit, logAppendTimeBit)
	})
}

func TestAnUnknownResourceTypeFailsTheWholeDescribeConfigs(t *testing.T) {
	standard.run(t, func(c *client) {
		req := describeConfigsRequest(4, c.newTopic(1).resource())
		req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: 3})
		c.wantCode("the topic", call(c, req).Resources[0].ErrorCode, kerr.InvalidRequest)
	})
}

func TestAPartitionThatIsCutShortUsesUpItsShareOfAFetch(t *testing.T) {
	standard.run(t, func(c *client) {
		cut, other := c.newTopic(1), c.newTopic(1)
		c.fill(cut, 0, "a")
		c.fill(cut, 0, strings.Repeat("b", 1000))
		c.fill(other, 0, "c")
		req := fetchRequest(12, cut.fetchFrom(0, 0), other.fetchFrom(0, 0))
		req.MaxBytes = 500
		equal(c, "bytes of the second topic", len(only(c, call(c, req).Topics[1].Partitions).RecordBatches), 0)
	})
}

func TestAnEmptyReassignmentIsAnsweredWithTheDefaults(t *testing.T) {
	standard.run(t, func(c *client) {
		resp := call(c, &kmsg.AlterPartitionAssignmentsRequest{Version: 1, TimeoutMillis: forever})
		equal(c, "the replication factor may change", resp.AllowReplicationFactorChange, true)
	})
}

func TestALogIsMovedOnlyIfItsTopicsNameLeavesRoom(t *testing.T) {
	standard.run(t, func(c *client) {
		for length, want := range map[int]*kerr.Error{213: kerr.LogDirNotFound, 214: kerr.InvalidTopicException} {
			topics := []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: strings.Repeat("n", length), Partitions: []int32{0}}}
			resp := call(c, &kmsg.AlterReplicaLogDirsRequest{Version: 2, Dirs: []kmsg.AlterReplicaLogDirsRequestDir{{Dir: "/none", Topics: topics}}})
			c.wantCode("AlterReplicaLogDirs", only(c, only(c, resp.Topics).Partitions).ErrorCode, want)
		}
	})
}
