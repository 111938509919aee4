package config

import (
	"slices"
	"strings"
)

var httpSettings = []setting{
	{name: "http.listener", kind: text, def: noDefault, traits: hidden,
		doc: "Serves the console, metrics and health checks on HOST:PORT or https://HOST:PORT; off serves none."},
	{name: "http.listener.optional", kind: boolean, def: "false", traits: hidden,
		doc: "Starts with a warning, and without HTTP, if the address of http.listener cannot be had."},
	{name: "http.allowed.hosts", kind: list, def: "", traits: hidden,
		doc: "Host names that HTTP requests may use, besides IP addresses, localhost and this node's own names."},
	{name: "http.client.listener.name", kind: text, def: noDefault, traits: hidden,
		doc: "The listener through which the console reaches the brokers, and its users log in."},
	{name: "http.metrics.public", kind: boolean, def: "false", traits: hidden,
		doc: "Shows the metrics that name topics and groups without a login, although the node asks for one."},
}

// HTTP holds the settings of a process's HTTP listener.
type HTTP struct {
	Addr          string
	TLS           bool
	Optional      bool
	AllowedHosts  []string // in lower case, without ports
	Listener      string   // a client listener, or "" to have one chosen
	PublicMetrics bool
}

func (n *Node) readHTTP() error {
	const key, listenerKey, hostsKey = "http.listener", "http.client.listener.name", "http.allowed.hosts"
	given := strings.ToLower(n.get(key).text)
	if given == "" || given == "off" {
		return nil
	}
	addr, secure := strings.CutPrefix(strings.TrimSuffix(given, "/"), "https://")
	if !secure {
		addr = strings.TrimPrefix(addr, "http://")
	}
	if _, _, err := parseAddr(addr); err != nil {
		return n.refuse(key, "%w; or give https://HOST:PORT, or off", err)
	}
	n.HTTP = &HTTP{
		Addr: addr, TLS: secure, Optional: n.get("http.listener.optional").bool(),
		Listener: strings.ToUpper(n.get(listenerKey).text), PublicMetrics: n.get("http.metrics.public").bool(),
	}
	if clients := n.clientListenerNames(); n.IsBroker && n.HTTP.Listener != "" && !slices.Contains(clients, n.HTTP.Listener) {
		return n.refuse(listenerKey, "must name one of the listeners %s", strings.Join(clients, ", "))
	}
	for _, host := range n.get(hostsKey).items {
		if strings.ContainsFunc(host, notInName) {
			return n.refuse(hostsKey, "%q is not a host name; leave out any scheme, port or wildcard", host)
		}
		n.HTTP.AllowedHosts = append(n.HTTP.AllowedHosts, strings.ToLower(host))
	}
	return nil
}
