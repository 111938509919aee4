package workload

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/faults/history"
)

const streamPartitions = 6

// stream is a topic that keeps every record, with the ledgers that its clients report to.
// As a workload it creates the topic, and in the end reads all of it.
type stream struct {
	topic string

	env     *Env
	admin   *kadm.Client
	id      [16]byte
	ledgers [streamPartitions]*history.Ledger
	ends    [streamPartitions]int64 // set by Check, which precedes that of its clients
}

// payload pads v to a length that depends on it, so that a damaged record is noticed.
func payload(v history.Value) []byte {
	id := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(v.Producer)), uint32(v.Sequence))
	return bytes.Repeat(id, 1+int(uint32(v.Sequence)%16))
}

// valueOf returns the zero Value for bytes that payload did not make.
func valueOf(r *kgo.Record) history.Value {
	if len(r.Value) < 8 {
		return history.Value{}
	}
	v := history.Value{Producer: int32(binary.BigEndian.Uint32(r.Value)), Sequence: int32(binary.BigEndian.Uint32(r.Value[4:]))}
	if !bytes.Equal(r.Value, payload(v)) {
		return history.Value{}
	}
	return v
}

func (s *stream) partitionName(p int) string { return fmt.Sprintf("%s-%d", s.topic, p) }

func (s *stream) Start(ctx context.Context, env *Env) error {
	client, err := env.Client()
	if err != nil {
		return err
	}
	s.env, s.admin = env, kadm.NewClient(client)
	for p := range s.ledgers {
		s.ledgers[p] = env.History.Ledger(s.partitionName(p))
	}
	// Small segments, so that faults meet rolls.
	created, err := s.admin.CreateTopic(ctx, streamPartitions, -1, map[string]*string{"internal.segment.bytes": new("131072")}, s.topic)
	s.id = created.ID
	return err
}

func (s *stream) Drain(context.Context) error { return nil }

func (s *stream) Check(ctx context.Context) error {
	if err := retry(ctx, func() error { return s.findEnds(ctx) }); err != nil {
		s.env.History.Violatef(history.Live, "%v", err)
		return err
	}
	all, err := s.readAll(ctx, kgo.ReadUncommitted())
	if err != nil {
		return err
	}
	committed, err := s.readAll(ctx, kgo.ReadCommitted())
	if err != nil {
		return err
	}
	for p, ledger := range s.ledgers {
		ledger.Settle(all[p])
		// No record here is in a transaction, so all are committed.
		ledger.SettleCommitted(all[p], committed[p])
	}
	return nil
}

func (s *stream) findEnds(ctx context.Context) error {
	ends, err := stableEnds(ctx, s.admin, s.topic)
	if err != nil {
		return err
	}
	for p := range s.ends {
		end, found := ends.Lookup(s.topic, int32(p))
		if !found {
			return fmt.Errorf("the end of %s is not listed", s.partitionName(p))
		}
		s.ends[p] = end.Offset
	}
	return nil
}

// readAll returns each partition's values by offset, as a new consumer sees them.
func (s *stream) readAll(ctx context.Context, isolation kgo.IsolationLevel) (values [streamPartitions][]history.Value, err error) {
	client, err := s.env.Client(kgo.ConsumeTopics(s.topic), kgo.FetchIsolationLevel(isolation))
	if err != nil {
		return values, err
	}
	for p := 0; p < streamPartitions; {
		if int64(len(values[p])) >= s.ends[p] {
			p++
			continue
		}
		if ctx.Err() != nil {
			s.env.History.Violatef(history.Live, "a new consumer of %s is stuck at offset %d of %d", s.partitionName(p), len(values[p]), s.ends[p])
			return values, ctx.Err()
		}
		fetches := client.PollFetches(ctx)
		s.env.noteErrors("the last reader", fetches)
		for r := range fetches.RecordsAll() {
			if r.Offset != int64(len(values[r.Partition])) {
				s.env.History.Violatef(history.Durable, "a new consumer of %s got offset %d in place of %d", s.partitionName(int(r.Partition)), r.Offset, len(values[r.Partition]))
				return values, errors.New("the last read is out of order")
			}
			values[r.Partition] = append(values[r.Partition], valueOf(r))
		}
	}
	return values, nil
}

// readers follows one consumer, or one group, through all partitions.
type readers struct {
	stream   *stream
	name     string
	progress [streamPartitions]*history.Progress
	count    *history.Counter
}

func (s *stream) readers(name string, repeats bool) *readers {
	r := &readers{stream: s, name: name, count: s.env.History.Counter("records read by "+name, leastRecordsPerSecond)}
	for p := range r.progress {
		r.progress[p] = s.env.History.Progress(name+" of "+s.partitionName(p), repeats)
	}
	return r
}

func (r *readers) got(fetches kgo.Fetches) {
	r.stream.env.noteErrors(r.name, fetches)
	for record := range fetches.RecordsAll() {
		r.stream.ledgers[record.Partition].Read(r.name, record.Offset, valueOf(record))
		r.progress[record.Partition].Delivered(record.Offset)
		r.count.Add(1)
	}
}

// settle waits until the readers have reached the end, or ctx ends.
func (r *readers) settle(ctx context.Context) {
	for p, progress := range r.progress {
		for progress.Next() < r.stream.ends[p] && sleep(ctx, pollPause) {
		}
		progress.Settle(r.stream.ends[p])
	}
}
