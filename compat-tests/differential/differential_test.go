package differential

import (
	"encoding/json"
	"flag"
	"net/netip"
	"testing"
	"time"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

var (
	requests = flag.Int("differential.requests", 5000, "how many requests to compare")
	acls     = flag.Bool("differential.acls", false, "turn the authorizer on, with the tester as a super user")
	seed     = flag.Uint64("differential.seed", 1, "the seed of the first sequence")
	seeds    = flag.String("differential.seeds", "", "play only the sequences with these seeds, as in 7,12,90")
	shrink   = flag.Duration("differential.shrink", 2*time.Minute, "how long to spend on shrinking differences")
)

// sharedSettings take timers out of the answers, and out of the run's time.
func sharedSettings() map[string]string {
	settings := map[string]string{
		"sasl.enabled.mechanisms":                     "PLAIN",
		"listener.name.secure.plain.sasl.jaas.config": `org.apache.kafka.common.security.plain.PlainLoginModule required user_tester="secret";`,
		"delegation.token.secret.key":                 "a key for tests",

		"num.network.threads": "1",
		"num.io.threads":      "1",
		"log.retention.ms":    "-1",
		"log.cleaner.enable":  "false",

		"max.incremental.fetch.session.cache.slots": "100000",
		"controller.quorum.append.linger.ms":        "0",
		"group.coordinator.append.linger.ms":        "0",
		"share.coordinator.append.linger.ms":        "0",
		"group.consumer.assignment.interval.ms":     "0",
		"group.share.assignment.interval.ms":        "0",
		"group.consumer.assignor.offload.enable":    "false",
		"group.share.assignor.offload.enable":       "false",
		"broker.session.timeout.ms":                 "600000",
		"offsets.retention.check.interval.ms":       "2147483647",
		"producer.id.expiration.ms":                 "2147483647",
		"producer.id.expiration.check.interval.ms":  "2147483647",

		"offsets.topic.num.partitions":                     "1",
		"transaction.state.log.num.partitions":             "1",
		"share.coordinator.state.topic.num.partitions":     "1",
		"share.coordinator.state.topic.replication.factor": "1",
		"share.coordinator.state.topic.min.isr":            "1",
	}
	if *acls {
		settings["authorizer.class.name"] = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
		settings["super.users"] = "User:ANONYMOUS;User:tester"
	}
	return settings
}

func start(t *testing.T, kind broker.Kind) endpoint {
	t.Helper()
	cluster := broker.StartForTest(t, broker.Config{
		Kind: kind, Protocols: map[broker.Listener]string{"SECURE": "SASL_PLAINTEXT"}, Settings: sharedSettings(),
		JVMFlags: append(broker.QuickJVM(), "-Xmx1g", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"),
	})
	node := cluster.Node(nodeID)
	port := func(l broker.Listener) int64 { return int64(netip.MustParseAddrPort(node.Advertised(l)).Port()) }
	return endpoint{
		addr: node.Addr(), secureAddr: node.Advertised("SECURE"), clusterID: cluster.ID, dataDir: node.DataDir,
		port: port(broker.Client), controllerPort: port(broker.Controller), retries: kind == broker.Kafka,
	}
}

func TestKlammAnswersAsKafkaDoes(t *testing.T) {
	o := options{firstSeed: *seed, requests: *requests, shrinkTime: *shrink}
	if err := json.Unmarshal([]byte("["+*seeds+"]"), &o.seeds); err != nil {
		t.Fatalf("-differential.seeds %q is no list of numbers: %v", *seeds, err)
	}
	brokers := &pair{kafka: start(t, broker.Kafka), klamm: start(t, broker.Klamm)}
	began := time.Now()
	r, err := brokers.run(t.Context(), o)
	if err != nil {
		t.Error(err)
	}
	if r == nil {
		return
	}
	t.Logf("after %s:\n%s", time.Since(began).Round(time.Second), r)
	for _, finding := range r.findings(true) {
		t.Error(finding)
	}
	for _, finding := range r.findings(false) {
		t.Log(finding)
	}
	if missed := r.unreached(); len(missed) > 0 && len(o.seeds) == 0 {
		t.Errorf("served, but not reached: %v", missed)
	}
}
