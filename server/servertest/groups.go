package servertest

import "context"

// WaitStable returns once a group has members, and each has been given its final
// partitions. Unless members is 0, there must be exactly that many.
func (c *Cluster) WaitStable(group string, members int) {
	c.tb.Helper()
	c.run("WaitStable", func(ctx context.Context) error { return c.controls.WaitStable(ctx, group, members) })
}

// WaitNoLag returns once a group has committed, and has no record left to read in the
// given topics. Without any, they are those that it subscribes to or, lacking members, has
// offsets in. Transaction markers and aborted records do not count.
func (c *Cluster) WaitNoLag(group string, topics ...string) {
	c.tb.Helper()
	c.run("WaitNoLag", func(ctx context.Context) error { return c.controls.WaitNoLag(ctx, group, topics...) })
}

// Rebalance makes a classic group's members join again. In a consumer or share group,
// each member's partitions go to another. [Cluster.WaitStable] waits for the outcome.
func (c *Cluster) Rebalance(group string) {
	c.tb.Helper()
	c.run("Rebalance", func(ctx context.Context) error { return c.controls.Rebalance(ctx, group) })
}

// ExpireMember ends the session of each member with that member id, instance id or client id.
func (c *Cluster) ExpireMember(group, member string) {
	c.tb.Helper()
	c.run("ExpireMember", func(ctx context.Context) error { return c.controls.ExpireMember(ctx, group, member) })
}

// ExpireTransaction aborts an open transaction and fences its producer, as its timeout would.
func (c *Cluster) ExpireTransaction(transactionalID string) {
	c.tb.Helper()
	c.run("ExpireTransaction", func(ctx context.Context) error { return c.controls.ExpireTransaction(ctx, transactionalID) })
}
