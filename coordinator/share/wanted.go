package share

import "github.com/klamm-broker/klamm/internal/metadata"

// Wanted returns the partitions in a member's session, or none while a request is using it.
func (s *Service) Wanted(client Client, group, member *string) (ids []metadata.PartitionID) {
	key, err := newSessionKey(client, group, member)
	s.mu.Lock()
	sess := s.sessions[key]
	s.mu.Unlock()
	if err != nil || sess == nil || !sess.turn.TryLock() {
		return nil
	}
	defer sess.turn.Unlock()
	for _, from := range sess.wanted {
		ids = append(ids, from.id)
	}
	return ids
}
