package api

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/log"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/txn"
	"github.com/klamm-broker/klamm/wire"
)

// enlist asks a transaction's coordinator about partitions that this broker leads.
// It returns the codes that a writer expects, one for each partition.
func (b *Broker) enlist(ctx context.Context, e txn.Enlistment, knowsAbortable bool) []error {
	if e.VerifyOnly && !b.Views.View().Settings.TransactionPartitionVerification {
		return make([]error, len(e.Partitions))
	}
	errs := b.Transactions.Enlist(ctx, e)
	for i, err := range errs {
		switch {
		case errors.Is(err, kerr.ProducerFenced):
			errs[i] = wire.Errorf(kerr.InvalidProducerEpoch, "epoch %d of producer %d is not the current one", e.Producer.Epoch, e.Producer.ID)
		case errors.Is(err, kerr.TransactionAbortable):
			code := kerr.InvalidTxnState
			if knowsAbortable {
				code = kerr.TransactionAbortable
			}
			errs[i] = wire.Errorf(code, "the partition is not in an open transaction of %q", e.TransactionalID)
		}
	}
	return errs
}

func (b *Broker) txnOffsetCommit(ctx context.Context, _ *session.Request, req *kmsg.TxnOffsetCommitRequest) *kmsg.TxnOffsetCommitResponse {
	return b.Groups.TxnOffsetCommit(ctx, req, func(index int32) (holds func() bool, err error) {
		holds, err = b.enlistOffsets(ctx, req, index)
		switch wire.ErrorCode(err) {
		case kerr.NotLeaderForPartition.Code, kerr.KafkaStorageError.Code:
			err = kerr.NotCoordinator
		case kerr.UnknownTopicOrPartition.Code:
			err = kerr.CoordinatorNotAvailable
		}
		return holds, err
	})
}

func (b *Broker) enlistOffsets(ctx context.Context, req *kmsg.TxnOffsetCommitRequest, index int32) (holds func() bool, err error) {
	partition, err := b.hosted(b.Control.Image(), metadata.OffsetsTopic, index)
	if err != nil {
		return nil, err
	}
	guard, err := partition.Guard(req.ProducerID, req.ProducerEpoch)
	if err != nil || guard.Open {
		return guard.Holds, err
	}
	return guard.Holds, b.enlist(ctx, txn.Enlistment{
		TransactionalID: req.TransactionalID,
		Producer:        txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch},
		Partitions:      []txn.Partition{{Topic: metadata.OffsetsTopic, Index: index}},
		VerifyOnly:      req.Version < 5,
	}, req.Version >= 4)[0]
}

func (b *Broker) describeProducers(_ context.Context, _ *session.Request, req *kmsg.DescribeProducersRequest) *kmsg.DescribeProducersResponse {
	image := b.Views.View().Image
	resp := kmsg.NewPtrDescribeProducersResponse()
	for _, t := range req.Topics {
		topic := kmsg.DescribeProducersResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			producers, err := b.producersOf(image, t.Topic, index)
			answer := kmsg.DescribeProducersResponseTopicPartition{Partition: index, ErrorCode: wire.ErrorCode(err), ErrorMessage: wire.ErrorMessage(err)}
			for _, p := range producers {
				answer.ActiveProducers = append(answer.ActiveProducers, kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
					ProducerID: p.ID, ProducerEpoch: int32(p.Epoch), LastSequence: p.LastSequence, LastTimestamp: p.LastTimestamp,
					CoordinatorEpoch: p.CoordinatorEpoch, CurrentTxnStartOffset: p.TransactionStart,
				})
			}
			topic.Partitions = append(topic.Partitions, answer)
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func (b *Broker) producersOf(image *metadata.Image, topic string, index int32) ([]log.ProducerState, error) {
	if err := metadata.CheckTopicName(topic); err != nil {
		return nil, wire.Errorf(kerr.InvalidTopicException, "%v", err)
	}
	partition, err := b.hosted(image, topic, index)
	if err != nil {
		return nil, err
	}
	return partition.Producers()
}
