package config

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Listener is an address that the node accepts connections on.
type Listener struct {
	Name           string // in upper case
	Protocol       Protocol
	Host           string // "" is every interface
	Port           int    // 0 is any free port
	AdvertisedHost string // "" for a wildcard with nothing advertised
	AdvertisedPort int    // 0 is the bound port
	Controller     bool
}

// An endpoint is an item of listeners or advertised.listeners.
type endpoint struct {
	name, host string
	port       int
}

func (e endpoint) String() string { return e.name + "://" + joinAddr(e.host, e.port) }

func joinAddr(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

func joinEndpoints(endpoints []endpoint) string {
	items := make([]string, len(endpoints))
	for i, e := range endpoints {
		items[i] = e.String()
	}
	return strings.Join(items, ",")
}

func parseAddr(addr string) (host string, port int, err error) {
	host, digits, err := net.SplitHostPort(addr)
	if err != nil || strings.ContainsFunc(host, notInHost) {
		return "", 0, fmt.Errorf("%q is not HOST:PORT", addr)
	}
	number, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return "", 0, fmt.Errorf("the port of %q must be from 0 to 65535", addr)
	}
	return host, int(number), nil
}

func notInHost(r rune) bool { return notInName(r) && r != ':' && r != '%' }

// notInName holds for what neither a listener's nor a topic's name may contain.
func notInName(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("._-", r)
}

func parseEndpoints(items []string) ([]endpoint, error) {
	var endpoints []endpoint
	for _, item := range items {
		name, addr, ok := strings.Cut(item, "://")
		if !ok || name == "" || strings.ContainsFunc(name, notInName) {
			return nil, fmt.Errorf("%q is not NAME://HOST:PORT", item)
		}
		host, port, err := parseAddr(addr)
		if err != nil {
			return nil, err
		}
		name = strings.ToUpper(name)
		if findEndpoint(endpoints, name) >= 0 {
			return nil, fmt.Errorf("two listeners are named %s", name)
		}
		endpoints = append(endpoints, endpoint{name, host, port})
	}
	return endpoints, nil
}

func findEndpoint(endpoints []endpoint, name string) int {
	return slices.IndexFunc(endpoints, func(e endpoint) bool { return e.name == name })
}

func isWildcard(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "" || err == nil && ip.IsUnspecified()
}

// checkPorts lets two listeners share a port only across IPv4 and IPv6.
func checkPorts(endpoints []endpoint) error {
	for i, a := range endpoints {
		for _, b := range endpoints[:i] {
			ipA, errA := netip.ParseAddr(a.host)
			ipB, errB := netip.ParseAddr(b.host)
			twoFamilies := errA == nil && errB == nil && ipA.Is4() != ipB.Is4()
			if a.port == b.port && a.port != 0 && !twoFamilies {
				return fmt.Errorf("%s and %s both use port %d", b.name, a.name, a.port)
			}
		}
	}
	return nil
}

func (n *Node) endpoints(key string) ([]endpoint, error) {
	endpoints, err := parseEndpoints(n.get(key).items)
	if err != nil {
		return nil, n.refuse(key, "%w", err)
	}
	return endpoints, nil
}

func (n *Node) controllerNames() []string {
	return splitList(strings.ToUpper(n.get("controller.listener.names").text))
}

func (n *Node) listener(name string) *Listener {
	for i := range n.Listeners {
		if n.Listeners[i].Name == name {
			return &n.Listeners[i]
		}
	}
	return nil
}

func (n *Node) readListeners() error {
	bound, err := n.endpoints("listeners")
	if err != nil {
		return err
	}
	if err := checkPorts(bound); err != nil {
		return n.refuse("listeners", "%w", err)
	}
	controllerNames := n.controllerNames()
	if len(controllerNames) > 0 {
		n.ControllerListener = controllerNames[0]
	}
	for _, e := range bound {
		l := Listener{Name: e.name, Host: e.host, Port: e.port, Controller: slices.Contains(controllerNames, e.name)}
		if !isWildcard(e.host) {
			l.AdvertisedHost = e.host
		}
		n.Listeners = append(n.Listeners, l)
	}
	for _, step := range []func() error{n.checkListenerRoles, n.readProtocols, n.readAdvertised, n.readInterBroker} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) checkListenerRoles() error {
	for _, name := range n.controllerNames() {
		switch bound := n.listener(name) != nil; {
		case n.IsController && !bound:
			return n.refuse("controller.listener.names", "%q is not in listeners", name)
		case !n.IsController && bound:
			return n.refuse("listeners", "%s is a controller listener, but process.roles lacks controller", name)
		}
	}
	clients := n.clientListenerNames()
	switch {
	case n.IsBroker && len(clients) == 0:
		return n.refuse("listeners", "a broker needs a listener that is not in controller.listener.names")
	case !n.IsBroker && len(clients) > 0:
		return n.refuse("listeners", "%s is not in controller.listener.names, but process.roles lacks broker", clients[0])
	}
	return nil
}

func (n *Node) clientListenerNames() []string {
	var names []string
	for _, l := range n.Listeners {
		if !l.Controller {
			names = append(names, l.Name)
		}
	}
	return names
}

func (n *Node) readAdvertised() error {
	const key = "advertised.listeners"
	advertised, err := n.endpoints(key)
	if err != nil {
		return err
	}
	for _, e := range advertised {
		l := n.listener(e.name)
		switch {
		case e.host != "" && isWildcard(e.host):
			return n.refuse(key, "nobody can connect to %s; give an address of this host", e.host)
		case l == nil && slices.Contains(n.controllerNames(), e.name):
			continue // A file shared with the controllers may name theirs.
		case l == nil:
			return n.refuse(key, "%s is not in listeners", e.name)
		case e.host != "":
			l.AdvertisedHost = e.host
		}
		l.AdvertisedPort = e.port
	}
	return nil
}

func (n *Node) readInterBroker() error {
	const key, byProtocol = "inter.broker.listener.name", "security.inter.broker.protocol"
	if n.has(key) && n.has(byProtocol) {
		return n.refuse(key, "cannot be set together with %s", byProtocol)
	}
	if !n.IsBroker {
		return nil
	}
	clients := n.clientListenerNames()
	switch {
	case n.has(key):
		n.InterBrokerListener = strings.ToUpper(n.get(key).text)
	case n.has(byProtocol):
		n.InterBrokerListener = strings.ToUpper(n.get(byProtocol).text)
		if !slices.Contains(clients, n.InterBrokerListener) {
			return n.refuse(byProtocol, "no listener has that name; set %s instead, to one of %s", key, strings.Join(clients, ", "))
		}
	case len(clients) == 1:
		n.InterBrokerListener = clients[0]
	default:
		n.InterBrokerListener = plaintext
	}
	if !slices.Contains(clients, n.InterBrokerListener) {
		return n.refuse(key, "must name one of the listeners %s", strings.Join(clients, ", "))
	}
	return nil
}
