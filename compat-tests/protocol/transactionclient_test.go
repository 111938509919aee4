package protocol

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// The newest versions of the older transaction protocol.
	olderProduce, olderEndTxn, olderTxnCommit = 11, 4, 4
	// The first versions of KIP-890's.
	newerProduce, newerEndTxn, newerTxnCommit = 12, 5, 5
)

// transactor is a transactional producer. Its fields are what its next request will say.
type transactor struct {
	*client
	name    string
	id      int64
	epoch   int16
	timeout int32
}

// unknownTransactor has a fresh transactional id, whose coordinator is ready.
func (c *client) unknownTransactor() *transactor {
	c.Helper()
	p := &transactor{client: c, name: freshName(), id: -1, epoch: -1, timeout: forever}
	c.eventually("the transactional id has a coordinator", func() bool {
		code := call(c, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorType: 1, CoordinatorKey: p.name}).ErrorCode
		c.wantCode("FindCoordinator", code, nil, kerr.CoordinatorNotAvailable)
		return code == 0
	})
	c.eventually("the coordinator has loaded", func() bool { return p.describe().ErrorCode == kerr.TransactionalIDNotFound.Code })
	return p
}

func (c *client) newTransactor() *transactor {
	c.Helper()
	return c.unknownTransactor().successor()
}

// successor starts a new producer under the same transactional id.
func (p *transactor) successor() *transactor {
	p.Helper()
	next := *p
	next.id, next.epoch = -1, -1
	resp := next.init(4)
	p.mustSucceed("InitProducerId", resp.ErrorCode)
	next.id, next.epoch = resp.ProducerID, resp.ProducerEpoch
	return &next
}

func (p *transactor) with(id int64, epoch int16) *transactor {
	other := *p
	other.id, other.epoch = id, epoch
	return &other
}

// init retries as clients do: Kafka answers CONCURRENT_TRANSACTIONS where Klamm waits.
func (p *transactor) init(version int16) (resp *kmsg.InitProducerIDResponse) {
	p.Helper()
	p.eventually("the last transaction is over", func() bool {
		resp = p.initProducerID(&kmsg.InitProducerIDRequest{
			Version: version, TransactionalID: &p.name, TransactionTimeoutMillis: p.timeout, ProducerID: p.id, ProducerEpoch: p.epoch,
		})
		return resp.ErrorCode != kerr.ConcurrentTransactions.Code
	})
	return resp
}

// addCodes returns the code of each partition, from either layout of the answer.
func (p *transactor) addCodes(version int16, verifyOnly bool, to topic, partitions ...int32) map[int32]int16 {
	p.Helper()
	resp := call(p.client, &kmsg.AddPartitionsToTxnRequest{
		Version: version, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: to.name, Partitions: partitions}},
		Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{{
			TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, VerifyOnly: verifyOnly,
			Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{{Topic: to.name, Partitions: partitions}},
		}},
	})
	codes := map[int32]int16{}
	if version < 4 {
		for _, answer := range only(p.client, resp.Topics).Partitions {
			codes[answer.Partition] = answer.ErrorCode
		}
		return codes
	}
	for _, answer := range only(p.client, only(p.client, resp.Transactions).Topics).Partitions {
		codes[answer.Partition] = answer.ErrorCode
	}
	return codes
}

// add adds partition 0.
func (p *transactor) add(to topic) {
	p.Helper()
	p.mustSucceed("AddPartitionsToTxn", p.addCodes(3, false, to, 0)[0])
}

func (p *transactor) addOffsets(version int16, group string) int16 {
	p.Helper()
	return call(p.client, &kmsg.AddOffsetsToTxnRequest{
		Version: version, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: group,
	}).ErrorCode
}

// writeRequest has a transactional batch for partition 0.
func (p *transactor) writeRequest(version int16, to topic, sequence int32, b *batch) *kmsg.ProduceRequest {
	b.from(p.id, p.epoch, sequence).Attributes |= transactionalBit
	req := produceRequest(version, to, 0, b.encode())
	req.TransactionID = &p.name
	return req
}

func (p *transactor) write(version int16, to topic, sequence int32, values ...string) produced {
	p.Helper()
	return p.onlyProduced(call(p.client, p.writeRequest(version, to, sequence, newBatch(values...))))
}

// begin writes the first batch of an epoch, which adds its partition.
func (p *transactor) begin(to topic, values ...string) {
	p.Helper()
	p.mustSucceed("Produce", p.write(newerProduce, to, 0, values...).ErrorCode)
}

// offsetRequest commits to partition 0 as m, with epoch 0 and the metadata "note".
func (p *transactor) offsetRequest(version int16, m *member, to topic, offset int64) *kmsg.TxnOffsetCommitRequest {
	return &kmsg.TxnOffsetCommitRequest{
		Version: version, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch,
		Group: m.group, Generation: m.generation, MemberID: m.id, InstanceID: m.instance,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{
			Topic: to.name, TopicID: to.id,
			Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset, Metadata: new("note")}},
		}},
	}
}

func (p *transactor) sendOffset(version int16, m *member, to topic, offset int64) int16 {
	p.Helper()
	resp := call(p.client, p.offsetRequest(version, m, to, offset))
	return only(p.client, only(p.client, resp.Topics).Partitions).ErrorCode
}

// end returns once any markers are written.
func (p *transactor) end(version int16, commit bool) *kmsg.EndTxnResponse {
	p.Helper()
	resp := call(p.client, &kmsg.EndTxnRequest{Version: version, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Commit: commit})
	p.eventually("the markers are written", func() bool { return !strings.HasPrefix(p.describe().State, "Prepare") })
	return resp
}

// finish ends the transaction, and takes the next epoch.
func (p *transactor) finish(commit bool) {
	p.Helper()
	resp := p.end(newerEndTxn, commit)
	p.mustSucceed("EndTxn", resp.ErrorCode)
	p.id, p.epoch = resp.ProducerID, resp.ProducerEpoch
}

func (p *transactor) describe() kmsg.DescribeTransactionsResponseTransactionState {
	p.Helper()
	return only(p.client, call(p.client, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{p.name}}).TransactionStates)
}

func (p *transactor) wantState(state string, epoch int16) {
	p.Helper()
	d := p.describe()
	equal(p.client, "state", d.State, state)
	equal(p.client, "epoch", d.ProducerEpoch, epoch)
}

func (c *client) readCommitted(from kmsg.FetchRequestTopic) fetched {
	c.Helper()
	req := fetchRequest(12, from)
	req.IsolationLevel = 1
	return c.onlyFetched(call(c, req))
}
