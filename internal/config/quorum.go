package config

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Voter is a member of the controller quorum.
type Voter struct {
	ID   int32
	Addr string // "" for a lone node whose settings give it no address
}

const (
	votersKey    = "controller.quorum.voters"
	bootstrapKey = "controller.quorum.bootstrap.servers"
)

// SetVoters replaces the quorum of a node that is not in use yet. It is for a
// cluster in one process, whose controllers' addresses are known only once they listen.
func (n *Node) SetVoters(voters []Voter) {
	n.Voters, n.InOneProcess = slices.Clone(voters), true
	n.static[votersKey] = joinVoters(voters)
}

func joinVoters(voters []Voter) string {
	items := make([]string, len(voters))
	for i, v := range voters {
		items[i] = fmt.Sprintf("%d@%s", v.ID, v.Addr)
	}
	return strings.Join(items, ",")
}

// parsePeerAddr reads an address to connect to.
func parsePeerAddr(addr string) (host string, port int, err error) {
	if _, rest, named := strings.Cut(addr, "://"); named {
		addr = rest
	}
	host, port, err = parseAddr(addr)
	if err == nil && host == "" {
		err = fmt.Errorf("%q has no host", addr)
	}
	return host, port, err
}

func parseVoters(items []string) ([]Voter, error) {
	var voters []Voter
	for _, item := range items {
		digits, addr, ok := strings.Cut(item, "@")
		id, err := strconv.ParseUint(digits, 10, 31)
		if !ok || err != nil {
			return nil, fmt.Errorf("%q is not ID@HOST:PORT", item)
		}
		host, port, err := parsePeerAddr(addr)
		if err != nil {
			return nil, err
		}
		voter := Voter{int32(id), joinAddr(host, port)}
		for _, other := range voters {
			if other.ID == voter.ID {
				return nil, fmt.Errorf("two voters have the id %d", id)
			}
			if other.Addr == voter.Addr && port != 0 {
				return nil, fmt.Errorf("two voters have the address %s", voter.Addr)
			}
		}
		voters = append(voters, voter)
	}
	return voters, nil
}

func (n *Node) readQuorum() (err error) {
	if n.Voters, err = parseVoters(n.get(votersKey).items); err != nil {
		return n.refuse(votersKey, "%w", err)
	}
	onlyItself := true
	for _, addr := range n.get(bootstrapKey).items {
		host, port, err := parsePeerAddr(addr)
		if err != nil {
			return n.refuse(bootstrapKey, "%w", err)
		}
		n.BootstrapServers = append(n.BootstrapServers, joinAddr(host, port))
		onlyItself = onlyItself && n.isOwnController(host, port)
	}
	if len(n.Voters) == 0 && n.IsController && onlyItself {
		n.Voters = []Voter{{ID: n.ID}}
		if len(n.BootstrapServers) > 0 {
			n.Voters[0].Addr = n.BootstrapServers[0]
		}
	}
	return n.checkQuorum()
}

// isOwnController errs towards no: a node that takes another's address for its
// own would found a second cluster.
func (n *Node) isOwnController(host string, port int) bool {
	l := n.listener(n.ControllerListener)
	if l == nil {
		return false
	}
	if port == l.AdvertisedPort && strings.EqualFold(host, l.AdvertisedHost) {
		return true
	}
	if port != l.Port {
		return false
	}
	if !isWildcard(l.Host) {
		localhost := []string{"localhost", "127.0.0.1"}
		return strings.EqualFold(host, l.Host) || slices.Contains(localhost, host) && slices.Contains(localhost, l.Host)
	}
	hostname, _ := os.Hostname() // Without one, only loopback matches.
	return isLoopback(host) || strings.EqualFold(host, hostname)
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}

func (n *Node) checkQuorum() error {
	self := slices.IndexFunc(n.Voters, func(v Voter) bool { return v.ID == n.ID })
	switch lone := len(n.Voters) == 1 && self == 0; {
	case len(n.Voters) == 0 && len(n.BootstrapServers) == 0:
		return n.refuse("process.roles", "a node that is no controller needs %s or %s", votersKey, bootstrapKey)
	case n.IsController && len(n.Voters) > 0 && self < 0:
		return n.refuse(votersKey, "lacks this controller, whose node.id is %d", n.ID)
	case !n.IsController && self >= 0:
		return n.refuse(votersKey, "holds this node's id, %d, but process.roles lacks controller", n.ID)
	case !lone && n.ControllerListener == "":
		return n.refuse("controller.listener.names", "must be set when the cluster has other nodes")
	}
	// The others reach a wildcard listener at its voter's address.
	if l := n.listener(n.ControllerListener); l != nil && l.AdvertisedHost == "" && self >= 0 {
		if host, port, err := parseAddr(n.Voters[self].Addr); err == nil && !isWildcard(host) {
			l.AdvertisedHost, l.AdvertisedPort = host, port
		}
	}
	return nil
}
