package api

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
)

// spareItems is how many more things a request to the controller may name than
// the cluster has partitions. Each costs far more than its few bytes, so the cap
// on a request's size bounds neither the answer nor the controller's time.
const spareItems = 20_000

// checkBreadth refuses an admin request that names far more than exists.
func checkBreadth(req kmsg.Request, image func() *metadata.Image) error {
	items, limit := countItems(req), spareItems
	if items <= limit {
		return nil
	}
	for topic := range image().Topics() {
		limit += len(topic.Partitions)
	}
	if items <= limit {
		return nil
	}
	return fmt.Errorf("a %s request names too many topics, partitions or resources; the limit is %d", kmsg.NameForKey(req.Key()), limit)
}

func countItems(req kmsg.Request) (n int) {
	switch req := req.(type) {
	case *kmsg.CreateTopicsRequest:
		n = len(req.Topics)
	case *kmsg.CreatePartitionsRequest:
		n = len(req.Topics)
	case *kmsg.DeleteTopicsRequest:
		n = len(req.Topics) + len(req.TopicNames)
	case *kmsg.AlterConfigsRequest:
		n = len(req.Resources)
	case *kmsg.IncrementalAlterConfigsRequest:
		n = len(req.Resources)
	case *kmsg.CreateACLsRequest:
		n = len(req.Creations)
	case *kmsg.DeleteACLsRequest:
		n = len(req.Filters)
	case *kmsg.AlterClientQuotasRequest:
		n = len(req.Entries)
	case *kmsg.AlterUserSCRAMCredentialsRequest:
		n = len(req.Deletions) + len(req.Upsertions)
	case *kmsg.ElectLeadersRequest:
		for _, t := range req.Topics {
			n += max(1, len(t.Partitions))
		}
	case *kmsg.AlterPartitionAssignmentsRequest:
		for _, t := range req.Topics {
			n += max(1, len(t.Partitions))
		}
	case *kmsg.ListPartitionReassignmentsRequest:
		for _, t := range req.Topics {
			n += max(1, len(t.Partitions))
		}
	case *kmsg.DescribeQuorumRequest:
		for _, t := range req.Topics {
			n += max(1, len(t.Partitions))
		}
	}
	return n
}
