package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/faults/history"
)

const (
	tablePause = 150 * time.Millisecond
	liveKeys   = 12
	// roundsPerKey is how often the oldest key is retired. Nothing overwrites a retired
	// key, so whatever goes wrong with it stays to be found.
	roundsPerKey = 4
)

// tableWriter is the only writer of a partition.
type tableWriter struct {
	*table
	partition int32
	plain     *kgo.Client
	producer  *kgo.Client // transactional; nil after a failure
	oldest    int         // of the keys still written
}

func (w *tableWriter) run(ctx context.Context) {
	for round := 1; sleep(ctx, tablePause) && !w.stop.Load(); round++ {
		rows := make([]history.Row, 1+rand.IntN(3))
		for i := range rows {
			rows[i] = history.Row{Key: w.oldest + rand.IntN(liveKeys), Tombstone: rand.IntN(5) == 0}
		}
		switch {
		case round%roundsPerKey == 0:
			if rand.IntN(8) > 0 {
				rows = append(rows, history.Row{Key: w.oldest, Tombstone: true})
			}
			w.oldest++
			w.write(ctx, rows)
		case rand.IntN(3) > 0:
			w.write(ctx, rows)
		default:
			if err := w.transact(ctx, rows, rand.IntN(2) == 0); err != nil {
				w.env.History.Notef("the writer of %s-%d: %v", CompactedTopic, w.partition, err)
				w.closeProducer()
			}
		}
	}
	w.closeProducer()
}

func (w *tableWriter) closeProducer() {
	if w.producer != nil {
		w.producer.Close()
		w.producer = nil
	}
}

// send numbers the rows, and gives them their offsets.
func (w *tableWriter) send(ctx context.Context, client *kgo.Client, rows []history.Row, outcome history.Outcome) error {
	records := make([]*kgo.Record, len(rows))
	for i := range rows {
		rows[i].Serial = w.tables[w.partition].Write(rows[i].Key, rows[i].Tombstone, outcome)
		records[i] = tableRecord(w.partition, rows[i])
	}
	err := client.ProduceSync(ctx, records...).FirstErr()
	for i, r := range records {
		rows[i].Offset = r.Offset
	}
	return err
}

func (w *tableWriter) learn(rows []history.Row, outcome history.Outcome) {
	for _, row := range rows {
		w.tables[w.partition].Learn(row.Serial, row.Offset, outcome)
	}
}

func (w *tableWriter) write(ctx context.Context, rows []history.Row) {
	// The client holds a record that is in flight for as long as it lives, whatever the record's context.
	defer context.AfterFunc(ctx, w.plain.Close)()
	if err := w.send(ctx, w.plain, rows, history.Unknown); err == nil {
		w.learn(rows, history.Committed)
		w.written.Add(int64(len(rows)))
	} else if ctx.Err() == nil {
		w.env.History.Violatef(history.Live, "%s-%d refused a write for good: %v", CompactedTopic, w.partition, err)
	}
}

func (w *tableWriter) transact(ctx context.Context, rows []history.Row, commit bool) (err error) {
	if w.producer == nil {
		options := transactional(fmt.Sprint("table-", w.partition), w.partition%2 == 1)
		if w.producer, err = kgo.NewClient(slices.Concat(w.plain.Opts(), options, []kgo.Opt{kgo.WithContext(ctx)})...); err != nil {
			return err
		}
	}
	if err := w.producer.BeginTransaction(); err != nil {
		return err
	}
	if err := w.send(ctx, w.producer, rows, history.Open); err != nil {
		return err
	}
	if !commit {
		w.learn(rows, history.Aborted)
		w.aborted.Add(int64(len(rows)))
		return w.producer.EndTransaction(ctx, kgo.TryAbort)
	}
	w.learn(rows, history.Unknown)
	if err := w.producer.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return err
	}
	w.learn(rows, history.Committed)
	w.written.Add(int64(len(rows)))
	return nil
}
