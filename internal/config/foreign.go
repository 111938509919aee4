package config

import (
	"errors"
	"slices"
	"strings"
)

// The keys below are Kafka's but not in Klamm's table. One that ends in a dot
// stands for all that start with it.

// refusedKeys stop the start, because ignoring them would drop a protection or
// leave the node somewhere else than intended.
var refusedKeys = map[string]string{
	"alter.config.policy.class.name": noPlugins,
	"create.topic.policy.class.name": noPlugins,
	"client.quota.callback.class":    noPlugins,
	"security.providers":             noPlugins,
	"config.providers":               noPlugins,
	imageClientAuthKey:               "it is a setting of Bitnami's image; set listener.name.LISTENER.ssl.client.auth instead",
}

const (
	noPlugins = "Klamm cannot load Java classes"

	jvmReason     = "it tunes a part of Kafka's Java implementation that Klamm does not have"
	featureReason = "it belongs to a Kafka feature that Klamm does not have"
)

var jvmKeys = []string{
	"controller.performance.", "controller.quorum.append.linger.ms", "controller.quorum.election.backoff.max.ms",
	"controller.quorum.fetch.", "controller.quorum.retry.backoff.ms", "controller.socket.timeout.ms",
	"alter.log.dirs.replication.quota.window.", "replication.quota.window.",
	"delete.records.purgatory.", "fetch.purgatory.", "producer.purgatory.",
	"early.start.listeners", "queued.max.requests", "server.max.startup.time.ms", "unstable.",
	"group.consumer.assignor.offload.enable", "group.consumer.regex.refresh.interval.ms",
	"group.share.assignor.offload.enable", "group.share.initialize.retry.interval.ms", "group.share.persister.class.name",
	"group.coordinator.append.linger.ms", "group.coordinator.background.threads",
	"group.coordinator.cached.buffer.max.bytes", "group.coordinator.threads",
	"internal.metadata.", "metadata.log.max.snapshot.interval.ms", "metadata.log.segment.", "metadata.max.",
	"sasl.kerberos.kinit.cmd", "sasl.kerberos.min.time.before.relogin", "sasl.kerberos.ticket.renew.",
	"sasl.login.connect.timeout.ms", "sasl.login.read.timeout.ms", "sasl.login.refresh.", "sasl.login.retry.",
	javaRevocationKey, "kafka.metrics.", "metric.reporters", "metrics.",
	"log.dir.failure.timeout.ms", "log.flush.start.offset.checkpoint.interval.ms", "log.initial.task.delay.ms",
	"num.replica.alter.log.dirs.threads", "offsets.load.buffer.size", "offsets.topic.compression.codec",
	"replica.high.watermark.checkpoint.interval.ms", "replica.socket.receive.buffer.bytes",
	"add.partitions.to.txn.", "transaction.state.log.load.buffer.size",
	"transaction.abort.timed.out.transaction.cleanup.interval.ms", "transaction.remove.expired.transaction.cleanup.interval.ms",
	"share.coordinator.append.linger.ms", "share.coordinator.cached.buffer.max.bytes", "share.coordinator.cold.",
	"share.coordinator.load.buffer.size", "share.coordinator.state.topic.compression.codec",
	"share.coordinator.state.topic.prune.interval.ms", "share.coordinator.threads", "share.fetch.purgatory.",
	"socket.connection.setup.", "socket.listen.backlog.size", "unclean.leader.election.interval.ms",
}

var featureKeys = []string{
	"transaction.two.phase.commit.enable",
	"group.share.dlq.", "group.streams.",
	"errors.deadletterqueue.",
	"sasl.oauthbearer.assertion.", "sasl.oauthbearer.scope.claim.name", "config.providers.",
	"confluent.", "remote.", "rlmm.config.", "rsm.config.", "follower.fetch.last.tiered.offset.enable",
	"controller.quorum.auto.join.enable", "cordoned.log.dirs", "telemetry.max.bytes",
}

func matchesKey(keys []string, name string) bool {
	return slices.ContainsFunc(keys, func(key string) bool {
		return key == name || strings.HasSuffix(key, ".") && strings.HasPrefix(name, key)
	})
}

// foreignReason says why a key of Kafka's has no effect, or "" for a key that
// Kafka does not know either.
func foreignReason(name string) string {
	switch {
	case strings.HasPrefix(name, overridePrefix):
		return "it names no setting that Klamm has for one listener"
	case strings.HasPrefix(name, "zookeeper."):
		return "Klamm does not use ZooKeeper; without " + votersKey + ", a node is a cluster of its own"
	case slices.Contains(hostNameKeys, name):
		return "listeners and advertised.listeners have taken its place"
	case name == "group.coordinator.rebalance.protocols":
		return "classic groups are always on, and the features group.version and share.version switch the others"
	case name == javaTrustKey:
		return "listeners take ssl.truststore.location, and OAUTHBEARER's endpoints the variable SSL_CERT_FILE"
	case matchesKey(jvmKeys, name):
		return jvmReason
	case matchesKey(featureKeys, name):
		return featureReason
	default:
		return refusedKeys[name]
	}
}

func inertReason(name string) string {
	if strings.HasPrefix(name, "log.local.") || strings.HasPrefix(name, "log.remote.") {
		return featureReason
	}
	return jvmReason
}

// foreignKey judges a key that is not in the table. A warning never holds the
// value, which may be a secret.
func foreignKey(name, raw string) (warning string, err error) {
	if strings.HasPrefix(name, "-----") {
		// Each line of the text has become a key, and a warning would show it.
		return "", errors.New("PEM text is spread over lines that are not joined; end each but the last with a backslash")
	}
	given := strings.TrimSpace(raw)
	if cause, refused := refusedKeys[name]; refused {
		if given == "" || name == imageClientAuthKey && strings.EqualFold(given, "none") {
			return "", nil
		}
		return "", badValue(name, raw, "%s", cause)
	}
	if reason := foreignReason(name); reason != "" {
		return ignored(name, reason), nil
	}
	return ignored(name, "neither Klamm nor Kafka 4.4 knows it"+suggestion(name)), nil
}

func suggestion(name string) string {
	if s := topicSetting[name]; s != nil && len(s.brokerNames) > 0 {
		return " as a broker setting; did you mean " + s.brokerNames[0] + "?"
	}
	for _, s := range brokerSettings {
		if isNear(name, s.name) {
			return "; did you mean " + s.name + "?"
		}
	}
	return ""
}

// isNear reports whether two names differ in one run of at most two letters.
func isNear(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return len(a) <= 2 && len(b) <= 2
}
