package classic

import (
	"bytes"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/internal/shard"
)

// Store writes the group's record. It fails only if that is too large.
func (g *Group) Store(s *shard.Step) error {
	value := kmsg.GroupMetadataValue{ProtocolType: g.protocolType, Generation: g.generation, CurrentStateTimestamp: -1}
	if !g.since.IsZero() {
		value.CurrentStateTimestamp = g.since.UnixMilli()
	}
	if len(g.members) > 0 {
		value.Protocol = &g.protocol
	}
	if g.leader != nil {
		value.Leader = &g.leader.id
	}
	for _, m := range g.ordered() {
		value.Members = append(value.Members, kmsg.GroupMetadataValueMember{
			MemberID:               m.id,
			InstanceID:             m.instanceID,
			ClientID:               m.client.ID,
			ClientHost:             m.client.Host,
			RebalanceTimeoutMillis: int32(m.rebalanceTimeout.Milliseconds()),
			SessionTimeoutMillis:   int32(m.sessionTimeout.Milliseconds()),
			Subscription:           m.metadata(g.protocol),
			Assignment:             m.assignment,
		})
	}
	return s.Write(shard.Record{Key: record.GroupKey(g.id), Value: record.GroupValue(value)})
}

// Load returns the group that a record's value holds: stable, or empty. Its
// members offer only the protocol in use, as no other is stored.
func Load(id string, broker Broker, data []byte) (*Group, error) {
	value, err := record.ReadGroupValue(bytes.Clone(data))
	if err != nil {
		return nil, err
	}
	g := New(id, broker, time.Time{})
	g.generation, g.protocolType = value.Generation, value.ProtocolType
	if value.CurrentStateTimestamp != -1 {
		g.since = time.UnixMilli(value.CurrentStateTimestamp)
	}
	if len(value.Members) == 0 {
		return g, nil
	}
	if value.Protocol == nil {
		return nil, fmt.Errorf("group %q has members, but no protocol", id)
	}
	g.prepareForMembers()
	g.state, g.protocol = stable, *value.Protocol
	for _, m := range value.Members {
		g.add(&member{id: m.MemberID, instanceID: m.InstanceID, client: Client{m.ClientID, m.ClientHost}, assignment: m.Assignment}, terms{
			protocols:        []kmsg.JoinGroupRequestProtocol{{Name: g.protocol, Metadata: m.Subscription}},
			sessionTimeout:   millis(m.SessionTimeoutMillis),
			rebalanceTimeout: millis(m.RebalanceTimeoutMillis),
		})
	}
	if value.Leader == nil {
		return g, nil
	}
	if g.leader = g.members[*value.Leader]; g.leader == nil {
		return nil, fmt.Errorf("the leader of group %q is not one of its members", id)
	}
	return g, nil
}

// Resume gives the members of a loaded group a full session to show themselves.
func (g *Group) Resume(s *shard.Step) {
	g.topics = g.readSubscriptions()
	for _, m := range g.members {
		m.extendSession(s)
	}
	if len(g.members) > g.settings().GroupMaxSize || len(g.members) > 0 && g.leader == nil {
		g.Rebalance(s)
	}
}

// CheckDelete says why the group cannot be deleted, or returns nil.
func (g *Group) CheckDelete() error {
	if g.state != empty {
		return kerr.NonEmptyGroup
	}
	return nil
}

// Idle reports whether the group has no members, and expects none.
func (g *Group) Idle() bool { return g.state == empty && len(g.pending) == 0 }

// Delete writes the tombstone of an empty group, and stops its timers.
func (g *Group) Delete(s *shard.Step) error {
	if err := s.Write(shard.Record{Key: record.GroupKey(g.id)}); err != nil {
		return err
	}
	for id := range g.pending {
		g.dropPending(s, id)
	}
	return nil
}
