package metrics

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/order"
	"github.com/klamm-broker/klamm/server/internal/api"
	"github.com/klamm-broker/klamm/server/internal/node"
)

func listGroups(ctx context.Context, n *node.Node) ([]kmsg.ListGroupsResponseGroup, error) {
	listed := n.Broker().Groups.ListGroups(ctx, new(kmsg.ListGroupsRequest))
	return listed.Groups, kerr.ErrorForCode(listed.ErrorCode)
}

func readGroups(ctx context.Context, n *node.Node, s *sheet) error {
	groups, err := listGroups(ctx, n)
	if err != nil {
		return err
	}
	byState := map[string]float64{"Stable": 0, "Empty": 0}
	for _, g := range groups {
		byState[g.GroupState]++
	}
	counts := s.gauge("groups", "Groups that the broker coordinates.", "state")
	for state, count := range byState {
		counts.set(count, state)
	}
	return nil
}

// readLag keeps the largest, if there are too many.
func readLag(ctx context.Context, n *node.Node, s *sheet) error {
	groups, err := listGroups(ctx, n)
	if err != nil {
		return err
	}
	lags, err := n.Broker().Lags(ctx, groups)
	if len(lags) > maxNamed {
		order.SortStable(lags, func(a, b api.Lag) int { return cmp.Compare(b.Records, a.Records) })
		lags, err = lags[:maxNamed], errTooMany
	}
	records := s.gauge("group_lag_records", "Records of a topic after those that a group has committed.", "group", "topic")
	for _, lag := range lags {
		if lag.Records >= 0 {
			records.set(float64(lag.Records), lag.Group, lag.Topic)
		} else if err == nil {
			err = errors.New("the end of a partition is not known")
		}
	}
	return err
}

func readTransactions(ctx context.Context, n *node.Node, s *sheet) error {
	coordinator := n.Broker().Transactions
	open := coordinator.ListTransactions(ctx, &kmsg.ListTransactionsRequest{
		StateFilters: []string{"Ongoing", "PrepareCommit", "PrepareAbort"}, DurationFilterMillis: -1,
	})
	if err := kerr.ErrorForCode(open.ErrorCode); err != nil {
		return err
	}
	s.gauge("open_transactions", "Unfinished transactions that the broker coordinates.").set(float64(len(open.TransactionStates)))

	var ids kmsg.DescribeTransactionsRequest
	for _, t := range open.TransactionStates {
		ids.TransactionalIDs = append(ids.TransactionalIDs, t.TransactionalID)
	}
	var oldest time.Duration
	for _, t := range coordinator.DescribeTransactions(ctx, &ids).TransactionStates {
		if t.StartTimestamp > 0 {
			oldest = max(oldest, time.Since(time.UnixMilli(t.StartTimestamp)))
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	s.gauge("oldest_transaction_seconds", "Age of the oldest of those transactions, or 0.").set(oldest.Seconds())
	return nil
}
