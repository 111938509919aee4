package classic

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/offsets"
	"github.com/klamm-broker/klamm/internal/shard"
)

// consumerType is the one protocol type whose metadata the coordinator reads,
// to learn which offsets are in use.
const consumerType = "consumer"

// AdmitCommit says why a client may not commit offsets, or returns nil. A
// member's commit counts as a heartbeat.
func (g *Group) AdmitCommit(s *shard.Step, req *kmsg.OffsetCommitRequest, _ []offsets.Entry) error {
	if req.Generation < 0 && g.state == empty {
		return nil
	}
	m, err := g.findCurrent(req.MemberID, req.InstanceID, req.Generation)
	if err != nil {
		return err
	}
	if g.state == completing {
		return kerr.RebalanceInProgress
	}
	m.extendSession(s)
	return nil
}

// AdmitTransactionalCommit is AdmitCommit for a producer, which need not name a
// member and may commit during a rebalance.
func (g *Group) AdmitTransactionalCommit(req *kmsg.TxnOffsetCommitRequest, _ []offsets.Entry) error {
	if req.Generation < 0 && (g.state == empty || req.MemberID == "" && req.InstanceID == nil) {
		return nil
	}
	_, err := g.findCurrent(req.MemberID, req.InstanceID, req.Generation)
	return err
}

// CheckOffsetDelete says why none of the group's offsets can be deleted, or returns nil.
func (g *Group) CheckOffsetDelete() error {
	if g.state != empty && g.protocolType != consumerType {
		return kerr.NonEmptyGroup
	}
	return nil
}

// Subscribes reports whether the members may be consuming a topic.
func (g *Group) Subscribes(topic string) bool {
	if g.state == empty || g.protocolType != consumerType {
		return false
	}
	_, ok := g.topics[topic]
	return ok || g.topics == nil
}

// Expiry counts an empty group's retention from when its last member left, and
// otherwise from each commit. A group with members loses only offsets of topics
// that it is known not to consume.
func (g *Group) Expiry() offsets.Expiry {
	unused := func(topic string) bool { return !g.Subscribes(topic) }
	switch {
	case g.protocolType == "", g.state == stable && g.protocolType == consumerType:
		return offsets.Expiry{Unused: unused}
	case g.state == empty:
		return offsets.Expiry{Unused: unused, Since: g.since}
	}
	return offsets.Expiry{}
}

// readSubscriptions returns the topics in the members' metadata, or nil if it
// cannot tell. Every version of that metadata starts like the first.
func (g *Group) readSubscriptions() map[string]struct{} {
	if g.protocolType != consumerType || len(g.members) == 0 {
		return nil
	}
	topics := make(map[string]struct{})
	for _, m := range g.members {
		r := kbin.Reader{Src: m.metadata(g.protocol)}
		r.Int16() // the version
		for n := r.ArrayLen(); n > 0 && r.Ok(); n-- {
			topics[r.String()] = struct{}{}
		}
		r.NullableBytes() // user data
		if !r.Ok() {
			return nil
		}
	}
	return topics
}
