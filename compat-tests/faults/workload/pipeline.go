package workload

import (
	"context"
	"encoding/binary"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/faults/history"
)

const (
	pipelineGroup    = "pipeline"
	outputTopic      = "output"
	outputPartitions = 3
	pipelineWorkers  = 4
)

// pipeline copies the stream to another topic in transactions, which also hold its group's offsets.
type pipeline struct {
	stream *stream

	env          *Env
	options      []kgo.Opt // for the clients that come and go
	transactions *history.Transactions
	tail         *history.View
	calm         atomic.Bool // no more aborts or mishaps

	committedNew, committedOld, aborted *history.Counter
	fenced, timedOut                    *history.Counter
}

func (w *pipeline) Start(ctx context.Context, env *Env) error {
	base, err := env.Client()
	if err != nil {
		return err
	}
	h := env.History
	w.env, w.options, w.transactions = env, base.Opts(), h.Transactions(outputPartitions)
	w.committedNew = h.Counter("transactions committed with a new epoch for each", 0.1)
	w.committedOld = h.Counter("transactions committed by the older protocol", 0.1)
	w.aborted = h.Counter("transactions aborted", 0.02)
	w.fenced, w.timedOut = h.Counter("transactions fenced", 0.005), h.Counter("transactions left to time out", 0.005)
	if _, err := w.stream.admin.CreateTopic(ctx, outputPartitions, -1, map[string]*string{"internal.segment.bytes": new("65536")}, outputTopic); err != nil {
		return err
	}
	reader, err := env.Client(kgo.ConsumeTopics(outputTopic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return err
	}
	w.tail = w.transactions.View("the tail of the output")
	env.Every(2*pollPause, func(ctx context.Context) { w.read(ctx, reader, w.tail) })
	for i := range pipelineWorkers {
		env.Go(newWorker(w, i).run)
	}
	return nil
}

func outputRecord(o history.Output) *kgo.Record {
	value := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(o.Transaction)), uint32(o.Index))
	return &kgo.Record{Topic: outputTopic, Partition: o.Index % outputPartitions, Value: value}
}

func (w *pipeline) read(ctx context.Context, client *kgo.Client, view *history.View) kgo.Fetches {
	fetches := client.PollFetches(ctx)
	w.env.noteErrors("a reader of the output", fetches)
	for r := range fetches.RecordsAll() {
		switch {
		case r.Attrs.IsControl():
		case len(r.Value) != 8:
			w.env.History.Violatef(history.OneValue, "offset %d of %s-%d is damaged", r.Offset, r.Topic, r.Partition)
		default:
			view.Read(r.Offset, history.Output{Transaction: int32(binary.BigEndian.Uint32(r.Value)), Index: int32(binary.BigEndian.Uint32(r.Value[4:]))})
		}
	}
	return fetches
}

func (w *pipeline) Drain(context.Context) error {
	w.calm.Store(true)
	return nil
}

func (w *pipeline) Check(ctx context.Context) error {
	var ends kadm.ListedOffsets
	if err := retry(ctx, func() (err error) {
		if err := (&group{stream: w.stream, name: pipelineGroup}).committedAll(kadm.RequireStable(ctx)); err != nil {
			return err
		}
		ends, err = stableEnds(ctx, w.stream.admin, outputTopic, offsetsTopic)
		return err
	}); err != nil {
		w.env.History.Violatef(history.Live, "the pipeline: %v", err)
		return nil
	}
	last, err := w.readAll(ctx, ends[outputTopic])
	if err != nil {
		return err
	}
	for w.tail.Len() < last.Len() && sleep(ctx, pollPause) {
	}
	last.Settle(w.stream.ends[:])
	w.tail.Settle(w.stream.ends[:])
	return nil
}

// readAll reads the output anew. It asks for markers, since each partition ends in one.
func (w *pipeline) readAll(ctx context.Context, ends map[int32]kadm.ListedOffset) (*history.View, error) {
	client, err := w.env.Client(kgo.ConsumeTopics(outputTopic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return nil, err
	}
	view := w.transactions.View("the last reader of the output")
	var next [outputPartitions]int64
	for p, end := range ends {
		for next[p] < end.Offset {
			if ctx.Err() != nil {
				w.env.History.Violatef(history.Live, "a new consumer of %s-%d is stuck at offset %d of %d", outputTopic, p, next[p], end.Offset)
				return nil, ctx.Err()
			}
			for r := range w.read(ctx, client, view).RecordsAll() {
				next[r.Partition] = r.Offset + 1
			}
		}
	}
	return view, nil
}
