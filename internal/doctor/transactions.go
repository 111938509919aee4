package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/order"
)

const ongoing = "Ongoing"

// checkTransactions looks for hanging ones only if all coordinators can be asked.
func (x *exam) checkTransactions(ctx context.Context, brokers []*endpoint, cluster *kmsg.MetadataResponse, whole bool) {
	var before map[openWrite]bool
	if whole {
		before = x.openWrites(ctx, brokers, cluster)
	}
	open := make(map[int64]kmsg.DescribeTransactionsResponseTransactionState)
	for _, broker := range brokers {
		if err := openTransactions(ctx, broker, open); err != nil {
			x.skip("The transactions of the broker at %s: %v.", broker.addr, err)
			clear(before)
		}
	}
	for _, t := range order.Sorted(maps.Values(open), func(a, b kmsg.DescribeTransactionsResponseTransactionState) int {
		return cmp.Compare(a.StartTimestamp, b.StartTimestamp)
	}) {
		if age := time.Since(time.UnixMilli(t.StartTimestamp)); t.StartTimestamp > 0 && age >= x.TransactionAge {
			x.add(x.openTransaction(t, age))
		}
	}
	// What is open both before and after the coordinators are asked must be known to one of them.
	maps.DeleteFunc(before, func(w openWrite, _ bool) bool { return w.belongsTo(open[w.producerID]) })
	if len(before) == 0 {
		return
	}
	for _, w := range order.Sorted(maps.Keys(x.openWrites(ctx, brokers, cluster)), func(a, b openWrite) int {
		return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.partition, b.partition), cmp.Compare(a.offset, b.offset))
	}) {
		if before[w] {
			x.add(x.hangingTransaction(w))
		}
	}
}

// openTransactions adds a coordinator's, by producer id.
func openTransactions(ctx context.Context, broker *endpoint, open map[int64]kmsg.DescribeTransactionsResponseTransactionState) error {
	list := kmsg.NewPtrListTransactionsRequest()
	list.StateFilters = []string{ongoing, "PrepareCommit", "PrepareAbort"}
	found, err := list.RequestWith(ctx, broker)
	if err == nil {
		err = kerr.ErrorForCode(found.ErrorCode)
	}
	if err != nil || len(found.TransactionStates) == 0 {
		return err
	}
	describe := kmsg.NewPtrDescribeTransactionsRequest()
	for _, t := range found.TransactionStates {
		describe.TransactionalIDs = append(describe.TransactionalIDs, t.TransactionalID)
	}
	described, err := describe.RequestWith(ctx, broker)
	if err != nil {
		return err
	}
	for _, t := range described.TransactionStates {
		if t.ErrorCode != 0 {
			err = kerr.ErrorForCode(t.ErrorCode)
		} else if slices.Contains(list.StateFilters, t.State) {
			open[t.ProducerID] = t
		}
	}
	return err
}

func (x *exam) openTransaction(t kmsg.DescribeTransactionsResponseTransactionState, age time.Duration) Finding {
	var partitions []string
	for _, topic := range t.Topics {
		for _, p := range topic.Partitions {
			partitions = append(partitions, partitionName(topic.Topic, p))
		}
	}
	f := Finding{
		Kind: OpenTransaction, Subject: fmt.Sprintf("transaction %q", t.TransactionalID),
		Problem: fmt.Sprintf("It has been open for %v, and holds back read_committed consumers of %s.", rounded(age), cmp.Or(listed(partitions), "its partitions")),
		Advice:  fmt.Sprintf("It is decided (%s), and ends once each of its partitions has a leader and enough replicas in sync.", t.State),
	}
	if t.State == ongoing {
		f.Advice = fmt.Sprintf("Have its producer commit or abort. It is aborted at its timeout of %v, or at once by a command that also fences its producer.", time.Duration(t.TimeoutMillis)*time.Millisecond)
		f.Command = x.command([]string{"txn", "abort"}, t.TransactionalID)
	}
	return f
}

// openWrite is a transaction as a partition knows it.
type openWrite struct {
	topic              string
	partition          int32
	producerID, offset int64
}

// belongsTo looks at the partition, since a producer may leave one transaction hanging and go on with others.
func (w openWrite) belongsTo(t kmsg.DescribeTransactionsResponseTransactionState) bool {
	return slices.ContainsFunc(t.Topics, func(topic kmsg.DescribeTransactionsResponseTransactionStateTopic) bool {
		return topic.Topic == w.topic && slices.Contains(topic.Partitions, w.partition)
	})
}

// openWrites finds those with no recent record, on the partitions that the user may read.
func (x *exam) openWrites(ctx context.Context, brokers []*endpoint, cluster *kmsg.MetadataResponse) map[openWrite]bool {
	writes := make(map[openWrite]bool)
	for _, broker := range brokers {
		req := ledPartitions(broker.id, cluster)
		if len(req.Topics) == 0 {
			continue
		}
		resp, err := req.RequestWith(ctx, broker)
		if err != nil {
			x.skip("Hanging transactions on the broker at %s: %v.", broker.addr, err)
			continue
		}
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				for _, producer := range p.ActiveProducers {
					if producer.CurrentTxnStartOffset >= 0 && time.Since(time.UnixMilli(producer.LastTimestamp)) >= x.TransactionAge {
						writes[openWrite{t.Topic, p.Partition, producer.ProducerID, producer.CurrentTxnStartOffset}] = true
					}
				}
			}
		}
	}
	return writes
}

func ledPartitions(broker int32, cluster *kmsg.MetadataResponse) *kmsg.DescribeProducersRequest {
	req := kmsg.NewPtrDescribeProducersRequest()
	for _, t := range cluster.Topics {
		led := kmsg.DescribeProducersRequestTopic{Topic: orEmpty(t.Topic)}
		for _, p := range t.Partitions {
			if p.Leader == broker {
				led.Partitions = append(led.Partitions, p.Partition)
			}
		}
		if len(led.Partitions) > 0 && allows(t.AuthorizedOperations, kmsg.ACLOperationRead) {
			req.Topics = append(req.Topics, led)
		}
	}
	return req
}

func (x *exam) hangingTransaction(w openWrite) Finding {
	return Finding{
		Kind: OpenTransaction, Subject: fmt.Sprintf("a transaction of producer %d on %s", w.producerID, partitionName(w.topic, w.partition)),
		Problem: fmt.Sprintf("It holds back read_committed consumers at offset %d, and no coordinator lists it for this user.", w.offset),
		Advice:  "If this user may describe every transactional id, it is hanging, and only an abort ends it. If not, first ask as one who may.",
		Command: x.command([]string{"txn", "abort", "--topic", w.topic, "--partition", strconv.Itoa(int(w.partition)), "--offset", strconv.FormatInt(w.offset, 10)}),
	}
}
