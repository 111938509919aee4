package protocol

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type edit = kmsg.IncrementalAlterConfigsRequestResourceConfig

// splitConfig reads key=value. A bare key has a null value.
func splitConfig(config string) (string, *string) {
	if key, value, ok := strings.Cut(config, "="); ok {
		return key, &value
	}
	return config, nil
}

func newEdit(op kmsg.IncrementalAlterConfigOp, config string) edit {
	key, value := splitConfig(config)
	return edit{Name: key, Op: op, Value: value}
}

func set(config string) edit      { return newEdit(kmsg.IncrementalAlterConfigOpSet, config) }
func unset(key string) edit       { return newEdit(kmsg.IncrementalAlterConfigOpDelete, key) }
func add(config string) edit      { return newEdit(kmsg.IncrementalAlterConfigOpAppend, config) }
func subtract(config string) edit { return newEdit(kmsg.IncrementalAlterConfigOpSubtract, config) }

func editRequest(version int16, of resource, edits ...edit) *kmsg.IncrementalAlterConfigsRequest {
	return &kmsg.IncrementalAlterConfigsRequest{Version: version, Resources: []kmsg.IncrementalAlterConfigsRequestResource{
		{ResourceType: of.Type, ResourceName: of.Name, Configs: edits},
	}}
}

func replaceRequest(version int16, of resource, configs ...string) *kmsg.AlterConfigsRequest {
	entry := kmsg.AlterConfigsRequestResource{ResourceType: of.Type, ResourceName: of.Name}
	for _, config := range configs {
		key, value := splitConfig(config)
		entry.Configs = append(entry.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: key, Value: value})
	}
	return &kmsg.AlterConfigsRequest{Version: version, Resources: []kmsg.AlterConfigsRequestResource{entry}}
}

func (c *client) editConfigs(of resource, edits ...edit) int16 {
	c.Helper()
	return only(c, call(c, editRequest(1, of, edits...)).Resources).ErrorCode
}

func (c *client) replaceConfigs(of resource, configs ...string) int16 {
	c.Helper()
	return only(c, call(c, replaceRequest(2, of, configs...)).Resources).ErrorCode
}

// setConfig returns once the change is in effect.
func (c *client) setConfig(of resource, key, value string) {
	c.Helper()
	c.mustSucceed("IncrementalAlterConfigs", c.editConfigs(of, set(key+"="+value)))
	c.catchUp()
}

func (c *client) waitForConfig(of resource, key string, want setting) {
	c.Helper()
	c.eventually(fmt.Sprintf("%s is %v", key, want), func() bool { return c.config(of, key) == want })
}

func badTopicConfigs() []string {
	return []string{
		"made.up=1", "log.retention.ms=1", "retention.ms=soon", "retention.ms=", "retention.ms=-2", "retention.ms=1.5",
		"segment.bytes=1048575", "segment.bytes=2147483648", "segment.ms=0", "max.message.bytes=-1",
		"min.insync.replicas=0", "min.cleanable.dirty.ratio=1.5", "preallocate=yes", "flush.messages=0",
		"cleanup.policy=shred", "compression.type=none", "compression.type=GZIP", "compression.gzip.level=10",
		"message.timestamp.type=createtime", "message.format.version=3.0", "remote.storage.enable=true",
		"leader.replication.throttled.replicas=x",
	}
}

func TestIncrementalAlterConfigsAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		c.eachVersion(kmsg.IncrementalAlterConfigs, func(c *client, version int16) {
			of := c.newTopic(1, "retention.bytes=5", "segment.ms=6").resource()
			resp := call(c, editRequest(version, of, set("retention.ms=7"), unset("retention.bytes"), unset("flush.ms")))
			equal(c, "answer", resp.Resources, []kmsg.IncrementalAlterConfigsResponseResource{{ResourceType: of.Type, ResourceName: of.Name}})
			c.waitForConfig(of, "retention.ms", setting{"7", fromTopic})
			equal(c, "deleted", c.config(of, "retention.bytes"), setting{"-1", fromDefault})
			equal(c, "left alone", c.config(of, "segment.ms"), setting{"6", fromTopic})
		})
	})
}

func TestAlterConfigsReplacesAllAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		c.eachVersion(kmsg.AlterConfigs, func(c *client, version int16) {
			of := c.newTopic(1, "retention.bytes=5").resource()
			resp := call(c, replaceRequest(version, of, "retention.ms=7"))
			equal(c, "answer", resp.Resources, []kmsg.AlterConfigsResponseResource{{ResourceType: of.Type, ResourceName: of.Name}})
			c.waitForConfig(of, "retention.ms", setting{"7", fromTopic})
			equal(c, "not named", c.config(of, "retention.bytes"), setting{"-1", fromDefault})
		})
	})
}

func TestListConfigsCanBeEditedByItem(t *testing.T) {
	standard.run(t, func(c *client) {
		of := c.newTopic(1).resource()
		for _, step := range []struct {
			edit edit
			want string
		}{
			{add("cleanup.policy=compact"), "delete,compact"},
			{add("cleanup.policy=compact"), "delete,compact"},
			{subtract("cleanup.policy=delete"), "compact"},
			{subtract("cleanup.policy=delete"), "compact"},
			{subtract("cleanup.policy=compact"), ""},
			{add("cleanup.policy=compact,delete"), "compact,delete"},
		} {
			c.wantCode("IncrementalAlterConfigs", c.editConfigs(of, step.edit), nil)
			c.catchUp()
			equal(c, "cleanup.policy", c.config(of, "cleanup.policy"), setting{step.want, fromTopic})
		}
	})
}

func TestConfigValuesAreDescribedAsParsed(t *testing.T) {
	standard.run(t, func(c *client) {
		of := c.newTopic(1, "retention.ms= 0123 ", "preallocate=FALSE", "cleanup.policy=compact , delete", "min.cleanable.dirty.ratio=1").resource()
		for key, want := range map[string]string{
			"retention.ms": "123", "preallocate": "false", "cleanup.policy": "compact,delete", "min.cleanable.dirty.ratio": "1.0",
		} {
			equal(c, key, c.config(of, key), setting{want, fromTopic})
		}
	})
}

func TestRefusedOrValidatedConfigChangeChangesNothing(t *testing.T) {
	standard.run(t, func(c *client) {
		of, good := c.newTopic(1).resource(), "retention.bytes=5"
		for _, bad := range badTopicConfigs() {
			c.wantCode("edit "+bad, c.editConfigs(of, set(good), set(bad)), kerr.InvalidConfig)
			c.wantCode("replace "+bad, c.replaceConfigs(of, good, bad), kerr.InvalidConfig)
		}
		c.wantCode("append to a number", c.editConfigs(of, add("retention.ms=1")), kerr.InvalidConfig)
		c.wantCode("subtract from a number", c.editConfigs(of, subtract("retention.ms=1")), kerr.InvalidConfig)
		c.wantCode("lags out of order", c.editConfigs(of, set("min.compaction.lag.ms=9"), set("max.compaction.lag.ms=8")), kerr.InvalidConfig)
		c.wantCode("edit a key twice", c.editConfigs(of, set(good), set(good)), kerr.InvalidRequest)
		c.wantCode("replace a key twice", c.replaceConfigs(of, good, good), kerr.InvalidRequest)
		c.wantCode("edit to null", c.editConfigs(of, set("retention.ms")), kerr.InvalidRequest)
		c.wantCode("replace with null", c.replaceConfigs(of, "retention.ms"), kerr.InvalidRequest)
		c.wantCode("edit an unknown topic", c.editConfigs(unknownTopic().resource(), set(good)), kerr.UnknownTopicOrPartition)
		c.wantCode("replace on an unknown topic", c.replaceConfigs(unknownTopic().resource(), good), kerr.UnknownTopicOrPartition)
		c.wantCode("unknown resource type", c.editConfigs(resource{99, "x"}, set(good)), kerr.InvalidRequest)

		twice := editRequest(1, of, set(good))
		twice.Resources = append(twice.Resources, twice.Resources[0])
		c.wantCode("a resource twice", call(c, twice).Resources[0].ErrorCode, kerr.InvalidRequest)

		editing, replacing := editRequest(1, of, set(good)), replaceRequest(2, of, good)
		editing.ValidateOnly, replacing.ValidateOnly = true, true
		c.wantCode("validate an edit", only(c, call(c, editing).Resources).ErrorCode, nil)
		c.wantCode("validate a replacement", only(c, call(c, replacing).Resources).ErrorCode, nil)

		c.catchUp()
		equal(c, "retention.bytes", c.config(of, "retention.bytes"), setting{"-1", fromDefault})
	})
}

func TestTopicConfigsTakeEffectLive(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		c.wantStoredAt("before", c.produce(topic, batchOfSize(2000)), 0)
		c.setConfig(topic.resource(), "max.message.bytes", "1000")
		c.wantRefused("after an edit", c.produce(topic, batchOfSize(2000)), kerr.MessageTooLarge)

		c.mustSucceed("AlterConfigs", c.replaceConfigs(topic.resource(), "compression.type=lz4", "message.timestamp.type=LogAppendTime"))
		c.catchUp()
		c.wantStoredAt("after a replacement", c.produce(topic, batchOfSize(2000)), 1)
		equal(c, "attributes", only(c, c.decodeBatches(c.read(topic, 0, 1))).Attributes, logAppendTimeBit|int16(lz4))
	})
}
