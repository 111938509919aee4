package classic

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/shard"
)

// Snapshot is a group of consumers on its way to or from being a consumer group.
type Snapshot struct {
	Generation int32
	Members    []MemberSnapshot
}

// MemberSnapshot is a member of such a group.
type MemberSnapshot struct {
	ID               string
	InstanceID       *string
	Client           Client
	Protocols        []kmsg.JoinGroupRequestProtocol
	SessionTimeout   time.Duration
	RebalanceTimeout time.Duration
	Assignment       []byte
	// Target is what a consumer group meant the member to have. Others may still hold those partitions.
	Target []byte
}

// Snapshot returns the group, unless it has members that are not consumers.
func (g *Group) Snapshot() (snapshot Snapshot, ok bool) {
	snapshot.Generation = g.generation
	for _, m := range g.ordered() {
		snapshot.Members = append(snapshot.Members, MemberSnapshot{m.id, m.instanceID, m.client, m.protocols, m.sessionTimeout, m.rebalanceTimeout, m.assignment, m.target})
	}
	return snapshot, len(g.members) == 0 || g.protocolType == consumerType
}

// TurnBack tells the members that wait for an answer to join again.
func (g *Group) TurnBack(s *shard.Step) {
	for _, m := range g.members {
		g.answerJoin(s, m, FailedJoin(m.id, kerr.RebalanceInProgress))
		m.answerSync(s, FailedSync(kerr.RebalanceInProgress))
	}
}

// Dissolve is Delete for a group whose members have been turned back, and live on in another.
func (g *Group) Dissolve(s *shard.Step) error {
	if err := g.Delete(s); err != nil || g.members == nil {
		return err
	}
	for _, m := range g.members {
		s.Stop(m.session)
	}
	s.Stop(g.deadline)
	return nil
}

// Restore stores and starts a group whose members have a protocol in common.
// Unless its assignment is complete, it is stored without a leader, which makes
// it rebalance now and after a reload.
func Restore(s *shard.Step, id string, broker Broker, snapshot Snapshot, complete bool) (*Group, error) {
	g := New(id, broker, s.Now())
	g.prepareForMembers()
	g.state, g.generation, g.protocolType = stable, snapshot.Generation, consumerType
	for _, m := range snapshot.Members {
		g.add(&member{id: m.ID, instanceID: m.InstanceID, client: m.Client, assignment: m.Assignment, target: m.Target}, terms{m.Protocols, m.SessionTimeout, m.RebalanceTimeout})
	}
	g.leader = g.members[snapshot.Members[0].ID]
	if !slices.ContainsFunc(g.leader.protocols, g.offeredByAll) {
		return nil, kerr.InconsistentGroupProtocol
	}
	g.protocol = g.vote()
	if !complete {
		g.leader = nil
	}
	if err := g.Store(s); err != nil {
		return nil, err
	}
	g.Resume(s)
	return g, nil
}
