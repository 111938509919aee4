package dev

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/api"
)

// onGroup runs an action on a group's coordinator, wherever that is or moves to.
func (c *Controls) onGroup(ctx context.Context, group string, act func(*coordinator.Coordinator) error) error {
	missing := notFound("there is no group %.200q", group)
	return c.until(ctx, func(l *look) error {
		b, err := l.coordinator(metadata.OffsetsTopic, group, missing)
		if err == nil {
			err = act(b.Groups)
		}
		if errors.Is(err, kerr.GroupIDNotFound) {
			return missing
		}
		return err
	})
}

// Rebalance starts one, which members learn of with their next heartbeats. A classic
// group's members join again. In the other kinds, each member's partitions go to another.
func (c *Controls) Rebalance(ctx context.Context, group string) error {
	return c.onGroup(ctx, group, func(groups *coordinator.Coordinator) error {
		err := groups.Rebalance(ctx, group)
		if errors.Is(err, kerr.UnknownMemberID) {
			return conflict("%w", err)
		}
		return err
	})
}

// ExpireMember ends the session of each member with that member id, instance id or client id.
func (c *Controls) ExpireMember(ctx context.Context, group, member string) error {
	if member == "" {
		return invalid("member: it is empty; give a member id, an instance id or a client id")
	}
	return c.onGroup(ctx, group, func(groups *coordinator.Coordinator) error {
		n, err := groups.Expel(ctx, group, func(m coordinator.Member) bool {
			return m.ID == member || m.InstanceID == member || m.ClientID == member
		})
		if n > 0 || err != nil {
			return err
		}
		st, _ := groups.Standing(ctx, group) // only to help with the mistake
		return notFound("none of the %d members of group %.200q has the member, instance or client id %.200q%s",
			len(st.Members), group, member, listMembers(st.Members))
	})
}

// ExpireTransaction aborts an open transaction and fences its producer, as its
// timeout would. It returns once every partition has the marker.
func (c *Controls) ExpireTransaction(ctx context.Context, transactionalID string) error {
	missing := notFound("there is no transactional id %.200q", transactionalID)
	onCoordinator := func(act func(*api.Broker) error) error {
		return c.until(ctx, func(l *look) error {
			b, err := l.coordinator(metadata.TransactionsTopic, transactionalID, missing)
			if err == nil {
				err = act(b)
			}
			switch {
			case errors.Is(err, kerr.TransactionalIDNotFound):
				return missing
			case errors.Is(err, kerr.InvalidTxnState):
				return conflict("%w", err)
			}
			return err
		})
	}
	if err := onCoordinator(func(b *api.Broker) error { return b.Transactions.Expire(ctx, transactionalID) }); err != nil {
		return err
	}
	return onCoordinator(func(b *api.Broker) error {
		asked := &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{transactionalID}}
		found := b.Transactions.DescribeTransactions(ctx, asked).TransactionStates[0]
		if found.State == kmsg.TransactionStatePrepareAbort.String() {
			return lacking("the transaction of %.200q is aborted, but not all its partitions have their marker", transactionalID)
		}
		return kerr.ErrorForCode(found.ErrorCode)
	})
}
