package client

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Transaction is the state of a transactional id, as its coordinator has it.
type Transaction struct {
	ID            string      `json:"id"`
	State         string      `json:"state"`
	Coordinator   int32       `json:"coordinator"`
	ProducerID    int64       `json:"producer_id"`
	ProducerEpoch int16       `json:"producer_epoch"`
	TimeoutMillis int32       `json:"timeout_ms"`
	Started       *time.Time  `json:"started"` // nil unless it is open
	Partitions    []Partition `json:"partitions"`
}

// IsOpen reports whether the transaction has begun and its markers are not all written.
func (t Transaction) IsOpen() bool {
	return t.State == "Ongoing" || strings.HasPrefix(t.State, "Prepare")
}

// Transactions lists the open transactions, or all transactional ids. With an
// error it returns what it could learn.
func Transactions(ctx context.Context, cl *kgo.Client, all bool) ([]Transaction, error) {
	var states []string
	if !all {
		states = []string{"Ongoing", "PrepareCommit", "PrepareAbort", "PrepareEpochFence"}
	}
	listed, listErr := kadm.NewClient(cl).ListTransactions(ctx, nil, states)
	transactions, err := DescribeTransactions(ctx, cl, listed.TransactionalIDs()...)
	if errors.Is(err, kerr.TransactionalIDNotFound) { // It has expired since.
		err = nil
	}
	return transactions, cmp.Or(listErr, err)
}

// DescribeTransactions describes the named transactional ids, in order of name.
func DescribeTransactions(ctx context.Context, cl *kgo.Client, ids ...string) ([]Transaction, error) {
	transactions := []Transaction{}
	if len(ids) == 0 {
		return transactions, nil
	}
	described, err := kadm.NewClient(cl).DescribeTransactions(ctx, ids...)
	for _, d := range described.Sorted() {
		if d.Err != nil {
			err = errors.Join(err, About("transactional id", d.TxnID, d.Err))
			continue
		}
		t := Transaction{d.TxnID, d.State, d.Coordinator, d.ProducerID, d.ProducerEpoch, d.TimeoutMillis, nil, []Partition{}}
		if t.IsOpen() && d.StartTimestamp >= 0 {
			t.Started = new(time.UnixMilli(d.StartTimestamp).UTC())
		}
		d.Topics.Sorted().Each(func(topic string, number int32) { t.Partitions = append(t.Partitions, Partition{topic, number}) })
		transactions = append(transactions, t)
	}
	return transactions, err
}

// OpenTransaction is a transaction as one partition sees it. Consumers with
// read_committed get nothing from its first offset on.
type OpenTransaction struct {
	Partition
	FirstOffset      int64     `json:"first_offset"`
	ProducerID       int64     `json:"producer_id"`
	ProducerEpoch    int16     `json:"producer_epoch"`
	CoordinatorEpoch int32     `json:"coordinator_epoch"`
	LastWrite        time.Time `json:"last_write"`
	ID               string    `json:"id"` // the transactional id, if the user may see it
	// Hanging means that no coordinator is seen to know of it, so that no timeout will end it.
	Hanging bool `json:"hanging"`
}

// OpenTransactions asks the leaders of the named topics, or of all. It needs
// Read on those that have one. With an error it returns what it could learn.
func OpenTransactions(ctx context.Context, cl *kgo.Client, names ...string) ([]OpenTransaction, error) {
	topics, topicsErr := Topics(ctx, cl, names...)
	held, heldErr := heldBack(ctx, cl, topics)
	open, err := openIn(ctx, cl, held)
	if len(open) == 0 {
		return open, cmp.Or(topicsErr, heldErr, err)
	}
	known, knownErr := Transactions(ctx, cl, false)
	// One that ended between the two questions is unknown to its coordinator too.
	still, stillErr := openIn(ctx, cl, held)
	open = slices.DeleteFunc(open, func(o OpenTransaction) bool {
		return stillErr == nil && !slices.ContainsFunc(still, func(s OpenTransaction) bool { return s.Partition == o.Partition && s.FirstOffset == o.FirstOffset })
	})
	for i, o := range open {
		owner := slices.IndexFunc(known, func(t Transaction) bool {
			return t.ProducerID == o.ProducerID && slices.Contains(t.Partitions, o.Partition)
		})
		if open[i].Hanging = owner < 0 && knownErr == nil && stillErr == nil; owner >= 0 {
			open[i].ID = known[owner].ID
		}
	}
	return open, cmp.Or(topicsErr, heldErr, err, knownErr)
}

// heldBack finds the partitions whose stable offset is behind their end.
func heldBack(ctx context.Context, cl *kgo.Client, topics kadm.TopicDetails) (held kadm.TopicsSet, err error) {
	stable, stableErr := StableOffsets(ctx, cl, topics)
	ends, err := Offsets(ctx, cl, topics, End)
	for p, offset := range stable {
		if offset < ends[p] {
			held.Add(p.Topic, p.Number)
		}
	}
	return held, cmp.Or(stableErr, err)
}

func openIn(ctx context.Context, cl *kgo.Client, partitions kadm.TopicsSet) ([]OpenTransaction, error) {
	open := []OpenTransaction{}
	if len(partitions) == 0 {
		return open, nil
	}
	described, err := kadm.NewClient(cl).DescribeProducers(ctx, partitions)
	for _, partition := range described.SortedPartitions() {
		err = cmp.Or(err, AboutTopic(partition.Topic, partition.Err))
		for _, p := range partition.ActiveProducers.Sorted() {
			if p.CurrentTxnStartOffset >= 0 {
				open = append(open, OpenTransaction{
					Partition: Partition{p.Topic, p.Partition}, FirstOffset: p.CurrentTxnStartOffset, ProducerID: p.ProducerID,
					ProducerEpoch: p.ProducerEpoch, CoordinatorEpoch: p.CoordinatorEpoch, LastWrite: time.UnixMilli(p.LastTimestamp).UTC(),
				})
			}
		}
	}
	return open, err
}
