package share

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/wire"
)

const (
	maxSessionPartitions = 100_000
	// maxWantedPartitions is for all of a broker's sessions, which may name what does not exist.
	maxWantedPartitions = 1_000_000
)

// source is a partition that a session fetches from.
type source struct {
	id      metadata.PartitionID
	fetched bool // since the session last added it
}

// SessionPartitions returns the partitions that a fetch would read because its session has them.
// It returns none while another request is using the session.
func (s *Service) SessionPartitions(client Client, req *kmsg.ShareFetchRequest) (ids []metadata.PartitionID) {
	key, err := newSessionKey(client, req.GroupID, req.MemberID)
	if err != nil || req.ShareSessionEpoch == openingEpoch || req.ShareSessionEpoch == closingEpoch || req.IsRenewAck {
		return nil
	}
	s.mu.Lock()
	sess := s.sessions[key]
	s.mu.Unlock()
	if sess == nil || !sess.turn.TryLock() {
		return nil
	}
	defer sess.turn.Unlock()
	_, forgotten := readPartitions(req, new(Answer))
	for _, from := range amended(sess.wanted, nil, forgotten) {
		ids = append(ids, from.id)
	}
	return ids
}

func (s *Service) wantNothing(sess *session) {
	s.wanted.Add(-int64(len(sess.wanted)))
	sess.wanted = nil
}

// want changes the partitions that the session fetches from. It needs the turn.
func (s *Service) want(sess *session, added, forgotten []metadata.PartitionID) error {
	if len(added)+len(forgotten) == 0 {
		return nil
	}
	wanted := amended(sess.wanted, added, forgotten)
	if len(wanted) > maxSessionPartitions {
		return wire.Errorf(kerr.InvalidRequest, "a share session holds at most %d partitions", maxSessionPartitions)
	}
	if more := int64(len(wanted) - len(sess.wanted)); s.wanted.Add(more) > maxWantedPartitions && more > 0 {
		s.wanted.Add(-more)
		return wire.Errorf(kerr.ShareSessionLimitReached, "a broker's share sessions together hold at most %d partitions", maxWantedPartitions)
	}
	sess.wanted = slices.Clone(wanted) // without the room that repeats took
	return nil
}

// amended returns a copy of wanted with those changes, and with no partition twice.
func amended(wanted []source, added, forgotten []metadata.PartitionID) []source {
	seen := make(map[metadata.PartitionID]bool, len(wanted)+len(added))
	for _, id := range forgotten {
		seen[id] = true
	}
	wanted = slices.Clone(wanted)
	for _, id := range added {
		wanted = append(wanted, source{id: id})
	}
	return slices.DeleteFunc(wanted, func(from source) bool {
		again := seen[from.id]
		seen[from.id] = true
		return again
	})
}
