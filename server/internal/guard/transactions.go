package guard

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/wire"
)

// InitProducerID gives a plain producer an id if it could write anywhere.
func InitProducerID() Rule {
	transactional, plain := On(TransactionalID, Write), On(Cluster, kmsg.ACLOperationIdempotentWrite)
	return Rule{transactional.Needs + "; with none, Write on any topic or " + plain.Needs, func(c Caller, req kmsg.Request, serve Handler) kmsg.Response {
		switch {
		case req.(*kmsg.InitProducerIDRequest).TransactionalID != nil:
			return transactional.Apply(c, req, serve)
		case c.authorizer.policy().AllowsSome(c.client, Write, Topic):
			return serve()
		default:
			return plain.Apply(c, req, serve)
		}
	}}
}

// AddPartitionsToTxn adds all of a client's partitions or none. From v4 on, only brokers send it.
func AddPartitionsToTxn() Rule {
	fromBroker := On(Cluster, ClusterAction)
	return Rule{"Write on the transactional id and all topics; from v4, " + fromBroker.Needs, func(c Caller, asked kmsg.Request, serve Handler) kmsg.Response {
		req := asked.(*kmsg.AddPartitionsToTxnRequest)
		if req.Version >= 4 {
			return fromBroker.Apply(c, req, serve)
		}
		resp, refused := new(kmsg.AddPartitionsToTxnResponse), false
		idErr := c.Check(Write, TransactionalID, req.TransactionalID)
		for _, t := range req.Topics {
			err := idErr
			if err == nil {
				err = c.Check(Write, Topic, t.Topic)
			}
			refused = refused || err != nil
			resp.Topics = append(resp.Topics, notAdded(c.authorizer.image(), t, err))
		}
		if refused || idErr != nil {
			return resp
		}
		return serve()
	}}
}

// notAdded answers for one topic of a refused request. denial is nil unless the topic is to blame.
func notAdded(image *metadata.Image, t kmsg.AddPartitionsToTxnRequestTopic, denial error) kmsg.AddPartitionsToTxnResponseTopic {
	answer, topic := kmsg.AddPartitionsToTxnResponseTopic{Topic: t.Topic}, image.Topic(t.Topic)
	for _, index := range t.Partitions {
		err := denial
		switch {
		case err != nil:
		case metadata.IsInternalTopic(t.Topic):
			err = kerr.TopicAuthorizationFailed
		case topic == nil || topic.Partition(index) == nil:
			err = kerr.UnknownTopicOrPartition
		default:
			err = kerr.OperationNotAttempted
		}
		answer.Partitions = append(answer.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: index, ErrorCode: wire.ErrorCode(err)})
	}
	return answer
}

// CheckTransactional needs Write on a Produce's transactional id, if any of its batches is transactional.
func (c Caller) CheckTransactional(req *kmsg.ProduceRequest) error {
	transactional := func(t kmsg.ProduceRequestTopic) bool {
		return slices.ContainsFunc(t.Partitions, func(p kmsg.ProduceRequestTopicPartition) bool {
			batch, _, err := wire.SplitBatch(p.Records)
			return err == nil && batch.IsTransactional()
		})
	}
	switch {
	case !c.Checked() || !slices.ContainsFunc(req.Topics, transactional):
		return nil
	case req.TransactionID == nil:
		return kerr.TransactionalIDAuthorizationFailed
	default:
		return c.Check(Write, TransactionalID, *req.TransactionID)
	}
}

// TransactionTopics leaves out of a transaction the topics that the caller may not describe.
func TransactionTopics() Rule {
	return typed("Describe on a topic to list it",
		func(c Caller, _ *kmsg.DescribeTransactionsRequest, serve func() *kmsg.DescribeTransactionsResponse) *kmsg.DescribeTransactionsResponse {
			resp := serve()
			for i, state := range resp.TransactionStates {
				resp.TransactionStates[i].Topics = hide(c, state.Topics, Topic)
			}
			return resp
		})
}

// ListTransactions leaves out the transactional ids that the caller may not describe.
func ListTransactions() Rule {
	return typed("Describe on a transactional id to list it",
		func(c Caller, _ *kmsg.ListTransactionsRequest, serve func() *kmsg.ListTransactionsResponse) *kmsg.ListTransactionsResponse {
			resp := serve()
			resp.TransactionStates = hide(c, resp.TransactionStates, TransactionalID)
			return resp
		})
}
