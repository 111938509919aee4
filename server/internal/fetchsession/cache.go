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
	"github.com/klamm-broker/klamm/wire"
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

// Round is one Fetch request on its way through a session.
type Round struct {
	// SessionID goes in the answer; 0 says that there is no session.
	SessionID int32
	// Partitions are all the positions to read, in order.
	Partitions []Partition

	cache       *Cache
	session     *session // nil without one
	incremental bool
	copies      int

	epoch     int32 // the session's, until another request comes
	watches   bool
	resumes   bool
	watchlist *replication.Watchlist
	moved     []replication.FetchTarget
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

// Finish takes one answer for each of r.Partitions, and returns those that the
// client needs, grouped by topic. Only answers without records are left out.
func (r *Round) Finish(answers []wire.FetchPartition) []wire.FetchTopic {
	if r.session != nil {
		r.cache.mu.Lock()
		defer r.cache.unlock()
		r.end()
	}
	var topics []wire.FetchTopic
	var served []*entry
	for i := range answers {
		answer, position := &answers[i], &r.Partitions[i]
		if e := r.entry(position); e != nil {
			e.KnownAs = cmp.Or(e.KnownAs, position.KnownAs)
			if !e.tell(answer) && r.incremental {
				continue
			}
			if answer.Records.Length > 0 {
				served = append(served, e)
			}
		}
		last := len(topics) - 1
		if last < 0 || (Topic{topics[last].Name, topics[last].ID}) != position.Topic {
			topics = append(topics, wire.FetchTopic{Name: position.Topic.Name, ID: position.Topic.ID})
			last++
		}
		topics[last].Partitions = append(topics[last].Partitions, *answer)
	}
	if r.incremental && !r.resumes {
		r.session.sendToBack(served)
	}
	return topics
}

// Withhold takes the place of Finish when a throttled client gets none of the answers. It
// returns the session's id, or 0 if this round would have opened it.
func (r *Round) Withhold(answers []wire.FetchPartition) (sessionID int32) {
	for i := range answers {
		answers[i].Records.Release()
	}
	if r.session == nil {
		return 0
	}
	r.cache.mu.Lock()
	defer r.cache.unlock()
	r.end()
	if r.incremental {
		return r.SessionID
	}
	if r.cache.sessions[r.SessionID] == r.session {
		r.cache.remove(r.session)
	}
	return 0
}

// end needs the cache's mutex.
func (r *Round) end() {
	r.handBack()
	*r.cache.copiesOf(r.session.owner) -= r.copies
}

// entry is nil without a session, or if a later request forgot the position.
func (r *Round) entry(position *Partition) *entry {
	if r.session == nil {
		return nil
	}
	return r.session.entries[position.key()]
}
