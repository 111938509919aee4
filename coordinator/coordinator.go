// Package coordinator serves the group APIs: membership and committed offsets.
// It is a part of the broker; to embed one, use package server.
//
// A group lives in one partition of __consumer_offsets, and the broker that
// leads the partition coordinates it. Each such partition is a shard whose
// machine holds its groups; the package has no lock of its own.
//
// Each method that takes a request blocks until it has the whole answer for the
// request's version. It copies the request's byte fields, but may read the rest
// after a cancelled call has returned, so a request must not be reused. The byte
// fields of an answer are shared, and must not be changed.
package coordinator

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/klamm-broker/klamm/coordinator/internal/classic"
	"github.com/klamm-broker/klamm/coordinator/internal/roster"
	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/incident"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard"
)

// Options configure a Coordinator. All are required.
type Options struct {
	NodeID int32
	// ChecksACLs makes a pattern match only the topics that its member may describe.
	ChecksACLs bool
	// Open returns a partition that this broker leads in that epoch.
	Open   func(id metadata.PartitionID, leaderEpoch int32) (shard.Log, error)
	Logger *slog.Logger
	// DeleteShareState removes a share group's state in a topic. It may block, and may be repeated.
	DeleteShareState func(ctx context.Context, group string, topicID [16]byte) error
	// BeginShareState starts a share group at offset 0 in those partitions where it has no start. It may block.
	BeginShareState func(ctx context.Context, group string, partitions []metadata.PartitionID) error
	// Rebalanced is told of each member that leaves, is evicted or rejoins. It must not block.
	Rebalanced func(incident.Rebalance)
}

// Client is where a request came from.
type Client struct {
	ID   string // the client id in the request's header
	Host string // as Kafka shows it: "/127.0.0.1"
	// MayDescribe limits the topics that a consumer's pattern matches. It is kept, and asked
	// again as topics and ACLs change. It is required if Options.ChecksACLs is set.
	MayDescribe func(topic string) bool
}

func (c Client) described() classic.Client { return classic.Client{ID: c.ID, Host: c.Host} }

// Coordinator serves the groups whose partitions this broker leads.
type Coordinator struct {
	checksACLs bool
	image      atomic.Pointer[metadata.Image]
	settings   atomic.Pointer[config.Broker]
	shards     *shard.Set[*machine]
	logger     *slog.Logger
	rebalanced func(incident.Rebalance)

	deleteState func(ctx context.Context, group string, topicID [16]byte) error
	beginState  func(ctx context.Context, group string, partitions []metadata.PartitionID) error
}

// New returns a coordinator. Apply must be called before its first request.
func New(o Options) *Coordinator {
	c := &Coordinator{
		checksACLs: o.ChecksACLs, logger: o.Logger, rebalanced: o.Rebalanced,
		deleteState: o.DeleteShareState, beginState: o.BeginShareState,
	}
	c.shards = shard.NewSet(shard.Options[*machine]{
		Topic:      metadata.OffsetsTopic,
		NodeID:     o.NodeID,
		Open:       o.Open,
		NewMachine: func(_, _ int32) *machine { return &machine{coordinator: c, loading: newLoading()} },
		Timeout:    func() time.Duration { return c.settings.Load().OffsetsCommitTimeout },
		Logger:     o.Logger,
	})
	return c
}

func (c *Coordinator) broker() roster.Broker {
	return roster.Broker{Image: c.image.Load, Settings: c.settings.Load, ChecksACLs: c.checksACLs, Rebalanced: c.rebalanced}
}

func (c *Coordinator) classicBroker() classic.Broker {
	return classic.Broker{Settings: c.settings.Load, Rebalanced: c.rebalanced}
}

// Apply takes and drops partitions to match the image, and has the offsets of
// deleted topics removed. It never waits for the disk. Call it from one
// goroutine, after the partitions' logs have been given the same image.
func (c *Coordinator) Apply(im *metadata.Image, settings *config.Broker) {
	c.settings.Store(settings)
	c.image.Store(im)
	c.shards.Apply(im)
}

// Close answers waiting requests with NOT_COORDINATOR, and stops all work.
func (c *Coordinator) Close() { c.shards.Close() }

// outcome is one group's part in the answer to a request for many.
type outcome[T any] struct {
	value T
	err   error
}

// forGroups runs step for each index of ids, on that group's shard. A shard gets
// one letter for all its groups, and the shards commit side by side.
func forGroups[T any](ctx context.Context, c *Coordinator, ids []string, step func(m *machine, s *shard.Step, i int) (T, error)) []outcome[T] {
	indexes := make(map[*shard.Shard[*machine]][]int)
	for i, id := range ids {
		sh := c.shards.For(id)
		indexes[sh] = append(indexes[sh], i)
	}
	replies := make(map[*shard.Shard[*machine]]*shard.Reply[[]outcome[T]], len(indexes))
	for sh, mine := range indexes {
		replies[sh] = shard.Call(sh, func(m *machine, s *shard.Step) ([]outcome[T], error) {
			part := make([]outcome[T], len(mine))
			for n, i := range mine {
				part[n].value, part[n].err = step(m, s, i)
			}
			return part, nil
		})
	}
	all := make([]outcome[T], len(ids))
	for sh, reply := range replies {
		part, err := reply.Wait(ctx)
		for n, i := range indexes[sh] {
			if err != nil {
				all[i].err = err
			} else {
				all[i] = part[n]
			}
		}
	}
	return all
}
