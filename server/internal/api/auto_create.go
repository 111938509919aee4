package api

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/guard"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

// implicitChangeTimeout is how long a request waits for a change of metadata that it
// did not ask for. Waiting spares the client its retry back-off; past this it gets the
// retriable error that Kafka gives at once.
const implicitChangeTimeout = 2 * time.Second

// createMissing creates the named topics that do not exist, if settings allow.
// It returns those that the caller may describe but not create.
func (b *Broker) createMissing(ctx context.Context, call *session.Request, caller guard.Caller, wanted []topicRef) (denied map[string]error) {
	view := b.Views.View()
	if !view.Settings.AutoCreateTopics {
		return nil
	}
	var specs []config.TopicSpec
	for _, ref := range wanted {
		if ref.byID || view.Image.Topic(ref.name) != nil || !caller.May(guard.Describe, guard.Topic, ref.name) {
			continue
		}
		switch {
		case !caller.May(guard.Create, guard.Cluster, "") && caller.Check(guard.Create, guard.Topic, ref.name) != nil:
			if denied == nil {
				denied = make(map[string]error)
			}
			denied[ref.name] = kerr.TopicAuthorizationFailed
		case metadata.CheckTopicName(ref.name) != nil:
		case metadata.IsInternalTopic(ref.name):
			specs = append(specs, b.internalTopic(view, ref.name))
		case call.Usage.TryMutation(int64(view.Settings.NumPartitions)):
			specs = append(specs, b.Node.AutoCreated(ref.name))
		}
	}
	b.createImplicitly(ctx, specs...)
	return denied
}

func (b *Broker) createImplicitly(ctx context.Context, specs ...config.TopicSpec) {
	if len(specs) == 0 {
		return
	}
	// Clients may hang up straight after asking; Kafka creates the topic anyway.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), implicitChangeTimeout)
	defer cancel()
	if err := b.EnsureTopics(ctx, specs); err != nil {
		b.Logger.Warn("a topic could not be created automatically", "error", err)
	}
}

// EnsureTopics creates those of the topics that do not exist yet.
func (b *Broker) EnsureTopics(ctx context.Context, specs []config.TopicSpec) error {
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Version = 4 // Later ones answer with all of each topic's settings.
	for _, spec := range specs {
		topic := kmsg.CreateTopicsRequestTopic{Topic: spec.Name, NumPartitions: spec.Partitions, ReplicationFactor: spec.Replicas}
		for name, value := range spec.Configs {
			topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
		}
		req.Topics = append(req.Topics, topic)
	}
	for _, t := range b.change(ctx, req).(*kmsg.CreateTopicsResponse).Topics {
		if refusal := kerr.TypedErrorForCode(t.ErrorCode); refusal != nil && refusal != kerr.TopicAlreadyExists {
			reason := refusal.Description
			if t.ErrorMessage != nil {
				reason = *t.ErrorMessage
			}
			return wire.Errorf(refusal, "topic %q: %s", t.Topic, reason)
		}
	}
	return nil
}
