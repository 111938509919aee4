package txn

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard"
)

const (
	// firstBrokerVersion of AddPartitionsToTxn is the first that only brokers send.
	firstBrokerVersion = 4
	// enlistTimeout leaves the coordinator time to wait for markers, and to commit.
	enlistTimeout = markerPatience + commitTimeout
)

// Enlistment asks for partitions to be part of a producer's transaction.
type Enlistment struct {
	TransactionalID string
	Producer        Producer
	Partitions      []Partition
	// VerifyOnly is for the older protocol, where the producer has added them itself.
	VerifyOnly bool
}

// AddPartitionsToTxn adds partitions to transactions, or verifies that they are in them.
func (c *Coordinator) AddPartitionsToTxn(ctx context.Context, req *kmsg.AddPartitionsToTxnRequest) *kmsg.AddPartitionsToTxnResponse {
	resp := &kmsg.AddPartitionsToTxnResponse{Version: req.Version}
	if req.Version >= firstBrokerVersion {
		for _, t := range req.Transactions {
			resp.Transactions = append(resp.Transactions, c.answerAdd(ctx, req.Version, t))
		}
		return resp
	}
	asked := kmsg.AddPartitionsToTxnRequestTransaction{TransactionalID: req.TransactionalID, ProducerID: req.ProducerID, ProducerEpoch: req.ProducerEpoch}
	for _, t := range req.Topics {
		asked.Topics = append(asked.Topics, kmsg.AddPartitionsToTxnRequestTransactionTopic(t))
	}
	for _, t := range c.answerAdd(ctx, req.Version, asked).Topics {
		topic := kmsg.AddPartitionsToTxnResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition(p))
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func (c *Coordinator) answerAdd(ctx context.Context, version int16, asked kmsg.AddPartitionsToTxnRequestTransaction) kmsg.AddPartitionsToTxnResponseTransaction {
	e := Enlistment{TransactionalID: asked.TransactionalID, Producer: Producer{asked.ProducerID, asked.ProducerEpoch}, VerifyOnly: asked.VerifyOnly}
	for _, t := range asked.Topics {
		for _, index := range t.Partitions {
			e.Partitions = append(e.Partitions, Partition{t.Topic, index})
		}
	}
	errs := c.enlistHere(ctx, e, version >= firstBrokerVersion)
	// Kafka answers a repeated partition once where each has an outcome of its own.
	_, allValid := checkPartitions(c.image.Load(), e.Partitions, version >= firstBrokerVersion)
	answered := make(map[Partition]bool)
	answer := kmsg.AddPartitionsToTxnResponseTransaction{TransactionalID: asked.TransactionalID}
	for _, t := range asked.Topics {
		topic := kmsg.AddPartitionsToTxnResponseTransactionTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			if p := (Partition{t.Topic, index}); allValid && !e.VerifyOnly || !answered[p] {
				answered[p] = true
				topic.Partitions = append(topic.Partitions, kmsg.AddPartitionsToTxnResponseTransactionTopicPartition{
					Partition: index, ErrorCode: codeFor(errs[0], version >= 2),
				})
			}
			errs = errs[1:]
		}
		answer.Topics = append(answer.Topics, topic)
	}
	return answer
}

// enlistHere returns the outcome for each partition. It adds all of them or none.
func (c *Coordinator) enlistHere(ctx context.Context, e Enlistment, fromBroker bool) []error {
	errs, ok := checkPartitions(c.image.Load(), e.Partitions, fromBroker)
	if !ok {
		return errs
	}
	version := int16(0)
	if fromBroker {
		version = raisingVersion
	}
	s, err := c.change(ctx, e.TransactionalID, func(s *state, in input) (bool, error) {
		if e.VerifyOnly {
			return false, s.checkProducer(e.Producer)
		}
		return s.add(in, e.Producer, e.Partitions, version)
	})
	for i, p := range e.Partitions {
		if errs[i] = err; err == nil && !s.contains(p) {
			errs[i] = kerr.TransactionAbortable
		}
	}
	return errs
}

// checkPartitions returns what to answer unless all the partitions can be added.
func checkPartitions(im *metadata.Image, partitions []Partition, fromBroker bool) (errs []error, ok bool) {
	errs, ok = make([]error, len(partitions)), true
	for i, p := range partitions {
		switch {
		case !fromBroker && metadata.IsInternalTopic(p.Topic):
			errs[i], ok = kerr.TopicAuthorizationFailed, false
		case find(im, p) == nil:
			errs[i], ok = kerr.UnknownTopicOrPartition, false
		default:
			errs[i] = kerr.OperationNotAttempted
		}
	}
	return errs, ok
}

func find(im *metadata.Image, p Partition) *metadata.Partition {
	if topic := im.Topic(p.Topic); topic != nil {
		return topic.Partition(p.Index)
	}
	return nil
}

// Enlist asks an id's coordinator, on whichever broker it is, on behalf of the
// partitions' leader. It returns the outcome for each partition, in order.
func (c *Coordinator) Enlist(ctx context.Context, e Enlistment) []error {
	leader := shard.LeaderFor(e.TransactionalID, c.image.Load().Topic(metadata.TransactionsTopic))
	if leader == c.options.NodeID {
		return c.enlistHere(ctx, e, true)
	}
	errs, err := c.enlistAt(ctx, leader, e)
	if err != nil || len(errs) != len(e.Partitions) {
		return slices.Repeat([]error{kerr.CoordinatorNotAvailable}, len(e.Partitions))
	}
	return errs
}

func (c *Coordinator) enlistAt(ctx context.Context, broker int32, e Enlistment) (errs []error, err error) {
	l := c.linkTo(broker)
	if l == nil {
		return nil, errUnreachable
	}
	asked := kmsg.AddPartitionsToTxnRequestTransaction{
		TransactionalID: e.TransactionalID, ProducerID: e.Producer.ID, ProducerEpoch: e.Producer.Epoch, VerifyOnly: e.VerifyOnly,
	}
	for topic, indexes := range byTopic(e.Partitions) {
		asked.Topics = append(asked.Topics, kmsg.AddPartitionsToTxnRequestTransactionTopic{Topic: topic, Partitions: indexes})
	}
	ctx, cancel := context.WithTimeout(ctx, enlistTimeout)
	defer cancel()
	resp, err := l.enlisting.Call(ctx, &kmsg.AddPartitionsToTxnRequest{Version: 5, Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{asked}})
	if err != nil {
		return nil, err
	}
	for _, t := range resp.(*kmsg.AddPartitionsToTxnResponse).Transactions {
		for _, topic := range t.Topics {
			for _, p := range topic.Partitions {
				errs = append(errs, kerr.ErrorForCode(p.ErrorCode))
			}
		}
	}
	return errs, nil
}
