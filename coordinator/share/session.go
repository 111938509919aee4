package share

import (
	"context"
	"crypto/rand"
	"math"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/coordinator/share/internal/store"
	"github.com/klamm-broker/klamm/coordinator/share/internal/window"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/wire"
)

const (
	openingEpoch = 0
	closingEpoch = -1

	maxMemberIDLength = 36
)

// Client is who sends a request. A session is of no use to another principal.
type Client struct {
	Principal string
	// CheckRead is asked for each partition each time it is used. nil allows all topics.
	CheckRead func(topicID [16]byte) error
}

func (c Client) check(id metadata.PartitionID) error {
	if c.CheckRead == nil {
		return nil
	}
	return c.CheckRead(id.TopicID)
}

type sessionKey struct{ group, member, principal string }

// session is one member's dealings with this broker. A closed one rests until its connection
// ends: as in Kafka, its member keeps the records of partitions that it had left out of it.
type session struct {
	key sessionKey
	// holder is the name on its locks. A closing session must not release those of the
	// same member's next one.
	holder string

	// Guarded by Service.mu.
	epoch      int32           // that the next request must have; closingEpoch while it rests
	connection context.Context // of the request that last opened it
	unbind     func() bool     // keeps the end of that connection from closing it
	interrupt  context.CancelFunc

	turn   sync.Mutex // held for a whole request; guards the rest
	ended  bool
	wanted []source                        // to fetch from
	rounds int                             // fetches so far; each starts at another partition
	queues map[metadata.PartitionID]*queue // in which it may hold records
}

func newSessionKey(client Client, group, member *string) (sessionKey, error) {
	switch {
	case group == nil || len(*group) > store.MaxGroupLength:
		return sessionKey{}, wire.Errorf(kerr.InvalidRequest, "the group id is null, or has over %d bytes", store.MaxGroupLength)
	case member == nil || *member == "" || len(*member) > maxMemberIDLength:
		return sessionKey{}, wire.Errorf(kerr.InvalidRequest, "a member id has 1 to %d characters", maxMemberIDLength)
	}
	return sessionKey{*group, *member, client.Principal}, nil
}

// begin takes a session's turn for a request that came on a connection. The context
// that it returns also ends when a later request wants the turn.
func (s *Service) begin(connection context.Context, key sessionKey, epoch int32) (*session, context.Context, error) {
	s.mu.Lock()
	sess, err := s.advance(connection, key, epoch)
	if err != nil {
		s.mu.Unlock()
		return nil, nil, err
	}
	sess.interrupt()
	ctx, cancel := context.WithCancel(connection)
	sess.interrupt = cancel
	s.mu.Unlock()

	sess.turn.Lock()
	if sess.ended {
		sess.turn.Unlock()
		return nil, nil, kerr.ShareSessionNotFound
	}
	if epoch == openingEpoch {
		s.wantNothing(sess)
	}
	return sess, ctx, nil
}

// advance needs mu.
func (s *Service) advance(connection context.Context, key sessionKey, epoch int32) (*session, error) {
	sess := s.sessions[key]
	switch {
	case epoch == openingEpoch:
		return s.open(connection, key)
	case sess == nil || sess.epoch == closingEpoch:
		return nil, kerr.ShareSessionNotFound
	case epoch == closingEpoch:
		sess.epoch = closingEpoch
		s.resting++
	case epoch != sess.epoch:
		return nil, wire.Errorf(kerr.InvalidShareSessionEpoch, "the session expects epoch %d, not %d", sess.epoch, epoch)
	default:
		sess.epoch = epoch%math.MaxInt32 + 1
	}
	return sess, nil
}

// open starts a member's session afresh. The member keeps the records that it holds.
func (s *Service) open(connection context.Context, key sessionKey) (*session, error) {
	sess := s.sessions[key]
	if limit := s.view.Load().settings.MaxShareSessions; (sess == nil || sess.epoch == closingEpoch) && len(s.sessions)-s.resting >= limit {
		return nil, wire.Errorf(kerr.ShareSessionLimitReached, "this broker has the %d sessions that group.share.max.share.sessions allows", limit)
	}
	if sess == nil {
		sess = &session{key: key, holder: rand.Text(), interrupt: func() {}, queues: map[metadata.PartitionID]*queue{}}
		s.sessions[key] = sess
		s.groups[key.group]++
	} else {
		s.unbind(sess)
	}
	sess.epoch, sess.connection = openingEpoch+1, connection
	sess.unbind = context.AfterFunc(connection, func() { s.spawn(func() { s.hangUp(sess, connection) }) })
	return sess, nil
}

// unbind parts a session from its connection. It needs mu.
func (s *Service) unbind(sess *session) {
	if sess.unbind(); sess.epoch == closingEpoch {
		s.resting--
	}
}

func (s *Service) hangUp(sess *session, connection context.Context) {
	s.mu.Lock()
	current := sess.connection == connection && s.remove(sess)
	s.mu.Unlock()
	if current {
		sess.turn.Lock()
		defer sess.turn.Unlock()
		s.dissolve(s.life, sess)
	}
}

// end gives up the turn, and closes the session if its request asked for that.
func (s *Service) end(ctx context.Context, sess *session, epoch int32) {
	defer sess.turn.Unlock()
	if epoch != closingEpoch {
		return
	}
	s.mu.Lock()
	reopened := sess.epoch != closingEpoch
	crowded := !reopened && s.resting > s.view.Load().settings.MaxShareSessions && s.remove(sess)
	s.mu.Unlock()
	switch {
	case crowded:
		s.dissolve(ctx, sess)
	case !reopened:
		wanted := make(map[metadata.PartitionID]*queue)
		for _, from := range sess.wanted {
			if q := sess.queues[from.id]; q != nil {
				wanted[from.id] = q
			}
		}
		s.release(ctx, sess, wanted)
	}
}

// remove reports false if the session is gone already. It needs mu.
func (s *Service) remove(sess *session) bool {
	if s.sessions[sess.key] != sess {
		return false
	}
	delete(s.sessions, sess.key)
	s.unbind(sess)
	sess.interrupt()
	return true
}

// release has a session fetch nothing more, and give up its records in these queues. It needs the turn.
func (s *Service) release(ctx context.Context, sess *session, queues map[metadata.PartitionID]*queue) {
	s.wantNothing(sess)
	d := s.view.Load().delivery(sess.key.group)
	var changes saving
	for _, q := range queues {
		item, _ := q.edit(d, func(w *window.Window) (bool, error) {
			w.Release(sess.holder)
			return false, nil
		})
		changes.add(q, item)
	}
	changes.save(ctx)
}

// dissolve gives up all records of a removed session, and its group's queues if it was the last. It needs the turn.
func (s *Service) dissolve(ctx context.Context, sess *session) {
	sess.ended = true
	s.release(ctx, sess, sess.queues)

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.groups[sess.key.group]--; s.groups[sess.key.group] > 0 {
		return
	}
	delete(s.groups, sess.key.group)
	for k, q := range s.queues {
		if k.Group == sess.key.group {
			s.drop(q, kerr.NotLeaderForPartition)
		}
	}
}
