package seed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/replication"
	"github.com/klamm-broker/klamm/server/internal/node"
	"github.com/klamm-broker/klamm/wire"
)

const retryPause = 10 * time.Millisecond

var (
	errOtherRecords = errors.New("it holds other records than the seed's")
	errCompared     = errors.New("all of the seed's records are compared")
)

func (a *application) writeRecords(ctx context.Context) error {
	for _, t := range a.topics {
		// After a restart, leaders and in-sync replicas may still be settling.
		err := a.writeTopic(ctx, t)
		for kerr.IsRetriable(err) && !errors.Is(err, kerr.KafkaStorageError) && ctx.Err() == nil {
			time.Sleep(retryPause)
			err = a.writeTopic(ctx, t)
		}
		if err != nil {
			return t.at.errorf("%w", err)
		}
	}
	return nil
}

// writeTopic makes the seed's records the first of each partition, so that a log's end
// tells how many were written, whatever retention has removed since. If any partition
// disagrees with the seed it writes nothing: an edit can move a record to another.
func (a *application) writeTopic(ctx context.Context, t *topic) error {
	existing := a.first.Control.Image().Topic(t.spec.Name)
	if existing == nil {
		return errors.New("the topic was deleted meanwhile")
	}
	leave := func(reason error) error {
		a.logger.Warn("a topic differs from the seed, and keeps its partitions and records; delete it or the data folder to seed it anew",
			"topic", t.spec.Name, "reason", reason)
		return nil
	}
	if len(existing.Partitions) != int(t.spec.Partitions) {
		return leave(fmt.Errorf("it has %d partitions, and the seed asks for %d", len(existing.Partitions), t.spec.Partitions))
	}
	var logs []*leaderLog
	for index, records := range t.records {
		if len(records) == 0 {
			continue
		}
		l, err := a.openLog(existing, int32(index), records)
		if errors.Is(err, errOtherRecords) {
			return leave(fmt.Errorf("partition %d: %w", index, err))
		} else if err != nil {
			return err
		}
		logs = append(logs, l)
	}
	for _, l := range logs {
		if err := l.appendMissing(); err != nil {
			return err
		}
	}
	for _, l := range logs {
		if err := l.awaitCommit(ctx); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(logs, func(l *leaderLog) bool { return len(l.missing) > 0 }) {
		a.warnOfAge(t, logs[0].settings)
	}
	return nil
}

// warnOfAge tells of records that the first retention check would take.
func (a *application) warnOfAge(t *topic, settings *config.Topic) {
	if !settings.Delete || settings.Retention < 0 || settings.LogAppendTime {
		return
	}
	oldest := time.Now().UnixMilli() - settings.Retention.Milliseconds()
	for _, records := range t.records {
		if slices.ContainsFunc(records, func(r record) bool { return r.timestamp != timeOfSeeding && r.timestamp < oldest }) {
			a.logger.Warn("the seed has records older than their topic's retention.ms, which may soon delete them; -1 keeps them", "topic", t.spec.Name)
			return
		}
	}
}

// A leaderLog is a partition on its leader, and the records that it lacks.
type leaderLog struct {
	partition  *replication.Partition
	leadership *replication.Leadership
	settings   *config.Topic
	missing    []record
}

func (a *application) openLog(t *metadata.Topic, index int32, records []record) (l *leaderLog, err error) {
	id, state := metadata.PartitionID{TopicID: t.ID, Index: index}, t.Partitions[index]
	if state.Leader == metadata.NoLeader {
		return nil, kerr.LeaderNotAvailable
	}
	leader := slices.IndexFunc(a.nodes, func(n *node.Node) bool { return n.Config.ID == state.Leader })
	if leader < 0 {
		return nil, fmt.Errorf("broker %d leads partition %d; records can be seeded only when all brokers run in one process", state.Leader, index)
	}
	replicas := a.nodes[leader].Broker().Replicas
	l = new(leaderLog)
	if l.leadership, err = replicas.Leadership(id, state.LeaderEpoch); err != nil {
		return nil, err
	}
	if l.partition, err = replicas.Partition(id); err != nil {
		return nil, err
	}
	if l.settings, err = l.partition.LeaderConfig(); err != nil {
		return nil, err
	}
	const latest, uncommittedToo = -1, -2
	end, err := l.partition.ListOffset(replication.OffsetQuery{Timestamp: latest, CurrentLeaderEpoch: state.LeaderEpoch, ReplicaID: uncommittedToo})
	if err != nil {
		return nil, err
	}
	l.missing = records[min(end.Offset, int64(len(records))):]
	if end.Offset == 0 {
		return l, nil
	}
	matches, err := l.compare(records)
	if err == nil && matches == 0 && len(l.missing) > 0 {
		err = errOtherRecords // or it did, for all that can be known
	}
	return l, err
}

// compare counts the records that are still there and have the seed's key and value.
func (l *leaderLog) compare(records []record) (matches int, err error) {
	err = l.leadership.Replay(func(batch wire.Batch) error {
		for stored, err := range batch.Records() {
			if err != nil {
				return err
			}
			if stored.Offset >= int64(len(records)) {
				return errCompared
			}
			if r := records[stored.Offset]; !bytes.Equal(r.key, stored.Key) || !bytes.Equal(r.value, stored.Value) {
				return errOtherRecords
			}
			matches++
		}
		return nil
	})
	if errors.Is(err, errCompared) {
		err = nil
	}
	return matches, err
}

func (l *leaderLog) appendMissing() error {
	now := time.Now().UnixMilli()
	for run := range inBatches(l.missing, l.settings) {
		batch, err := newBatch(run, l.settings, now)
		if err != nil {
			return errors.New(blame(run, err).Error()) // no retry would help
		}
		if _, err := l.partition.Append(batch, false); err != nil {
			return err
		}
	}
	return nil
}

func (l *leaderLog) awaitCommit(ctx context.Context) error {
	outcome := make(chan error, 1)
	l.leadership.AwaitCommit(applyTimeout, func(err error) { outcome <- err })
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
