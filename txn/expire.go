package txn

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/wire"
)

// Expire aborts an id's open transaction and fences its producer, as its timeout would.
// It returns once the decision is committed. The markers follow.
func (c *Coordinator) Expire(ctx context.Context, id string) error {
	return shard.Do(ctx, c.shards.For(id), func(m *machine, s *shard.Step) error {
		switch e := m.entries[id]; {
		case e == nil:
			return wire.Errorf(kerr.TransactionalIDNotFound, "there is no transactional id %.200q", id)
		case e.status != ongoing:
			return wire.Errorf(kerr.InvalidTxnState, "%.200q has no open transaction: its state is %v", id, e.status)
		}
		m.lapse(s, id) // An open transaction always has room for its decision.
		return nil
	})
}
