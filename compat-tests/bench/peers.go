//go:build linux

package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

// The peers beside Kafka, each a program in the folder peers.
const (
	kfake broker.Kind = "kfake"
	bare  broker.Kind = "bare"
)

func isPeer(kind broker.Kind) bool { return kind == kfake || kind == bare }

// peerCommand builds a peer, and returns what runs it in place of a node.
func peerCommand(ctx context.Context, kind broker.Kind) (func(*broker.Node) []string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	program := filepath.Join(cache, "klamm", "bench", string(kind))
	build := exec.CommandContext(ctx, "go", "build", "-o", program, "github.com/klamm-broker/klamm/compat-tests/bench/peers/"+string(kind))
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building %s: %w\n%s", kind, err, output)
	}
	return func(n *broker.Node) []string {
		_, port, _ := net.SplitHostPort(n.Addr())
		return []string{program, port, n.DataDir}
	}, nil
}

func awaitListening(ctx context.Context, node *broker.Node) error {
	return retry(ctx, time.Millisecond, func() error {
		conn, err := net.Dial("tcp", node.Addr())
		if err != nil {
			return err
		}
		return conn.Close()
	})
}
