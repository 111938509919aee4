package differential

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// producer is an idempotent or transactional producer.
type producer struct {
	transactionalID *string
	id              int64
	epoch           int16
	sequences       map[partition]int32
	enlisted        []partition
}

var transactionGenerators = []registration{
	on(func(w *world, req *kmsg.InitProducerIDRequest) {
		req.TransactionTimeoutMillis = mostly[int32](w, longTimeout, longTimeout+1, 0, 1<<30)
		if w.strict || slices.Contains(w.theme.keys, kmsg.EndTxn) && w.chance(90) {
			req.TransactionalID = new(mostly(w, transactionalIDs[0], transactionalIDs[1]))
		}
		if len(w.producers) > 0 && w.chance(40) {
			p := pick(w, w.producers...)
			req.TransactionalID, req.ProducerID, req.ProducerEpoch = p.transactionalID, p.id, mostly(w, p.epoch, p.epoch-1)
		}
	}),
	on(func(w *world, req *kmsg.AddPartitionsToTxnRequest) {
		req.TransactionalID, req.ProducerID, req.ProducerEpoch = w.transactor()
		fillNumbers(w, &req.Topics)
		t := add(&req.Transactions)
		t.TransactionalID, t.ProducerID, t.ProducerEpoch, t.VerifyOnly = req.TransactionalID, req.ProducerID, req.ProducerEpoch, w.chance(30)
		fillNumbers(w, &t.Topics)
	}),
	on(func(w *world, req *kmsg.AddOffsetsToTxnRequest) {
		req.TransactionalID, req.ProducerID, req.ProducerEpoch = w.transactor()
		req.Group = w.group()
	}),
	on(func(w *world, req *kmsg.TxnOffsetCommitRequest) {
		req.TransactionalID, req.ProducerID, req.ProducerEpoch = w.transactor()
		req.Group, req.MemberID, req.InstanceID, req.Generation = w.committer()
		fillTopics(w.partitions(), &req.Topics, func(p *kmsg.TxnOffsetCommitRequestTopicPartition, _ partition) {
			p.Offset, p.LeaderEpoch, p.Metadata = w.commit()
		})
	}),
	on(func(w *world, req *kmsg.EndTxnRequest) {
		req.TransactionalID, req.ProducerID, req.ProducerEpoch = w.transactor()
		req.Commit = w.chance(55)
	}),
	on(func(w *world, req *kmsg.WriteTxnMarkersRequest) {
		m := add(&req.Markers)
		_, m.ProducerID, m.ProducerEpoch = w.transactor()
		m.Committed, m.TransactionVersion = w.chance(30), pick[int8](w, 0, 1, 2)
		fillNumbers(w, &m.Topics)
	}),
	on(func(w *world, req *kmsg.DescribeTransactionsRequest) {
		req.TransactionalIDs = some(w, 2, transactionalIDs...)
	}),
	on(func(w *world, req *kmsg.ListTransactionsRequest) {
		if w.chance(40) {
			req.StateFilters = some(w, 3, "Empty", "Ongoing", "CompleteCommit", "CompleteAbort", "PrepareCommit", "Dead", "ongoing", "Nonsense")
		}
		if _, id, _ := w.transactor(); w.chance(30) {
			req.ProducerIDFilters = []int64{id}
		}
		req.DurationFilterMillis = mostly[int64](w, -1, longTimeout)
		req.TransactionalIDPattern = pick(w, nil, nil, new(mark+".*"), new(mark+"y"), new(mark), new("("), new(""))
	}),
}

// transactor is mostly a transactional producer as it stands.
func (w *world) transactor() (transactionalID string, id int64, epoch int16) {
	if len(w.producers) > 0 {
		if p := pick(w, w.producers...); p.transactionalID != nil {
			return *p.transactionalID, p.id, mostly(w, p.epoch, p.epoch-1, p.epoch-1, p.epoch+1)
		}
	}
	return pick(w, transactionalIDs...), firstNumber + 1, 0
}

func (w *world) producerWithID(id int64) *producer {
	if i := slices.IndexFunc(w.producers, func(p *producer) bool { return p.id == id }); i >= 0 {
		return w.producers[i]
	}
	return nil
}

func (p *producer) advance(epoch int16) {
	if p.enlisted = nil; epoch > p.epoch {
		p.epoch = epoch
		clear(p.sequences)
	}
}

func (w *world) observeTransactions(req kmsg.Request, resp kmsg.Response) {
	if resp == nil || !succeeded(outcome{fate: answered, resp: resp}) {
		return
	}
	switch req := req.(type) {
	case *kmsg.InitProducerIDRequest:
		resp := resp.(*kmsg.InitProducerIDResponse)
		if w.producerWithID(resp.ProducerID) == nil {
			w.producers = append(w.producers, &producer{transactionalID: req.TransactionalID, id: resp.ProducerID, sequences: map[partition]int32{}})
		}
		w.producerWithID(resp.ProducerID).advance(resp.ProducerEpoch)
	case *kmsg.EndTxnRequest:
		if p := w.producerWithID(req.ProducerID); p != nil {
			p.advance(resp.(*kmsg.EndTxnResponse).ProducerEpoch)
		}
	case *kmsg.AddPartitionsToTxnRequest:
		for _, t := range req.Topics {
			for _, index := range t.Partitions {
				if p := w.producerWithID(req.ProducerID); p != nil {
					p.enlisted = append(p.enlisted, w.find(t.Topic, [16]byte{}, index))
				}
			}
		}
	}
}
