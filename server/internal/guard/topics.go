package guard

import (
	"reflect"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/wire"
)

// OnEachConfigured needs op on the topics and groups whose settings a request
// names, and on the cluster for any other settings. Loggers need onLoggers instead.
func OnEachConfigured(op, onLoggers kmsg.ACLOperation) Rule {
	return eachOf(word(op)+" on each topic or group, or on the cluster for a broker", []string{"Resources"}, func(c Caller, entry reflect.Value) error {
		resource := Cluster
		switch kmsg.ConfigResourceType(field(entry, "ResourceType").Int()) {
		case kmsg.ConfigResourceTypeTopic:
			resource = Topic
		case kmsg.ConfigResourceTypeGroupConfig:
			resource = Group
		case kmsg.ConfigResourceTypeBrokerLogger:
			return c.Check(onLoggers, Cluster, "")
		}
		return c.Check(op, resource, field(entry, "ResourceName").String())
	})
}

// CreateTopics keeps the settings of new topics from a caller that could not ask for them.
func CreateTopics() Rule {
	create := OnEach(Topic, Create).Unless(Create)
	return typed(create.Needs+"; DescribeConfigs to see its settings",
		func(c Caller, req *kmsg.CreateTopicsRequest, serve func() *kmsg.CreateTopicsResponse) *kmsg.CreateTopicsResponse {
			resp := create.Apply(c, req, func() kmsg.Response { return serve() }).(*kmsg.CreateTopicsResponse)
			for i := range resp.Topics {
				t := &resp.Topics[i]
				if t.ErrorCode == 0 && !c.May(DescribeConfigs, Topic, t.Topic) {
					t.ConfigErrorCode, t.NumPartitions, t.ReplicationFactor, t.Configs = kerr.TopicAuthorizationFailed.Code, -1, -1, nil
				}
				if t.Configs == nil {
					t.Configs = []kmsg.CreateTopicsResponseTopicConfig{} // empty, not null
				}
			}
			return resp
		})
}

// DeleteTopics tells a caller that may describe a topic its name, or that it does not exist.
func DeleteTopics() Rule {
	return typed(needs(Delete, "each", Topic), func(c Caller, req *kmsg.DeleteTopicsRequest, serve func() *kmsg.DeleteTopicsResponse) *kmsg.DeleteTopicsResponse {
		byName := sift(listOf(&req.TopicNames), func(name reflect.Value) error { return c.checkDeletion(name.String()) })
		byEither := sift(listOf(&req.Topics), func(entry reflect.Value) error {
			switch t := entry.Interface().(kmsg.DeleteTopicsRequestTopic); {
			case (t.Topic == nil) == (t.TopicID == [16]byte{}):
				return wire.Errorf(kerr.InvalidRequest, "a topic must be given by either its name or its id")
			case t.Topic != nil:
				return c.checkDeletion(*t.Topic)
			default:
				return c.CheckTopicID(Delete, t.TopicID)
			}
		})
		resp := new(kmsg.DeleteTopicsResponse)
		if len(req.TopicNames)+len(req.Topics) > 0 {
			resp = serve()
		}
		append(byName, byEither...).restore(listOf(&resp.Topics))
		for i, t := range resp.Topics {
			if topic := c.authorizer.image().TopicByID(t.TopicID); t.Topic == nil && topic != nil && c.May(Describe, Topic, topic.Name) {
				resp.Topics[i].Topic = &topic.Name
			}
		}
		return resp
	})
}

func (c Caller) checkDeletion(name string) error {
	if err := c.Check(Describe, Topic, name); err != nil {
		return err
	}
	if !c.May(Delete, Topic, name) && c.authorizer.image().Topic(name) == nil {
		return kerr.UnknownTopicOrPartition
	}
	return c.Check(Delete, Topic, name)
}
