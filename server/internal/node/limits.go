package node

import (
	"slices"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/transport"
)

func (n *Node) transportOptions() transport.Options {
	o := transport.Options{
		Settings: n.control.Settings, Logger: n.logger, Refused: n.trouble.Refused,
		Quotas: func() *metadata.QuotaSet { return n.control.Image().Quotas() },
	}
	// As in Kafka, the listener between brokers is set apart only if clients have another.
	forClients := func(l config.Listener) bool { return !l.Controller && l.Name != n.Config.InterBrokerListener }
	for _, l := range n.Config.Listeners {
		if l.Controller || !forClients(l) && slices.ContainsFunc(n.Config.Listeners, forClients) {
			o.NodeListeners = append(o.NodeListeners, l.Name)
		}
	}
	return o
}
