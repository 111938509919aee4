package workload

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/faults/history"
)

const (
	// CompactedTopic is the topic whose replicas differ on disk, since each compacts by itself.
	CompactedTopic = "table"

	tablePartitions = 3
	scanPause       = 2 * time.Second
)

// table is a compacted topic. Each replica is read whole again and again, because a later
// fault may wipe the one that went wrong.
type table struct {
	env     *Env
	admin   *kadm.Client
	id      [16]byte
	tables  [tablePartitions]*history.Table
	scans   []*scanner
	stop    atomic.Bool
	writing sync.WaitGroup

	written, aborted, scanned *history.Counter
}

func (w *table) Start(ctx context.Context, env *Env) error {
	client, err := env.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.ProduceRequestTimeout(requestTimeout), kgo.UnknownTopicRetries(-1))
	if err != nil {
		return err
	}
	h := env.History
	w.env, w.admin = env, kadm.NewClient(client)
	w.written, w.aborted = h.Counter("writes to the compacted topic", 3), h.Counter("aborted writes to the compacted topic", 0.2)
	w.scanned = h.Counter("scans of a compacted replica", 0.5)
	created, err := w.admin.CreateTopic(ctx, tablePartitions, -1, map[string]*string{
		"cleanup.policy": new("compact"), "internal.segment.bytes": new("8192"), "min.cleanable.dirty.ratio": new("0.01"),
		// With the cleaner's pause, much shorter than a fault, so that a replica can miss a tombstone's whole life.
		"segment.ms": new("300"), "delete.retention.ms": new("100"),
	}, CompactedTopic)
	if err != nil {
		return err
	}
	w.id = created.ID
	for p := range w.tables {
		w.tables[p] = h.Table(fmt.Sprintf("%s-%d", CompactedTopic, p))
		writer := &tableWriter{table: w, partition: int32(p), plain: client}
		w.writing.Add(1)
		env.Go(func(ctx context.Context) {
			defer w.writing.Done()
			writer.run(ctx)
		})
	}
	nodes, err := env.Direct()
	for id, node := range nodes {
		s := &scanner{table: w, node: node, name: fmt.Sprint("node ", id)}
		w.scans = append(w.scans, s)
		env.Every(scanPause, func(ctx context.Context) {
			for p := range int32(tablePartitions) {
				_, _, _ = s.scan(ctx, p, 0) // A fault may well make it fail.
			}
		})
	}
	return err
}

func (w *table) Drain(ctx context.Context) error {
	w.stop.Store(true)
	stopped := make(chan struct{})
	w.env.Go(func(context.Context) {
		w.writing.Wait()
		close(stopped)
	})
	select {
	case <-stopped:
	case <-ctx.Done():
		w.env.History.Violatef(history.Live, "a write to %s is stuck", CompactedTopic)
	}
	return nil
}

func (w *table) Check(ctx context.Context) error {
	h := w.env.History
	var ends kadm.ListedOffsets
	if err := retry(ctx, func() (err error) {
		ends, err = stableEnds(ctx, w.admin, CompactedTopic)
		return err
	}); err != nil {
		h.Violatef(history.Live, "%v", err)
		return nil
	}
	for _, s := range w.scans {
		values, tombstones := h.Counter("values compacted away on "+s.name, 1), h.Counter("tombstones compacted away on "+s.name, 0.05)
		for p, end := range ends[CompactedTopic] {
			var v, t int64
			for range 2 { // It takes two scans to convict a deleted key that has returned.
				if err := retry(ctx, func() (err error) {
					v, t, err = s.scan(ctx, p, end.Offset)
					return err
				}); err != nil {
					h.Violatef(history.Live, "reading %s-%d on %s: %v", CompactedTopic, p, s.name, err)
					return nil
				}
			}
			values.Add(v)
			tombstones.Add(t)
		}
	}
	return nil
}

// scanner reads one node's replicas.
type scanner struct {
	*table
	node *kgo.Broker
	name string
	mu   sync.Mutex // keeps one scan from overlapping the next
}

// scan has a partition checked up to its last stable offset, which must have reached least.
func (s *scanner) scan(ctx context.Context, partition int32, least int64) (values, tombstones int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var rows []history.Row
	var offset, end int64
	for first := true; first || offset < end; first = false {
		fetched, next, err := s.fetch(ctx, partition, offset)
		if err != nil {
			return 0, 0, err
		}
		if first {
			end = fetched.LastStableOffset
		}
		if end < least || next == offset && offset < end {
			return 0, 0, fmt.Errorf("stuck at offset %d of %d, with the last stable offset %d", offset, max(least, end), fetched.LastStableOffset)
		}
		for _, r := range fetched.Records {
			rows = append(rows, rowOf(r))
		}
		offset = next
	}
	values, tombstones = s.tables[partition].Scanned(s.name, rows, end)
	s.scanned.Add(1)
	return values, tombstones, nil
}

func (s *scanner) fetch(ctx context.Context, partition int32, offset int64) (fetched kgo.FetchPartition, next int64, err error) {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, offset, 1<<20
	req := kmsg.NewPtrFetchRequest()
	req.IsolationLevel = 1
	req.Topics = []kmsg.FetchRequestTopic{{Topic: CompactedTopic, TopicID: s.id, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	resp, err := req.RequestWith(ctx, s.node)
	if err != nil {
		return fetched, 0, err
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return fetched, 0, fmt.Errorf("the answer lacks the partition: %w", kerr.ErrorForCode(resp.ErrorCode))
	}
	p := &resp.Topics[0].Partitions[0]
	fetched, next = kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: offset, IsolationLevel: kgo.ReadCommitted()}, p, kgo.DefaultDecompressor(), nil)
	if p.ErrorCode == 0 && fetched.Err != nil {
		s.env.History.Violatef(history.OneValue, "%s has damaged records in %s-%d: %v", s.name, CompactedTopic, partition, fetched.Err)
	}
	return fetched, next, fetched.Err
}

// tableRecord has the write's serial number in a header, which a tombstone keeps too.
func tableRecord(partition int32, row history.Row) *kgo.Record {
	serial := []byte(strconv.Itoa(row.Serial))
	r := &kgo.Record{Topic: CompactedTopic, Partition: partition, Key: []byte(strconv.Itoa(row.Key)), Headers: []kgo.RecordHeader{{Key: "serial", Value: serial}}}
	if !row.Tombstone {
		r.Value = serial
	}
	return r
}

// rowOf gives the serial number -1 to a record that tableRecord did not make.
func rowOf(r *kgo.Record) history.Row {
	row := history.Row{Offset: r.Offset, Serial: -1, Tombstone: r.Value == nil}
	if len(r.Headers) != 1 || !row.Tombstone && string(r.Value) != string(r.Headers[0].Value) {
		return row
	}
	key, keyErr := strconv.Atoi(string(r.Key))
	if serial, err := strconv.Atoi(string(r.Headers[0].Value)); err == nil && keyErr == nil {
		row.Key, row.Serial = key, serial
	}
	return row
}
