package tools

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestConfigsOfATopic(t *testing.T) {
	onShared(t, func(o *operator) {
		const entity = "--entity-type topics --entity-name tuned"
		o.createTopic("tuned", []int32{2})
		o.run(configs, "%s --alter --add-config cleanup.policy=[compact,delete],segment.ms=600000", entity).is("Completed updating config for topic tuned.")
		o.awaitSetting(kmsg.ConfigResourceTypeTopic, "tuned", "cleanup.policy", "compact,delete")
		o.run(configs, "%s --describe", entity).
			has("cleanup.policy=compact,delete sensitive=false synonyms={DYNAMIC_TOPIC_CONFIG:cleanup.policy=compact,delete, DEFAULT_CONFIG:log.cleanup.policy=delete}").
			has("segment.ms=600000 sensitive=false synonyms={DYNAMIC_TOPIC_CONFIG:segment.ms=600000}").
			hasTimes(2, "…sensitive=…")
		o.fail(configs, "%s --alter --add-config segment.ms=soon", entity).has("…InvalidConfigurationException…")
		o.run(configs, "%s --alter --delete-config segment.ms", entity)
		o.awaitSetting(kmsg.ConfigResourceTypeTopic, "tuned", "segment.ms", "")
	})
}

func TestConfigsOfBrokers(t *testing.T) {
	onShared(t, func(o *operator) {
		const key = "message.max.bytes"
		o.run(configs, "--entity-type brokers --entity-default --alter --add-config %s=2000000", key)
		o.awaitSetting(kmsg.ConfigResourceTypeBroker, "", key, "2000000")
		o.run(configs, "--entity-type brokers --entity-name 2 --alter --add-config %s=3000000", key)
		o.awaitSetting(kmsg.ConfigResourceTypeBroker, "2", key, "3000000")
		o.awaitSetting(kmsg.ConfigResourceTypeBroker, "3", key, "2000000")
		o.run(configs, "--entity-type brokers --entity-name 2 --describe --all").
			has("%[1]s=3000000 sensitive=false synonyms={DYNAMIC_BROKER_CONFIG:%[1]s=3000000, DYNAMIC_DEFAULT_BROKER_CONFIG:%[1]s=2000000, DEFAULT_CONFIG:%[1]s=1048588}", key).
			has("node.id=2 sensitive=false synonyms={STATIC_BROKER_CONFIG:node.id=2…")
	})
}

func TestConfigsOfAGroup(t *testing.T) {
	onShared(t, func(o *operator) {
		const key = "consumer.session.timeout.ms"
		o.run(configs, "--entity-type groups --entity-name patient --alter --add-config %s=50000", key)
		o.awaitSetting(kmsg.ConfigResourceTypeGroupConfig, "patient", key, "50000")
		// With no name, the tool finds the groups that have settings.
		o.run(configs, "--entity-type groups --describe").
			has("Dynamic configs for group patient are:").
			has("%[1]s=50000 sensitive=false synonyms={DYNAMIC_GROUP_CONFIG:%[1]s=50000…", key)
	})
}
