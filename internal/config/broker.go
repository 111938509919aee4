package config

import (
	"maps"
	"math"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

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

	TokenMaxLifetime         time.Duration
	TokenRenewalPeriod       time.Duration
	TokenExpiryCheckInterval time.Duration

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

	ConsumerAssignors    []string // the default first
	ConsumerGroupMaxSize int
	UpgradeGroups        bool // a classic group with members may become a consumer group
	DowngradeGroups      bool // and the other way
	ShareGroupMaxSize    int
	MaxShareSessions     int

	ShareState ShareState
	Limits     Limits

	TransactionMaxTimeout              time.Duration
	TransactionalIDExpiration          time.Duration
	TransactionPartitionVerification   bool
	TransactionsTopicPartitions        int
	TransactionsTopicReplicationFactor int // 0 when unset: fit the cluster
	TransactionsTopicMinISR            int // likewise
	TransactionsTopicSegmentBytes      int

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

	layers        layers
	topicDefaults map[string]value
	defaultTopic  *Topic
	defaultGroup  *Group
}

// A layer is the raw values of one source.
type layer struct {
	source kmsg.ConfigSource
	values map[string]string
}

// layers lists sources of broker settings, strongest first.
type layers []layer

// get returns a setting's value.
func (ls layers) get(name string) value {
	if v, given := ls.given(name); given {
		return v
	}
	return rowOf(name).defaultValue()
}

// given returns a key's strongest value. It passes over a stored value that this
// version would refuse, since a broker must run on whatever is committed.
func (ls layers) given(key string) (value, bool) {
	s := rowOf(key)
	for _, l := range ls {
		raw, ok := l.values[key]
		if !ok || s == nil || l.isDynamic() && !s.is(dynamic) {
			continue
		}
		if v, err := s.parse(raw); err == nil {
			return v, true
		}
	}
	return value{}, false
}

// ifGiven is 0 for a number that no source sets.
func (ls layers) ifGiven(name string) int {
	v, _ := ls.given(name)
	return v.int()
}

func (l layer) isDynamic() bool {
	return l.source == kmsg.ConfigSourceDynamicBrokerConfig || l.source == kmsg.ConfigSourceDynamicDefaultBrokerConfig
}

// inherited returns the value of a setting that a topic or a group leaves unset.
func (ls layers) inherited(s *setting) value {
	for _, name := range s.brokerNames {
		v := ls.get(name)
		switch {
		case !v.set:
		case len(s.brokerNames) == 1:
			return v
		default:
			return numberValue(max(v.number*millisIn(name), -1))
		}
	}
	return s.defaultValue()
}

// Broker lays the dynamic settings, for all brokers and for this one, over the
// node's own.
func (n *Node) Broker(clusterWide, perBroker map[string]string) *Broker {
	b := &Broker{
		layers: append(layers{
			{kmsg.ConfigSourceDynamicBrokerConfig, maps.Clone(perBroker)},
			{kmsg.ConfigSourceDynamicDefaultBrokerConfig, maps.Clone(clusterWide)},
		}, n.layers()...),
		topicDefaults: make(map[string]value, len(topicSettings)),
	}
	for name, s := range topicSetting {
		b.topicDefaults[name] = b.layers.inherited(s)
	}
	b.defaultTopic = b.newTopic(nil)
	b.defaultGroup = b.Group(nil)
	b.readServing()
	b.readGroups()
	b.readShareState()
	b.readTransactions()
	b.readCluster()
	b.readLimits(n.Listeners)
	b.readTokens()
	return b
}

func (b *Broker) readServing() {
	get := b.layers.get
	b.NumPartitions = get("num.partitions").int()
	b.DefaultReplicationFactor = get("default.replication.factor").int()
	b.AutoCreateTopics = get("auto.create.topics.enable").bool()
	b.DeleteTopicEnable = get("delete.topic.enable").bool()
	b.MaxRequestPartitionSizeLimit = get("max.request.partition.size.limit").int()

	b.SocketRequestMaxBytes = get("socket.request.max.bytes").int()
	b.SocketSendBufferBytes = get("socket.send.buffer.bytes").int()
	b.SocketReceiveBufferBytes = get("socket.receive.buffer.bytes").int()
	b.ConnectionsMaxIdle = get("connections.max.idle.ms").millis()
	b.QueuedMaxRequestBytes = get("queued.max.request.bytes").number
	b.FetchMaxBytes = get("fetch.max.bytes").int()
	b.MaxIncrementalFetchSessionCacheSlots = get("max.incremental.fetch.session.cache.slots").int()
	b.RequestTimeout = get("request.timeout.ms").millis()

	b.LogRetentionCheckInterval = get("log.retention.check.interval.ms").millis()
	b.LogCheckpointInterval = get("log.flush.offset.checkpoint.interval.ms").millis()
	b.ProducerIDExpiration = get("producer.id.expiration.ms").millis()
	b.ProducerIDExpirationCheckInterval = get("producer.id.expiration.check.interval.ms").millis()
	b.LogCleanerEnable = get("log.cleaner.enable").bool()
	b.LogCleanerBackoff = get("log.cleaner.backoff.ms").millis()
	b.LogCleanerDedupeBufferSize = get("log.cleaner.dedupe.buffer.size").number
}

func (b *Broker) readGroups() {
	get := b.layers.get
	b.GroupMinSessionTimeout = get("group.min.session.timeout.ms").millis()
	b.GroupMaxSessionTimeout = get("group.max.session.timeout.ms").millis()
	b.GroupInitialRebalanceDelay = get("group.initial.rebalance.delay.ms").millis()
	b.GroupMaxSize = get("group.max.size").int()
	b.OffsetMetadataMaxBytes = get("offset.metadata.max.bytes").int()
	b.OffsetsRetention = get("offsets.retention.minutes").duration(time.Minute)
	b.OffsetsRetentionCheckInterval = get("offsets.retention.check.interval.ms").millis()
	b.OffsetsCommitTimeout = get("offsets.commit.timeout.ms").millis()
	b.OffsetsTopicPartitions = get("offsets.topic.num.partitions").int()
	b.OffsetsTopicReplicationFactor = b.layers.ifGiven("offsets.topic.replication.factor")
	b.OffsetsTopicSegmentBytes = get("offsets.topic.segment.bytes").int()

	policy := strings.ToLower(get("group.consumer.migration.policy").text)
	b.UpgradeGroups = policy == "bidirectional" || policy == "upgrade"
	b.DowngradeGroups = policy == "bidirectional" || policy == "downgrade"
	b.ConsumerAssignors = get("group.consumer.assignors").items
	b.ConsumerGroupMaxSize = get("group.consumer.max.size").int()
	b.ShareGroupMaxSize = get("group.share.max.size").int()
	b.MaxShareSessions = get("group.share.max.share.sessions").int()
}

func (b *Broker) readCluster() {
	get := b.layers.get
	b.ReplicaLagTimeMax = get("replica.lag.time.max.ms").millis()
	b.ReplicaFetchWaitMax = get("replica.fetch.wait.max.ms").millis()
	b.ReplicaFetchMinBytes = get("replica.fetch.min.bytes").int()
	b.ReplicaFetchMaxBytes = get("replica.fetch.max.bytes").int()
	b.ReplicaFetchResponseMaxBytes = get("replica.fetch.response.max.bytes").int()
	b.ReplicaFetchBackoff = get("replica.fetch.backoff.ms").millis()
	b.ReplicaSocketTimeout = get("replica.socket.timeout.ms").millis()
	b.RackAwareReplicaSelector = get("replica.selector.class").text == rackAwareSelector
	b.LeaderThrottledRate = get("leader.replication.throttled.rate").rate()
	b.FollowerThrottledRate = get("follower.replication.throttled.rate").rate()
	b.AlterLogDirsThrottledRate = get("replica.alter.log.dirs.io.max.bytes.per.second").rate()

	b.BrokerHeartbeatInterval = get("broker.heartbeat.interval.ms").millis()
	b.BrokerSessionTimeout = get("broker.session.timeout.ms").millis()
	b.InitialBrokerRegistrationTimeout = get("initial.broker.registration.timeout.ms").millis()
	b.ControlledShutdownEnable = get("controlled.shutdown.enable").bool()
	b.AutoLeaderRebalance = get("auto.leader.rebalance.enable").bool()
	b.LeaderImbalanceCheckInterval = get("leader.imbalance.check.interval.seconds").duration(time.Second)
	b.QuorumElectionTimeout = get("controller.quorum.election.timeout.ms").millis()
	b.QuorumRequestTimeout = get("controller.quorum.request.timeout.ms").millis()
	b.MetadataSnapshotBytes = get("metadata.log.max.record.bytes.between.snapshots").number
}

func (v value) rate() int64 {
	if !v.set {
		return math.MaxInt64
	}
	return v.number
}
