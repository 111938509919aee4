package replication

import "github.com/klamm-broker/klamm/internal/metadata"

// Watch tells of new committed records, and of ended leaderships, in some partitions.
type Watch struct{ poll *poll }

// Watch sends on wake, which has room for one, at the first event after it or after
// Rearm. Partitions that this broker does not host are passed over.
func (m *Manager) Watch(ids []metadata.PartitionID, wake chan struct{}) Watch {
	poll := newPoll(len(ids), committed)
	poll.wake = wake
	for i, id := range ids {
		if p := m.hosted(id); p != nil {
			p.mu.Lock()
			p.watch(&poll.watches[i])
			p.unlock()
		}
	}
	return Watch{poll}
}

// Rearm is called before each new look at the partitions.
func (w Watch) Rearm() { w.poll.takeSignalled() }

// Close ends the watch.
func (w Watch) Close() { w.poll.close() }
