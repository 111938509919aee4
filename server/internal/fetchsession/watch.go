package fetchsession

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/replication"
	"github.com/klamm-broker/klamm/wire"
)

// A follower's session holds every partition that two brokers share, and fetches after
// each append. So it keeps a watchlist, which a round borrows until Finish.

// lend gives r the session's watchlist, if that can stand in for reading everything.
func (c *Cache) lend(r *Round, req *kmsg.FetchRequest) bool {
	s := r.session
	if r.watches = s.owner.Follower && s.usesTopicIDs; s.watchlist == nil {
		return false
	}
	for _, t := range req.Topics {
		for i := range t.Partitions {
			moved := target(&t.Partitions[i])
			moved.ID.TopicID = t.TopicID
			r.moved = append(r.moved, moved)
		}
	}
	if len(req.ForgottenTopics) > 0 || !s.watchlist.Serves(r.moved) {
		c.unwatch(s)
		return false
	}
	r.watchlist, r.resumes, s.watchlist = s.watchlist, true, nil
	return true
}

func (c *Cache) unwatch(s *session) {
	if s.watchlist != nil {
		c.retired, s.watchlist = append(c.retired, s.watchlist), nil
	}
}

// unlock frees the mutex before it closes watchlists. Closing takes each partition's
// mutex, and one slow disk write must not hold up every session.
func (c *Cache) unlock() {
	retired := c.retired
	c.retired = nil
	c.mu.Unlock()
	for _, w := range retired {
		w.Close()
	}
}

// unwatchFormer frees what the earlier sessions of a restarted follower watch.
func (c *Cache) unwatchFormer(replica int32) {
	for _, s := range c.sessions {
		if s.owner.Follower && s.replica == replica {
			c.unwatch(s)
		}
	}
}

// Resumes reports that Partitions is empty, and that Resume is to be called in place of Read.
func (r *Round) Resumes() bool { return r.resumes }

// Resume reads the partitions that may have news, and sets Partitions to those.
func (r *Round) Resume(ctx context.Context, o replication.FetchOptions) ([]replication.FetchTarget, []wire.FetchPartition) {
	targets, answers := r.watchlist.Fetch(ctx, o, r.moved)
	r.Partitions = make([]Partition, len(targets))
	for i, t := range targets {
		r.Partitions[i] = Partition{Topic: Topic{ID: t.ID.TopicID}, Target: t}
	}
	return targets, answers
}

// Read fetches the targets, which are those of Partitions that may be read.
func (r *Round) Read(ctx context.Context, from *replication.Manager, o replication.FetchOptions, targets []replication.FetchTarget) (answers []wire.FetchPartition) {
	if !r.watches || len(targets) < len(r.Partitions) {
		return from.Fetch(ctx, o, targets)
	}
	answers, r.watchlist = from.FetchAndWatch(ctx, o, targets)
	return answers
}

// handBack needs the cache's mutex. A watchlist that has missed a request is of no use.
func (r *Round) handBack() {
	switch s := r.session; {
	case r.watchlist == nil:
	case r.cache.sessions[s.id] == s && s.epoch == r.epoch:
		s.watchlist = r.watchlist
	default:
		r.cache.retired = append(r.cache.retired, r.watchlist)
	}
}
