package api

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/quota"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

// The first versions whose clients understand THROTTLING_QUOTA_EXCEEDED. Older ones get
// their change, and wait afterwards.
const (
	strictCreateTopics     = 6
	strictCreatePartitions = 3
	strictDeleteTopics     = 5
)

// mutations counts one request's partitions towards controller_mutation_rate.
type mutations struct {
	usage    *quota.Usage
	strict   bool
	admitted map[string]int64 // by topic
}

// admit reports whether a topic's change may go to the controller.
func (m *mutations) admit(topic string, partitions int) bool {
	if _, repeat := m.admitted[topic]; repeat || partitions <= 0 {
		return true // the controller refuses it
	}
	if m.strict && !m.usage.TryMutation(int64(partitions)) {
		return false
	}
	m.admitted[topic] = int64(partitions)
	return true
}

// settle takes the controller's verdict on a topic. A change that failed costs nothing.
func (m *mutations) settle(topic string, code int16) {
	switch partitions := m.admitted[topic]; {
	case partitions == 0:
	case m.strict && code != 0:
		m.usage.RefundMutation(partitions)
	case !m.strict && code == 0:
		m.usage.Add(metadata.ControllerMutationRate, partitions)
	}
	delete(m.admitted, topic)
}

// forwardWithinQuota is forward, less the topics that are over the client's quota.
func (a *admin) forwardWithinQuota(ctx context.Context, call *session.Request, req kmsg.Request) (resp kmsg.Response) {
	defer func() { logPolicyViolation(call, resp) }()
	if !call.Usage.Has(metadata.ControllerMutationRate) {
		return a.forward(ctx, req)
	}
	since := func(version int16) *mutations {
		return &mutations{call.Usage, req.GetVersion() >= version, map[string]int64{}}
	}
	switch req := req.(type) {
	case *kmsg.CreateTopicsRequest:
		return a.createTopics(ctx, since(strictCreateTopics), *req)
	case *kmsg.CreatePartitionsRequest:
		return a.createPartitions(ctx, since(strictCreatePartitions), *req)
	case *kmsg.DeleteTopicsRequest:
		return a.deleteTopics(ctx, since(strictDeleteTopics), *req)
	default:
		return a.forward(ctx, req)
	}
}

func overQuota() (int16, *string) {
	err := wire.Errorf(kerr.ThrottlingQuotaExceeded, "the client is over its controller_mutation_rate")
	return wire.ErrorCode(err), wire.ErrorMessage(err)
}

func (a *admin) createTopics(ctx context.Context, m *mutations, req kmsg.CreateTopicsRequest) kmsg.Response {
	view := a.view()
	var refused []kmsg.CreateTopicsResponseTopic
	req.Topics = slices.DeleteFunc(slices.Clone(req.Topics), func(t kmsg.CreateTopicsRequestTopic) bool {
		partitions := int(t.NumPartitions)
		switch {
		case view.Image.Topic(t.Topic) != nil:
			partitions = 0
		case len(t.ReplicaAssignment) > 0:
			partitions = len(t.ReplicaAssignment)
		case partitions == -1:
			partitions = view.Settings.NumPartitions
		}
		if m.admit(t.Topic, partitions) {
			return false
		}
		refusal := kmsg.NewCreateTopicsResponseTopic()
		refusal.Topic, refusal.Configs = t.Topic, []kmsg.CreateTopicsResponseTopicConfig{}
		refusal.ErrorCode, refusal.ErrorMessage = overQuota()
		refused = append(refused, refusal)
		return true
	})
	resp := a.forward(ctx, &req).(*kmsg.CreateTopicsResponse)
	for _, t := range resp.Topics {
		m.settle(t.Topic, t.ErrorCode)
	}
	resp.Topics = append(resp.Topics, refused...)
	return resp
}

func (a *admin) createPartitions(ctx context.Context, m *mutations, req kmsg.CreatePartitionsRequest) kmsg.Response {
	image := a.view().Image
	var refused []kmsg.CreatePartitionsResponseTopic
	req.Topics = slices.DeleteFunc(slices.Clone(req.Topics), func(t kmsg.CreatePartitionsRequestTopic) bool {
		if topic := image.Topic(t.Topic); topic == nil || m.admit(t.Topic, int(t.Count)-len(topic.Partitions)) {
			return false
		}
		code, message := overQuota()
		refused = append(refused, kmsg.CreatePartitionsResponseTopic{Topic: t.Topic, ErrorCode: code, ErrorMessage: message})
		return true
	})
	resp := a.forward(ctx, &req).(*kmsg.CreatePartitionsResponse)
	for _, t := range resp.Topics {
		m.settle(t.Topic, t.ErrorCode)
	}
	resp.Topics = append(resp.Topics, refused...)
	return resp
}

func (a *admin) deleteTopics(ctx context.Context, m *mutations, req kmsg.DeleteTopicsRequest) kmsg.Response {
	image := a.view().Image
	find := func(name *string, id [16]byte) *metadata.Topic {
		if name != nil {
			return image.Topic(*name)
		}
		return image.TopicByID(id)
	}
	var refused []kmsg.DeleteTopicsResponseTopic
	refuses := func(topic *metadata.Topic) bool {
		if topic == nil || m.admit(topic.Name, len(topic.Partitions)) {
			return false
		}
		code, message := overQuota()
		refused = append(refused, kmsg.DeleteTopicsResponseTopic{Topic: &topic.Name, TopicID: topic.ID, ErrorCode: code, ErrorMessage: message})
		return true
	}
	req.TopicNames = slices.DeleteFunc(slices.Clone(req.TopicNames), func(name string) bool { return refuses(image.Topic(name)) })
	req.Topics = slices.DeleteFunc(slices.Clone(req.Topics), func(t kmsg.DeleteTopicsRequestTopic) bool { return refuses(find(t.Topic, t.TopicID)) })
	resp := a.forward(ctx, &req).(*kmsg.DeleteTopicsResponse)
	for _, t := range resp.Topics {
		if topic := find(t.Topic, t.TopicID); topic != nil {
			m.settle(topic.Name, t.ErrorCode)
		}
	}
	resp.Topics = append(resp.Topics, refused...)
	return resp
}

// logPolicyViolation logs a refusal by a limit on partitions, which is what that code means for a topic.
func logPolicyViolation(call *session.Request, resp kmsg.Response) {
	check := func(code int16, message *string) {
		if code == kerr.PolicyViolation.Code && message != nil {
			call.LogRefusal(errors.New(*message))
		}
	}
	switch resp := resp.(type) {
	case *kmsg.CreateTopicsResponse:
		for _, t := range resp.Topics {
			check(t.ErrorCode, t.ErrorMessage)
		}
	case *kmsg.CreatePartitionsResponse:
		for _, t := range resp.Topics {
			check(t.ErrorCode, t.ErrorMessage)
		}
	}
}
