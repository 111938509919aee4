package differential

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// deliberate is a difference that stays. docs/compatibility.md has a row for each, under its name.
type deliberate struct {
	name, reason string
	// covers recognises the difference.
	covers func(difference) bool
	// avoids recognises requests that are not sent, since they would cost Kafka its state or the run a timeout.
	avoids func(kmsg.Request) bool
	// diverges says that the brokers hold different state from then on, so the sequence ends.
	diverges bool
}

var deliberates = []*deliberate{
	{
		name: "Requests that hang or stop Kafka", reason: "Kafka never answers.",
		avoids: hangsKafka,
	},
	{
		name: "A JoinGroup or SyncGroup that is sent again", reason: "Kafka never answers the first.",
		covers: func(d difference) bool {
			return (d.in(kmsg.JoinGroup, "") || d.in(kmsg.SyncGroup, "")) && d.kafka.fate == silent && isTurnedBack(d.klamm)
		},
	},
	{
		name: "One entity twice in AlterClientQuotas", reason: "Kafka reports a failure, but applies the first.",
		avoids: func(req kmsg.Request) bool { return repeatsIn(req, "Entries") },
	},
	{
		name: "A write outside its transaction", reason: "Kafka's code follows the version of any request that it verifies meanwhile.",
		covers: func(d difference) bool {
			return d.in(kmsg.Produce, "Topics.Partitions.ErrorCode") &&
				(d.req.GetVersion() < 11 && d.want == "120" && d.have == "48" || d.req.GetVersion() >= 11 && d.want == "48" && d.have == "120")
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
		name: "DeliveryCompleteCount in a share state's summary", reason: "Kafka repeats the writer's count even if the stored batches contradict it.",
		covers: func(d difference) bool {
			return d.in(kmsg.ReadShareGroupStateSummary, "Topics.Partitions.DeliveryCompleteCount") && d.after(is(kmsg.WriteShareGroupState))
		},
	},
	{
		name: "Requests that trip Kafka", reason: "Its UNKNOWN_SERVER_ERROR is an uncaught exception.", diverges: true,
		covers: func(d difference) bool {
			return slices.Contains(errorCodes(d.kafka), kerr.UnknownServerError.Code) && tripsKafka(d)
		},
	},
	{
		name: "A batch after a refused first batch", reason: "On Kafka the first can never be written.", diverges: true,
		covers: func(d difference) bool {
			return d.in(kmsg.Produce, "Topics.Partitions.ErrorCode") && d.have == "45" && d.after(refusedFirstBatch)
		},
	},
	{
		name: "InitProducerId from a fenced producer", reason: "On Kafka it aborts its successor's transaction.", diverges: true,
		covers: func(d difference) bool {
			return d.in(kmsg.InitProducerID, "ErrorCode") && d.want == "51" && (d.have == "90" || d.have == "47")
		},
	},
	{
		name: "The greatest timestamp after DeleteRecords", reason: "Kafka may name a deleted record.",
		covers: func(d difference) bool {
			return d.in(kmsg.ListOffsets, "Topics.Partitions.Offset", "Topics.Partitions.Timestamp", "Topics.Partitions.LeaderEpoch") &&
				strings.Contains(show(d.req), "Timestamp:-3") && d.after(is(kmsg.DeleteRecords))
		},
	},
	{
		name: "A new pattern, or a share group's new topic", reason: "Kafka assigns its partitions only at a later heartbeat.", diverges: true,
		covers: func(d difference) bool {
			if req, ok := d.req.(*kmsg.ConsumerGroupHeartbeatRequest); ok {
				return req.SubscribedTopicRegex != nil && succeeded(d.kafka) && succeeded(d.klamm)
			}
			return d.in(kmsg.ShareGroupHeartbeat, "Assignment", "Assignment.TopicPartitions", "Assignment.TopicPartitions.Partitions") && len(d.want) < len(d.have)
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
			var again bool
			return strings.HasPrefix(kmsg.NameForKey(d.req.Key()), "ReadShareGroupState") && d.path == "Topics.Partitions.StartOffset" && d.after(func(x *exchange) bool {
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
	case *kmsg.MetadataRequest:
		return changesTopics(req) && slices.Contains(codes, kerr.UnknownTopicOrPartition.Code)
	}
	return false
}

func isTurnedBack(o outcome) bool {
	return slices.Contains(errorCodes(o), kerr.RebalanceInProgress.Code)
}

func hangsKafka(req kmsg.Request) (hangs bool) {
	switch req := req.(type) {
	case *kmsg.AddRaftVoterRequest:
		return slices.ContainsFunc(req.Listeners, func(l kmsg.AddRaftVoterRequestListener) bool { return l.Name == "" })
	case *kmsg.AddPartitionsToTxnRequest:
		return req.Version >= 4 && len(req.Transactions) == 0
	case *kmsg.ProduceRequest:
		walk(req, func(f field) { hangs = hangs || f.name == "Records" && f.IsNil() })
	case *kmsg.JoinGroupRequest:
		return repeatsIn(req, "Protocols")
	case *kmsg.AlterConfigsRequest:
		return repeatsIn(req, "Resources")
	case *kmsg.WriteTxnMarkersRequest:
		return repeatsIn(req, "Markers", "Topics", "Partitions")
	}
	return hangs
}

func tripsKafka(d difference) bool {
	switch req := d.req.(type) {
	case *kmsg.FetchRequest:
		return req.IsolationLevel>>1 != 0 || strings.Contains(show(req), "MaxBytes:-") || d.after(func(x *exchange) bool {
			return x.req.Key() == req.Key() && strings.Contains(show(x.req), "PartitionMaxBytes:-") // still in the session
		})
	case *kmsg.ListOffsetsRequest:
		return req.IsolationLevel>>1 != 0
	case *kmsg.IncrementalAlterConfigsRequest:
		return d.have == "42" && anyNumber(req, "Op", func(op int64) bool { return op < 0 || op > 3 })
	case *kmsg.OffsetFetchRequest:
		return slices.ContainsFunc(req.Groups, func(g kmsg.OffsetFetchRequestGroup) bool { return g.MemberID == nil && g.MemberEpoch >= 0 })
	case *kmsg.ShareFetchRequest:
		return !slices.Contains(errorCodes(d.klamm), kerr.UnknownServerError.Code) // from a partition that the group has no state in
	case *kmsg.ProduceRequest:
		return d.have == "2" // a batch shorter than its header
	}
	return false
}

func refusedFirstBatch(x *exchange) bool {
	return x.req.Key() == kmsg.Produce.Int16() &&
		slices.ContainsFunc(errorCodes(x.klamm), func(code int16) bool { return kerr.IsRetriable(kerr.ErrorForCode(code)) })
}

func isUnserved(d difference) bool {
	switch req := d.req.(type) {
	case *kmsg.ApiVersionsRequest:
		return d.path == "ApiKeys" && d.have == absent && slices.Contains([]string{" [88]", " [89]", " [93]"}, d.where) ||
			d.concerns("eligible.leader.replicas.version", "kraft.version", "streams.version", "share.version") ||
			d.path == "SupportedFeatures.MinVersion" && d.concerns("metadata.version")
	case *kmsg.UpdateFeaturesRequest:
		return slices.ContainsFunc(req.FeatureUpdates, func(u kmsg.UpdateFeaturesRequestFeatureUpdate) bool {
			return u.Feature == "share.version" && u.MaxVersionLevel > 0 // Kafka is at level 2, for dead-letter queues.
		})
	case *kmsg.DescribeConfigsRequest:
		generated := func(s setting) bool { return d.concerns(s.name) }
		lacks := d.path == "Resources.Configs" && d.have == absent || d.path == "Resources.Configs.ReadOnly" && d.have == "true" ||
			strings.Contains(d.where, `.append.linger.ms"`) || strings.Contains(d.where, `.offload.enable"`) // given to both, for Kafka's sake
		return lacks && !strings.HasPrefix(d.where, " [2 ") &&
			!slices.ContainsFunc(slices.Concat(brokerSettings, groupSettings), generated)
	}
	return false
}
