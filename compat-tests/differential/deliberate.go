package differential

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// deliberate is a difference that stays. docs/compatibility.md lists each, under its name.
type deliberate struct {
	name, reason string
	// covers recognises the difference.
	covers func(difference) bool
	// avoids recognises requests that are not sent, since they would cost Kafka its state or the run a timeout.
	avoids func(req kmsg.Request, topics []kmsg.MetadataResponseTopic) bool
	// ends recognises an exchange whose answers agree, but after which the brokers hold different state.
	ends func(*exchange) bool
	// diverges says that the brokers hold different state from then on, so the sequence ends.
	diverges bool
}

var deliberates = []*deliberate{
	{
		name: "Requests that hang or stop Kafka", reason: "Kafka never answers.",
		avoids: hangsKafka,
	},
	{
		name: "A waiting JoinGroup or SyncGroup whose member sends another, or leaves", reason: "Kafka never answers it.",
		covers: func(d difference) bool {
			return (d.in(kmsg.JoinGroup, "") || d.in(kmsg.SyncGroup, "")) && d.kafka.fate == silent && isTurnedBack(d.klamm)
		},
	},
	{
		name: "One entity twice in AlterClientQuotas", reason: "Kafka reports a failure, but applies the first.",
		avoids: func(req kmsg.Request, _ []kmsg.MetadataResponseTopic) bool { return repeatsIn(req, "Entries") },
	},
	{
		name: "One partition twice in a Produce", reason: "Kafka reports one batch's fault, but writes the other.",
		ends: failsWithTwoBatches,
	},
	{
		name: "A write outside its transaction", reason: "Kafka's code follows the version of any request that it verifies meanwhile.",
		covers: func(d difference) bool {
			if d.in(kmsg.Produce, "Topics.Partitions.ErrorCode") && d.req.GetVersion() >= 11 ||
				d.in(kmsg.TxnOffsetCommit, "Topics.Partitions.ErrorCode") && d.req.GetVersion() >= 4 {
				return d.want == "48" && d.have == "120"
			}
			return (d.in(kmsg.Produce, "Topics.Partitions.ErrorCode") || d.in(kmsg.TxnOffsetCommit, "Topics.Partitions.ErrorCode")) && d.want == "120" && d.have == "48"
		},
	},
	{
		name: "Aborted transactions in a Fetch", reason: "Kafka also lists some that begin after the records.",
		covers: func(d difference) bool {
			if !d.in(kmsg.Fetch, "Topics.Partitions.AbortedTransactions") || d.have != absent {
				return false
			}
			got := readBatches(d.holder.FieldByName("RecordBatches").Bytes()).Batches
			return len(got) == 0 || d.entry.FieldByName("FirstOffset").Int() > got[len(got)-1].FirstOffset
		},
	},
	{
		name: "AlterShareGroupOffsets twice in a row", reason: "A new epoch fences what was read in between.", diverges: true,
		covers: func(d difference) bool {
			var alters int
			return strings.HasPrefix(kmsg.NameForKey(d.req.Key()), "ShareGroup") && strings.HasSuffix(d.path, "Epoch") && d.after(func(x *exchange) bool {
				if resp, ok := x.klamm.resp.(*kmsg.AlterShareGroupOffsetsResponse); ok && resp.ErrorCode == 0 {
					alters++
				}
				return alters > 1
			})
		},
	},
	{
		name: "A share group's offsets are set or deleted while a session's connection lasts", reason: "Kafka goes on from the old ones.", diverges: true,
		covers: readsPastAReset,
	},
	{
		name: "DeliveryCompleteCount in a share state's summary", reason: "Kafka repeats the writer's count even if the stored batches contradict it.",
		covers: func(d difference) bool {
			return d.in(kmsg.ReadShareGroupStateSummary, "Topics.Partitions.DeliveryCompleteCount") && d.after(is(kmsg.WriteShareGroupState))
		},
	},
	{
		name: "A share state batch that ends before it begins", reason: "Kafka trips, or stores it and merges later batches with it.", diverges: true,
		covers: func(d difference) bool {
			return (d.req.Key() == kmsg.ReadShareGroupState.Int16() && strings.HasPrefix(d.path, "Topics.Partitions.StateBatches") ||
				d.in(kmsg.WriteShareGroupState, "Topics.Partitions.ErrorCode") && d.want == "-1") && hasInvertedBatch(d)
		},
	},
	{
		name: "A finished record, and a state batch with more deliveries", reason: "On Kafka a late write brings the record back.", diverges: true,
		covers: func(d difference) bool {
			return d.req.Key() == kmsg.ReadShareGroupState.Int16() && strings.HasPrefix(d.path, "Topics.Partitions.StateBatches") && outcountsAFinishedBatch(d)
		},
	},
	{
		name: "Requests that trip Kafka", reason: "Its UNKNOWN_SERVER_ERROR is an uncaught exception.", diverges: true,
		covers: tripsKafka,
	},
	{
		name: "A group's setting with a space around its number", reason: "Kafka stores it, and trips when it applies it.",
		covers: hasAPaddedNumber,
	},
	{
		name: "A tied vote for an assignor", reason: "Kafka begins a new epoch at every heartbeat.", diverges: true,
		covers: isEpochOfATie,
	},
	{
		name: "A batch after a refused first batch", reason: "Kafka may write it ahead of the first, or refuse a right one because of the first.", diverges: true,
		covers: func(d difference) bool {
			return d.in(kmsg.Produce, "Topics.Partitions.ErrorCode") && (d.have == "45" && d.after(refusedFirstBatch) || d.want == "45" && d.after(refusedInTransaction)) ||
				d.in(kmsg.Produce, "") && d.klamm.fate == silent && hidesARefusal(d.exchange)
		},
		ends: hidesARefusal,
	},
	{
		name: "InitProducerId from a fenced producer, and its EndTxn", reason: "On Kafka it may end, or be told of, its successor's transaction.", diverges: true,
		covers: func(d difference) bool {
			if d.in(kmsg.EndTxn, "ErrorCode") {
				return d.req.GetVersion() >= 5 && d.have == "90" && (d.want == "0" || d.want == "48")
			}
			return d.in(kmsg.InitProducerID, "ErrorCode") && d.want == "51" && (d.have == "90" || d.have == "47")
		},
	},
	{
		name: "A transaction on a partition that WriteTxnMarkers has given a later epoch", reason: "Kafka never completes it.", diverges: true,
		covers: func(d difference) bool {
			return d.kafka.stuck && !d.klamm.stuck && (d.want == "51" || strings.Contains(show(d.kafka.resp), `State:"Prepare`) || d.in(kmsg.ListTransactions, "TransactionStates"))
		},
	},
	{
		name: "The previous transaction's markers", reason: "Until they are written, Kafka has even a fenced producer try again.",
		covers: func(d difference) bool {
			return d.kafka.stuck && d.klamm.stuck && d.want == "51" && slices.Contains([]string{"47", "49", "90"}, d.have)
		},
	},
	{
		name: "A transaction whose marker exceeds `max.message.bytes`", reason: "Kafka never completes it.", diverges: true,
		covers: func(d difference) bool {
			refused := d.in(kmsg.WriteTxnMarkers, "Markers.Topics.Partitions.ErrorCode") && d.want == "10"
			return (refused || d.want == string(hanging)) && d.after(func(x *exchange) bool { return tinyMessages.MatchString(show(x.req)) })
		},
	},
	{
		name: "Offsets by time, sizes and segments after DeleteRecords", reason: "Kafka still counts the deleted records.",
		covers: func(d difference) bool {
			listed := d.in(kmsg.ListOffsets, "Topics.Partitions.Offset", "Topics.Partitions.Timestamp", "Topics.Partitions.LeaderEpoch")
			// Kafka searches only the first segment that reaches the time, even if it is all deleted.
			missed := listed && d.want == "-1" && d.holder.FieldByName("Timestamp").Int() >= 0 && d.holder.FieldByName("Offset").Int() > 0
			return (missed || endsAtAnotherSegment(d) || listed && strings.Contains(show(d.req), "Timestamp:-3") || d.in(kmsg.DescribeLogDirs, "Dirs.Topics.Partitions.Size") && d.have == "0") && d.after(is(kmsg.DeleteRecords))
		},
	},
	{
		name: "A new pattern, or a share group's new topic", reason: "Kafka assigns its partitions only at a later heartbeat.", diverges: true,
		covers: func(d difference) bool {
			return subscribesByPattern(d.exchange) || isLatePatternEpoch(d) || isEarlyPatternEpoch(d) || isEarlyMatch(d) || isLateShareEpoch(d) ||
				d.in(kmsg.ShareGroupHeartbeat, "Assignment", "Assignment.TopicPartitions", "Assignment.TopicPartitions.Partitions") && len(d.want) < len(d.have)
		},
	},
	{
		name: "The first ShareFetch from a partition", reason: "Kafka may answer before it has loaded the partition's state.", diverges: true,
		covers: func(d difference) bool {
			// From below 0, Kafka's first fetch only finds the log's start.
			early := d.in(kmsg.ShareFetch, "Topics.Partitions.AcquiredRecords") && d.after(startsBeforeZero)
			return (early || d.in(kmsg.ShareFetch, "Topics", "Topics.Partitions")) && d.want == absent && d.kafka.loading
		},
	},
	{
		name: "A share group's start offset", reason: "Kafka stores a move of it only with the next acknowledgement.",
		covers: func(d difference) bool {
			return describesAStartBeforeZero(d) || d.in(kmsg.DescribeShareGroupOffsets, "Groups.Topics.Partitions.StartOffset") && d.want != "-1" &&
				isBelow(d.want, d.have) && d.after(is(kmsg.ShareFetch))
		},
	},
	{
		name: "A fetch session used by a follower and a consumer", reason: "A follower's session reads past the high watermark.", diverges: true,
		covers: func(d difference) bool {
			return d.in(kmsg.Fetch, "ErrorCode") && d.have == "70" && d.after(func(x *exchange) bool {
				req, ok := x.req.(*kmsg.FetchRequest)
				return ok && max(req.ReplicaID, req.ReplicaState.ID) >= 0
			})
		},
	},
	{
		name: "A ShareFetch that releases records", reason: "Kafka fetches before the release has taken effect.", diverges: true,
		covers: func(d difference) bool {
			return d.req.Key() == kmsg.ShareFetch.Int16() && (d.path == "Topics.Partitions.AcquiredRecords" && d.want == absent ||
				d.path == "Topics.Partitions.AcquiredRecords.DeliveryCount") && anyNumber(d.req, "AcknowledgeTypes", func(n int64) bool { return n == release })
		},
	},
	{
		name: "A member that joins again as another's instance", reason: "Kafka merges the two, and forgets what one of them holds.", diverges: true,
		covers: func(d difference) bool {
			req, ok := d.req.(*kmsg.ConsumerGroupHeartbeatRequest)
			return ok && req.MemberEpoch == 0 && d.path == "ErrorCode" && d.want == "0" && d.have == "82"
		},
	},
	{
		name: "A member that joins again under a new instance id", reason: "Kafka leaves its partitions without an owner.", diverges: true,
		covers: func(d difference) bool {
			return d.in(kmsg.ConsumerGroupHeartbeat, "Assignment.Topics") && d.want == absent && takesAnInstanceID(d.exchange)
		},
	},
	{
		name: "A classic group is upgraded while a partition has no owner, or two", reason: "Kafka may leave it so.", diverges: true,
		covers: func(d difference) bool {
			req, ok := d.req.(*kmsg.ConsumerGroupHeartbeatRequest)
			return ok && req.MemberEpoch == 0 && d.path == "MemberEpoch" && d.givesOthers && isBelow(d.want, d.have) && d.after(is(kmsg.JoinGroup))
		},
	},
	{
		name: "Transaction markers, and gaps between batches, in a ShareFetch", reason: "They hold no record.", diverges: true,
		covers: func(d difference) bool {
			return d.req.Key() == kmsg.ShareFetch.Int16() && d.have == absent &&
				(strings.Contains(show(d.kafka.resp), "Attributes:48") || strings.Contains(show(d.kafka.resp), "Attributes:56"))
		},
	},
	{
		name: "The empty range that Kafka acquires for a batch size below 1", reason: "It holds no record.", diverges: true,
		covers: func(d difference) bool {
			req, ok := d.req.(*kmsg.ShareFetchRequest)
			return ok && req.BatchSize < 1 && strings.HasPrefix(d.path, "Topics.Partitions.AcquiredRecords") && hasEmptyRange(d.kafka)
		},
	},
	{
		name: "The heartbeat interval in a rebalance", reason: "Partitions are idle until the next heartbeat.",
		covers: func(d difference) bool {
			return d.in(kmsg.ConsumerGroupHeartbeat, "HeartbeatIntervalMillis") && d.have == "500"
		},
	},
	{
		name: "The quorum's voters", reason: "Klamm's can always change, which Kafka's can only with kraft.version 1.",
		covers: func(d difference) bool {
			return (d.in(kmsg.AddRaftVoter, "ErrorCode") || d.in(kmsg.RemoveRaftVoter, "ErrorCode")) && d.want == "35" ||
				d.in(kmsg.DescribeQuorum, "Topics.Partitions.CurrentVoters.ReplicaDirectoryID")
		},
	},
	{
		name: "InitializeShareGroupState, repeated without a start", reason: "On Kafka a late copy undoes the group's progress.",
		diverges: true,
		covers: func(d difference) bool {
			if d.in(kmsg.ReadShareGroupStateSummary, "Topics.Partitions.LeaderEpoch") {
				return d.want == "0" && d.after(is(kmsg.ReadShareGroupState)) // Kafka still fences by the one that it hides.
			}
			var again bool
			kept := d.path == "Topics.Partitions.StartOffset" || strings.HasPrefix(d.path, "Topics.Partitions.StateBatches")
			return strings.HasPrefix(kmsg.NameForKey(d.req.Key()), "ReadShareGroupState") && kept && d.after(func(x *exchange) bool {
				earlier := again && x.req.Key() == kmsg.InitializeShareGroupState.Int16()
				again = again || x.req.Key() == kmsg.InitializeShareGroupState.Int16() && anyNumber(x.req, "StartOffset", func(n int64) bool { return n < 0 })
				return earlier
			})
		},
	},
	{
		name: "What is not served", reason: "Klamm lists only the APIs, features and settings that it has.",
		covers: isUnserved,
	},
	{
		name: "Klamm's own settings and defaults", reason: "They suit a broker that starts with no settings.",
		covers: func(d difference) bool {
			return d.req.Key() == kmsg.DescribeConfigs.Int16() && d.concerns(ownSettings...)
		},
	},
}

var ownSettings = []string{
	"cluster.id", "create.topics", "create.users", "broker.heartbeat.interval.ms", "broker.session.timeout.ms",
	"node.id", "process.roles", "log.dir", "group.initial.rebalance.delay.ms", "sasl.oauthbearer.header.urlencode", "sasl.oauthbearer.expected.audience",
	"socket.send.buffer.bytes", "socket.receive.buffer.bytes",
}

const maxRetries = 10

// isPassing tells the retriable errors that Kafka gives where Klamm waits, which is one more
// deliberate difference. Kafka is asked again, and its last answer is compared.
func isPassing(req kmsg.Request, o outcome) bool {
	switch codes := errorCodes(o); req.(type) {
	case *kmsg.InitProducerIDRequest:
		return slices.Contains(codes, kerr.ConcurrentTransactions.Code) || slices.Contains(codes, kerr.CoordinatorLoadInProgress.Code)
	case *kmsg.AddRaftVoterRequest, *kmsg.RemoveRaftVoterRequest:
		return slices.Contains(codes, kerr.NotLeaderForPartition.Code)
	case *kmsg.MetadataRequest:
		return changesTopics(req) && slices.Contains(codes, kerr.UnknownTopicOrPartition.Code)
	}
	return false
}
