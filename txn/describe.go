package txn

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/order"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/wire"
)

// DescribeTransactions describes transactional ids, in the request's order.
func (c *Coordinator) DescribeTransactions(ctx context.Context, req *kmsg.DescribeTransactionsRequest) *kmsg.DescribeTransactionsResponse {
	resp := &kmsg.DescribeTransactionsResponse{Version: req.Version}
	for _, id := range req.TransactionalIDs {
		d := kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id}
		if s, err := c.lookUp(ctx, id); err != nil {
			d.ErrorCode = wire.ErrorCode(err)
		} else {
			d.State, d.TimeoutMillis, d.StartTimestamp, d.ProducerID, d.ProducerEpoch = s.status.String(), s.timeout, s.startedAt, s.ID, s.Epoch
			for topic, indexes := range byTopic(s.partitions) {
				d.Topics = append(d.Topics, kmsg.DescribeTransactionsResponseTransactionStateTopic{Topic: topic, Partitions: indexes})
			}
		}
		resp.TransactionStates = append(resp.TransactionStates, d)
	}
	return resp
}

func (c *Coordinator) lookUp(ctx context.Context, id string) (state, error) {
	if id == "" {
		return state{}, kerr.InvalidRequest
	}
	return shard.Call(c.shards.For(id), func(m *machine, _ *shard.Step) (state, error) {
		if e := m.entries[id]; e != nil {
			return e.state, nil
		}
		return state{}, kerr.TransactionalIDNotFound
	}).Wait(ctx)
}

type listed = kmsg.ListTransactionsResponseTransactionState

// ListTransactions lists the transactional ids that this broker coordinates, by id.
func (c *Coordinator) ListTransactions(ctx context.Context, req *kmsg.ListTransactionsRequest) *kmsg.ListTransactionsResponse {
	f, err := newFilter(req)
	if err != nil {
		return &kmsg.ListTransactionsResponse{Version: req.Version, ErrorCode: kerr.InvalidRegularExpression.Code}
	}
	var replies []*shard.Reply[[]listed]
	for sh := range c.shards.All() {
		replies = append(replies, shard.Call(sh, func(m *machine, s *shard.Step) (found []listed, _ error) {
			for id, e := range m.entries {
				if f.admits(&e.state, s.Now().UnixMilli()) {
					found = append(found, listed{TransactionalID: id, ProducerID: e.ID, TransactionState: e.status.String()})
				}
			}
			return found, nil
		}))
	}
	resp := &kmsg.ListTransactionsResponse{Version: req.Version, UnknownStateFilters: f.unknownStates}
	for _, reply := range replies {
		found, err := reply.Wait(ctx)
		if err != nil && !errors.Is(err, kerr.NotCoordinator) {
			return &kmsg.ListTransactionsResponse{Version: req.Version, ErrorCode: wire.ErrorCode(err)}
		}
		// Matching may be slow, so it stays out of the shards' steps.
		resp.TransactionStates = append(resp.TransactionStates, slices.DeleteFunc(found, f.mismatches)...)
	}
	order.Sort(resp.TransactionStates, func(a, b listed) int { return strings.Compare(a.TransactionalID, b.TransactionalID) })
	return resp
}

// filter is what ListTransactions asks for. An empty set admits all.
type filter struct {
	states        map[string]bool
	unknownStates []string
	producers     map[int64]bool
	longerThan    int64 // ms; negative admits all
	pattern       *regexp.Regexp
}

func newFilter(req *kmsg.ListTransactionsRequest) (f filter, err error) {
	f = filter{states: make(map[string]bool), producers: make(map[int64]bool), longerThan: req.DurationFilterMillis}
	known := kmsg.TransactionStateStrings()
	for _, name := range req.StateFilters {
		if !f.states[name] && !slices.Contains(known, name) {
			f.unknownStates = append(f.unknownStates, name)
		}
		f.states[name] = true
	}
	for _, id := range req.ProducerIDFilters {
		f.producers[id] = true
	}
	if pattern := req.TransactionalIDPattern; pattern != nil && *pattern != "" {
		if f.pattern, err = regexp.Compile(*pattern); err == nil {
			f.pattern.Longest()
		}
	}
	return f, err
}

func (f filter) admits(s *state, now int64) bool {
	return (len(f.states) == 0 || f.states[s.status.String()]) &&
		(len(f.producers) == 0 || f.producers[s.ID]) &&
		(f.longerThan < 0 || now-s.startedAt > f.longerThan)
}

// mismatches reports whether there is a pattern, and it does not match the whole id.
func (f filter) mismatches(t listed) bool {
	return f.pattern != nil && !slices.Equal(f.pattern.FindStringIndex(t.TransactionalID), []int{0, len(t.TransactionalID)})
}
