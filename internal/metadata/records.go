package metadata

// Record is one change to the image. Each holds an outcome rather than a
// request, so replaying it involves no decision. Use records by value.
type Record interface {
	kind() kind
	encode(*encoder)
	apply(*builder) error
}

// ClusterRecord sets the cluster's id, once.
type ClusterRecord struct{ ID string }

// BrokerRecord registers a broker or replaces its whole state.
type BrokerRecord struct{ Broker Broker }

// RemoveBrokerRecord forgets a broker's registration, but not its settings.
type RemoveBrokerRecord struct{ ID int32 }

// BrokerConfigRecord replaces all dynamic settings of a broker, or of ClusterDefault.
type BrokerConfigRecord struct {
	BrokerID int32
	Configs  map[string]string
}

// GroupConfigRecord replaces all settings of a group, which need not exist.
type GroupConfigRecord struct {
	Group   string
	Configs map[string]string
}

// TopicRecord creates a topic with no partitions yet.
type TopicRecord struct {
	Name    string
	ID      [16]byte
	Configs map[string]string
}

// TopicConfigRecord replaces all settings of a topic.
type TopicConfigRecord struct {
	TopicID [16]byte
	Configs map[string]string
}

// RemoveTopicRecord deletes a topic.
type RemoveTopicRecord struct{ ID [16]byte }

// PartitionRecord replaces a partition's whole state, or adds the topic's next partition.
type PartitionRecord struct {
	ID        PartitionID
	Partition Partition
}

// ProducerIDsRecord marks all producer ids below Next as given out.
type ProducerIDsRecord struct{ Next int64 }

// A kind is stored on disk: add new ones at the end, and never reuse one.
type kind int64

const (
	kindCluster kind = iota + 1
	kindBroker
	kindRemoveBroker
	kindBrokerConfig
	kindTopic
	kindTopicConfig
	kindRemoveTopic
	kindPartition
	kindProducerIDs
	kindGroupConfig
	kindFeature
	kindACL
	kindRemoveACL
	kindScram
	kindRemoveScram
	kindToken
	kindRemoveToken
	kindQuota
	kindPlacements
)

func (ClusterRecord) kind() kind      { return kindCluster }
func (BrokerRecord) kind() kind       { return kindBroker }
func (RemoveBrokerRecord) kind() kind { return kindRemoveBroker }
func (BrokerConfigRecord) kind() kind { return kindBrokerConfig }
func (TopicRecord) kind() kind        { return kindTopic }
func (TopicConfigRecord) kind() kind  { return kindTopicConfig }
func (RemoveTopicRecord) kind() kind  { return kindRemoveTopic }
func (PartitionRecord) kind() kind    { return kindPartition }
func (ProducerIDsRecord) kind() kind  { return kindProducerIDs }
func (GroupConfigRecord) kind() kind  { return kindGroupConfig }
