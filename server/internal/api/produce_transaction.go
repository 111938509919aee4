package api

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/replication"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/txn"
	"github.com/klamm-broker/klamm/wire"
)

const (
	// The versions of Produce that first know TRANSACTION_ABORTABLE, and that first
	// add their partitions to the transaction themselves.
	produceKnowsAbortable = 11
	produceAddsPartitions = 12

	// maxEnlistments bounds how often markers may overtake one write.
	maxEnlistments = 3
)

// transactionalWrite is a write whose batch waits for its coordinator.
type transactionalWrite struct {
	*write
	guard replication.Guard
}

// joinsTransaction is false for a batch that has the flag but no producer, which Kafka writes as a plain one.
func joinsTransaction(batch wire.Batch) bool {
	return batch.IsTransactional() && batch.ProducerID() >= 0
}

// appendTransactional appends the request's transactional batches, once their
// coordinator has confirmed the partitions that the transaction has not written to.
// It blocks the connection meanwhile, which keeps pipelined requests in order.
func (b *Broker) appendTransactional(ctx context.Context, checks *admission, writes []write) {
	req := checks.req
	var pending []transactionalWrite
	for i := range writes {
		if writes[i].transactional != nil {
			pending = append(pending, transactionalWrite{write: &writes[i]})
		}
	}
	for round := 0; len(pending) > 0 && round < maxEnlistments; round++ {
		b.enlistWrites(context.WithoutCancel(ctx), req, pending)
		for i := range pending {
			if w := &pending[i]; w.err == nil {
				w.err = w.append(checks)
			}
		}
		// The last transaction's marker often arrives while the next one is enlisted.
		pending = slices.DeleteFunc(pending, func(w transactionalWrite) bool { return !errors.Is(w.err, replication.ErrOvertaken) })
	}
	for _, w := range pending {
		w.err = enlistmentForProduce(kerr.ConcurrentTransactions, req.Version)
	}
}

func (w *transactionalWrite) append(checks *admission) (err error) {
	if w.settings == nil { // Otherwise an earlier round has admitted it.
		admitted, err := checks.admit(w.write, w.transactional)
		if err != nil {
			return err
		}
		w.transactional = admitted
	}
	if w.guard.Stranger {
		if err := checkStranger(checks.call.Client, checks.req.Version, w.transactional); err != nil {
			return err
		}
	}
	w.appended, err = w.guard.Append(w.transactional, checks.req.Acks == acksAll)
	return err
}

func (w *write) producer() txn.Producer {
	return txn.Producer{ID: w.transactional.ProducerID(), Epoch: w.transactional.ProducerEpoch()}
}

// enlistWrites gives each write a guard, or an error.
func (b *Broker) enlistWrites(ctx context.Context, req *kmsg.ProduceRequest, writes []transactionalWrite) {
	e := txn.Enlistment{TransactionalID: *req.TransactionID, Producer: writes[0].producer(), VerifyOnly: req.Version < produceAddsPartitions}
	var asking []*write
	for i := range writes {
		w := &writes[i]
		if w.guard, w.err = w.partition.Guard(e.Producer.ID, e.Producer.Epoch); w.err == nil && !w.guard.Open {
			asking = append(asking, w.write)
			e.Partitions = append(e.Partitions, txn.Partition{Topic: w.topic, Index: w.id.Index})
		}
	}
	if len(asking) == 0 {
		return
	}
	for i, err := range b.enlist(ctx, e, req.Version >= produceKnowsAbortable) {
		asking[i].err = enlistmentForProduce(err, req.Version)
	}
}

// checkStranger is for a producer whose sequence the log cannot check. Its batch
// must not get ahead of a first one that the coordinator has not confirmed.
func checkStranger(client *session.Client, version int16, batch wire.Batch) error {
	if batch.BaseSequence() != 0 && (version >= produceAddsPartitions || client.FirstBatchRefused) {
		return wire.Errorf(kerr.OutOfOrderSequenceNumber, "sequence %d cannot come first in a transaction", batch.BaseSequence())
	}
	return nil
}

// enlistmentForProduce turns a coordinator's passing trouble into a code that
// producers retry.
func enlistmentForProduce(err error, version int16) error {
	switch wire.ErrorCode(err) {
	case kerr.ConcurrentTransactions.Code:
		if version >= produceAddsPartitions {
			return err
		}
	case kerr.NotCoordinator.Code, kerr.CoordinatorNotAvailable.Code, kerr.CoordinatorLoadInProgress.Code, kerr.OperationNotAttempted.Code:
	default:
		return err
	}
	return wire.Errorf(kerr.NotEnoughReplicas, "the transaction's coordinator cannot confirm the partition yet: %v", err)
}
