package share

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
)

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
	for _, from := range sess.wanted {
		if !slices.Contains(forgotten, from.id) {
			ids = append(ids, from.id)
		}
	}
	return ids
}
