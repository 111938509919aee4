// Package protocol checks single requests, at exact versions, against real broker processes.
// Each test runs unchanged on Apache Kafka, which proves the expectation, and on Klamm.
package protocol

import (
	"context"
	"flag"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

// profile names the settings of a shared broker.
type profile int

const (
	standard profile = iota // Kafka's defaults
	tuned                   // quick timers, low limits, and no automatic topics
)

const (
	tunedMaxRequestBytes = 200_000
	tunedMaxGroupSize    = 3
	tunedPartitions      = 3
)

func (p profile) settings() map[string]string {
	if p == standard {
		return nil
	}
	return map[string]string{
		"auto.create.topics.enable":       "false",
		"num.partitions":                  fmt.Sprint(tunedPartitions),
		"socket.request.max.bytes":        fmt.Sprint(tunedMaxRequestBytes),
		"group.max.size":                  fmt.Sprint(tunedMaxGroupSize),
		"group.min.session.timeout.ms":    "100",
		"offsets.topic.num.partitions":    "2",
		"log.retention.hours":             "100",
		"log.retention.check.interval.ms": "100",
		"log.initial.task.delay.ms":       "0",

		"offsets.retention.check.interval.ms":      "200",
		"producer.id.expiration.check.interval.ms": "100",

		"share.coordinator.state.topic.num.partitions":     "2",
		"share.coordinator.state.topic.replication.factor": "1",
		"share.coordinator.state.topic.min.isr":            "1",
		"group.share.min.record.lock.duration.ms":          "1000",

		"transaction.state.log.num.partitions":                        "2",
		"transactional.id.expiration.ms":                              fmt.Sprint(shortTimeout),
		"transaction.abort.timed.out.transaction.cleanup.interval.ms": "100",
		"transaction.remove.expired.transaction.cleanup.interval.ms":  "100",
	}
}

// server is a one-node cluster that starts on first use and is shared by all tests.
type server struct {
	once    sync.Once
	cluster *broker.Cluster
	err     error
}

// servers is global because TestMain has no other way to hand anything to a test.
var servers = map[broker.Kind]*[2]server{broker.Kafka: {}, broker.Klamm: {}}

func TestMain(m *testing.M) {
	// Tests mostly wait on a broker's timers, so more of them can run at once than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	status := m.Run()
	for _, profiles := range servers {
		for p := range profiles {
			cluster := profiles[p].cluster
			if cluster == nil {
				continue
			}
			if status != 0 {
				fmt.Fprint(os.Stderr, cluster.LogTails())
			}
			if err := cluster.Close(); err != nil {
				fmt.Fprintln(os.Stderr, err)
				status = 1
			}
		}
	}
	os.Exit(status)
}

func (p profile) connect(t *testing.T, kind broker.Kind) *client {
	t.Helper()
	s := &servers[kind][p]
	s.once.Do(func() {
		config := broker.Config{Kind: kind, Settings: p.settings()}
		s.cluster, s.err = broker.Start(context.WithoutCancel(t.Context()), config)
	})
	if s.err != nil {
		t.Fatal(s.err)
	}
	return dial(t, s.cluster)
}

// run runs test on each kind of broker, beside other tests.
func (p profile) run(t *testing.T, test func(c *client)) {
	t.Helper()
	t.Parallel()
	broker.ForEachKind(t, func(t *testing.T, kind broker.Kind) {
		t.Parallel()
		test(p.connect(t, kind))
	})
}

// runAlone is for a test that changes the whole broker, and changes it back.
func (p profile) runAlone(t *testing.T, test func(c *client)) {
	t.Helper()
	broker.ForEachKind(t, func(t *testing.T, kind broker.Kind) { test(p.connect(t, kind)) })
}
