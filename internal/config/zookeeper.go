package config

import (
	"cmp"
	"net"
	"strings"
)

// This file reads the settings of brokers from before KRaft, which many compose files still have.

const zooKeeperKey = "zookeeper.connect"

// followHostName turns advertised.host.name, advertised.port, host.name and port into the
// listeners that took their place in Kafka 3.0. It needs the first of them: variables such as
// KAFKA_PORT are also set for clients, and must not open a node to the network.
func followHostName(values map[string]string) {
	host := values["advertised.host.name"]
	if host == "" || values["advertised.listeners"] != "" {
		return
	}
	port := cmp.Or(values["port"], "9092")
	values["advertised.listeners"] = "PLAINTEXT://" + net.JoinHostPort(host, cmp.Or(values["advertised.port"], port))
	if values["listeners"] == "" {
		values["listeners"] = "PLAINTEXT://" + net.JoinHostPort(values["host.name"], port)
	}
	for _, key := range hostNameKeys {
		delete(values, key)
	}
}

var hostNameKeys = []string{"advertised.host.name", "advertised.port", "host.name", "port"}

// checkZooKeeper lets a lone broker do without its ZooKeeper. One of several is refused, since
// each would become a cluster of its own.
func (n *Node) checkZooKeeper() error {
	if strings.TrimSpace(n.static[zooKeeperKey]) == "" {
		return nil
	}
	if strings.EqualFold(n.static["zookeeper.metadata.migration.enable"], "true") {
		return badValue("zookeeper.metadata.migration.enable", "true", "Klamm cannot take a cluster over from ZooKeeper; copy it with MirrorMaker 2")
	}
	if len(n.get(votersKey).items) > 0 || len(n.get(bootstrapKey).items) > 0 {
		return nil
	}
	for _, key := range []string{
		"broker.id", "default.replication.factor", "offsets.topic.replication.factor", "transaction.state.log.replication.factor",
	} {
		if number := n.get(key).number; n.has(key) && number > 1 {
			return badValue(zooKeeperKey, n.static[zooKeeperKey],
				"Klamm does not use ZooKeeper, and %s=%d suggests several brokers; set %s for a cluster, or remove this for one node",
				key, number, votersKey)
		}
	}
	return nil
}
