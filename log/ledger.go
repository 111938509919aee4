package log

import (
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/wire"
)

const (
	// rememberedBatches is how many requests an idempotent producer may have in flight.
	rememberedBatches = 5
	noOffset          = -1
)

// ledger is what follows from a log's batches, taken in order.
type ledger struct {
	epochs    epochList
	lastEpoch int32 // of the last batch
	producers map[int64]*producer
	unstable  []transaction // by first offset
}

func newLedger() ledger { return ledger{lastEpoch: noEpoch} }

// transaction is open, or has a marker that the high watermark has not passed.
type transaction struct{ first, marker int64 }

type producer struct {
	epoch            int16
	coordinatorEpoch int32
	lastTimestamp    int64
	lastSeen         int64 // by this broker's clock, since records may carry any time
	lastOffset       int64 // of its last batch or marker
	transactionFirst int64
	batches          []producedBatch // the last few of this epoch, oldest first
}

// newProducer is one that the log does not know. While it has no epoch, any sequence will do.
func newProducer() *producer {
	return &producer{epoch: noEpoch, coordinatorEpoch: noEpoch, transactionFirst: noOffset}
}

type producedBatch struct {
	firstSequence, lastSequence int32
	baseOffset, lastOffset      int64
	maxTimestamp                int64
}

func (p *producer) lastSequence() int32 {
	if len(p.batches) == 0 {
		return -1
	}
	return p.batches[len(p.batches)-1].lastSequence
}

// duplicate finds the batch that b repeats.
func (p *producer) duplicate(b wire.Batch) (producedBatch, bool) {
	for _, earlier := range p.batches {
		if b.ProducerEpoch() == p.epoch && earlier.firstSequence == b.BaseSequence() && earlier.lastSequence == b.LastSequence() {
			return earlier, true
		}
	}
	return producedBatch{}, false
}

// admit checks a new batch against what its producer wrote before.
func (p *producer) admit(b wire.Batch, origin Origin) error {
	id, epoch := b.ProducerID(), b.ProducerEpoch()
	if epoch < p.epoch {
		return wire.Errorf(kerr.InvalidProducerEpoch, "producer %d sent epoch %d, but has reached epoch %d", id, epoch, p.epoch)
	}
	if b.IsControl() {
		return p.admitMarker(b, origin)
	}
	expected := int32(0)
	if epoch == p.epoch {
		expected = (p.lastSequence() + 1) & math.MaxInt32
	}
	if origin == FromClient && p.epoch != noEpoch && b.BaseSequence() != expected {
		return wire.Errorf(kerr.OutOfOrderSequenceNumber, "producer %d sent sequence %d in epoch %d, where %d comes next",
			id, b.BaseSequence(), epoch, expected)
	}
	if p.transactionFirst != noOffset && !b.IsTransactional() {
		return wire.Errorf(kerr.InvalidTxnState, "producer %d sent a plain batch while its transaction is open", id)
	}
	return nil
}

func (p *producer) admitMarker(b wire.Batch, origin Origin) error {
	// Such a marker raises the epoch, so one that does not is from an earlier
	// transaction. At the last epoch there is none to raise it to.
	if origin == FromCoordinatorV2 && b.ProducerEpoch() == p.epoch && p.transactionFirst != noOffset && p.epoch != math.MaxInt16 {
		return wire.Errorf(kerr.InvalidProducerEpoch, "a marker in epoch %d cannot end the transaction that producer %d began in it",
			p.epoch, b.ProducerID())
	}
	m, err := b.Marker()
	if err == nil && m.CoordinatorEpoch < p.coordinatorEpoch {
		return wire.Errorf(kerr.TransactionCoordinatorFenced, "the marker for producer %d is from coordinator epoch %d, after one from %d",
			b.ProducerID(), m.CoordinatorEpoch, p.coordinatorEpoch)
	}
	return err
}

// apply takes in a batch that is in the log, and returns the transaction that it aborts.
func (g *ledger) apply(b wire.Batch, now int64) (a aborted, isAbort bool) {
	g.epochs.begin(b.LeaderEpoch(), b.BaseOffset())
	g.lastEpoch = b.LeaderEpoch()
	if b.ProducerID() < 0 {
		return aborted{}, false
	}
	p := g.producer(b.ProducerID())
	if p.epoch != b.ProducerEpoch() {
		p.epoch, p.batches = b.ProducerEpoch(), p.batches[:0]
	}
	p.lastTimestamp, p.lastSeen, p.lastOffset = b.MaxTimestamp(), now, b.LastOffset()
	if b.IsControl() {
		return g.applyMarker(p, b)
	}
	if len(p.batches) == rememberedBatches {
		p.batches = slices.Delete(p.batches, 0, 1)
	}
	p.batches = append(p.batches, producedBatch{b.BaseSequence(), b.LastSequence(), b.BaseOffset(), b.LastOffset(), b.MaxTimestamp()})
	if b.IsTransactional() && p.transactionFirst == noOffset {
		p.transactionFirst = b.BaseOffset()
		g.unstable = append(g.unstable, transaction{b.BaseOffset(), noOffset})
	}
	return aborted{}, false
}

func (g *ledger) producer(id int64) *producer {
	p := g.producers[id]
	if p == nil {
		if g.producers == nil {
			g.producers = map[int64]*producer{}
		}
		p = newProducer()
		g.producers[id] = p
	}
	return p
}

func (g *ledger) applyMarker(p *producer, b wire.Batch) (a aborted, isAbort bool) {
	m, err := b.Marker()
	if err != nil {
		return aborted{}, false // A control batch of another kind ends nothing.
	}
	p.coordinatorEpoch = m.CoordinatorEpoch
	if p.transactionFirst == noOffset {
		return aborted{}, false
	}
	a = aborted{producerID: b.ProducerID(), first: p.transactionFirst, marker: b.LastOffset(), stable: b.LastOffset() + 1}
	p.transactionFirst = noOffset
	for i := range g.unstable {
		if t := &g.unstable[i]; t.first == a.first {
			t.marker = a.marker
		} else if t.marker == noOffset {
			a.stable = min(a.stable, t.first)
		}
	}
	return a, !m.Commit
}

// settle forgets the transactions whose markers are below the high watermark.
func (g *ledger) settle(highWatermark int64) {
	g.unstable = slices.DeleteFunc(g.unstable, func(t transaction) bool { return t.marker != noOffset && t.marker < highWatermark })
}

// expire forgets producers last seen at or before a time, unless in a transaction.
func (g *ledger) expire(before int64) {
	maps.DeleteFunc(g.producers, func(_ int64, p *producer) bool { return p.lastSeen <= before && p.transactionFirst == noOffset })
	if len(g.producers) == 0 {
		g.producers = nil // A map never shrinks.
	}
}
