package config

import (
	"fmt"
	"slices"
	"strings"
)

// Protocol is how a listener protects its connections.
type Protocol string

const (
	plaintext     = "PLAINTEXT"
	ssl           = "SSL"
	saslPlaintext = "SASL_PLAINTEXT"
	saslSSL       = "SASL_SSL"

	protocolMapKey = "listener.security.protocol.map"
)

// protocolNames is in the order of Kafka's ids.
var protocolNames = []string{plaintext, ssl, saslPlaintext, saslSSL}

// UsesTLS reports whether connections start with a TLS handshake.
func (p Protocol) UsesTLS() bool { return p == ssl || p == saslSSL }

// UsesSASL reports whether clients must log in.
func (p Protocol) UsesSASL() bool { return p == saslPlaintext || p == saslSSL }

// ID is the protocol's number on the wire.
func (p Protocol) ID() int16 { return int16(slices.Index(protocolNames, string(p))) }

// Protocol returns that of a listener which the node binds or connects to, and
// "" for any other.
func (n *Node) Protocol(listener string) Protocol { return n.protocols[listener] }

func parseProtocolMap(raw string) (map[string]Protocol, error) {
	protocols := map[string]Protocol{}
	for _, item := range splitList(strings.ToUpper(raw)) {
		if item == "" {
			continue
		}
		name, protocol, ok := strings.Cut(item, ":")
		name, protocol = strings.TrimSpace(name), strings.TrimSpace(protocol)
		if !ok || !slices.Contains(protocolNames, protocol) {
			return nil, fmt.Errorf("%q is not NAME:PROTOCOL with PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL", item)
		}
		if former, ok := protocols[name]; ok && former != Protocol(protocol) {
			return nil, fmt.Errorf("%q has two protocols", name)
		}
		protocols[name] = Protocol(protocol)
	}
	return protocols, nil
}

// readProtocols covers the listeners that the node binds or connects to.
func (n *Node) readProtocols() error {
	mapped, err := parseProtocolMap(n.get(protocolMapKey).text)
	if err != nil {
		return n.refuse(protocolMapKey, "%w", err)
	}
	blamed := protocolMapKey
	if !n.has(protocolMapKey) {
		blamed = "listeners"
		n.assumePlainControllers(mapped)
	}
	n.protocols = map[string]Protocol{}
	for _, name := range append(n.controllerNames(), n.clientListenerNames()...) {
		switch {
		case mapped[name] != "":
			n.protocols[name] = mapped[name]
		case name == "CONTROLLER" && n.ControllerListener == "":
			return n.refuse("controller.listener.names", "must name the listener CONTROLLER")
		default:
			return n.refuse(blamed, "listener %q has no protocol; add %q to %s", name, name+":"+plaintext, protocolMapKey)
		}
	}
	for i := range n.Listeners {
		n.Listeners[i].Protocol = n.protocols[n.Listeners[i].Name]
	}
	return nil
}

// assumePlainControllers does so only where nothing else is protected, so that
// no secured node gets an open controller by default.
func (n *Node) assumePlainControllers(mapped map[string]Protocol) {
	secured := func(name string) bool { return mapped[name].UsesTLS() || mapped[name].UsesSASL() }
	if slices.ContainsFunc(append(n.controllerNames(), n.clientListenerNames()...), secured) {
		return
	}
	for _, name := range n.controllerNames() {
		mapped[name] = plaintext
	}
}
