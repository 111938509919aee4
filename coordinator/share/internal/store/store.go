// Package store is the share coordinator: it keeps each group's progress in each
// partition in __share_group_state, and lets any broker reach it.
//
// Only Client has a lock, under which nothing else is taken.
package store

import (
	"context"
	"encoding/base64"
	"fmt"
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/coordinator/share/internal/window"
	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard"
)

// MaxGroupLength is the most bytes of a group id that a record's key can hold.
const MaxGroupLength = math.MaxInt16

// Key names one group's state in one partition.
type Key struct {
	Group string
	ID    metadata.PartitionID
}

// String is the key as FindCoordinator takes it, and as it is hashed.
func (k Key) String() string {
	return fmt.Sprintf("%s:%s:%d", k.Group, base64.RawURLEncoding.EncodeToString(k.ID.TopicID[:]), k.ID.Index)
}

// State is what is kept under a Key. StateEpoch rises when an administrator moves
// the start, and LeaderEpoch is the highest in which a leader has read it.
type State struct {
	StateEpoch, LeaderEpoch int32
	window.Progress
}

// Op is one of the five state APIs.
type Op int8

// Read and Write are for a partition's leader, and are fenced by its epoch.
const (
	Initialize Op = iota
	Read
	Write
	Delete
	Summarize
)

// Item is one partition of a request. An Op reads those fields of State that its
// API has; Read and Summarize replace it with the stored one, whose spans are shared.
type Item struct {
	ID metadata.PartitionID
	State
	Finished int32 // of a summary, which has no spans: the records from Start on that are finished
	Err      error
}

// Options configure a Store. All are required.
type Options struct {
	NodeID int32
	Open   func(id metadata.PartitionID, leaderEpoch int32) (shard.Log, error)
	// Trim notes a partition's committed end, calls snapshot, and if that succeeds
	// deletes the records before that end.
	Trim func(id metadata.PartitionID, snapshot func(context.Context) error)
	// Go runs a task in the background.
	Go     func(task func())
	Logger *slog.Logger
}

// Store serves the states in the partitions that this broker leads.
type Store struct {
	options  Options
	image    atomic.Pointer[metadata.Image]
	settings atomic.Pointer[config.Broker]
	shards   *shard.Set[*machine]
}

// New returns a store. Apply must be called before its first request.
func New(o Options) *Store {
	s := &Store{options: o}
	s.shards = shard.NewSet(shard.Options[*machine]{
		Topic: metadata.ShareStateTopic, NodeID: o.NodeID, Open: o.Open, Logger: o.Logger,
		Timeout: s.timeout,
		NewMachine: func(partition, _ int32) *machine {
			trim := shard.NewTimer(func(*shard.Step) { o.Go(func() { s.trim(partition) }) })
			return &machine{store: s, entries: map[Key]*entry{}, trim: trim}
		},
	})
	return s
}

func (s *Store) timeout() time.Duration { return s.settings.Load().ShareState.WriteTimeout }

func (s *Store) trim(partition int32) {
	topic := s.image.Load().Topic(metadata.ShareStateTopic)
	if topic == nil {
		return
	}
	s.options.Trim(metadata.PartitionID{TopicID: topic.ID, Index: partition}, func(ctx context.Context) error {
		return shard.Do(ctx, s.shards.At(partition), (*machine).snapshotAll)
	})
}

// Apply takes and drops partitions to match the image, and has the states of deleted
// topics removed.
func (s *Store) Apply(im *metadata.Image, settings *config.Broker) {
	s.settings.Store(settings)
	s.image.Store(im)
	s.shards.Apply(im)
}

// Close fails the waiting requests.
func (s *Store) Close() { s.shards.Close() }

// Do runs op on each item, and returns once the outcomes are committed.
func (s *Store) Do(ctx context.Context, op Op, group string, items []*Item) {
	replies := make([]*shard.Reply[State], len(items))
	for i, item := range items {
		k, given := Key{group, item.ID}, item.State
		replies[i] = shard.Call(s.shards.For(k.String()), func(m *machine, step *shard.Step) (State, error) {
			if group == "" || len(group) > MaxGroupLength {
				return State{}, kerr.InvalidGroupID
			}
			return m.do(step, op, k, given)
		})
	}
	for i, item := range items {
		var state State
		if state, item.Err = replies[i].Wait(ctx); item.Err == nil && (op == Read || op == Summarize) {
			item.State, item.Finished = state, state.completedCount()
		}
	}
}
