package fetchsession

import (
	"cmp"

	"github.com/klamm-broker/klamm/replication"
	"github.com/klamm-broker/klamm/wire"
)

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
