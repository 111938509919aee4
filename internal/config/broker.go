package config

import "time"

// Broker holds a broker's effective settings. It is immutable. A duration is
// negative where Kafka's value is -1, and saturates rather than overflows.
type Broker struct {
	NumPartitions                int
	DefaultReplicationFactor     int
	AutoCreateTopics             bool
	DeleteTopicEnable            bool
	MaxRequestPartitionSizeLimit int

	SocketRequestMaxBytes                int
	SocketSendBufferBytes                int // -1 leaves it to the kernel
	SocketReceiveBufferBytes             int // -1 leaves it to the kernel
	ConnectionsMaxIdle                   time.Duration
	QueuedMaxRequestBytes                int64 // not positive: no limit was set
	FetchMaxBytes                        int
	MaxIncrementalFetchSessionCacheSlots int
	RequestTimeout                       time.Duration

	LogRetentionCheckInterval         time.Duration
	LogCheckpointInterval             time.Duration
	ProducerIDExpiration              time.Duration
	ProducerIDExpirationCheckInterval time.Duration
	LogCleanerEnable                  bool
	LogCleanerBackoff                 time.Duration
	LogCleanerDedupeBufferSize        int64

	GroupMinSessionTimeout        time.Duration
	GroupMaxSessionTimeout        time.Duration
	GroupInitialRebalanceDelay    time.Duration
	GroupMaxSize                  int
	OffsetMetadataMaxBytes        int
	OffsetsRetention              time.Duration
	OffsetsRetentionCheckInterval time.Duration
	OffsetsCommitTimeout          time.Duration
	OffsetsTopicPartitions        int
	OffsetsTopicReplicationFactor int // 0 when unset: fit the cluster
	OffsetsTopicSegmentBytes      int

	ReplicaLagTimeMax            time.Duration
	ReplicaFetchWaitMax          time.Duration
	ReplicaFetchMinBytes         int
	ReplicaFetchMaxBytes         int
	ReplicaFetchResponseMaxBytes int
	ReplicaFetchBackoff          time.Duration
	ReplicaSocketTimeout         time.Duration
	RackAwareReplicaSelector     bool

	// Rates are in bytes a second; math.MaxInt64 is no limit.
	LeaderThrottledRate       int64
	FollowerThrottledRate     int64
	AlterLogDirsThrottledRate int64

	BrokerHeartbeatInterval          time.Duration
	BrokerSessionTimeout             time.Duration
	InitialBrokerRegistrationTimeout time.Duration
	ControlledShutdownEnable         bool
	AutoLeaderRebalance              bool
	LeaderImbalanceCheckInterval     time.Duration
	QuorumElectionTimeout            time.Duration
	QuorumRequestTimeout             time.Duration
	MetadataSnapshotBytes            int64
}
