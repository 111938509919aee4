// Package share delivers records to share groups, Kafka's queues. Membership is in
// package coordinator. Both are parts of the broker; to embed one, use package server.
//
// A partition's leader keeps a queue for each group that reads it. The queue's
// window says who holds which records; locks live only there. What becomes of
// a record is saved with the share coordinator, in internal/store, before its
// acknowledgement is answered. A queue that cannot save is dropped, and the next
// fetch loads a new one.
//
// Lock order: a session's turn, Service.mu, a queue's mu, then those of replication.
// Only the turn is held while a coordinator is asked.
package share

import (
	"context"
	"encoding/base64"
	"log/slog"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/share/internal/store"
	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/replication"
	"github.com/klamm-broker/klamm/wire"
)

// Options connect a Service to the rest of its broker. All are required.
type Options struct {
	NodeID              int32
	InterBrokerListener string
	Replicas            *replication.Manager
	Dial                peer.Dialer
	// CreateStateTopic tries to create __share_group_state, and waits for it a while.
	CreateStateTopic func(context.Context)
	Logger           *slog.Logger
}

// Service is a broker's part in share groups: it leads queues and coordinates states.
type Service struct {
	options Options
	view    atomic.Pointer[view]
	wanted  atomic.Int64 // partitions, by all sessions
	states  store.Client

	life  context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup

	mu       sync.Mutex
	sessions map[sessionKey]*session
	resting  int            // of the sessions
	groups   map[string]int // the sessions of each, until they are dissolved
	queues   map[store.Key]*queue
}

// view holds the arguments of the latest Apply.
type view struct {
	image    *metadata.Image
	settings *config.Broker
}

func (v *view) delivery(group string) *config.Delivery {
	return &v.settings.Group(v.image.GroupConfigs(group)).Delivery
}

// New returns a service. Apply must be called before its first request.
func New(o Options) *Service {
	s := &Service{options: o, sessions: map[sessionKey]*session{}, groups: map[string]int{}, queues: map[store.Key]*queue{}}
	s.life, s.stop = context.WithCancel(context.Background())
	local := store.New(store.Options{
		NodeID: o.NodeID, Logger: o.Logger, Trim: s.trim, Go: s.spawn,
		Open: func(id metadata.PartitionID, leaderEpoch int32) (shard.Log, error) {
			return o.Replicas.Leadership(id, leaderEpoch)
		},
	})
	s.states = store.Client{Local: local, Listener: o.InterBrokerListener, Dial: o.Dial, CreateTopic: o.CreateStateTopic}
	return s
}

// Apply follows the image's leaders. Call it from one goroutine, after the replicas
// have been given the same image.
func (s *Service) Apply(im *metadata.Image, settings *config.Broker) {
	s.states.Local.Apply(im, settings)
	s.states.DropStaleLinks()
	s.view.Store(&view{im, settings})
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, q := range s.queues {
		if _, p := im.Partition(q.key.ID); p == nil || p.LeaderEpoch > q.leaderEpoch {
			s.drop(q, kerr.NotLeaderForPartition)
		}
	}
}

// Close fails the waiting requests, and stops all work.
func (s *Service) Close() {
	s.mu.Lock()
	s.stop()
	for _, q := range s.queues {
		s.drop(q, kerr.NotLeaderForPartition)
	}
	s.mu.Unlock()
	s.states.Close()
	s.states.Local.Close()
	s.tasks.Wait()
}

// spawn runs a task that Close waits for, unless Close has begun.
func (s *Service) spawn(task func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() == nil {
		s.tasks.Go(task)
	}
}

// trim deletes the records of a state partition that snapshot makes redundant.
func (s *Service) trim(id metadata.PartitionID, snapshot func(context.Context) error) {
	p, err := s.options.Replicas.Partition(id)
	if err != nil {
		return
	}
	end, err := p.ListOffset(offsetQuery(latest))
	if err == nil {
		err = snapshot(s.life)
	}
	if err == nil {
		_, err = p.DeleteRecords(end.Offset)
	}
	if err != nil && s.life.Err() == nil {
		s.options.Logger.Warn("old share states could not be deleted this time", "partition", id.Index, "error", err)
	}
}

// ServeState answers a request of the five share group state APIs, keys 83 to 87.
func (s *Service) ServeState(ctx context.Context, req kmsg.Request) kmsg.Response {
	return s.states.Local.Serve(ctx, req)
}

var coordinatorKey = regexp.MustCompile(`(?s)^(.*\S.*):([\w-]{22})=*:([^:]+)$`)

// CanonicalKey checks a share coordinator's key, "group:topic id:partition", and
// returns it in the form that is hashed.
func CanonicalKey(key string) (string, error) {
	if parts := coordinatorKey.FindStringSubmatch(key); parts != nil {
		topicID, _ := base64.RawURLEncoding.DecodeString(parts[2]) // The pattern has checked it.
		if index, err := strconv.ParseInt(parts[3], 10, 32); err == nil {
			return store.Key{Group: parts[1], ID: metadata.PartitionID{TopicID: [16]byte(topicID), Index: int32(index)}}.String(), nil
		}
	}
	return "", wire.Errorf(kerr.InvalidRequest, "the key %q is not of the form group:topic id:partition", key)
}
