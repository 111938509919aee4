package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/acl"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/session"
)

func (b *Broker) describeTopicPartitions(_ context.Context, call *session.Request, req *kmsg.DescribeTopicPartitionsRequest) *kmsg.DescribeTopicPartitionsResponse {
	view := b.Views.View()
	resp := kmsg.NewPtrDescribeTopicPartitionsResponse()
	var cursor kmsg.DescribeTopicPartitionsRequestCursor
	if req.Cursor != nil {
		cursor = *req.Cursor
	}
	names := sortedTopicNames(view.Image, req)
	first, cursorListed := slices.BinarySearch(names, cursor.Topic)
	if cursor.Partition < 0 || req.Cursor != nil && len(req.Topics) > 0 && !cursorListed {
		for _, t := range req.Topics {
			resp.Topics = append(resp.Topics, kmsg.DescribeTopicPartitionsResponseTopic{
				ErrorCode: kerr.InvalidRequest.Code, Topic: &t.Topic, AuthorizedOperations: operationsOmitted,
			})
		}
		return resp
	}

	dir := b.directory(view.Image, call.Client)
	room := max(1, min(int(req.ResponsePartitionLimit), view.Settings.MaxRequestPartitionSizeLimit))
	for _, name := range names[first:] {
		if room == 0 {
			resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name}
			break
		}
		from := 0
		if name == cursor.Topic {
			from = int(cursor.Partition)
		}
		page, more := topicPage(dir, name, from, room)
		resp.Topics = append(resp.Topics, page)
		if more {
			resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name, Partition: int32(from + room)}
			break
		}
		room -= len(page.Partitions)
	}
	return resp
}

// sortedTopicNames lists the request's topics, or all if it names none.
func sortedTopicNames(image *metadata.Image, req *kmsg.DescribeTopicPartitionsRequest) []string {
	var names []string
	for _, t := range req.Topics {
		names = append(names, t.Topic)
	}
	if len(names) == 0 {
		for topic := range image.Topics() {
			names = append(names, topic.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func topicPage(dir directory, name string, from, limit int) (page kmsg.DescribeTopicPartitionsResponseTopic, more bool) {
	page.Topic = &name
	page.IsInternal = metadata.IsInternalTopic(name)
	page.AuthorizedOperations = acl.Operations(kmsg.ACLResourceTypeTopic)
	topic := dir.image.Topic(name)
	if topic == nil {
		page.ErrorCode = missingTopicCode(name)
		return page, false
	}
	page.TopicID = topic.ID
	for i := from; i < min(len(topic.Partitions), from+limit); i++ {
		p := topic.Partitions[i]
		leader := p.Leader
		if dir.unreachable(leader) {
			leader = -1
		}
		page.Partitions = append(page.Partitions, kmsg.DescribeTopicPartitionsResponseTopicPartition{
			Partition: int32(i), LeaderID: leader, LeaderEpoch: p.LeaderEpoch,
			Replicas: p.Replicas, ISR: p.ISR, OfflineReplicas: offlineReplicas(dir, p),
			// Empty rather than null, which would say that they are not tracked.
			EligibleLeaderReplicas: append([]int32{}, p.ELR...),
			LastKnownELR:           append([]int32{}, p.LastKnownELR...),
		})
	}
	return page, from+limit < len(topic.Partitions)
}
