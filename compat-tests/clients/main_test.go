package clients

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"sync"
	"testing"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/internal/must"
)

// shared holds what is slow to make, for all tests. They run one after the other, so that one
// may restart a broker. It is global because TestMain has no other way to hand anything to a test.
var shared = struct {
	dir      string
	java     map[string]launcher // by classpath
	clusters map[shape]*broker.Cluster
}{java: map[string]launcher{}, clusters: map[shape]*broker.Cluster{}}

type shape struct {
	kind    broker.Kind
	brokers int
}

func TestMain(m *testing.M) {
	var err error
	if shared.dir, err = os.MkdirTemp("", "clients-"); err != nil {
		panic(err)
	}
	status := m.Run()
	for _, cluster := range shared.clusters {
		if status != 0 {
			fmt.Fprint(os.Stderr, cluster.LogTails())
		}
		err = errors.Join(err, cluster.Close())
	}
	if err = errors.Join(err, os.RemoveAll(shared.dir)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

func clusterSettings() map[string]string {
	settings := map[string]string{
		"log.cleaner.backoff.ms": "100",
		// A client without idempotence would write twice if a leader moved under it.
		"auto.leader.rebalance.enable":         "false",
		"offsets.topic.num.partitions":         "6",
		"transaction.state.log.num.partitions": "6",

		"share.coordinator.state.topic.replication.factor": "1",
		"share.coordinator.state.topic.min.isr":            "1",
		"share.coordinator.state.topic.num.partitions":     "1",
		// With locks this long, no wait of a test sees a record to its limit by their expiry alone.
		"group.share.record.lock.duration.ms": "60000",
	}
	maps.Copy(settings, heartbeatSettings("consumer"))
	maps.Copy(settings, heartbeatSettings("share"))
	return settings
}

func (s shape) cluster(t *testing.T) *broker.Cluster {
	if shared.clusters[s] == nil {
		config := broker.Config{Kind: s.kind, Nodes: make([]broker.NodeConfig, s.brokers), Settings: clusterSettings()}
		cluster, err := broker.Start(context.WithoutCancel(t.Context()), config)
		must.OK(t, err)
		shared.clusters[s] = cluster
	}
	return shared.clusters[s]
}

// onOneBroker runs test on a single node of each kind.
func onOneBroker(t *testing.T, test func(*testing.T, *broker.Cluster)) {
	broker.ForEachKind(t, func(t *testing.T, kind broker.Kind) { test(t, shape{kind, 1}.cluster(t)) })
}

// onOneAndThree runs test on a single node and on three nodes of each kind.
func onOneAndThree(t *testing.T, test func(*testing.T, *broker.Cluster)) {
	broker.ForEachKind(t, func(t *testing.T, kind broker.Kind) {
		for _, brokers := range []int{1, 3} {
			t.Run(fmt.Sprint(brokers), func(t *testing.T) { test(t, shape{kind, brokers}.cluster(t)) })
		}
	})
}

// sideBySide runs a subtest for each client, all at once: they mostly wait.
func sideBySide(t *testing.T, clients []namedClient, test func(*testing.T, namedClient)) {
	var running sync.WaitGroup
	for _, c := range clients {
		running.Go(func() { t.Run(c.name, func(t *testing.T) { test(t, c) }) })
	}
	running.Wait()
}
