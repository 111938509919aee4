package differential

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func closesShareSession(req kmsg.Request) bool {
	return anyNumber(req, "ShareSessionEpoch", func(epoch int64) bool { return epoch == -1 })
}

// readsPastAReset tells a difference in a topic that a share group fetched before its offsets were set or deleted.
func readsPastAReset(d difference) bool {
	var group *string
	switch req := d.req.(type) {
	case *kmsg.ShareFetchRequest:
		group = req.GroupID
	case *kmsg.ShareAcknowledgeRequest:
		group = req.GroupID
	}
	var reset bool
	return group != nil && d.after(func(x *exchange) bool {
		reset = reset || resets(x, *group)
		req, ok := x.req.(*kmsg.ShareFetchRequest)
		return reset && ok && req.GroupID != nil && *req.GroupID == *group && slices.ContainsFunc(req.Topics, func(t kmsg.ShareFetchRequestTopic) bool {
			return strings.Contains(d.where, render(reflect.ValueOf(&t.TopicID).Elem()))
		})
	})
}

func resets(x *exchange, group string) bool {
	switch resp := x.kafka.resp.(type) {
	case *kmsg.AlterShareGroupOffsetsResponse:
		return resp.ErrorCode == 0 && x.req.(*kmsg.AlterShareGroupOffsetsRequest).GroupID == group
	case *kmsg.DeleteShareGroupOffsetsResponse:
		return resp.ErrorCode == 0 && x.req.(*kmsg.DeleteShareGroupOffsetsRequest).GroupID == group
	case *kmsg.DeleteGroupsResponse:
		return slices.ContainsFunc(resp.Groups, func(g kmsg.DeleteGroupsResponseGroup) bool { return g.Group == group && g.ErrorCode == 0 })
	}
	return false
}

// isBeforeZero passes over -1, which stands for no start.
func isBeforeZero(start int64) bool { return start < -1 }

func startsBeforeZero(x *exchange) bool {
	return x.req.Key() == kmsg.AlterShareGroupOffsets.Int16() && anyNumber(x.req, "StartOffset", isBeforeZero)
}

// describesAStartBeforeZero tells that Kafka repeats such a start, and counts the lag from it.
func describesAStartBeforeZero(d difference) bool {
	return d.in(kmsg.DescribeShareGroupOffsets, "Groups.Topics.Partitions.StartOffset", "Groups.Topics.Partitions.Lag") &&
		anyNumber(d.kafka.resp, "StartOffset", isBeforeZero) && d.after(startsBeforeZero)
}

// isLateShareEpoch tells the further epoch that Kafka takes to assign partitions that were added.
func isLateShareEpoch(d difference) bool {
	return (d.in(kmsg.ShareGroupHeartbeat, "MemberEpoch") || d.in(kmsg.ShareGroupDescribe, "Groups.GroupEpoch", "Groups.AssignmentEpoch")) &&
		isBelow(d.have, d.want) && d.after(func(x *exchange) bool {
		req, ok := x.req.(*kmsg.CreatePartitionsRequest)
		return ok && !req.ValidateOnly && succeeded(x.klamm)
	})
}

func hasEmptyRange(o outcome) (empty bool) {
	walk(o.resp, func(f field) {
		empty = empty || f.name == "LastOffset" && f.Int() < f.parent.FieldByName("FirstOffset").Int()
	})
	return empty
}

type stateBatch = kmsg.WriteShareGroupStateRequestTopicPartitionStateBatch

// writtenBatches returns the state batches that the sequence has written to the partition of a difference.
func writtenBatches(d difference) (all []stateBatch) {
	for x := d.exchange; x != nil; x = x.previous {
		req, ok := x.req.(*kmsg.WriteShareGroupStateRequest)
		if !ok {
			continue
		}
		for _, t := range req.Topics {
			for _, p := range t.Partitions {
				if strings.HasPrefix(d.where, fmt.Sprintf(" [%s] [%d]", render(reflect.ValueOf(&t.TopicID).Elem()), p.Partition)) {
					all = append(all, p.StateBatches...)
				}
			}
		}
	}
	return all
}

func hasInvertedBatch(d difference) bool {
	return slices.ContainsFunc(writtenBatches(d), func(b stateBatch) bool { return b.LastOffset < b.FirstOffset })
}

func outcountsAFinishedBatch(d difference) bool {
	const accepted, archived = 2, 4
	finished := func(b stateBatch) bool { return b.DeliveryState == accepted || b.DeliveryState == archived }
	all := writtenBatches(d)
	return slices.ContainsFunc(all, func(a stateBatch) bool {
		return finished(a) && slices.ContainsFunc(all, func(b stateBatch) bool {
			outranks := cmp.Or(cmp.Compare(b.DeliveryCount, a.DeliveryCount), cmp.Compare(b.DeliveryState, a.DeliveryState)) > 0
			return !finished(b) && outranks && b.FirstOffset <= a.LastOffset && a.FirstOffset <= b.LastOffset
		})
	})
}
