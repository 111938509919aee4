package config

import "time"

// ShareState holds the share coordinator's settings.
type ShareState struct {
	Partitions, SegmentBytes  int
	ReplicationFactor, MinISR int // 0 when unset: fit the cluster
	UpdatesPerSnapshot        int
	WriteTimeout              time.Duration
}

var shareStateSettings = []setting{
	{name: "share.coordinator.state.topic.num.partitions", kind: integer, def: "50", limit: internalPartitions,
		doc: "Partitions that __share_group_state is created with."},
	{name: "share.coordinator.state.topic.replication.factor", kind: short, def: "3", limit: atLeast(1),
		doc: "Replicas that __share_group_state is created with; if unset, fewer in a smaller cluster."},
	{name: "share.coordinator.state.topic.min.isr", kind: short, def: "2", limit: atLeast(1),
		doc: "The min.insync.replicas that __share_group_state is created with; if unset, at most its replicas."},
	{name: "share.coordinator.state.topic.segment.bytes", kind: integer, def: "104857600", limit: segmentSize,
		doc: "Segment size that __share_group_state is created with."},
	{name: "share.coordinator.snapshot.update.records.per.snapshot", kind: integer, def: "500", limit: between(0, 500),
		doc: "Updates for each state, on average, after which a partition of __share_group_state is replaced by snapshots."},
	{name: "share.coordinator.write.timeout.ms", kind: integer, def: "5000", limit: atLeast(1),
		doc: "How long one try at saving a share group's state waits for its replicas."},
}

func (b *Broker) readShareState() {
	get := b.layers.get
	b.ShareState = ShareState{
		Partitions:         get("share.coordinator.state.topic.num.partitions").int(),
		SegmentBytes:       get("share.coordinator.state.topic.segment.bytes").int(),
		ReplicationFactor:  b.layers.ifGiven("share.coordinator.state.topic.replication.factor"),
		MinISR:             b.layers.ifGiven("share.coordinator.state.topic.min.isr"),
		UpdatesPerSnapshot: get("share.coordinator.snapshot.update.records.per.snapshot").int(),
		WriteTimeout:       get("share.coordinator.write.timeout.ms").millis(),
	}
}
