package classic

import (
	"bytes"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/incident"
	"github.com/klamm-broker/klamm/internal/shard"
)

// Client is where a member's first join came from.
type Client struct{ ID, Host string }

// terms are what a member asks for each time it joins.
type terms struct {
	protocols        []kmsg.JoinGroupRequestProtocol // by preference; names are unique
	sessionTimeout   time.Duration
	rebalanceTimeout time.Duration
}

type member struct {
	id         string
	instanceID *string
	client     Client
	number     uint64    // in order of arrival
	joined     time.Time // zero if it was loaded
	terms
	assignment []byte
	target     []byte // from a downgrade, and described in place of the assignment until the next one

	session  *shard.Timer
	isNew    bool // has not seen a generation yet
	owesSync bool
	join     *JoinReply
	sync     *SyncReply
}

func (m *member) metadata(protocol string) []byte {
	for _, p := range m.protocols {
		if p.Name == protocol {
			return p.Metadata
		}
	}
	return nil
}

func (m *member) offersExactly(protocols []kmsg.JoinGroupRequestProtocol) bool {
	return slices.EqualFunc(m.protocols, protocols, func(a, b kmsg.JoinGroupRequestProtocol) bool {
		return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata)
	})
}

func (m *member) extendSession(s *shard.Step) { s.Start(m.session, m.sessionTimeout) }

func (g *Group) add(m *member, t terms) {
	g.admitted++
	g.sameMembers = false
	m.number = g.admitted
	m.session = shard.NewTimer(func(s *shard.Step) { g.sessionEnded(s, m) })
	g.members[m.id] = m
	if m.instanceID != nil {
		g.static[*m.instanceID] = m
	}
	g.setTerms(m, t)
}

// remove leaves the rebalance to the caller.
func (g *Group) remove(s *shard.Step, m *member) {
	g.answerJoin(s, m, FailedJoin("", kerr.UnknownMemberID))
	m.answerSync(s, FailedSync(kerr.UnknownMemberID))
	s.Stop(m.session)
	g.setOwesSync(m, false)
	g.setTerms(m, terms{})
	g.sameMembers = false
	delete(g.members, m.id)
	if m.instanceID != nil {
		delete(g.static, *m.instanceID)
	}
	if g.leader == m {
		g.leader = nil
	}
}

func (g *Group) rename(m *member, id string) {
	delete(g.members, m.id)
	m.id = id
	g.members[id] = m
}

func (g *Group) setTerms(m *member, t terms) {
	for _, p := range m.protocols {
		if g.offered[p.Name]--; g.offered[p.Name] == 0 {
			delete(g.offered, p.Name)
		}
	}
	m.terms = t
	for _, p := range m.protocols {
		g.offered[p.Name]++
	}
}

func (g *Group) setOwesSync(m *member, owes bool) {
	switch {
	case owes && !m.owesSync:
		g.unsynced++
	case !owes && m.owesSync:
		g.unsynced--
	}
	m.owesSync = owes
}

// sessionEnded spares a member that waits on the group, since it cannot
// heartbeat meanwhile; its session restarts with the answer.
func (g *Group) sessionEnded(s *shard.Step, m *member) {
	if m.isNew || m.join == nil && m.sync == nil {
		g.blame(m, incident.Silent, nil)
		g.remove(s, m)
		g.Rebalance(s)
	}
}

// MaxPending bounds the ids that a group has given out and that nobody has joined with.
const MaxPending = 10_000

// addPending makes room by forgetting some other id, so that abandoned ones keep nobody
// out. A client that does come with that id is told to ask for a new one.
func (g *Group) addPending(s *shard.Step, id string, timeout time.Duration) {
	for other := range g.pending {
		if len(g.pending) < MaxPending {
			break
		}
		g.dropPending(s, other)
	}
	timer := shard.NewTimer(func(s *shard.Step) {
		g.dropPending(s, id)
		g.completeIfAllJoined(s)
	})
	g.pending[id] = timer
	s.Start(timer, timeout)
}

func (g *Group) dropPending(s *shard.Step, id string) bool {
	timer, ok := g.pending[id]
	if ok {
		s.Stop(timer)
		delete(g.pending, id)
	}
	return ok
}

func (m *member) describedAssignment() []byte {
	if m.target != nil {
		return m.target
	}
	return m.assignment
}
