// Package fetchsession remembers which partitions each client fetches, so that
// requests and answers need name only what changed (KIP-227).
package fetchsession

import (
	"cmp"
	"container/list"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/replication"
)

const (
	// A session in use is safe from consumers' new sessions for this long.
	evictAfter = 2 * time.Minute
	// Bounds the cache's memory, whatever the number of sessions.
	maxCachedPartitions = 500_000
	memoryPerPartition  = 4 << 10 // of the process's limit, of which an entry takes an eighth
	maxTopicName        = 249
	// Each round copies its session's positions, however short its request, and may outlive
	// the session. Together, those of consumers or of followers may hold the cache this often.
	maxCopies = 2

	epochOpen  = 0
	epochClose = -1

	firstVersionWithTopicIDs = 13
)

// Cache holds one broker's sessions. The zero value is ready to use.
type Cache struct {
	mu         sync.Mutex
	sessions   map[int32]*session
	byUse      list.List // least recently used first
	partitions int
	most       int // partitions; 0 is maxCachedPartitions

	consumerCopies, followerCopies int                      // positions that unfinished rounds hold
	retired                        []*replication.Watchlist // to close once the mutex is free
}

func (c *Cache) copiesOf(owner Owner) *int {
	if owner.Follower {
		return &c.followerCopies
	}
	return &c.consumerCopies
}

// FitInto keeps the cache small in a process of that many bytes. It must come before Begin.
func (c *Cache) FitInto(memory int64) {
	c.most = int(min(memory/memoryPerPartition, maxCachedPartitions))
}

func (c *Cache) capacity() int { return cmp.Or(c.most, maxCachedPartitions) }

// Owner is who opened a session. To anyone else it does not exist.
type Owner struct {
	Principal string
	Follower  bool
}

// Begin applies req to its session, opening one if the client asks and one of
// the cache's slots can be had. Without a slot the client goes on sending full
// requests, which costs bytes and nothing else.
func (c *Cache) Begin(req *kmsg.FetchRequest, owner Owner, slots int) (Round, error) {
	if req.SessionEpoch != epochOpen && req.SessionEpoch != epochClose {
		return c.resume(req, owner)
	}
	s := &session{
		epoch:        1,
		usesTopicIDs: req.Version >= firstVersionWithTopicIDs,
		owner:        owner,
		replica:      max(req.ReplicaID, req.ReplicaState.ID),
		entries:      make(map[key]*entry),
	}
	s.update(req)
	round := Round{Partitions: s.positions()}
	if req.SessionID == 0 && req.SessionEpoch == epochClose {
		return round, nil
	}

	c.mu.Lock()
	defer c.unlock()
	if old := c.sessions[req.SessionID]; old != nil && old.owner.Principal == owner.Principal {
		c.remove(old)
	}
	if owner.Follower {
		c.unwatchFormer(s.replica)
	}
	if req.SessionEpoch == epochOpen && c.makeRoom(s, slots) {
		c.add(s)
		round.SessionID, round.cache, round.session = s.id, c, s
	}
	return round, nil
}

func (c *Cache) resume(req *kmsg.FetchRequest, owner Owner) (Round, error) {
	c.mu.Lock()
	defer c.unlock()
	s := c.sessions[req.SessionID]
	switch {
	case s == nil || s.owner != owner:
		return Round{}, kerr.FetchSessionIDNotFound
	case s.epoch != req.SessionEpoch:
		return Round{}, kerr.InvalidFetchSessionEpoch
	case s.usesTopicIDs != (req.Version >= firstVersionWithTopicIDs):
		return Round{}, kerr.FetchSessionTopicIDError
	}
	c.partitions -= s.size()
	s.update(req)
	s.forget(req.ForgottenTopics)
	c.partitions += s.size()
	copies := c.copiesOf(owner)
	if c.partitions > c.capacity() || *copies+s.size() > maxCopies*c.capacity() {
		c.remove(s)
		return Round{}, kerr.FetchSessionIDNotFound
	}
	if len(s.order) == 0 {
		c.remove(s)
		s.update(req) // What the request both names and forgets is read once more.
		return Round{Partitions: s.positions()}, nil
	}
	*copies += s.size()
	s.epoch = s.epoch%math.MaxInt32 + 1
	s.lastUsed = time.Now()
	c.byUse.MoveToBack(s.place)
	round := Round{SessionID: s.id, cache: c, session: s, incremental: true, copies: s.size(), epoch: s.epoch}
	if !c.lend(&round, req) {
		round.Partitions = s.positions()
	}
	return round, nil
}

// makeRoom evicts sessions until s fits: stale ones and, for a follower, any
// consumer's.
func (c *Cache) makeRoom(s *session, slots int) bool {
	fits := func() bool { return len(c.sessions) < slots && c.partitions+s.size() <= c.capacity() }
	for next := c.byUse.Front(); next != nil && !fits(); {
		victim := next.Value.(*session)
		next = next.Next()
		switch {
		case time.Since(victim.lastUsed) > evictAfter, s.owner.Follower && !victim.owner.Follower:
			c.remove(victim)
		case !s.owner.Follower:
			return false
		}
	}
	return fits()
}

func (c *Cache) add(s *session) {
	if c.sessions == nil {
		c.sessions = make(map[int32]*session)
	}
	for s.id == 0 || c.sessions[s.id] != nil {
		s.id = rand.Int32()
	}
	c.sessions[s.id] = s
	s.lastUsed = time.Now()
	s.place = c.byUse.PushBack(s)
	c.partitions += s.size()
}

func (c *Cache) remove(s *session) {
	c.unwatch(s)
	delete(c.sessions, s.id)
	c.byUse.Remove(s.place)
	c.partitions -= s.size()
	s.order, s.entries, s.surcharge = nil, make(map[key]*entry), 0 // or a waiting round would keep them
}

// Kept returns the topic of each partition that an incremental fetch reads without naming it.
func (c *Cache) Kept(req *kmsg.FetchRequest) (topics []Topic) {
	if req.SessionEpoch == epochOpen || req.SessionEpoch == epochClose {
		return nil
	}
	forgotten := map[key]bool{}
	for _, t := range req.ForgottenTopics {
		for _, index := range t.Partitions {
			forgotten[key{Topic{t.Topic, t.TopicID}, index}] = true
		}
	}
	c.mu.Lock()
	defer c.unlock()
	if s := c.sessions[req.SessionID]; s != nil {
		for _, e := range s.order {
			if !forgotten[e.key()] {
				topics = append(topics, e.Topic)
			}
		}
	}
	return topics
}
