package classic

import (
	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/incident"
)

// Broker is what a group needs of its broker.
type Broker struct {
	Settings   func() *config.Broker
	Rebalanced func(incident.Rebalance)
}

// blame reports a member, before it is removed, as the cause of a rebalance.
func (g *Group) blame(m *member, kind incident.Kind, reason *string) {
	r := incident.Rebalance{
		Kind: kind, Group: g.id, Member: m.id, Reason: record.OrEmpty(reason),
		ClientID: m.client.ID, Host: m.client.Host, Joined: m.joined, Alone: len(g.members) == 1,
	}
	switch kind {
	case incident.Silent:
		r.Timeout = m.sessionTimeout
	case incident.Late:
		r.Timeout = g.rebalanceTimeout()
	}
	g.rebalanced(r)
}

// blameRejoin passes over the first rejoin after a member came or went, which is the second
// half of a cooperative rebalance.
func (g *Group) blameRejoin(m *member, reason *string) {
	if g.state == preparing {
		return
	}
	if g.sameMembers {
		g.blame(m, incident.Rejoined, reason)
	}
	g.sameMembers = true
}
