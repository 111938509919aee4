// Package broker runs real broker processes on loopback, either Apache Kafka or Klamm,
// from the same generated KRaft server.properties.
//
// KLAMM_BROKERS=kafka or klamm selects one kind for the tests that run on both, which is the default.
// KLAMM_BINARY names a prebuilt klamm; otherwise cmd/klamm is built. The go command cannot
// see that a test depends on that source, so run such tests with -count=1.
//
// Clusters and nodes are safe for concurrent use. A cluster's lock is taken before a node's.
package broker

import (
	"fmt"
	"os"
	"strings"
)

// Kind is a broker implementation.
type Kind string

// The kinds of broker.
const (
	Kafka Kind = "kafka"
	Klamm Kind = "klamm"
)

// Kinds returns the kinds that KLAMM_BROKERS selects.
func Kinds() ([]Kind, error) {
	switch kind := Kind(strings.ToLower(strings.TrimSpace(os.Getenv("KLAMM_BROKERS")))); kind {
	case "":
		return []Kind{Kafka, Klamm}, nil
	case Kafka, Klamm:
		return []Kind{kind}, nil
	default:
		return nil, fmt.Errorf("KLAMM_BROKERS is %q; want kafka, klamm, or nothing for both", kind)
	}
}

// QuickJVM returns flags that trade Java's peak speed for a quick start, for tests.
func QuickJVM() []string {
	return []string{"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"}
}

// ProductionJVM returns the heap and collector flags of Kafka's start script, for benchmarks.
func ProductionJVM() []string {
	return []string{
		"-Xms1G", "-Xmx1G", "-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20",
		"-XX:InitiatingHeapOccupancyPercent=35", "-XX:+ExplicitGCInvokesConcurrent",
		"-XX:MaxInlineLevel=15", "-Djava.awt.headless=true",
	}
}
