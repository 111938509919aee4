package consumer

import (
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/assign"
	"github.com/klamm-broker/klamm/coordinator/internal/classic"
	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/coordinator/internal/roster"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/wire"
)

// A change of kind may span batches, so one record decides it: while a classic
// group's record stands, the group is classic. An upgrade ends with that record's
// tombstone, and a downgrade begins by writing it.

// Upgrade makes a new group take the place of a classic one, with its members and their partitions.
func (g *Group) Upgrade(s *shard.Step, old *classic.Group) error {
	generation, members, err := g.convert(s, old)
	if err != nil {
		return err
	}
	err = g.Adopt(s, generation, members)
	if err == nil {
		err = old.Dissolve(s)
	}
	if err != nil {
		_ = g.Delete(s) // What stays is removed by the next load.
	}
	return err
}

// CheckUpgrade says why Upgrade would refuse, and leaves the group classic.
func (g *Group) CheckUpgrade(s *shard.Step, old *classic.Group) error {
	_, _, err := g.convert(s, old)
	return err
}

func (g *Group) convert(s *shard.Step, old *classic.Group) (generation int32, _ []*roster.Member, _ error) {
	snapshot, consumers := old.Snapshot()
	refuse := func(reason string) error {
		return wire.Errorf(kerr.GroupIDNotFound, "%q is a classic group, and cannot become a consumer group: %s", g.ID, reason)
	}
	switch settings := g.Settings(); {
	case len(snapshot.Members) == 0:
		snapshot.Generation = 0
	case !settings.UpgradeGroups:
		return 0, nil, refuse("group.consumer.migration.policy forbids it")
	case !consumers:
		return 0, nil, refuse("its members are not consumers")
	case len(snapshot.Members) > settings.ConsumerGroupMaxSize:
		return 0, nil, refuse("it is larger than group.consumer.max.size")
	}
	old.TurnBack(s) // As in Kafka, even if a member then proves unfit.
	members := make([]*roster.Member, len(snapshot.Members))
	for i, m := range snapshot.Members {
		var fault string
		if members[i], fault = adopt(g.Image(), m, snapshot.Generation); fault != "" {
			return 0, nil, refuse(fault)
		}
	}
	grantTargets(g.Image(), snapshot, members)
	return snapshot.Generation, members, nil
}

// grantTargets is for a group that has not rebalanced since its downgrade. Kafka counts all
// that a member was then meant to have as its own; here that is what no other member holds.
func grantTargets(im *metadata.Image, snapshot classic.Snapshot, members []*roster.Member) {
	held := make(record.Holding)
	for _, m := range members {
		maps.Copy(held, m.Assigned)
		maps.Copy(held, m.Revoked)
	}
	for i, m := range members {
		var target kmsg.ConsumerMemberAssignment
		if target.ReadFrom(snapshot.Members[i].Target) != nil {
			continue // It has none.
		}
		for _, t := range target.Topics {
			for _, p := range resolve(nil, im, t.Topic, t.Partitions) {
				if !has(held, p) {
					m.Assigned[p] = snapshot.Generation
				}
			}
		}
		m.Target = m.Assigned.Set()
	}
}

// adopt converts a member. A cooperative one may still own partitions that its
// assignment lacks; they count as being revoked until it joins again.
func adopt(im *metadata.Image, from classic.MemberSnapshot, generation int32) (m *roster.Member, fault string) {
	profile, owned, ok := readJoiner(im, from)
	var assignment kmsg.ConsumerMemberAssignment
	if !ok || len(from.Assignment) > 0 && assignment.ReadFrom(from.Assignment) != nil {
		return nil, "a member's subscription or assignment cannot be read"
	}
	if len(assignment.UserData) > 0 {
		return nil, "its assignor sends data of its own"
	}
	m = &roster.Member{ID: from.ID, Profile: profile, Current: record.Current{
		Epoch: generation, PreviousEpoch: generation, Assigned: make(record.Holding), Revoked: make(record.Holding),
	}}
	for _, t := range assignment.Topics {
		for _, p := range resolve(nil, im, t.Topic, t.Partitions) {
			m.Assigned[p] = generation
		}
	}
	for _, p := range owned {
		if !has(m.Assigned, p) {
			m.Revoked[p], m.Progress = generation, record.Revoking
		}
	}
	m.Target = m.Assigned.Set()
	return m, ""
}

// readJoiner reads the subscription in a classic member's first protocol.
func readJoiner(im *metadata.Image, m classic.MemberSnapshot) (p record.Profile, owned claim, ok bool) {
	var subscription kmsg.ConsumerMemberMetadata
	if subscription.ReadFrom(m.Protocols[0].Metadata) != nil || subscription.Version < 0 {
		return p, nil, false
	}
	owned = claim{}
	for _, t := range subscription.OwnedPartitions {
		owned = resolve(owned, im, t.Topic, t.Partitions)
	}
	return record.Profile{
		ClientID: m.Client.ID, ClientHost: m.Client.Host, Rack: record.OrEmpty(subscription.Rack), Topics: roster.TopicSet(subscription.Topics),
		InstanceID: m.InstanceID, RebalanceTimeoutMillis: int32(m.RebalanceTimeout.Milliseconds()),
		Classic: &record.ClassicTerms{SessionTimeoutMillis: int32(m.SessionTimeout.Milliseconds()), Protocols: m.Protocols},
	}, owned, true
}

// resolve appends those of the partitions that exist.
func resolve(list claim, im *metadata.Image, topic string, indexes []int32) claim {
	t := im.Topic(topic)
	for _, index := range indexes {
		if t != nil && t.Partition(index) != nil {
			list = append(list, metadata.PartitionID{TopicID: t.ID, Index: index})
		}
	}
	return list
}

// classicAssignment encodes partitions in the version of a member's subscription.
func (g *Group) classicAssignment(m *roster.Member, partitions assign.Set) []byte {
	const newestVersion = 3
	subscription := kbin.Reader{Src: m.Classic.Protocols[0].Metadata}
	assignment := kmsg.ConsumerMemberAssignment{Version: min(subscription.Int16(), newestVersion)}
	for name, t := range g.Named(partitions) {
		assignment.Topics = append(assignment.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: name, Partitions: t.Indexes})
	}
	return assignment.AppendTo(nil)
}

// tryDowngrade turns a group that has only classic members into a classic group.
// If that fails, they go on being served here. epoch is the group's from before the change that led to this.
func (g *Group) tryDowngrade(s *shard.Step, epoch int32) {
	if !g.canDowngrade() {
		return
	}
	snapshot := classic.Snapshot{Generation: max(epoch, g.TargetEpoch())}
	for _, m := range g.Members() {
		snapshot.Members = append(snapshot.Members, classic.MemberSnapshot{
			ID: m.ID, InstanceID: m.InstanceID, Client: classic.Client{ID: m.ClientID, Host: m.ClientHost},
			Protocols: m.Classic.Protocols, Assignment: g.classicAssignment(m, m.Assigned.Set()), Target: g.classicAssignment(m, m.Target),
			SessionTimeout:   time.Duration(m.Classic.SessionTimeoutMillis) * time.Millisecond,
			RebalanceTimeout: time.Duration(m.RebalanceTimeoutMillis) * time.Millisecond,
		})
	}
	if successor, err := classic.Restore(s, g.ID, classic.Broker{Settings: g.Settings, Rebalanced: g.Rebalanced}, snapshot, g.settled()); err == nil {
		_ = g.Delete(s) // What stays is removed by the next load.
		g.downgraded(successor)
	}
}

func (g *Group) canDowngrade() bool {
	settings := g.Settings()
	return g.Len() > 0 && g.ClassicLen() == g.Len() && settings.DowngradeGroups && g.Len() <= settings.GroupMaxSize
}
