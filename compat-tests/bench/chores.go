//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"golang.org/x/sys/unix"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

// choreDelay lets the paced clients get going first.
const choreDelay = time.Second

func choresScenario() scenario {
	return scenario{
		name: "chores",
		method: "The end-to-end run, three more times: while a log of a fifth of the keys is compacted, while retention deletes " +
			"a bulk topic, and while a consumer reads a bulk topic that is not in the page cache.",
		rows: []row{
			{"Beside compaction, p99", "ms", noMoreThanKafka()},
			{"Beside retention, p99", "ms", noMoreThanKafka()},
			{"Beside a far reader, p99", "ms", noMoreThanKafka()},
		},
		warm: warmChores,
	}
}

func warmChores(ctx context.Context, t *trial) (pass, error) {
	often := fmt.Sprint(cleanPoll.Milliseconds())
	if err := t.start(ctx, broker.Config{Settings: map[string]string{
		"log.cleaner.backoff.ms": often, "log.retention.check.interval.ms": often,
		"log.initial.task.delay.ms": "0",
	}}); err != nil {
		return nil, err
	}
	return t.paceBesideChores, t.warmPace(ctx, 1)
}

func (t *trial) paceBesideChores(ctx context.Context) (values []float64, err error) {
	node := t.cluster.Node(1)
	keyed := keyedLog{node, t.newTopic(), t.keys / 5}
	expiring, err := storeLoad(ctx, node, t.newTopic(), bulkShape(t.bulkMiB))
	if err != nil {
		return nil, err
	}
	cold, err := storeLoad(ctx, node, t.newTopic(), bulkShape(t.bulkMiB))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(keyed.fill(ctx), cold.leaveCache()); err != nil {
		return nil, err
	}
	topics := []string{keyed.topic, expiring.topic, cold.topic}
	for _, chore := range []func(context.Context) error{keyed.compact, expiring.expire, cold.fetch} {
		if err := t.awaitQuiet(ctx); err != nil {
			return nil, err
		}
		done, topic := make(chan error, 1), t.newTopic()
		time.AfterFunc(choreDelay, func() { done <- chore(ctx) })
		millis, err := pace(ctx, node, topic, 1)
		if err = errors.Join(err, <-done); err != nil {
			return nil, err
		}
		values, topics = append(values, percentile(millis, 99)), append(topics, topic)
	}
	for _, topic := range topics {
		err = errors.Join(err, deleteTopic(ctx, node, topic))
	}
	return values, err
}

// expire returns once retention has deleted every record.
func (l *load) expire(ctx context.Context) error {
	client, err := l.newClient()
	if err != nil {
		return err
	}
	defer client.Close()
	if err := configure(ctx, l.node, l.topic, "retention.ms", "1"); err != nil {
		return err
	}
	return retry(ctx, cleanPoll, func() error {
		starts, err := kadm.NewClient(client).ListStartOffsets(ctx, l.topic)
		if start, _ := starts.Lookup(l.topic, 0); err == nil && start.Offset < l.records {
			return fmt.Errorf("%s still starts at %d", l.topic, start.Offset)
		}
		return err
	})
}

// leaveCache has the kernel drop the pages of the load's files.
func (l *load) leaveCache() error {
	unix.Sync() // It keeps those that are not written yet.
	return filepath.WalkDir(filepath.Join(l.node.DataDir, l.topic+"-0"), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".log" {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		return unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)
	})
}
