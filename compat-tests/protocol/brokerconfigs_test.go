package protocol

import (
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// unsetAfterTest removes the dynamic values of broker keys when the test ends.
func (c *client) unsetAfterTest(keys ...string) {
	c.Cleanup(func() {
		for _, key := range keys {
			c.wantCode("unset on the broker", c.editConfigs(thisBroker(), unset(key)), nil)
			c.wantCode("unset on the cluster", c.editConfigs(allBrokers(), unset(key)), nil)
		}
		c.catchUp()
	})
}

func TestBrokerConfigsTakeEffectLiveInOrderOfPrecedence(t *testing.T) {
	standard.runAlone(t, func(c *client) {
		const brokerKey, topicKey = "message.max.bytes", "max.message.bytes"
		c.unsetAfterTest(brokerKey)
		topic := c.newTopic(1)
		c.fill(topic, 0, "a")
		wantLimit := func(limit int, source kmsg.ConfigSource) {
			c.Helper()
			c.catchUp()
			equal(c, topicKey, c.config(topic.resource(), topicKey), setting{strconv.Itoa(limit), source})
			c.wantCode("at the limit", c.produce(topic, batchOfSize(limit)).ErrorCode, nil)
			c.wantCode("above the limit", c.produce(topic, batchOfSize(limit+1)).ErrorCode, kerr.MessageTooLarge)
		}

		c.setConfig(allBrokers(), brokerKey, "3000")
		wantLimit(3000, fromCluster)
		c.setConfig(thisBroker(), brokerKey, "2000")
		wantLimit(2000, fromBroker)
		c.setConfig(topic.resource(), topicKey, "4000")
		wantLimit(4000, fromTopic)

		chain := []synonym{
			{topicKey, "4000", fromTopic}, {brokerKey, "2000", fromBroker},
			{brokerKey, "3000", fromCluster}, {brokerKey, "1048588", fromDefault},
		}
		equal(c, "the topic's synonyms", synonyms(c.describeConfigs(topic.resource())[topicKey]), chain)
		equal(c, "the broker's synonyms", synonyms(c.describeConfigs(thisBroker())[brokerKey]), chain[1:])
		equal(c, "the broker's value", c.config(thisBroker(), brokerKey), setting{"2000", fromBroker})
		equal(c, "the cluster's value", c.config(allBrokers(), brokerKey), setting{"3000", fromCluster})
		equal(c, "what the cluster does not set", c.describeConfigs(allBrokers(), "log.segment.bytes"), nil)

		c.wantCode("unset", c.editConfigs(topic.resource(), unset(topicKey)), nil)
		wantLimit(2000, fromBroker)
		c.wantCode("unset", c.editConfigs(thisBroker(), unset(brokerKey)), nil)
		wantLimit(3000, fromCluster)
		c.wantCode("unset", c.editConfigs(allBrokers(), unset(brokerKey)), nil)
		wantLimit(1048588, fromDefault)
	})
}

func TestAlterConfigsReplacesABrokersDynamicConfigs(t *testing.T) {
	standard.runAlone(t, func(c *client) {
		c.unsetAfterTest("log.retention.ms", "compression.type")
		topic := c.newTopic(1)
		c.mustSucceed("AlterConfigs", c.replaceConfigs(thisBroker(), "log.retention.ms=999999999"))
		c.waitForConfig(topic.resource(), "retention.ms", setting{"999999999", fromBroker})

		c.mustSucceed("AlterConfigs", c.replaceConfigs(thisBroker(), "compression.type=gzip"))
		c.catchUp()
		equal(c, "retention.ms", c.config(topic.resource(), "retention.ms"), setting{"604800000", fromDefault})
		c.fill(topic, 0, "a")
		equal(c, "codec", only(c, c.decodeBatches(c.read(topic, 0, 0))).codec(), gzip)
	})
}

func TestBadBrokerConfigChangeIsRefused(t *testing.T) {
	standard.run(t, func(c *client) {
		for _, of := range []resource{thisBroker(), allBrokers()} {
			for _, config := range []string{"node.id=5", "log.retention.hours=1", "message.max.bytes=big", "compression.type=none"} {
				c.wantCode("edit "+config, c.editConfigs(of, set(config)), kerr.InvalidRequest)
				c.wantCode("replace "+config, c.replaceConfigs(of, config), kerr.InvalidRequest)
			}
		}
		for _, name := range []string{"2", "one"} {
			other := resource{kmsg.ConfigResourceTypeBroker, name}
			c.wantCode("broker "+name, c.editConfigs(other, set("message.max.bytes=5000")), kerr.InvalidRequest)
		}
	})
}
