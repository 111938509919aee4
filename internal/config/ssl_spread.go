package config

import (
	"cmp"
	"strings"
)

// secureSpreadController gives the controller listener that Spread adds the
// protocol and the overrides of the one that it replaces, or else of the
// inter-broker listener. An open one would get round all security.
func (n *Node) secureSpreadController(node map[string]string) {
	protocols, err := parseProtocolMap(n.get(protocolMapKey).text)
	if err != nil {
		return // NewNode reports it.
	}
	model := spreadController
	if names := n.controllerNames(); protocols[model] == "" && len(names) > 0 {
		model = names[0]
	}
	if protocols[model] == "" {
		model = n.draftInterBroker(node)
		putIfUnset(node, "sasl.mechanism.controller.protocol", node["sasl.mechanism.inter.broker.protocol"])
	}
	protocol := cmp.Or(protocols[model], plaintext)
	if protocols[spreadController] == "" {
		node[protocolMapKey] = n.get(protocolMapKey).text + "," + spreadController + ":" + string(protocol)
	}
	if protocol == plaintext {
		return
	}
	if protocol.UsesTLS() {
		// Its address is a loopback port of this process, which no certificate need name.
		node[overrideKey(spreadController, "ssl.endpoint.identification.algorithm")] = ""
	}
	for key, raw := range n.static {
		target, s := splitOverride(key)
		mechanism, ok := strings.CutPrefix(asVariable(target)+".", asVariable(model)+".")
		if ok && model != spreadController && (mechanism == "" || s.is(perMechanism)) && isSecurity(s.name) {
			putIfUnset(node, overrideKey(spreadController, mechanism+s.name), raw)
		}
	}
}

// draftInterBroker is readInterBroker for values that have not passed NewNode.
func (n *Node) draftInterBroker(node map[string]string) string {
	only := plaintext
	if bound, _ := n.clientEndpoints("listeners", 0); len(bound) == 1 {
		only = bound[0].name
	}
	return strings.ToUpper(strings.TrimSpace(cmp.Or(node["inter.broker.listener.name"], node["security.inter.broker.protocol"], only)))
}

func putIfUnset(values map[string]string, key, raw string) {
	if _, given := values[key]; !given && raw != "" {
		values[key] = raw
	}
}

func isSecurity(name string) bool {
	return strings.HasPrefix(name, "ssl.") || strings.HasPrefix(name, "sasl.")
}
