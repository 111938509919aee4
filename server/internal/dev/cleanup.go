package dev

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/log"
	"github.com/klamm-broker/klamm/replication"
	"github.com/klamm-broker/klamm/wire"
)

// Compact compacts a topic on every running replica, up to its last record, or all
// topics but the internal ones if the name is empty. min.compaction.lag.ms,
// delete.retention.ms and open transactions hold it back as they do the cleaner.
func (c *Controls) Compact(ctx context.Context, topic string) error {
	return c.onPartitions(ctx, topic, "compact", func(cfg *config.Topic) bool { return cfg.Compact },
		func(l *look, t *metadata.Topic, index int32, _ *config.Topic) error {
			cleanedTo, err := l.compact(ctx, t, index, 0)
			if err == nil { // A tombstone may go only once every replica has been compacted past it.
				_, err = l.compact(ctx, t, index, cleanedTo)
			}
			return err
		})
}

// compact returns the offset that all replicas are clean up to.
func (l *look) compact(ctx context.Context, t *metadata.Topic, index int32, removableBelow int64) (int64, error) {
	leader, err := l.leadership(t, index)
	if err != nil {
		return 0, err
	}
	bounds, err := boundsOf(leader)
	if err != nil {
		return 0, err
	}
	least := int64(math.MaxInt64)
	for _, id := range t.Partitions[index].Replicas {
		var cleanedTo int64
		if b := l.brokers[id]; b != nil && !slices.Contains(t.Partitions[index].Offline, id) {
			replica, err := b.Replicas.Partition(metadata.PartitionID{TopicID: t.ID, Index: index})
			if err == nil {
				cleanedTo, err = replica.Compact(ctx, bounds.End, removableBelow)
			}
			if err != nil {
				return 0, fmt.Errorf("broker %d: %w", id, err)
			}
		}
		least = min(least, cleanedTo)
	}
	return least, nil
}

// ApplyRetention deletes a topic's records that are past retention.ms or retention.bytes, or
// those of all topics if the name is empty. It goes batch by batch, as if each were a segment.
func (c *Controls) ApplyRetention(ctx context.Context, topic string) error {
	return c.onPartitions(ctx, topic, "delete", func(cfg *config.Topic) bool { return cfg.Delete },
		func(l *look, t *metadata.Topic, index int32, cfg *config.Topic) error {
			leader, err := l.leadership(t, index)
			if err != nil {
				return err
			}
			start, err := retainedFrom(leader, cfg)
			if err != nil || start == 0 {
				return err
			}
			partition, err := l.brokers[t.Partitions[index].Leader].Replicas.Partition(metadata.PartitionID{TopicID: t.ID, Index: index})
			if err != nil {
				return err
			}
			if start, err = partition.DeleteRecords(start); err == nil {
				_, err = partition.AwaitLowWatermark(ctx, start)
			}
			return err
		})
}

// retainedFrom returns the first offset that retention keeps.
func retainedFrom(partition *replication.Leadership, cfg *config.Topic) (int64, error) {
	bounds, err := boundsOf(partition)
	if err != nil {
		return 0, err
	}
	var size int64
	if cfg.RetentionBytes >= 0 {
		if err := partition.Replay(func(b wire.Batch) error { size += int64(b.Size()); return nil }); err != nil {
			return 0, err
		}
	}
	start, now, kept := bounds.Start, time.Now().UnixMilli(), errors.New("kept")
	err = partition.Replay(func(b wire.Batch) error {
		size -= int64(b.Size())
		tooBig := cfg.RetentionBytes >= 0 && size >= cfg.RetentionBytes
		tooOld := cfg.Retention >= 0 && b.MaxTimestamp() >= 0 && now-b.MaxTimestamp() >= cfg.Retention.Milliseconds()
		if b.LastOffset() >= bounds.HighWatermark || !tooBig && !tooOld {
			return kept
		}
		start = b.LastOffset() + 1
		return nil
	})
	if errors.Is(err, kept) {
		err = nil
	}
	return start, err
}

func boundsOf(partition *replication.Leadership) (log.Bounds, error) {
	slice, err := partition.Read(math.MaxInt64, log.ReadOptions{})
	if errors.Is(err, kerr.OffsetOutOfRange) { // which comes with the bounds
		err = nil
	}
	return slice.Bounds, err
}

// onPartitions acts on each partition of a topic that has a cleanup policy, or of all such topics.
func (c *Controls) onPartitions(ctx context.Context, name, policy string, has func(*config.Topic) bool,
	act func(l *look, t *metadata.Topic, index int32, cfg *config.Topic) error,
) error {
	done := map[metadata.PartitionID]bool{}
	return c.until(ctx, func(l *look) error {
		if name != "" && l.image.Topic(name) == nil {
			return notFound("there is no topic %.300q", name)
		}
		for t := range l.image.Topics() {
			if t.Name != name && (name != "" || metadata.IsInternalTopic(t.Name)) {
				continue
			}
			cfg := l.settings.Topic(t.Configs)
			if name != "" && !has(cfg) {
				return conflict("the cleanup.policy of topic %q does not include %s", name, policy)
			}
			for index := range int32(len(t.Partitions)) {
				if id := (metadata.PartitionID{TopicID: t.ID, Index: index}); has(cfg) && !done[id] {
					if err := act(l, t, index, cfg); err != nil {
						return fmt.Errorf("%s-%d: %w", t.Name, index, err)
					}
					done[id] = true
				}
			}
		}
		return nil
	})
}
