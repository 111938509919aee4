//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

const sendfileMiB = 128

func sendfileScenario() scenario {
	return scenario{
		name: "sendfile",
		method: fmt.Sprintf("An untimed bulk fetch of at most %d MiB, with the broker launched under strace. The share is "+
			"what its sendfile calls returned, over all bytes that the consumer read from its sockets.", sendfileMiB),
		runs: 1,
		rows: []row{{"Fetch, bytes by sendfile", "%", atLeast(90)}},
		run:  runSendfile,
	}
}

func runSendfile(ctx context.Context, t *trial) ([]float64, error) {
	const traceFile = "sendfile.trace" // in the node's working folder
	// With -D the broker stays our own child, and strace ends when it does.
	strace := []string{"strace", "-D", "-f", "-qq", "-e", "trace=sendfile", "-e", "signal=none", "-o", traceFile}
	if err := t.start(ctx, broker.Config{Launcher: strace}); err != nil {
		return nil, err
	}
	node := t.cluster.Node(1)
	l, err := produceAndFetch(ctx, node, "traced", bulkShape(min(t.bulkMiB, sendfileMiB)))
	if err != nil {
		return nil, err
	}
	// A clean stop lets the last call return, and so reach the trace.
	if err := node.Stop(ctx); err != nil {
		return nil, err
	}
	trace, err := os.ReadFile(filepath.Join(filepath.Dir(node.PropertiesFile), traceFile))
	if err != nil {
		return nil, err
	}
	sent, err := sendfileBytes(string(trace))
	return []float64{100 * float64(sent) / float64(l.received.Load())}, err
}

// sendfileBytes adds up what the successful calls in a trace returned.
func sendfileBytes(trace string) (total int64, err error) {
	for _, call := range regexp.MustCompile(`(?m)sendfile.*\) += (\d+)$`).FindAllStringSubmatch(trace, -1) {
		sent, err := strconv.ParseInt(call[1], 10, 64)
		if err != nil {
			return 0, err
		}
		total += sent
	}
	return total, nil
}
