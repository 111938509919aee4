package config

import "time"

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
