package dev

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/replication"
	"github.com/klamm-broker/klamm/server/internal/api"
)

// retryPause follows a look that failed, as when a broker is starting or a coordinator is moving.
const retryPause = 10 * time.Millisecond

// A look is one attempt at something on the brokers that run and are not cut off. It watches
// each partition before it reads it, so that no change between two looks goes unnoticed.
type look struct {
	brokers  map[int32]*api.Broker
	images   map[int32]*metadata.Image
	image    *metadata.Image // the newest
	settings *config.Broker  // of the broker that has it
	wake     chan struct{}
	watches  []replication.Watch
}

// A lack is what a look found missing. Only new metadata or a watched partition can supply it.
type lack struct{ error }

func lacking(format string, args ...any) error { return lack{fmt.Errorf(format, args...)} }

// until repeats try until it succeeds or finds a mistake of the caller's. When ctx
// ends, it returns what last stood in the way.
func (c *Controls) until(ctx context.Context, try func(*look) error) error {
	var obstacle error
	for {
		l := c.newLook()
		err := errors.New("no broker is running")
		if l.image != nil {
			err = try(l)
		}
		if _, final := errors.AsType[mistake](err); final || err == nil {
			l.close()
			return err
		}
		if obstacle == nil || ctx.Err() == nil { // else it only says that ctx has ended
			obstacle = err
		}
		_, onlyEvents := errors.AsType[lack](err)
		l.await(ctx, onlyEvents)
		if l.close(); ctx.Err() != nil {
			return fmt.Errorf("%s: %w", obstacle.Error(), context.Cause(ctx))
		}
		select {
		case <-c.closing:
			return errClosing()
		default:
		}
	}
}

func (c *Controls) newLook() *look {
	l := &look{brokers: map[int32]*api.Broker{}, images: map[int32]*metadata.Image{}, wake: make(chan struct{}, 1)}
	for _, b := range c.reachable() {
		image := b.Control.Image()
		l.brokers[b.Node.ID], l.images[b.Node.ID] = b, image
		if l.image == nil || image.Index() > l.image.Index() {
			l.image, l.settings = image, b.Control.Settings()
		}
	}
	return l
}

// await returns when another look is worthwhile.
func (l *look) await(ctx context.Context, onlyEvents bool) {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	ctx, changed := context.WithCancel(ctx)
	defer changed()
	for id, b := range l.brokers {
		watchers.Go(func() {
			if _, stopped := b.Control.Next(ctx, l.images[id]); stopped != nil {
				select { // The cluster may list a node for a moment after it has stopped.
				case <-time.After(retryPause):
				case <-ctx.Done():
				}
			}
			changed()
		})
	}
	var retry <-chan time.Time
	if !onlyEvents {
		retry = time.After(retryPause)
	}
	select {
	case <-l.wake:
	case <-retry:
	case <-ctx.Done():
	}
}

func (l *look) close() {
	for _, w := range l.watches {
		w.Close()
	}
}

// leader returns the broker that leads a partition, and watches it there.
func (l *look) leader(topic *metadata.Topic, index int32) (*api.Broker, error) {
	id := topic.Partitions[index].Leader
	b := l.brokers[id]
	switch {
	case b == nil:
		return nil, fmt.Errorf("%s-%d has no running leader", topic.Name, index)
	case b.Views.View().Image.Index() < l.image.Index():
		return nil, fmt.Errorf("broker %d, which leads %s-%d, lags behind the cluster's metadata", id, topic.Name, index)
	}
	l.watches = append(l.watches, b.Replicas.Watch([]metadata.PartitionID{{TopicID: topic.ID, Index: index}}, l.wake))
	return b, nil
}

// coordinator returns the leader of the partition that keeps a key. Until its
// topic exists, it returns missing.
func (l *look) coordinator(topicName, key string, missing error) (*api.Broker, error) {
	topic := l.image.Topic(topicName)
	if topic == nil {
		return nil, missing
	}
	return l.leader(topic, shard.PartitionFor(key, len(topic.Partitions)))
}

// leadership is leader, for reading the partition's log.
func (l *look) leadership(topic *metadata.Topic, index int32) (*replication.Leadership, error) {
	b, err := l.leader(topic, index)
	if err != nil {
		return nil, err
	}
	return b.Replicas.Leadership(metadata.PartitionID{TopicID: topic.ID, Index: index}, topic.Partitions[index].LeaderEpoch)
}
