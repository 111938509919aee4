package differential

import (
	"fmt"
	"maps"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func closesShareSession(req kmsg.Request) bool {
	return anyNumber(req, "ShareSessionEpoch", func(epoch int64) bool { return epoch == -1 })
}

// isCutOtherwise tells that after a session's end, both brokers deliver the same records in other ranges.
func isCutOtherwise(d difference) bool {
	return d.req.Key() == kmsg.ShareFetch.Int16() && strings.HasPrefix(d.path, "Topics.Partitions.AcquiredRecords") &&
		maps.Equal(deliveries(d.kafka), deliveries(d.klamm)) && d.after(func(x *exchange) bool { return closesShareSession(x.req) })
}

// deliveries counts how often a ShareFetch's answer names each delivery of each record.
func deliveries(o outcome) map[string]int {
	counts := map[string]int{}
	for _, t := range o.resp.(*kmsg.ShareFetchResponse).Topics {
		for _, p := range t.Partitions {
			for _, a := range p.AcquiredRecords {
				for offset := a.FirstOffset; offset <= a.LastOffset; offset++ {
					counts[fmt.Sprint(t.TopicID, p.Partition, offset, a.DeliveryCount)]++
				}
			}
		}
	}
	return counts
}

// isLateShareEpoch tells the further epoch that Kafka takes to assign partitions that were added.
func isLateShareEpoch(d difference) bool {
	return (d.in(kmsg.ShareGroupHeartbeat, "MemberEpoch") || d.in(kmsg.ShareGroupDescribe, "Groups.GroupEpoch", "Groups.AssignmentEpoch")) &&
		(len(d.want) > len(d.have) || len(d.want) == len(d.have) && d.want > d.have) && d.after(func(x *exchange) bool {
		req, ok := x.req.(*kmsg.CreatePartitionsRequest)
		return ok && !req.ValidateOnly && succeeded(x.klamm)
	})
}

func writesInvertedBatch(x *exchange) (inverted bool) {
	if req, ok := x.req.(*kmsg.WriteShareGroupStateRequest); ok {
		for _, t := range req.Topics {
			for _, p := range t.Partitions {
				for _, b := range p.StateBatches {
					inverted = inverted || b.LastOffset < b.FirstOffset
				}
			}
		}
	}
	return inverted
}
