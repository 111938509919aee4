// Package cluster checks what several broker processes do together. Where Kafka's protocol sets
// the expectation, a test runs unchanged on Apache Kafka, which proves it, and on Klamm.
package cluster

import (
	"context"
	"fmt"
	"maps"
	"os"
	"strconv"
	"syscall"
	"testing"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

// sessionMillis is Kafka's default for broker.session.timeout.ms. With less, a busy machine's
// stall could fence a broker, and so move leaders that a test counts on.
const sessionMillis = 9000

// sharedCluster starts on first use. Tests take turns on it, since they freeze its nodes.
type sharedCluster struct {
	cluster *broker.Cluster
	err     error
}

// sharedClusters is global because TestMain has no other way to hand anything to a test.
var sharedClusters = map[broker.Kind]*sharedCluster{}

func TestMain(m *testing.M) {
	status := m.Run()
	for _, s := range sharedClusters {
		if s.cluster == nil {
			continue
		}
		if status != 0 {
			fmt.Fprint(os.Stderr, s.cluster.LogTails())
		}
		if err := s.cluster.Close(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			status = 1
		}
	}
	os.Exit(status)
}

// rackOf gives nodes 1 and 2 one rack, so that placement which ignores racks shows.
func rackOf(id int32) string { return []string{1: "a", "a", "b", "c"}[id] }

// sharedConfig has four brokers. Node 1 is also the only controller, and is never disturbed.
func sharedConfig(kind broker.Kind) broker.Config {
	config := broker.Config{Kind: kind, Settings: map[string]string{
		"log.dirs":                     "first,second",
		"replica.selector.class":       "org.apache.kafka.common.replica.RackAwareReplicaSelector",
		"auto.leader.rebalance.enable": "false",
		"offsets.topic.num.partitions": "4",
		"broker.heartbeat.interval.ms": "500",
		"broker.session.timeout.ms":    strconv.Itoa(sessionMillis),
		"offsets.commit.timeout.ms":    strconv.Itoa(int(patienceMillis / 2)),
	}}
	for id := int32(1); id <= 4; id++ {
		config.Nodes = append(config.Nodes, broker.NodeConfig{Roles: broker.BrokerOnly, Settings: map[string]string{"broker.rack": rackOf(id)}})
	}
	config.Nodes[0].Roles = broker.Combined
	return config
}

// onBoth runs test on the shared cluster of each kind, once that is healthy.
func onBoth(t *testing.T, test func(c *client)) {
	t.Helper()
	broker.ForEachKind(t, func(t *testing.T, kind broker.Kind) {
		s := sharedClusters[kind]
		if s == nil {
			s = &sharedCluster{}
			s.cluster, s.err = broker.Start(context.WithoutCancel(t.Context()), sharedConfig(kind))
			sharedClusters[kind] = s
		}
		if s.err != nil {
			t.Fatal(s.err)
		}
		c := newClient(t, s.cluster)
		c.awaitHealth(1, 2, 3, 4)
		test(c)
	})
}

// onKlamm runs test on a Klamm cluster of its own, whatever KLAMM_BROKERS says.
func onKlamm(t *testing.T, config broker.Config, test func(c *client)) {
	t.Helper()
	settings := map[string]string{"broker.session.timeout.ms": strconv.Itoa(sessionMillis)}
	maps.Copy(settings, config.Settings)
	config.Kind, config.Settings = broker.Klamm, settings
	test(newClient(t, broker.StartForTest(t, config)))
}

// klammsOwnSession is for a test that Klamm's default timeouts must pass.
func klammsOwnSession() map[string]string { return map[string]string{"broker.session.timeout.ms": ""} }

// threeNodes is three combined nodes with the given settings.
func threeNodes(settings map[string]string) broker.Config {
	return broker.Config{Nodes: make([]broker.NodeConfig, 3), Settings: settings}
}

// withRoles is controller-only nodes followed by broker-only ones.
func withRoles(controllers, brokers int, settings map[string]string) broker.Config {
	config := broker.Config{Nodes: make([]broker.NodeConfig, controllers+brokers), Settings: settings}
	for i := range config.Nodes {
		config.Nodes[i].Roles = broker.BrokerOnly
		if i < controllers {
			config.Nodes[i].Roles = broker.ControllerOnly
		}
	}
	return config
}

// freeze stops a node until thaw or the end of the test. It takes the place of a kill, since Kafka is slow to start.
func (c *client) freeze(id int32) (thaw func()) {
	c.Helper()
	thaw = func() { c.must(c.cluster.Node(id).Signal(syscall.SIGCONT)) }
	c.must(c.cluster.Node(id).Signal(syscall.SIGSTOP))
	c.Cleanup(thaw)
	return thaw
}
