package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/guard"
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
	caller := b.Access.Caller(call.Client)
	names, denied := describable(caller, names[first:], len(req.Topics) > 0)
	for _, name := range names {
		if room == 0 {
			resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name}
			break
		}
		from := 0
		if name == cursor.Topic {
			from = int(cursor.Partition)
		}
		page, more := topicPage(dir, name, from, room)
		page.AuthorizedOperations = caller.Operations(guard.Topic, name)
		resp.Topics = append(resp.Topics, page)
		if more {
			resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name, Partition: int32(from + room)}
			break
		}
		room -= len(page.Partitions)
	}
	resp.Topics = append(resp.Topics, denied...)
	return resp
}

// describable leaves out the topics that the caller may not describe, and refuses them if it named them.
func describable(caller guard.Caller, names []string, named bool) (allowed []string, denied []kmsg.DescribeTopicPartitionsResponseTopic) {
	for _, name := range names {
		if caller.May(guard.Describe, guard.Topic, name) {
			allowed = append(allowed, name)
		} else if named {
			_ = caller.Check(guard.Describe, guard.Topic, name) // for the log
			denied = append(denied, kmsg.DescribeTopicPartitionsResponseTopic{
				ErrorCode: kerr.TopicAuthorizationFailed.Code, Topic: &name, AuthorizedOperations: operationsOmitted,
			})
		}
	}
	return allowed, denied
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
