package tools

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/internal/must"
)

// A server is three nodes that start on first use, and are shared by all tests.
type server struct {
	once    sync.Once
	cluster *broker.Cluster
	err     error
}

// These are global because TestMain has no other way to hand anything to a test.
var (
	servers   = map[broker.Kind]*server{broker.Kafka: {}, broker.Klamm: {}}
	javaFlags []string
)

func TestMain(m *testing.M) {
	// Some tools wait on a timer, so a few more can run at once than there are cores.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	dir, err := os.MkdirTemp("", "tools-")
	if err != nil {
		panic(err)
	}
	javaFlags, err = prepareJava(context.Background(), dir)
	status := 1
	if err == nil {
		status = m.Run()
	}
	err = errors.Join(err, os.RemoveAll(dir))
	for _, s := range servers {
		if s.cluster != nil {
			if status != 0 {
				fmt.Fprint(os.Stderr, s.cluster.LogTails())
			}
			err = errors.Join(err, s.cluster.Close())
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

// prepareJava returns the flags with which every tool runs.
func prepareJava(ctx context.Context, dir string) ([]string, error) {
	jars, err := broker.Classpath(ctx)
	if err != nil {
		return nil, err
	}
	cluster, err := broker.Start(ctx, broker.Config{Kind: broker.Klamm})
	if err != nil {
		return nil, err
	}
	flags := []string{"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dfile.encoding=UTF-8", "-Djava.io.tmpdir=" + dir, "-cp", jars}
	archive, err := broker.ArchiveClasses(ctx, filepath.Join(dir, "classes"), nil,
		append(flags, topics.class(), "--bootstrap-server", cluster.Addrs()[0], "--describe")...)
	return slices.Concat(broker.QuickJVM(), flags, []string{archive}), errors.Join(err, cluster.Close())
}

func config(kind broker.Kind, nodes []broker.NodeConfig, more map[string]string) broker.Config {
	settings := map[string]string{
		"auto.leader.rebalance.enable":                     "false",
		"broker.session.timeout.ms":                        "600000", // A stall must not move leaders or shrink an ISR.
		"offsets.topic.num.partitions":                     "1",
		"transaction.state.log.num.partitions":             "1",
		"share.coordinator.state.topic.num.partitions":     "1",
		"share.coordinator.state.topic.replication.factor": "1",
		"share.coordinator.state.topic.min.isr":            "1",
		"group.share.heartbeat.interval.ms":                "500",
		"group.share.min.heartbeat.interval.ms":            "500",
	}
	maps.Copy(settings, more)
	return broker.Config{Kind: kind, Nodes: nodes, Settings: settings}
}

// onShared runs test on the shared cluster of each kind, beside other tests.
func onShared(t *testing.T, test func(*operator)) {
	t.Parallel()
	broker.ForEachKind(t, func(t *testing.T, kind broker.Kind) {
		s := servers[kind]
		s.once.Do(func() {
			s.cluster, s.err = broker.Start(context.WithoutCancel(t.Context()), config(kind, make([]broker.NodeConfig, 3), nil))
		})
		must.OK(t, s.err)
		test(newOperator(t, s.cluster))
	})
}

// onOwn is for a test that stops nodes, or needs other settings. Nil nodes are a single one.
func onOwn(t *testing.T, nodes []broker.NodeConfig, settings map[string]string, test func(*operator)) {
	t.Parallel()
	broker.ForEachKind(t, func(t *testing.T, kind broker.Kind) {
		test(newOperator(t, broker.StartForTest(t, config(kind, nodes, settings))))
	})
}
