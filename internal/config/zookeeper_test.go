package config

import (
	"strings"
	"testing"
)

func TestHostNameAndPortBecomeListeners(t *testing.T) {
	for environ, want := range map[string]string{
		"KAFKA_ADVERTISED_HOST_NAME=h":                                  "listeners=PLAINTEXT://:9092 advertised.listeners=PLAINTEXT://h:9092",
		"KAFKA_ADVERTISED_HOST_NAME=h KAFKA_ADVERTISED_PORT=1":          "listeners=PLAINTEXT://:9092 advertised.listeners=PLAINTEXT://h:1",
		"KAFKA_ADVERTISED_HOST_NAME=::1 KAFKA_HOST_NAME=b KAFKA_PORT=2": "listeners=PLAINTEXT://b:2 advertised.listeners=PLAINTEXT://[::1]:2",
		"KAFKA_ADVERTISED_HOST_NAME=h KAFKA_LISTENERS=PLAINTEXT://:3":   "listeners=PLAINTEXT://:3 advertised.listeners=PLAINTEXT://h:9092",
		"KAFKA_PORT=2": "port=2",
	} {
		same(t, mustGather(t, "", environ, ""), pairs(want))
	}
	given := mustGather(t, "", "KAFKA_ADVERTISED_HOST_NAME=h KAFKA_ADVERTISED_LISTENERS=A://a:1", "")
	same(t, given["advertised.listeners"], "A://a:1")
}

func TestALoneBrokerDoesWithoutZooKeeper(t *testing.T) {
	for _, settings := range []string{
		"", "broker.id=-1", "broker.id=1 offsets.topic.replication.factor=1",
		"broker.id=2 controller.quorum.voters=2@localhost:9093",
	} {
		_, warnings, err := NewNode(pairs("zookeeper.connect=z:2181 " + settings))
		if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], "does not use ZooKeeper") {
			t.Errorf("%q gives %v and the warnings %q, want one about ZooKeeper", settings, err, warnings)
		}
	}
}

func TestOneOfSeveralZooKeeperBrokersIsRefused(t *testing.T) {
	for settings, want := range map[string]string{
		"broker.id=2":                              "broker.id=2 suggests several brokers; set controller.quorum.voters",
		"node.id=2":                                "broker.id=2 suggests",
		"offsets.topic.replication.factor=3":       "offsets.topic.replication.factor=3 suggests",
		"zookeeper.metadata.migration.enable=true": "MirrorMaker",
	} {
		_, _, err := NewNode(pairs("zookeeper.connect=z:2181 " + settings))
		failsWith(t, err, want)
	}
}
