package broker

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Config describes a cluster. Only Kind is required.
type Config struct {
	Kind Kind
	// Nodes get the ids 1, 2, 3 and so on. The default is one node, and
	// make([]NodeConfig, 3) is three, each both broker and controller.
	Nodes []NodeConfig
	// Settings override the generated properties of every node. An empty value removes the key.
	Settings map[string]string
	// Protocols gives listeners another protocol than PLAINTEXT, such as SASL_SSL. A name other
	// than Client, Peer and Controller adds a listener to each broker.
	Protocols map[Listener]string
	// Login lets a client onto the Client listener, if that is not plaintext.
	Login []kgo.Opt
	// JVMFlags are for Kafka. The default is QuickJVM.
	JVMFlags []string
	// Launcher is a command put before each node's own, such as a tracer. It must exec the node,
	// and starts in the folder of the node's PropertiesFile.
	Launcher []string
	// Command, if set, gives the command line of another program to run as each node. Kind then only names it.
	Command func(*Node) []string
	// Dir is where the cluster makes its own folder, which Close removes. The default is os.TempDir.
	Dir string
	// Advertise returns the address at which others are to reach a listener, such as a proxy's.
	// It is called once for each listener of each node, before the node starts.
	Advertise func(node int32, listener Listener, bound string) (string, error)
}

// NodeConfig describes one node.
type NodeConfig struct {
	Roles Roles
	// Settings override the cluster's.
	Settings map[string]string
}

// Roles says what a node does.
type Roles int

// The roles of a node.
const (
	Combined Roles = iota
	BrokerOnly
	ControllerOnly
)

func (r Roles) property() string {
	return [...]string{Combined: "broker,controller", BrokerOnly: "broker", ControllerOnly: "controller"}[r]
}

func (r Roles) listeners() []Listener {
	return [...][]Listener{
		Combined:       {Client, Peer, Controller},
		BrokerOnly:     {Client, Peer},
		ControllerOnly: {Controller},
	}[r]
}

// Listener is the name of one of a node's listeners.
type Listener string

// Each kind of traffic has its own listener, so that a proxy can tell them apart.
const (
	Client     Listener = "PLAINTEXT"
	Peer       Listener = "PEER"
	Controller Listener = "CONTROLLER"
)

// listeners returns those that a node with these roles binds.
func (config Config) listeners(roles Roles) []Listener {
	listeners := roles.listeners()
	for _, l := range slices.Sorted(maps.Keys(config.Protocols)) {
		if roles != ControllerOnly && !slices.Contains(Combined.listeners(), l) {
			listeners = append(listeners, l)
		}
	}
	return listeners
}

func (config Config) protocolMap() string {
	var items []string
	for _, l := range config.listeners(Combined) {
		protocol, ok := config.Protocols[l]
		if !ok {
			protocol = "PLAINTEXT"
		}
		items = append(items, string(l)+":"+protocol)
	}
	return strings.Join(items, ",")
}

// sharedProperties returns what all nodes have in common, given the cluster's first nodes.
func (config Config) sharedProperties(nodes []*Node) map[string]string {
	var voters []string
	brokers := 0
	for _, n := range nodes {
		if n.Roles != BrokerOnly {
			voters = append(voters, fmt.Sprintf("%d@%s", n.ID, n.Advertised(Controller)))
		}
		if n.Roles != ControllerOnly {
			brokers++
		}
	}
	return map[string]string{
		"controller.quorum.voters":         strings.Join(voters, ","),
		"controller.listener.names":        string(Controller),
		"inter.broker.listener.name":       string(Peer),
		"listener.security.protocol.map":   config.protocolMap(),
		"offsets.topic.replication.factor": strconv.Itoa(min(max(brokers, 1), 3)),
		"group.initial.rebalance.delay.ms": "0",

		"transaction.state.log.replication.factor": strconv.Itoa(min(max(brokers, 1), 3)),
		"transaction.state.log.min.isr":            strconv.Itoa(min(max(brokers-1, 1), 2)),
	}
}

func (n *Node) ownProperties() map[string]string {
	var bound, advertised []string
	for _, l := range n.cluster.config.listeners(n.Roles) {
		bound = append(bound, string(l)+"://"+n.Bound(l))
		advertised = append(advertised, string(l)+"://"+n.Advertised(l))
	}
	return map[string]string{
		"node.id":              strconv.Itoa(int(n.ID)),
		"process.roles":        n.Roles.property(),
		"listeners":            strings.Join(bound, ","),
		"advertised.listeners": strings.Join(advertised, ","),
		"log.dirs":             filepath.ToSlash(n.DataDir),
	}
}

// renderProperties merges the layers, later ones winning, into a properties file.
func renderProperties(layers ...map[string]string) []byte {
	merged := map[string]string{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	var file []byte
	for _, key := range slices.Sorted(maps.Keys(merged)) {
		if value := merged[key]; value != "" {
			file = fmt.Appendf(file, "%s=%s\n", key, strings.ReplaceAll(value, "\n", `\n`))
		}
	}
	return file
}
