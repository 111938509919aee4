package tools

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/internal/must"
)

// begin leaves a transaction open, with the values in partition 0 of a topic.
func (o *operator) begin(id, topic string, values ...string) *kgo.Client {
	o.Helper()
	producer := o.newClient(kgo.TransactionalID(id), kgo.TransactionTimeout(5*patience), kgo.DefaultProduceTopic(topic))
	must.OK(o.T, producer.BeginTransaction())
	for _, value := range values {
		must.OK(o.T, producer.ProduceSync(o.ctx, kgo.StringRecord(value)).FirstErr())
	}
	return producer
}

// find-hanging asks about every topic, and fails if another test creates or deletes one meanwhile.
func TestTransactionsDescribesAndEndsOpenOnes(t *testing.T) {
	onOwn(t, withSpares(), nil, func(o *operator) {
		o.createTopic("ledger", []int32{3, 1, 2})
		o.fill("ledger", 2)
		stuck, running := o.begin("stuck", "ledger", "a", "b"), o.begin("running", "ledger", "c")
		id, epoch, err := stuck.ProducerID(o.ctx)
		must.OK(o.T, err)
		coordinator := o.admin.FindTxnCoordinators(o.ctx, "stuck")["stuck"].NodeID

		o.run(transactions, "list").has("stuck %d %d Ongoing", coordinator, id).has("running … Ongoing")
		o.run(transactions, "describe --transactional-id stuck").has("%d stuck %d %d Ongoing 600000 … ledger-0", coordinator, id, epoch)
		o.run(transactions, "describe-producers --topic ledger --partition 0").has("%d %d -1 1 … 2", id, epoch).has("… -1 0 … 4")
		// Both are older than no time at all, but their coordinator knows them.
		o.run(transactions, "find-hanging --broker-id 3 --max-transaction-timeout 0").
			is("Topic Partition ProducerId ProducerEpoch CoordinatorEpoch StartOffset LastTimestamp Duration(min)")

		o.awaitOffsets(o.admin.ListCommittedOffsets, "ledger", 2)
		o.run(transactions, "abort --topic ledger --partition 0 --start-offset 2")
		o.awaitOffsets(o.admin.ListCommittedOffsets, "ledger", 4)
		o.run(transactions, "forceTerminateTransaction --transactionalId running")
		o.awaitOffsets(o.admin.ListCommittedOffsets, "ledger", 7)
		if err := running.EndTransaction(o.ctx, kgo.TryCommit); !errors.Is(err, kerr.ProducerFenced) {
			o.Errorf("a commit of the terminated transaction gave %v, want %v", err, kerr.ProducerFenced)
		}
		o.fill("ledger", 1)
		o.run(consoleConsumer, "--topic ledger --partition 0 --offset 0 --isolation-level read_committed --max-messages 3").is("0-0", "0-1", "0-0")
	})
}
