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
