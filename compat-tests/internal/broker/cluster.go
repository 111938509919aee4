package broker

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
)

// Cluster is a set of nodes of one kind, with their files and ports.
type Cluster struct {
	Kind Kind
	// ID is the cluster id: Kafka is formatted with it, and Klamm gets it as CLUSTER_ID.
	ID string

	config  Config
	dir     string
	program []string // the command line, up to a main class or subcommand
	shared  map[string]string

	mu    sync.Mutex
	nodes []*Node
}

// New does everything short of launching: it fetches or builds the broker, reserves ports,
// writes properties and formats Kafka's storage. The context bounds only this call.
func New(ctx context.Context, config Config) (*Cluster, error) {
	program, err := config.program(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(config.Dir, string(config.Kind)+"-cluster-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Kind: config.Kind, ID: newClusterID(), config: config, dir: dir, program: program}
	if err := c.prepare(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Start is New, Launch and WaitReady.
func Start(ctx context.Context, config Config) (*Cluster, error) {
	c, err := New(ctx, config)
	if err != nil {
		return nil, err
	}
	if err = c.Launch(); err == nil {
		err = c.WaitReady(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (config Config) program(ctx context.Context) ([]string, error) {
	if config.Command != nil {
		return nil, nil
	}
	switch config.Kind {
	case Klamm:
		binary, err := KlammBinary(ctx)
		return []string{binary}, err
	case Kafka:
		classpath, err := Classpath(ctx)
		flags := config.JVMFlags
		if flags == nil {
			flags = QuickJVM()
		}
		return slices.Concat([]string{"java"}, flags, []string{
			"-Dorg.slf4j.simpleLogger.showDateTime=true",
			"-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
			"-cp", classpath,
		}), err
	default:
		return nil, fmt.Errorf("unknown kind of broker %q", config.Kind)
	}
}

func newClusterID() string {
	var id [16]byte
	_, _ = rand.Read(id[:])
	id[0] &= 0x7f // A leading dash would read as a flag.
	return base64.RawURLEncoding.EncodeToString(id[:])
}

func (c *Cluster) prepare(ctx context.Context) error {
	configs := c.config.Nodes
	if len(configs) == 0 {
		configs = make([]NodeConfig, 1)
	}
	for _, config := range configs {
		if _, err := c.allocate(config); err != nil {
			return err
		}
	}
	c.shared = c.config.sharedProperties(c.nodes)
	return eachNode(c.nodes, func(n *Node) error { return n.prepare(ctx) })
}

func (c *Cluster) allocate(config NodeConfig) (*Node, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n, err := newNode(c, int32(len(c.nodes)+1), config)
	if err != nil {
		return nil, err
	}
	c.nodes = append(c.nodes, n)
	return n, nil
}

// AddNode prepares a node with the next id, for the caller to start.
// The list of voters stays that of the first nodes, so Kafka takes only BrokerOnly here.
func (c *Cluster) AddNode(ctx context.Context, config NodeConfig) (*Node, error) {
	n, err := c.allocate(config)
	if err != nil {
		return nil, err
	}
	return n, n.prepare(ctx)
}

// Nodes returns all nodes, running or not, in order of id.
func (c *Cluster) Nodes() []*Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.nodes)
}

// Node returns the node with the given id. The first is 1.
func (c *Cluster) Node(id int32) *Node { return c.Nodes()[id-1] }

// Addrs returns the advertised client address of each broker, running or not.
func (c *Cluster) Addrs() []string { return c.AddrsOf(Client) }

// AddrsOf is Addrs for any listener of the brokers.
func (c *Cluster) AddrsOf(l Listener) []string {
	var addrs []string
	for _, n := range c.Nodes() {
		if n.Roles != ControllerOnly {
			addrs = append(addrs, n.Advertised(l))
		}
	}
	return addrs
}

// Launch starts the process of every node, without waiting for it to serve.
func (c *Cluster) Launch() error { return eachNode(c.Nodes(), (*Node).Launch) }

// WaitReady waits until every node serves and every broker knows all the others.
// Nodes that were stopped or killed, or never launched, are left out.
func (c *Cluster) WaitReady(ctx context.Context) error {
	nodes := slices.DeleteFunc(c.Nodes(), func(n *Node) bool { return n.current() == nil })
	var brokers []int32
	for _, n := range nodes {
		if n.Roles != ControllerOnly {
			brokers = append(brokers, n.ID)
		}
	}
	return eachNode(nodes, func(n *Node) error { return n.waitUntilItLists(ctx, brokers) })
}

// LogTails returns the end of each node's output, for a failure report.
func (c *Cluster) LogTails() string {
	var tails strings.Builder
	for _, n := range c.Nodes() {
		tails.WriteString(n.LogTail())
	}
	return tails.String()
}

// Close kills the nodes and removes their files. It reports any node that had exited by itself.
func (c *Cluster) Close() error {
	err := eachNode(c.Nodes(), func(n *Node) error {
		defer n.releasePorts()
		return n.Kill()
	})
	return errors.Join(err, os.RemoveAll(c.dir))
}

// eachNode runs do on all nodes at once.
func eachNode(nodes []*Node, do func(*Node) error) error {
	errs := make([]error, len(nodes))
	var wg sync.WaitGroup
	for i, n := range nodes {
		wg.Go(func() { errs[i] = do(n) })
	}
	wg.Wait()
	return errors.Join(errs...)
}
