package protocol

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Where a config's value comes from, the strongest source first.
const (
	fromTopic   = kmsg.ConfigSourceDynamicTopicConfig
	fromGroup   = kmsg.ConfigSourceGroupConfig
	fromBroker  = kmsg.ConfigSourceDynamicBrokerConfig
	fromCluster = kmsg.ConfigSourceDynamicDefaultBrokerConfig
	fromFile    = kmsg.ConfigSourceStaticBrokerConfig
	fromDefault = kmsg.ConfigSourceDefaultConfig
)

type resource struct {
	Type kmsg.ConfigResourceType
	Name string
}

func (t topic) resource() resource { return resource{kmsg.ConfigResourceTypeTopic, t.name} }
func thisBroker() resource         { return resource{kmsg.ConfigResourceTypeBroker, fmt.Sprint(nodeID)} }
func allBrokers() resource         { return resource{kmsg.ConfigResourceTypeBroker, ""} }

type setting struct {
	Value  string
	Source kmsg.ConfigSource
}

type synonym struct {
	Name, Value string
	Source      kmsg.ConfigSource
}

func describeConfigsRequest(version int16, of resource, keys ...string) *kmsg.DescribeConfigsRequest {
	return &kmsg.DescribeConfigsRequest{Version: version, Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: of.Type, ResourceName: of.Name, ConfigNames: keys},
	}}
}

// describeConfigs returns the named configs, or all, with synonyms.
func (c *client) describeConfigs(of resource, keys ...string) map[string]kmsg.DescribeConfigsResponseResourceConfig {
	c.Helper()
	req := describeConfigsRequest(4, of, keys...)
	req.IncludeSynonyms = true
	got := only(c, call(c, req).Resources)
	c.mustSucceed("DescribeConfigs", got.ErrorCode)
	configs := map[string]kmsg.DescribeConfigsResponseResourceConfig{}
	for _, config := range got.Configs {
		configs[config.Name] = config
	}
	return configs
}

func (c *client) config(of resource, key string) setting {
	c.Helper()
	config := c.describeConfigs(of, key)[key]
	return setting{text(config.Value), config.Source}
}

func synonyms(config kmsg.DescribeConfigsResponseResourceConfig) (list []synonym) {
	for _, s := range config.ConfigSynonyms {
		list = append(list, synonym{s.Name, text(s.Value), s.Source})
	}
	return list
}

func TestDescribeConfigsAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1, "cleanup.policy=delete") // the default, but set
		c.eachVersion(kmsg.DescribeConfigs, func(c *client, version int16) {
			req := describeConfigsRequest(version, topic.resource(), "cleanup.policy", "made.up")
			equal(c, "answer", call(c, req).Resources, []kmsg.DescribeConfigsResponseResource{{
				ErrorMessage: new(""), ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic.name,
				Configs: []kmsg.DescribeConfigsResponseResourceConfig{{
					Name: "cleanup.policy", Value: new("delete"), Source: fromTopic,
					ConfigType: since(version, 3, kmsg.ConfigTypeList, 0),
				}},
			}})

			req.IncludeSynonyms, req.IncludeDocumentation = true, true
			got := only(c, only(c, call(c, req).Resources).Configs)
			equal(c, "synonyms", synonyms(got), []synonym{
				{"cleanup.policy", "delete", fromTopic}, {"log.cleanup.policy", "delete", fromDefault},
			})
			equal(c, "documented", got.Documentation != nil && *got.Documentation != "", version >= 3)

			for _, req.Resources[0].ConfigNames = range [][]string{nil, {}} {
				equal(c, "number of all configs", len(only(c, call(c, req).Resources).Configs), len(topicConfigs))
			}
		})
	})
}

func TestDescribeConfigsRefusesWhatItCannotDescribe(t *testing.T) {
	standard.run(t, func(c *client) {
		for of, want := range map[resource]*kerr.Error{
			unknownTopic().resource():              kerr.UnknownTopicOrPartition,
			{kmsg.ConfigResourceTypeTopic, "a b"}:  kerr.InvalidTopicException,
			{kmsg.ConfigResourceTypeBroker, "2"}:   kerr.InvalidRequest,
			{kmsg.ConfigResourceTypeBroker, "one"}: kerr.InvalidRequest,
			{99, "unknown type"}:                   kerr.InvalidRequest,
		} {
			got := only(c, call(c, describeConfigsRequest(4, of)).Resources)
			c.wantCode(of.Name, got.ErrorCode, want)
			equal(c, "resource", resource{got.ResourceType, got.ResourceName}, of)
			equal(c, "configs", got.Configs, nil)
		}
	})
}

func TestRetentionHoursFromTheFileReachTopicsButAreNoSynonym(t *testing.T) {
	tuned.run(t, func(c *client) {
		inherited := c.describeConfigs(c.newTopic(1).resource())["retention.ms"]
		equal(c, "topic's value", setting{text(inherited.Value), inherited.Source}, setting{"360000000", fromDefault})
		equal(c, "topic's synonyms", synonyms(inherited), nil)
		equal(c, "the broker's milliseconds", c.config(thisBroker(), "log.retention.ms"), setting{null, fromDefault})
		equal(c, "synonyms of the hours", synonyms(c.describeConfigs(thisBroker())["log.retention.hours"]), []synonym{
			{"log.retention.hours", "100", fromFile}, {"log.retention.hours", "168", fromDefault},
		})
	})
}

func TestBrokerConfigsThatToolsRead(t *testing.T) {
	standard.run(t, func(c *client) {
		type described struct {
			Value    string
			Source   kmsg.ConfigSource
			Type     kmsg.ConfigType
			ReadOnly bool
		}
		configs := c.describeConfigs(thisBroker())
		for key, want := range map[string]described{
			"node.id":                          {"1", fromFile, kmsg.ConfigTypeInt, true},
			"process.roles":                    {"broker,controller", fromFile, kmsg.ConfigTypeList, true},
			"log.dirs":                         {c.cluster.Node(nodeID).DataDir, fromFile, kmsg.ConfigTypeList, true},
			"offsets.topic.replication.factor": {"1", fromFile, kmsg.ConfigTypeShort, true},
			"auto.create.topics.enable":        {"true", fromDefault, kmsg.ConfigTypeBoolean, true},
			"delete.topic.enable":              {"true", fromDefault, kmsg.ConfigTypeBoolean, true},
			"num.partitions":                   {"1", fromDefault, kmsg.ConfigTypeInt, true},
			"default.replication.factor":       {"1", fromDefault, kmsg.ConfigTypeInt, true},
			"offsets.topic.num.partitions":     {"50", fromDefault, kmsg.ConfigTypeInt, true},
			"offsets.retention.minutes":        {"10080", fromDefault, kmsg.ConfigTypeInt, true},
			"group.min.session.timeout.ms":     {"6000", fromDefault, kmsg.ConfigTypeInt, true},
			"socket.request.max.bytes":         {"104857600", fromDefault, kmsg.ConfigTypeInt, true},
			"broker.rack":                      {null, fromDefault, kmsg.ConfigTypeString, true},
			"log.retention.hours":              {"168", fromDefault, kmsg.ConfigTypeInt, true},
			"log.retention.ms":                 {null, fromDefault, kmsg.ConfigTypeLong, false},
			"log.cleanup.policy":               {"delete", fromDefault, kmsg.ConfigTypeList, false},
			"message.max.bytes":                {"1048588", fromDefault, kmsg.ConfigTypeInt, false},
			"compression.type":                 {"producer", fromDefault, kmsg.ConfigTypeString, false},
		} {
			got := configs[key]
			equal(c, key, described{text(got.Value), got.Source, got.ConfigType, got.ReadOnly}, want)
		}
	})
}
