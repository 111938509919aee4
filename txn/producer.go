package txn

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/wire"
)

// codeFor gives PRODUCER_FENCED only to a version that knows it.
func codeFor(err error, knowsFenced bool) int16 {
	if !knowsFenced && errors.Is(err, kerr.ProducerFenced) {
		return kerr.InvalidProducerEpoch.Code
	}
	return wire.ErrorCode(err)
}

// InitProducerID gives a producer its id and epoch. With a transactional id, it
// fences the producer before it and aborts what that one left open.
func (c *Coordinator) InitProducerID(ctx context.Context, req *kmsg.InitProducerIDRequest) *kmsg.InitProducerIDResponse {
	p, err := c.initProducer(ctx, req)
	if err != nil {
		p = Producer{noProducer, noEpoch}
	}
	return &kmsg.InitProducerIDResponse{Version: req.Version, ErrorCode: codeFor(err, req.Version >= 4), ProducerID: p.ID, ProducerEpoch: p.Epoch}
}

func (c *Coordinator) initProducer(ctx context.Context, req *kmsg.InitProducerIDRequest) (Producer, error) {
	claimed, timeout := Producer{req.ProducerID, req.ProducerEpoch}, req.TransactionTimeoutMillis
	switch {
	case (claimed.ID == noProducer) != (claimed.Epoch == noEpoch):
		return Producer{}, kerr.InvalidRequest
	case req.TransactionalID == nil:
		id, err := c.options.NewProducerID(ctx)
		return Producer{ID: id}, err
	case *req.TransactionalID == "":
		return Producer{}, kerr.InvalidRequest
	case timeout <= 0 || time.Duration(timeout)*time.Millisecond > c.settings.Load().TransactionMaxTimeout:
		return Producer{}, kerr.InvalidTransactionTimeout
	}
	for range 2 { // The first try may only abort an open transaction.
		s, err := c.change(ctx, *req.TransactionalID, func(s *state, in input) (bool, error) { return s.initialize(in, claimed, timeout) })
		if err != nil || !s.decided() {
			return s.Producer, err
		}
	}
	return Producer{}, kerr.ConcurrentTransactions
}

// AddOffsetsToTxn adds a group's partition of __consumer_offsets to a transaction.
func (c *Coordinator) AddOffsetsToTxn(ctx context.Context, req *kmsg.AddOffsetsToTxnRequest) *kmsg.AddOffsetsToTxnResponse {
	count := c.settings.Load().OffsetsTopicPartitions
	if topic := c.image.Load().Topic(metadata.OffsetsTopic); topic != nil {
		count = len(topic.Partitions)
	}
	partitions := []Partition{{metadata.OffsetsTopic, shard.PartitionFor(req.Group, count)}}
	_, err := c.change(ctx, req.TransactionalID, func(s *state, in input) (bool, error) {
		return s.add(in, Producer{req.ProducerID, req.ProducerEpoch}, partitions, 0)
	})
	return &kmsg.AddOffsetsToTxnResponse{Version: req.Version, ErrorCode: codeFor(err, req.Version >= 2)}
}

// EndTxn answers once the decision is committed. The markers follow.
func (c *Coordinator) EndTxn(ctx context.Context, req *kmsg.EndTxnRequest) *kmsg.EndTxnResponse {
	p := Producer{req.ProducerID, req.ProducerEpoch}
	s, err := c.change(ctx, req.TransactionalID, func(s *state, in input) (bool, error) {
		if req.Version >= 5 {
			return s.endEpoch(in, p, req.Commit)
		}
		return s.end(p, req.Commit)
	})
	if p = s.completed().Producer; err != nil {
		p = Producer{noProducer, noEpoch}
	}
	return &kmsg.EndTxnResponse{Version: req.Version, ErrorCode: codeFor(err, req.Version >= 2), ProducerID: p.ID, ProducerEpoch: p.Epoch}
}
