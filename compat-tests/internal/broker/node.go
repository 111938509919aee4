package broker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

const tailLines = 40

// Node is one broker or controller. Its id, ports and files last across restarts.
type Node struct {
	ID    int32
	Roles Roles
	// DataDir is the generated log.dirs.
	DataDir string
	// PropertiesFile is read at each launch.
	PropertiesFile string
	// LogFile collects standard output and error of all the node's runs.
	LogFile string

	cluster    *Cluster
	settings   map[string]string
	ports      map[Listener]*Port
	advertised map[Listener]string

	mu      sync.Mutex
	process *process // nil before Launch, and after Stop or Kill
}

func newNode(c *Cluster, id int32, config NodeConfig) (*Node, error) {
	dir := filepath.Join(c.dir, fmt.Sprint("node-", id))
	n := &Node{
		ID:             id,
		Roles:          config.Roles,
		DataDir:        filepath.Join(dir, "data"),
		PropertiesFile: filepath.Join(dir, "server.properties"),
		LogFile:        filepath.Join(dir, "output.log"),
		cluster:        c,
		settings:       config.Settings,
		ports:          map[Listener]*Port{},
		advertised:     map[Listener]string{},
	}
	if err := errors.Join(os.Mkdir(dir, 0o750), n.reservePorts()); err != nil {
		n.releasePorts()
		return nil, err
	}
	return n, nil
}

func (n *Node) reservePorts() error {
	for _, l := range n.cluster.config.listeners(n.Roles) {
		port, err := ReservePort()
		if err != nil {
			return err
		}
		n.ports[l], n.advertised[l] = port, port.Addr()
		if advertise := n.cluster.config.Advertise; advertise != nil {
			if n.advertised[l], err = advertise(n.ID, l, port.Addr()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (n *Node) releasePorts() {
	for _, port := range n.ports {
		port.Release()
	}
}

func (n *Node) prepare(ctx context.Context) error {
	file := renderProperties(n.cluster.shared, n.ownProperties(), n.cluster.config.Settings, n.settings)
	if err := os.WriteFile(n.PropertiesFile, file, 0o600); err != nil {
		return err
	}
	return n.format(ctx)
}

func (n *Node) format(ctx context.Context) error {
	if n.cluster.Kind != Kafka {
		return nil
	}
	_, err := output(n.command(ctx, nil, "kafka.tools.StorageTool", "format",
		"--cluster-id", n.cluster.ID, "--config", n.PropertiesFile))
	return err
}

func (n *Node) command(ctx context.Context, launcher []string, args ...string) *exec.Cmd {
	line := slices.Concat(launcher, n.cluster.program, args)
	if other := n.cluster.config.Command; other != nil {
		line = other(n)
	}
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Dir = filepath.Dir(n.PropertiesFile)
	// Klamm would let the caller's KAFKA_ variables beat the file.
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(v string) bool { return strings.HasPrefix(v, "KAFKA_") })
	cmd.Env = append(cmd.Env, "CLUSTER_ID="+n.cluster.ID)
	return cmd
}

// Wipe gives a stopped node an empty data folder, as after the replacement of its disk.
func (n *Node) Wipe(ctx context.Context) error {
	if n.Running() {
		return fmt.Errorf("cannot wipe %s while it runs", n)
	}
	if err := os.RemoveAll(n.DataDir); err != nil {
		return err
	}
	return n.format(ctx)
}

// String names the node, as in "kafka node 1".
func (n *Node) String() string { return fmt.Sprintf("%s node %d", n.cluster.Kind, n.ID) }

// Addr returns the address that clients are to use.
func (n *Node) Addr() string { return n.advertised[Client] }

// Advertised returns the address that others are given for one of the node's listeners.
func (n *Node) Advertised(l Listener) string { return n.advertised[l] }

// Bound returns the address on which one of the node's listeners is bound.
func (n *Node) Bound(l Listener) string { return n.ports[l].Addr() }

// LogTail returns the last lines of LogFile, under a heading.
func (n *Node) LogTail() string {
	content, err := os.ReadFile(n.LogFile)
	if err != nil {
		return fmt.Sprintf("--- no output of %s: %v\n", n, err)
	}
	lines := slices.Collect(strings.Lines(string(content)))
	return fmt.Sprintf("--- last output of %s:\n%s", n, strings.Join(lines[max(0, len(lines)-tailLines):], ""))
}
