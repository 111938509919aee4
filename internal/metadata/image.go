// Package metadata holds the cluster's replicated state: versioned records,
// and the immutable image that they build.
//
// Nothing reachable from an Image may be modified, and an Image keeps the maps
// and slices of the records applied to it. The package takes no locks.
package metadata

import (
	"cmp"
	"iter"
	"maps"
	"slices"
)

// ClusterDefault is the broker id under which the settings for all brokers are kept.
const ClusterDefault int32 = -1

// Image is the cluster's state after some Raft entry. Successive images share
// whatever did not change, so pointers tell cheaply what did.
type Image struct {
	index          uint64
	clusterID      string
	nextProducerID int64
	features       map[string]int16
	brokers        []*Broker // sorted by id
	configs        *brokerConfigs
	groupConfigs   map[string]map[string]string
	acls           *tree[ACL, struct{}]
	credentials    *tree[ScramID, ScramCredential]
	tokens         *tree[tokenID, *Token]
	quotas         *quotaTree
	placements     map[int32]int64 // by broker
	byName         table
	byID           table
}

// brokerConfigs is held by pointer so that two images can be compared.
type brokerConfigs map[int32]map[string]string

// Empty returns the image before any record.
func Empty() *Image { return &empty }

var empty Image

// Index returns the index of the last Raft entry in the image.
func (im *Image) Index() uint64 { return im.index }

// ClusterID returns the cluster's id, or "" before the first record.
func (im *Image) ClusterID() string { return im.clusterID }

// NextProducerID returns the first producer id not yet given to a broker.
func (im *Image) NextProducerID() int64 { return im.nextProducerID }

// Brokers returns the registered brokers, fenced ones too, by id.
func (im *Image) Brokers() []*Broker { return im.brokers }

// Broker returns a registered broker, or nil.
func (im *Image) Broker(id int32) *Broker {
	if i, found := im.findBroker(id); found {
		return im.brokers[i]
	}
	return nil
}

// LiveAddr returns a broker's address on a listener. It is empty unless the broker is live.
func (im *Image) LiveAddr(id int32, listener string) string {
	if b := im.Broker(id); b != nil && !b.Fenced {
		if at, ok := b.Endpoint(listener); ok {
			return at.Addr()
		}
	}
	return ""
}

func (im *Image) findBroker(id int32) (int, bool) {
	return slices.BinarySearchFunc(im.brokers, id, func(b *Broker, id int32) int { return cmp.Compare(b.ID, id) })
}

// Topic returns the topic of that name, or nil.
func (im *Image) Topic(name string) *Topic {
	s := im.byName[shardOf(name)]
	return s.get(s.findName(name))
}

// TopicByID returns the topic with that id, or nil.
func (im *Image) TopicByID(id [16]byte) *Topic {
	s := im.byID[shardOf(id[:])]
	return s.get(s.findID(id))
}

// Topics yields every topic, in an order that depends only on their names.
func (im *Image) Topics() iter.Seq[*Topic] {
	return func(yield func(*Topic) bool) {
		for _, s := range &im.byName {
			for _, t := range s.all() {
				if !yield(t) {
					return
				}
			}
		}
	}
}

// Partition returns a partition and its topic. The partition is nil if it does
// not exist; the topic is nil only if the topic does not.
func (im *Image) Partition(id PartitionID) (*Topic, *Partition) {
	t := im.TopicByID(id.TopicID)
	if t == nil {
		return nil, nil
	}
	return t, t.Partition(id.Index)
}

// ClusterConfigs returns the dynamic settings that apply to all brokers.
func (im *Image) ClusterConfigs() map[string]string { return im.BrokerConfigs(ClusterDefault) }

// BrokerConfigs returns the dynamic settings of one broker.
func (im *Image) BrokerConfigs(id int32) map[string]string { return im.allConfigs()[id] }

// GroupConfigs returns the settings of a group.
func (im *Image) GroupConfigs(id string) map[string]string { return im.groupConfigs[id] }

// ConfiguredGroups returns the ids of the groups that have settings, in order.
func (im *Image) ConfiguredGroups() []string { return slices.Sorted(maps.Keys(im.groupConfigs)) }

// ConfiguredGroupCount returns the number of groups that have settings.
func (im *Image) ConfiguredGroupCount() int { return len(im.groupConfigs) }

func (im *Image) allConfigs() brokerConfigs {
	if im.configs == nil {
		return nil
	}
	return *im.configs
}

// ConfigsChanged reports whether cluster or broker settings may differ from
// those in since. Topic settings show in ChangedTopics. A nil since is Empty.
func (im *Image) ConfigsChanged(since *Image) bool {
	if since == nil {
		return im.configs != nil
	}
	return im.configs != since.configs
}

// ChangedTopics yields (old, new) for each topic id whose state may differ
// from that in since: old is nil for a created topic and new for a deleted one.
// Deletions come first, so a name is free before it is used again. Within a
// topic, an unchanged partition keeps its pointer. A nil since is Empty.
// Across FromSnapshot nothing is shared, and every topic counts as changed.
func (im *Image) ChangedTopics(since *Image) iter.Seq2[*Topic, *Topic] {
	if since == nil {
		since = Empty()
	}
	return func(yield func(*Topic, *Topic) bool) {
		for old, current := range since.byID.differences(&im.byID) {
			if current == nil && !yield(old, nil) {
				return
			}
		}
		for current, old := range im.byID.differences(&since.byID) {
			if !yield(old, current) {
				return
			}
		}
	}
}
