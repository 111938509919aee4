package api

import (
	"log/slog"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator"
	"github.com/klamm-broker/klamm/coordinator/share"
	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/log"
	"github.com/klamm-broker/klamm/replication"
	"github.com/klamm-broker/klamm/server/internal/control"
	"github.com/klamm-broker/klamm/server/internal/fetchsession"
	"github.com/klamm-broker/klamm/server/internal/guard"
	"github.com/klamm-broker/klamm/server/internal/loglevel"
	"github.com/klamm-broker/klamm/server/internal/past"
	"github.com/klamm-broker/klamm/server/internal/reconcile"
	"github.com/klamm-broker/klamm/server/internal/tally"
	"github.com/klamm-broker/klamm/server/internal/trouble"
	"github.com/klamm-broker/klamm/txn"
)

// Broker holds the modules that answer a broker's requests.
type Broker struct {
	Node         *config.Node
	Epoch        int64
	Control      *control.Node
	Views        *reconcile.Reconciler
	Store        *log.Store
	Replicas     *replication.Manager
	Groups       *coordinator.Coordinator
	Shares       *share.Service
	Transactions *txn.Coordinator
	Access       *guard.Authorizer // nil while ACLs are off
	Dial         peer.Dialer
	CheckTLS     func(*config.Broker) error // whether the listeners could take these settings
	Logger       *slog.Logger
	LogLevel     *loglevel.Switch
	Past         *past.Past // nil unless dev mode has restored the cluster
	Tally        tally.Counters
	Trouble      *trouble.Book

	dev           *devMode // nil outside dev mode
	fetchSessions fetchsession.Cache
	producerIDs   producerIDBlock
	errorPlaces   errorPlaceCache
}

// topicRef names a topic as a request does: by id in newer versions of an API,
// by name in older ones.
type topicRef struct {
	name string
	id   [16]byte
	byID bool
}

// resolve finds the topic of a partition that exists in the cluster.
func (ref topicRef) resolve(image *metadata.Image, index int32) (*metadata.Topic, error) {
	var topic *metadata.Topic
	if !ref.byID {
		topic = image.Topic(ref.name)
	} else if topic = image.TopicByID(ref.id); topic == nil {
		return nil, kerr.UnknownTopicID
	}
	if topic == nil || index < 0 || int(index) >= len(topic.Partitions) {
		return nil, kerr.UnknownTopicOrPartition
	}
	return topic, nil
}

// check asks for a permission on the topic. An id that image lacks passes, and resolve refuses it.
func (ref topicRef) check(caller guard.Caller, op kmsg.ACLOperation, image *metadata.Image) error {
	if !caller.Checked() {
		return nil
	}
	if !ref.byID {
		return caller.Check(op, guard.Topic, ref.name)
	}
	if topic := image.TopicByID(ref.id); topic != nil {
		return caller.Check(op, guard.Topic, topic.Name)
	}
	return nil
}

// hosted finds this broker's replica of a partition.
func (b *Broker) hosted(image *metadata.Image, topicName string, index int32) (*replication.Partition, error) {
	topic, err := topicRef{name: topicName}.resolve(image, index)
	if err != nil {
		return nil, err
	}
	return b.Replicas.Partition(metadata.PartitionID{TopicID: topic.ID, Index: index})
}
