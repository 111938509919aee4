package differential

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func isTurnedBack(o outcome) bool {
	return slices.Contains(errorCodes(o), kerr.RebalanceInProgress.Code) ||
		slices.Contains(errorCodes(o), kerr.UnknownMemberID.Code) && o.resp.Key() == kmsg.SyncGroup.Int16()
}

func hangsKafka(req kmsg.Request, topics []kmsg.MetadataResponseTopic) (hangs bool) {
	switch req := req.(type) {
	case *kmsg.DescribeShareGroupOffsetsRequest:
		for _, g := range req.Groups {
			for _, asked := range g.Topics {
				hangs = hangs || slices.ContainsFunc(topics, func(t kmsg.MetadataResponseTopic) bool {
					return *t.Topic == asked.Topic && slices.ContainsFunc(asked.Partitions, func(p int32) bool { return int(p) >= len(t.Partitions) })
				})
			}
		}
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

// negativeEpoch matches a rendered batch that has a producer id, but no epoch.
var negativeEpoch = regexp.MustCompile(`ProducerID:\d+ [^}]*ProducerEpoch:-`)

// ownerlessTransaction matches a rendered batch that is transactional without a producer id,
// which Kafka cannot compress anew.
var ownerlessTransaction = regexp.MustCompile(`ProducerID:-1 [^}]*Attributes:(1[6-9]|20) `)

func tripsKafka(d difference) bool {
	if req, ok := d.req.(*kmsg.IncrementalAlterConfigsRequest); ok && anyNumber(req, "Op", func(op int64) bool { return op < 0 || op > 3 }) {
		return d.have == "42" || d.want == "-1"
	}
	if req, ok := d.req.(*kmsg.ShareFetchRequest); ok && req.ShareAcquireMode>>1 != 0 {
		return d.have == "42" // Kafka trips only once there are records.
	}
	if !slices.Contains(errorCodes(d.kafka), kerr.UnknownServerError.Code) {
		return false
	}
	switch req := d.req.(type) {
	case *kmsg.FetchRequest:
		return req.IsolationLevel>>1 != 0 || strings.Contains(show(req), "MaxBytes:-") || d.after(func(x *exchange) bool {
			earlier, ok := x.req.(*kmsg.FetchRequest) // What it named may still be in the session.
			return ok && (strings.Contains(show(earlier), "PartitionMaxBytes:-") ||
				slices.ContainsFunc(earlier.Topics, func(t kmsg.FetchRequestTopic) bool { return t.Topic == "" && t.TopicID == [16]byte{} }))
		})
	case *kmsg.WriteTxnMarkersRequest:
		return anyNumber(req, "TransactionVersion", func(n int64) bool { return n < 0 })
	case *kmsg.DescribeShareGroupOffsetsRequest:
		return anyNumber(req, "Partitions", func(n int64) bool { return n < 0 }) || d.concerns("") ||
			slices.ContainsFunc(req.Groups, func(g kmsg.DescribeShareGroupOffsetsRequestGroup) bool {
				return slices.ContainsFunc(g.Topics, func(t kmsg.DescribeShareGroupOffsetsRequestGroupTopic) bool { return len(t.Partitions) == 0 })
			})
	case *kmsg.ProduceRequest:
		if d.want == "-1" && (negativeEpoch.MatchString(show(req)) || ownerlessTransaction.MatchString(show(req))) {
			return true
		}
	case *kmsg.ConsumerGroupHeartbeatRequest:
		if inheritsAMissingPartition(d) {
			return true // in its assignor
		}
	case *kmsg.ListOffsetsRequest:
		return req.IsolationLevel>>1 != 0
	case *kmsg.AlterShareGroupOffsetsRequest:
		if anyNumber(req, "Partition", func(n int64) bool { return n < 0 }) {
			return true
		}
	case *kmsg.ShareAcknowledgeRequest:
		if slices.Contains(errorCodes(d.klamm), kerr.UnknownTopicID.Code) {
			return true // The authorizer is asked about a topic without a name.
		}
		if slices.Contains(errorCodes(d.klamm), kerr.InvalidRecordState.Code) {
			return true // across the start offset, with nothing in flight
		}
	case *kmsg.ShareFetchRequest:
		return true // from a partition that the group has no state in
	}
	return strings.HasSuffix(d.path, "ErrorCode") && d.want == "-1" && d.have != "0" // Klamm refuses too, and names the fault.
}

func refusedFirstBatch(x *exchange) bool {
	return x.req.Key() == kmsg.Produce.Int16() &&
		slices.ContainsFunc(errorCodes(x.klamm), func(code int16) bool { return kerr.IsRetriable(kerr.ErrorForCode(code)) })
}

// refusedInTransaction tells a write after which Kafka takes no higher sequence until the transaction has a record there.
func refusedInTransaction(x *exchange) bool {
	req, ok := x.req.(*kmsg.ProduceRequest)
	return ok && req.TransactionID != nil && x.klamm.fate != silent && !succeeded(x.klamm)
}

// hidesARefusal tells a write without acks, which has failed after such a one, and does not say in which partition.
func hidesARefusal(x *exchange) bool {
	req, ok := x.req.(*kmsg.ProduceRequest)
	return ok && req.Acks == 0 && req.Version >= 3 && req.TransactionID != nil && x.kafka.fate == closed &&
		difference{exchange: x.previous}.after(refusedInTransaction)
}

// failsWithTwoBatches tells a Produce that has a failure, and two different batches for one partition.
func failsWithTwoBatches(x *exchange) (two bool) {
	req, ok := x.req.(*kmsg.ProduceRequest)
	if !ok || succeeded(x.kafka) || x.kafka.fate == silent {
		return false
	}
	earlier := map[partition][]byte{}
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			at := partition{t.Topic, t.TopicID, p.Partition}
			two = two || earlier[at] != nil && !bytes.Equal(earlier[at], p.Records)
			earlier[at] = p.Records
		}
	}
	return two
}

// tinyMessages matches a rendered setting that leaves no room for a marker.
var tinyMessages = regexp.MustCompile(`Name:"(max\.message|message\.max)\.bytes" Value:" ?[0-7]?\d"`)

// takesAnInstanceID tells a join by a member that was in the group without that instance id.
func takesAnInstanceID(x *exchange) bool {
	req := x.req.(*kmsg.ConsumerGroupHeartbeatRequest)
	return req.MemberEpoch == 0 && req.InstanceID != nil && difference{exchange: x.previous}.after(func(x *exchange) bool {
		earlier, ok := x.req.(*kmsg.ConsumerGroupHeartbeatRequest)
		return ok && earlier.MemberEpoch == 0 && earlier.Group == req.Group && succeeded(x.kafka) &&
			*x.kafka.resp.(*kmsg.ConsumerGroupHeartbeatResponse).MemberID == req.MemberID && (earlier.InstanceID == nil || *earlier.InstanceID != *req.InstanceID)
	})
}

// endsAtAnotherSegment tells that one Fetch answer goes on where the other's segment ends. A segment
// ends by the time of its first batch, which on Kafka may be one that is deleted.
func endsAtAnotherSegment(d difference) bool {
	if !d.in(kmsg.Fetch, "Topics.Partitions.RecordBatches.Batches") {
		return false
	}
	fetched := func(o outcome) (all []batch) {
		walk(o.resp, func(f field) {
			if f.name == "RecordBatches" {
				all = append(all, readBatches(f.Bytes()).Batches...)
			}
		})
		return all
	}
	kafka, klamm := fetched(d.kafka), fetched(d.klamm)
	if len(kafka) == 0 || len(klamm) == 0 {
		return false
	}
	all, byTime := slices.Concat(kafka, klamm), func(a, b batch) int { return cmp.Compare(a.MaxTimestamp, b.MaxTimestamp) }
	const segmentMillis = 7 * 24 * 3600_000
	return slices.MaxFunc(all, byTime).MaxTimestamp-slices.MinFunc(all, byTime).MaxTimestamp > segmentMillis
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
