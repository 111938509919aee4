// Package replication runs a broker's replicas: it leads some partitions, copies
// others from their leaders, and parks the produces and fetches that wait on them.
// The decisions themselves are in internal/rules.
//
// Lock order: a Partition's mutex, a chore's, the Manager's. Those of logs, polls,
// throttles and fetchers come last. Callbacks run with no lock held.
package replication

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/log"
	"github.com/klamm-broker/klamm/replication/internal/rules"
)

// Options connects a Manager to the rest of its broker.
type Options struct {
	NodeID              int32
	InterBrokerListener string
	Store               *log.Store
	Dial                peer.Dialer
	// Controller sends a request to the active controller.
	Controller func(context.Context, kmsg.Request) (kmsg.Response, error)
	Logger     *slog.Logger
}

// Manager holds the replicas of one broker.
type Manager struct {
	options Options
	view    atomic.Pointer[view]

	leaderThrottle, followerThrottle throttle
	proposals, reports, trims        chore

	closing context.Context
	stop    context.CancelFunc
	tasks   sync.WaitGroup

	mu         sync.RWMutex
	partitions map[metadata.PartitionID]*Partition
	replicated map[*Partition]struct{} // led here, with followers

	// Only Apply touches these.
	fetchers    map[int32]*fetcher // by leader
	checkingLag bool
}

// view holds the arguments of the latest Apply.
type view struct {
	image       *metadata.Image
	settings    *config.Broker
	brokerEpoch int64
}

// New returns a Manager that hosts nothing until the first Apply.
func New(o Options) *Manager {
	m := &Manager{
		options:    o,
		partitions: map[metadata.PartitionID]*Partition{},
		replicated: map[*Partition]struct{}{},
		fetchers:   map[int32]*fetcher{},
	}
	m.closing, m.stop = context.WithCancel(context.Background())
	m.proposals = chore{manager: m, do: m.sendProposals}
	m.reports = chore{manager: m, do: m.sendReports}
	m.trims = chore{manager: m, do: trimLogs}
	return m
}

// Close stops replicating and fails everything that waits. It leaves the store open,
// and must not be called while Apply runs.
func (m *Manager) Close() {
	m.mu.Lock()
	m.stop()
	partitions := m.partitions
	m.partitions, m.replicated = nil, nil
	m.mu.Unlock()
	for _, p := range partitions {
		p.retire()
	}
	m.tasks.Wait()
}

// spawn runs a task that Close waits for, unless Close has begun. The task must end
// once m.closing does.
func (m *Manager) spawn(task func()) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.closing.Err() == nil {
		m.tasks.Go(task)
	}
}

// Partition returns this broker's replica, or NOT_LEADER_OR_FOLLOWER if it has none.
func (m *Manager) Partition(id metadata.PartitionID) (*Partition, error) {
	if p := m.hosted(id); p != nil {
		return p, nil
	}
	return nil, kerr.NotLeaderForPartition
}

func (m *Manager) hosted(id metadata.PartitionID) *Partition {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.partitions[id]
}

// LogsFailed takes the replicas of these logs offline, and tells the controller.
func (m *Manager) LogsFailed(ids []log.ID) {
	for _, id := range ids {
		if p := m.hosted(metadata.PartitionID{TopicID: id.TopicID, Index: id.Partition}); p != nil {
			p.fail()
		}
	}
}

func (m *Manager) replicatedPartitions() []*Partition {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Collect(maps.Keys(m.replicated))
}

// checkLag is the one timer for all led partitions. A broker that never leads a
// replicated partition never starts it.
func (m *Manager) checkLag() {
	ticker := time.NewTicker(rules.CheckInterval(m.view.Load().settings.ReplicaLagTimeMax))
	defer ticker.Stop()
	for {
		select {
		case <-m.closing.Done():
			return
		case <-ticker.C:
			for _, p := range m.replicatedPartitions() {
				p.checkLag()
			}
		}
	}
}
