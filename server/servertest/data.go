package servertest

import (
	"context"
	"errors"
)

// Reset returns to the state in which [Start] left the cluster: its topics, records,
// offsets, configs, users and ACLs, with every broker running and no fault.
//
// Clients may stay connected. Producers go on. Group members lose their partitions at
// their next heartbeat, join again, and read from the group's restored offsets. Other
// consumers go back to the first record that differs.
func (c *Cluster) Reset() {
	c.tb.Helper()
	c.run("Reset", c.controls.Reset)
}

// Snapshot stores the present state under a name of ASCII letters, digits, ".", "_" and
// "-", in place of any with that name. No transaction may be open. There can be 100.
func (c *Cluster) Snapshot(name string) {
	c.tb.Helper()
	c.run("Snapshot", func(ctx context.Context) error { return c.controls.Snapshot(ctx, name) })
}

// Restore is [Cluster.Reset] to the state of a snapshot.
func (c *Cluster) Restore(name string) {
	c.tb.Helper()
	c.run("Restore", func(ctx context.Context) error { return c.controls.Restore(ctx, name) })
}

// Compact compacts the given topics, or else all compacted ones, on every running broker
// and up to the last record. min.compaction.lag.ms, delete.retention.ms and open
// transactions still hold it back.
func (c *Cluster) Compact(topics ...string) {
	c.tb.Helper()
	c.onTopics("Compact", topics, c.controls.Compact)
}

// ApplyRetention deletes the batches that are past retention.ms or retention.bytes,
// from the given topics or else from all.
func (c *Cluster) ApplyRetention(topics ...string) {
	c.tb.Helper()
	c.onTopics("ApplyRetention", topics, c.controls.ApplyRetention)
}

// onTopics runs a control that takes "" for all topics.
func (c *Cluster) onTopics(what string, topics []string, control func(context.Context, string) error) {
	c.tb.Helper()
	c.run(what, func(ctx context.Context) error {
		if len(topics) == 0 {
			return control(ctx, "")
		}
		for _, topic := range topics {
			if topic == "" {
				return errors.New("a topic's name is empty")
			}
			if err := control(ctx, topic); err != nil {
				return err
			}
		}
		return nil
	})
}
