package servertest

import "context"

// Compact compacts a topic on every running broker, up to its last record. An empty
// name stands for all compacted topics. min.compaction.lag.ms, delete.retention.ms
// and open transactions still hold it back.
func (c *Cluster) Compact(topic string) {
	c.tb.Helper()
	c.run("Compact", func(ctx context.Context) error { return c.controls.Compact(ctx, topic) })
}

// ApplyRetention deletes the batches that are past retention.ms or retention.bytes,
// from a topic or, if the name is empty, from all.
func (c *Cluster) ApplyRetention(topic string) {
	c.tb.Helper()
	c.run("ApplyRetention", func(ctx context.Context) error { return c.controls.ApplyRetention(ctx, topic) })
}

// Rebalance starts one. A classic group's members join again; in a consumer or share
// group, each member's partitions go to another. WaitStable waits for its end.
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
