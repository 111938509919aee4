package api

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/guard"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

func (b *Broker) metadata(ctx context.Context, call *session.Request, req *kmsg.MetadataRequest) *kmsg.MetadataResponse {
	resp := kmsg.NewPtrMetadataResponse()
	wanted, valid := requestedTopics(req)
	if !valid {
		resp.Topics, resp.ErrorCode = refusedTopics(req), kerr.InvalidRequest.Code
		return resp
	}
	caller := b.Access.Caller(call.Client)
	var uncreatable map[string]error
	if req.Version < 4 || req.AllowAutoTopicCreation {
		uncreatable = b.createMissing(ctx, call, caller, wanted)
	}

	dir := b.directory(b.Views.View().Image, call.Client)
	resp.ClusterID = new(dir.image.ClusterID())
	resp.ControllerID = dir.controllerID(b.Node.ID)
	resp.AuthorizedOperations = operationsIf(req.IncludeClusterAuthorizedOperations, caller, guard.Cluster, "")
	for _, at := range dir.listed(b.Node.ID) {
		resp.Brokers = append(resp.Brokers, kmsg.MetadataResponseBroker{NodeID: at.id, Host: at.host, Port: at.port, Rack: at.rack})
	}
	if req.Topics == nil || req.Version == 0 && len(req.Topics) == 0 {
		for topic := range dir.image.Topics() {
			if caller.May(guard.Describe, guard.Topic, topic.Name) {
				resp.Topics = append(resp.Topics, topicMetadata(dir, caller, req, topic))
			}
		}
	}
	for _, ref := range wanted {
		if denied := cmp.Or(ref.check(caller, guard.Describe, dir.image), uncreatable[ref.name]); denied != nil {
			resp.Topics = append(resp.Topics, deniedTopic(ref, denied))
		} else {
			resp.Topics = append(resp.Topics, lookUpTopic(dir, caller, req, ref))
		}
	}
	return resp
}

// requestedTopics lists each topic once. If any is named by id, Kafka passes
// over those named otherwise.
func requestedTopics(req *kmsg.MetadataRequest) (wanted []topicRef, valid bool) {
	byID := slices.ContainsFunc(req.Topics, func(t kmsg.MetadataRequestTopic) bool { return t.TopicID != [16]byte{} })
	if byID && req.Version < 12 {
		return nil, false
	}
	seen := make(map[topicRef]bool, len(req.Topics))
	for _, t := range req.Topics {
		ref := topicRef{id: t.TopicID, byID: byID}
		switch {
		case byID && t.TopicID == [16]byte{}:
			continue
		case !byID && t.Topic == nil:
			return nil, false
		case !byID:
			ref.name = *t.Topic
		}
		if !seen[ref] {
			seen[ref] = true
			wanted = append(wanted, ref)
		}
	}
	return wanted, true
}

func refusedTopics(req *kmsg.MetadataRequest) []kmsg.MetadataResponseTopic {
	topics := make([]kmsg.MetadataResponseTopic, len(req.Topics))
	for i, t := range req.Topics {
		topics[i].Default()
		topics[i].ErrorCode, topics[i].Topic, topics[i].TopicID = kerr.InvalidRequest.Code, t.Topic, t.TopicID
		if t.Topic == nil {
			topics[i].Topic = new("")
		}
	}
	return topics
}

// deniedTopic repeats the name or the id, and does not give the other.
func deniedTopic(ref topicRef, denial error) kmsg.MetadataResponseTopic {
	answer := kmsg.MetadataResponseTopic{ErrorCode: wire.ErrorCode(denial), TopicID: ref.id, AuthorizedOperations: operationsOmitted}
	if !ref.byID {
		answer.Topic = &ref.name
	}
	return answer
}

func lookUpTopic(dir directory, caller guard.Caller, req *kmsg.MetadataRequest, ref topicRef) kmsg.MetadataResponseTopic {
	if topic, err := ref.resolve(dir.image, 0); err == nil {
		return topicMetadata(dir, caller, req, topic)
	}
	if ref.byID {
		return kmsg.MetadataResponseTopic{ErrorCode: kerr.UnknownTopicID.Code, TopicID: ref.id, AuthorizedOperations: operationsOmitted}
	}
	return kmsg.MetadataResponseTopic{
		ErrorCode:            missingTopicCode(ref.name),
		Topic:                &ref.name,
		IsInternal:           metadata.IsInternalTopic(ref.name),
		AuthorizedOperations: operationsIf(req.IncludeTopicAuthorizedOperations, caller, guard.Topic, ref.name),
	}
}

func missingTopicCode(name string) int16 {
	if metadata.CheckTopicName(name) != nil {
		return kerr.InvalidTopicException.Code
	}
	return kerr.UnknownTopicOrPartition.Code
}

func topicMetadata(dir directory, caller guard.Caller, req *kmsg.MetadataRequest, topic *metadata.Topic) kmsg.MetadataResponseTopic {
	answer := kmsg.MetadataResponseTopic{
		Topic:                &topic.Name,
		TopicID:              topic.ID,
		IsInternal:           metadata.IsInternalTopic(topic.Name),
		Partitions:           make([]kmsg.MetadataResponseTopicPartition, len(topic.Partitions)),
		AuthorizedOperations: operationsIf(req.IncludeTopicAuthorizedOperations, caller, guard.Topic, topic.Name),
	}
	for i, p := range topic.Partitions {
		answer.Partitions[i] = partitionMetadata(dir, req.Version, int32(i), p)
	}
	return answer
}

func partitionMetadata(dir directory, version int16, index int32, p *metadata.Partition) kmsg.MetadataResponseTopicPartition {
	answer := kmsg.MetadataResponseTopicPartition{
		Partition: index, Leader: p.Leader, LeaderEpoch: p.LeaderEpoch,
		Replicas: p.Replicas, ISR: p.ISR, OfflineReplicas: offlineReplicas(dir, p),
	}
	if version == 0 { // its clients expect every replica in the list of brokers
		answer.Replicas = slices.DeleteFunc(slices.Clone(p.Replicas), dir.unreachable)
		answer.ISR = slices.DeleteFunc(slices.Clone(p.ISR), dir.unreachable)
		if len(answer.Replicas) < len(p.Replicas) {
			answer.ErrorCode = kerr.ReplicaNotAvailable.Code
		}
	}
	if dir.unreachable(p.Leader) {
		answer.Leader, answer.ErrorCode = -1, kerr.LeaderNotAvailable.Code
		if dir.image.Broker(p.Leader) != nil && version >= 6 {
			answer.ErrorCode = kerr.ListenerNotFound.Code
		}
	}
	return answer
}

func offlineReplicas(dir directory, p *metadata.Partition) []int32 {
	var offline []int32
	for _, id := range p.Replicas {
		if dir.unreachable(id) || slices.Contains(p.Offline, id) {
			offline = append(offline, id)
		}
	}
	return offline
}

const operationsOmitted = math.MinInt32

// operationsIf fills an "authorized operations" field.
func operationsIf(requested bool, caller guard.Caller, resource kmsg.ACLResourceType, name string) int32 {
	if !requested {
		return operationsOmitted
	}
	return caller.Operations(resource, name)
}
