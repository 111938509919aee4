package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm-broker/klamm/compat-tests/faults/history"
)

const (
	// transactionPause is short, since a transaction needs every node and so runs mostly between faults.
	transactionPause   = 60 * time.Millisecond
	transactionTimeout = 4 * time.Second
	maxInputs          = 500
	// stepLimit ends an instance that is stuck, as a supervisor would.
	stepLimit = 10 * time.Second
)

// mishap is how an instance ends in the middle of a transaction.
type mishap int

const (
	replaced mishap = iota
	abandoned
	abandonedWithOffsets
	zombie
	mishapKinds
)

var mishapNames = [mishapKinds]string{
	replaced:             "left for a successor to fence",
	abandoned:            "left to time out",
	abandonedWithOffsets: "left to time out with pending offsets",
	zombie:               "refused to a fenced instance",
}

var errMishap = errors.New("a planned mishap")

// worker runs one instance of the pipeline after another.
type worker struct {
	*pipeline
	number  int
	older   bool // speaks the protocol from before KIP-890
	renamed int  // times that it took a new transactional id

	nextMishap mishap
	mishapAt   time.Time
}

func newWorker(p *pipeline, number int) *worker {
	return &worker{
		pipeline: p, number: number, older: number%2 == 1,
		nextMishap: mishap(number) % mishapKinds, mishapAt: time.Now().Add(time.Duration(1+number) * time.Second),
	}
}

func (w *worker) id() string { return fmt.Sprintf("worker-%d-%d", w.number, w.renamed) }

// transactional returns the options of a producer with that id.
func transactional(id string, older bool) []kgo.Opt {
	options := []kgo.Opt{
		kgo.TransactionalID(id), kgo.TransactionTimeout(transactionTimeout), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(time.Millisecond), kgo.ProduceRequestTimeout(requestTimeout), kgo.UnknownTopicRetries(-1),
	}
	if !older {
		return options
	}
	// No broker can keep a late copy of these requests out of the next transaction of the same
	// epoch. So they are sent once, and a failure ends the instance.
	return append(options, kgo.MaxVersions(kversion.V3_7_0()), kgo.RetryTimeoutFn(func(key int16) time.Duration {
		if key == kmsg.EndTxn.Int16() || key == kmsg.TxnOffsetCommit.Int16() {
			return time.Nanosecond
		}
		return stepLimit
	}))
}

func (w *worker) run(ctx context.Context) {
	for sleep(ctx, memberPause) {
		id := w.id()
		if err := w.live(ctx); ctx.Err() == nil {
			w.env.History.Notef("%s ended: %v", id, err)
		}
	}
}

// instance is one client's life.
type instance struct {
	*worker
	session *kgo.GroupTransactSession
	// vanish silences the client: it neither ends its transaction nor leaves the group.
	vanish            context.CancelFunc
	vanishWithOffsets atomic.Bool
}

func (i *instance) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, err error) {
	if key == kmsg.TxnOffsetCommit.Int16() && err == nil && i.vanishWithOffsets.Load() {
		i.vanish()
	}
}

func (w *worker) live(ctx context.Context) (err error) {
	i := &instance{worker: w}
	ctx, i.vanish = context.WithCancel(ctx)
	defer i.vanish()
	i.session, err = kgo.NewGroupTransactSession(slices.Concat(w.options, transactional(w.id(), w.older), []kgo.Opt{
		kgo.WithContext(ctx), kgo.WithHooks(i), kgo.ConsumerGroup(pipelineGroup), kgo.ConsumeTopics(w.stream.topic),
		kgo.SessionTimeout(2 * time.Second), kgo.RebalanceTimeout(2 * time.Second), kgo.HeartbeatInterval(300 * time.Millisecond),
	})...)
	if err != nil {
		return err
	}
	// This fences the instance before, whose pending offsets would hold up the group.
	_, _, err = i.session.Client().ProducerID(ctx)
	for err == nil && sleep(ctx, transactionPause) {
		fetches := i.session.PollRecords(ctx, maxInputs)
		w.env.noteErrors(w.id(), fetches)
		if inputs := fetches.Records(); len(inputs) > 0 {
			err = i.transact(ctx, inputs)
		}
	}
	i.vanish()
	i.session.Close()
	return err
}

func (i *instance) transact(ctx context.Context, records []*kgo.Record) error {
	defer time.AfterFunc(stepLimit, i.vanish).Stop()
	if err := i.session.Begin(); err != nil {
		return err
	}
	inputs, outputs := make([]history.Input, len(records)), make([]*kgo.Record, len(records))
	for n, r := range records {
		inputs[n] = history.Input{Partition: r.Partition, Offset: r.Offset}
	}
	number := i.transactions.Begin(i.id(), inputs)
	for n := range outputs {
		outputs[n] = outputRecord(history.Output{Transaction: number, Index: int32(n)})
	}
	// In two rounds, so that a fault can come between a transaction's batches.
	for round := range slices.Chunk(outputs, (len(outputs)+1)/2) {
		if err := i.session.ProduceSync(ctx, round...).FirstErr(); err != nil {
			return err
		}
	}
	switch calm := i.calm.Load(); {
	case !calm && time.Now().After(i.mishapAt):
		return i.suffer(ctx, number)
	case !calm && rand.IntN(6) == 0:
		_, err := i.session.End(ctx, kgo.TryAbort)
		if err == nil {
			i.transactions.Learn(number, history.Aborted)
			i.aborted.Add(1)
		}
		return err
	}
	committed, err := i.commit(ctx, number)
	if !committed {
		return err
	}
	_, epoch, err := i.session.Client().ProducerID(ctx)
	if err == nil && epoch == outputs[0].ProducerEpoch {
		i.committedOld.Add(1)
	} else if err == nil {
		i.committedNew.Add(1)
	}
	return err
}

func (i *instance) commit(ctx context.Context, number int32) (bool, error) {
	i.transactions.Learn(number, history.Unknown)
	committed, err := i.session.End(ctx, kgo.TryCommit)
	if committed {
		i.transactions.Learn(number, history.Committed)
	} else if err == nil {
		i.transactions.Learn(number, history.Aborted)
	}
	return committed, err
}

// suffer returns an error, since the instance does not outlive it.
func (i *instance) suffer(ctx context.Context, number int32) error {
	kind, counter := i.nextMishap, i.fenced
	switch kind {
	case abandoned:
		i.renamed, counter = i.renamed+1, i.timedOut
	case abandonedWithOffsets:
		i.renamed, counter = i.renamed+1, i.timedOut
		i.vanishWithOffsets.Store(true)
		if _, err := i.commit(ctx, number); ctx.Err() == nil {
			return errors.Join(errMishap, err) // It ended before its offsets were sent.
		}
	case zombie:
		if err := i.fence(ctx); err != nil {
			return err
		}
		if committed, _ := i.session.End(ctx, kgo.TryCommit); committed {
			i.env.History.Violatef(history.Isolated, "%s committed transaction %d after it was fenced", i.id(), number)
		}
	}
	counter.Add(1)
	i.nextMishap, i.mishapAt = (kind+1)%mishapKinds, time.Now().Add(30*time.Second+rand.N(time.Minute))
	return fmt.Errorf("%w: transaction %d was %s", errMishap, number, mishapNames[kind])
}

// fence takes the instance's transactional id from another client.
func (i *instance) fence(ctx context.Context) error {
	rival, err := kgo.NewClient(slices.Concat(i.options, transactional(i.id(), i.older), []kgo.Opt{kgo.WithContext(ctx)})...)
	if err != nil {
		return err
	}
	defer rival.Close()
	_, _, err = rival.ProducerID(ctx)
	return err
}
