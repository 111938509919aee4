package config

import (
	"slices"
	"time"
)

// Topic holds a topic's effective settings. It is immutable. A duration is
// negative where Kafka's value is -1, and saturates rather than overflows.
type Topic struct {
	Delete  bool
	Compact bool

	Compression string // "producer", "uncompressed", "gzip", "snappy", "lz4" or "zstd"
	GzipLevel   int
	LZ4Level    int
	ZstdLevel   int

	MaxMessageBytes      int
	MaxRecordBytes       int // of a compressed record once unpacked
	LogAppendTime        bool
	TimestampBeforeMaxMs int64
	TimestampAfterMaxMs  int64

	SegmentBytes       int
	SegmentIndexBytes  int
	IndexIntervalBytes int
	SegmentAge         time.Duration
	SegmentJitter      time.Duration

	Retention      time.Duration
	RetentionBytes int64
	FlushInterval  time.Duration
	FlushMessages  int64

	DeleteRetention        time.Duration
	MinCompactionLag       time.Duration
	MaxCompactionLag       time.Duration
	MinCleanableDirtyRatio float64

	MinInsyncReplicas     int
	UncleanLeaderElection bool
	LeaderThrottled       ReplicaSet
	FollowerThrottled     ReplicaSet
}

// Topic lays a topic's own settings over the broker's. All topics without any
// share one result.
func (b *Broker) Topic(overrides map[string]string) *Topic {
	if len(overrides) == 0 {
		return b.defaultTopic
	}
	return b.newTopic(overrides)
}

// topicValue passes over a stored value that this version would refuse.
func (b *Broker) topicValue(name string, overrides map[string]string) (v value, own bool) {
	if raw, ok := overrides[name]; ok {
		if v, err := topicSetting[name].parse(raw); err == nil {
			return v, true
		}
	}
	return b.topicDefaults[name], false
}

func (b *Broker) newTopic(overrides map[string]string) *Topic {
	get := func(name string) value {
		v, _ := b.topicValue(name, overrides)
		return v
	}
	policy := get("cleanup.policy").items
	t := &Topic{
		Delete:                 slices.Contains(policy, "delete"),
		Compact:                slices.Contains(policy, "compact"),
		Compression:            get("compression.type").text,
		GzipLevel:              get("compression.gzip.level").int(),
		LZ4Level:               get("compression.lz4.level").int(),
		ZstdLevel:              get("compression.zstd.level").int(),
		MaxMessageBytes:        get("max.message.bytes").int(),
		MaxRecordBytes:         get("max.decompressed.message.bytes").int(),
		LogAppendTime:          get("message.timestamp.type").text == "LogAppendTime",
		TimestampBeforeMaxMs:   get("message.timestamp.before.max.ms").number,
		TimestampAfterMaxMs:    get("message.timestamp.after.max.ms").number,
		SegmentBytes:           get("segment.bytes").int(),
		SegmentIndexBytes:      get("segment.index.bytes").int(),
		IndexIntervalBytes:     get("index.interval.bytes").int(),
		SegmentAge:             get("segment.ms").millis(),
		SegmentJitter:          get("segment.jitter.ms").millis(),
		Retention:              get("retention.ms").millis(),
		RetentionBytes:         get("retention.bytes").number,
		FlushInterval:          get("flush.ms").millis(),
		FlushMessages:          get("flush.messages").number,
		DeleteRetention:        get("delete.retention.ms").millis(),
		MinCompactionLag:       get("min.compaction.lag.ms").millis(),
		MaxCompactionLag:       get("max.compaction.lag.ms").millis(),
		MinCleanableDirtyRatio: get("min.cleanable.dirty.ratio").fraction,
		MinInsyncReplicas:      get("min.insync.replicas").int(),
		UncleanLeaderElection:  get("unclean.leader.election.enable").bool(),
	}
	if v := get("internal.segment.bytes"); v.set {
		t.SegmentBytes = v.int()
	}
	t.LeaderThrottled, _ = parseReplicaSet(get("leader.replication.throttled.replicas").items)
	t.FollowerThrottled, _ = parseReplicaSet(get("follower.replication.throttled.replicas").items)
	return t
}
