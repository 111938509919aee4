package config

import (
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const (
	maxSpread        = 1000
	spreadController = "CONTROLLER"
)

// draft wraps values that have not passed NewNode, so that they can be read.
// It checks only the keys that are about to be rewritten.
func draft(values map[string]string, keys ...string) (*Node, error) {
	for _, key := range keys {
		if raw, ok := values[key]; ok {
			if _, err := brokerSetting[key].parse(raw); err != nil {
				return nil, err
			}
		}
	}
	n := &Node{static: values, derived: map[string]string{}}
	n.deriveDefaults()
	return n, nil
}

// SetListen moves the first client listener to hostPort. If that listener was
// advertised with the port it had, the advertised port follows.
func SetListen(values map[string]string, hostPort string) error {
	host, port, err := parseAddr(strings.TrimSpace(hostPort))
	if err != nil {
		return err
	}
	n, err := draft(values, "listeners", "advertised.listeners")
	if err != nil {
		return err
	}
	bound, err := n.endpoints("listeners")
	if err != nil {
		return err
	}
	advertised, err := n.endpoints("advertised.listeners")
	if err != nil {
		return err
	}
	first := slices.IndexFunc(bound, func(e endpoint) bool { return !slices.Contains(n.controllerNames(), e.name) })
	if first < 0 {
		return n.refuse("listeners", "there is no client listener to move")
	}
	if i := findEndpoint(advertised, bound[first].name); i >= 0 && advertised[i].port == bound[first].port {
		advertised[i].port = port
		values["advertised.listeners"] = joinEndpoints(advertised)
	}
	bound[first].host, bound[first].port = host, port
	values["listeners"] = joinEndpoints(bound)
	return nil
}

// Spread turns one node's settings into those of a cluster in one process.
// Node i, from 1, has the client ports moved up by i-1 and the subfolder
// broker-i of each data folder. The first three nodes, or the first of fewer,
// are voters, with a controller listener on any free loopback port. Each result
// passes NewNode, with port 0 for the voters until Node.SetVoters.
func Spread(values map[string]string, brokers int) ([]map[string]string, error) {
	if brokers < 1 || brokers > maxSpread {
		return nil, fmt.Errorf("the number of brokers must be from 1 to %d, not %d", maxSpread, brokers)
	}
	base, err := draft(values, "listeners", "advertised.listeners", "controller.listener.names", "log.dirs", "log.dir")
	if err != nil {
		return nil, err
	}
	voters := []Voter{{1, "127.0.0.1:0"}, {2, "127.0.0.1:0"}, {3, "127.0.0.1:0"}}
	if brokers < len(voters) {
		voters = voters[:1]
	}
	nodes := make([]map[string]string, brokers)
	portOwners := map[int]int{}
	for i := range nodes {
		node := make(map[string]string, len(values))
		maps.Copy(node, values)
		delete(node, "broker.id")
		delete(node, bootstrapKey)
		node["node.id"] = strconv.Itoa(i + 1)
		node[votersKey] = joinVoters(voters)
		node["controller.listener.names"] = spreadController
		if err := base.spreadListeners(node, i, portOwners); err != nil {
			return nil, err
		}
		node["process.roles"] = "broker"
		if i < len(voters) {
			node["process.roles"] = "broker,controller"
			node["listeners"] += "," + spreadController + "://127.0.0.1:0"
		}
		base.spreadFolders(node, "broker-"+node["node.id"])
		nodes[i] = node
	}
	return nodes, nil
}

// clientEndpoints returns those of a list that are no controller's, with the
// ports other than 0 moved up.
func (n *Node) clientEndpoints(key string, shift int) ([]endpoint, error) {
	endpoints, err := n.endpoints(key)
	if err != nil {
		return nil, err
	}
	endpoints = slices.DeleteFunc(endpoints, func(e endpoint) bool { return slices.Contains(n.controllerNames(), e.name) })
	for i := range endpoints {
		if e := &endpoints[i]; e.port != 0 {
			if e.port += shift; e.port > math.MaxUint16 {
				return nil, n.refuse(key, "leaves no port for broker %d", shift+1)
			}
		}
	}
	return endpoints, nil
}

func (n *Node) spreadListeners(node map[string]string, shift int, portOwners map[int]int) error {
	bound, err := n.clientEndpoints("listeners", shift)
	if err != nil {
		return err
	}
	if len(bound) == 0 {
		return n.refuse("listeners", "there is no client listener")
	}
	for _, e := range bound {
		if owner, taken := portOwners[e.port]; taken && owner != shift && e.port != 0 {
			return n.refuse("listeners", "brokers %d and %d would both use port %d; put the ports further apart", owner+1, shift+1, e.port)
		}
		portOwners[e.port] = shift
	}
	node["listeners"] = joinEndpoints(bound)

	advertised, err := n.clientEndpoints("advertised.listeners", shift)
	if err != nil {
		return err
	}
	delete(node, "advertised.listeners")
	if len(advertised) > 0 {
		node["advertised.listeners"] = joinEndpoints(advertised)
	}
	n.secureSpreadController(node)
	return nil
}

func (n *Node) spreadFolders(node map[string]string, subfolder string) {
	dirs := n.get(n.logDirsKey()).items
	for i := range dirs {
		dirs[i] = filepath.Join(dirs[i], subfolder)
	}
	delete(node, "log.dir")
	node["log.dirs"] = strings.Join(dirs, ",")
	if dir := n.get("metadata.log.dir").text; dir != "" {
		node["metadata.log.dir"] = filepath.Join(dir, subfolder)
	}
}
