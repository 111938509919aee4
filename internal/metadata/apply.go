package metadata

import (
	"fmt"
	"maps"
	"slices"
)

// Apply returns the image after the entry at index, which holds records, and
// leaves im as it was. It fails if a record does not fit the state before it.
func (im *Image) Apply(index uint64, records []Record) (*Image, error) {
	next := *im
	next.index = index
	b := builder{Image: &next, base: im}
	for i, r := range records {
		if err := r.apply(&b); err != nil {
			return nil, fmt.Errorf("applying record %d of metadata entry %d: %w", i, index, err)
		}
	}
	return &next, nil
}

// A builder edits an image that nobody has seen yet. What it still shares with
// base is copied before the first write, and so once for a whole batch.
type builder struct {
	*Image
	base             *Image
	ownsGroupConfigs bool
	ownsPlacements   bool
}

// putTopic stores t, or nothing if t is nil, under a name and an id.
func (b *builder) putTopic(name string, id [16]byte, t *Topic) {
	s := b.byName.writable(shardOf(name), &b.base.byName)
	i, found := s.findName(name)
	s.set(i, found, t)

	s = b.byID.writable(shardOf(id[:]), &b.base.byID)
	i, found = s.findID(id)
	s.set(i, found, t)
}

func (b *builder) writableTopic(id [16]byte) (*Topic, error) {
	t := b.TopicByID(id)
	if t == nil {
		return nil, fmt.Errorf("no topic has the id %x", id)
	}
	if t == b.base.TopicByID(id) {
		t = &Topic{Name: t.Name, ID: id, Partitions: slices.Clone(t.Partitions), Configs: t.Configs}
		b.putTopic(t.Name, id, t)
	}
	return t, nil
}

func (r ClusterRecord) apply(b *builder) error {
	if b.clusterID != "" && b.clusterID != r.ID {
		return fmt.Errorf("the cluster id %q cannot become %q", b.clusterID, r.ID)
	}
	b.clusterID = r.ID
	return nil
}

func (r BrokerRecord) apply(b *builder) error {
	broker := r.Broker
	if broker.RegisteredAt == 0 {
		broker.RegisteredAt = b.index
	}
	i, found := b.findBroker(broker.ID)
	b.brokers = slices.Clone(b.brokers)
	if found {
		b.brokers[i] = &broker
	} else {
		b.brokers = slices.Insert(b.brokers, i, &broker)
	}
	return nil
}

func (r RemoveBrokerRecord) apply(b *builder) error {
	i, found := b.findBroker(r.ID)
	if !found {
		return fmt.Errorf("broker %d is not registered", r.ID)
	}
	b.brokers = slices.Concat(b.brokers[:i], b.brokers[i+1:])
	return nil
}

func (r BrokerConfigRecord) apply(b *builder) error {
	if b.configs == b.base.configs {
		b.configs = &brokerConfigs{}
		maps.Copy(*b.configs, b.base.allConfigs())
	}
	if len(r.Configs) == 0 {
		delete(*b.configs, r.BrokerID)
	} else {
		(*b.configs)[r.BrokerID] = r.Configs
	}
	return nil
}

func (r GroupConfigRecord) apply(b *builder) error {
	if !b.ownsGroupConfigs {
		b.groupConfigs, b.ownsGroupConfigs = make(map[string]map[string]string), true
		maps.Copy(b.groupConfigs, b.base.groupConfigs)
	}
	if len(r.Configs) == 0 {
		delete(b.groupConfigs, r.Group)
	} else {
		b.groupConfigs[r.Group] = r.Configs
	}
	return nil
}

func (r TopicRecord) apply(b *builder) error {
	if b.Topic(r.Name) != nil || b.TopicByID(r.ID) != nil {
		return fmt.Errorf("a topic has the name %q or the id %x already", r.Name, r.ID)
	}
	b.putTopic(r.Name, r.ID, &Topic{Name: r.Name, ID: r.ID, Configs: r.Configs})
	return nil
}

func (r TopicConfigRecord) apply(b *builder) error {
	t, err := b.writableTopic(r.TopicID)
	if err != nil {
		return err
	}
	t.Configs = r.Configs
	return nil
}

func (r RemoveTopicRecord) apply(b *builder) error {
	t := b.TopicByID(r.ID)
	if t == nil {
		return fmt.Errorf("no topic has the id %x", r.ID)
	}
	b.putTopic(t.Name, t.ID, nil)
	return nil
}

func (r PartitionRecord) apply(b *builder) error {
	t, err := b.writableTopic(r.ID.TopicID)
	if err != nil {
		return err
	}
	b.countPlacements(t.Partition(r.ID.Index), r.Partition.Replicas)
	switch partition := new(r.Partition); {
	case int(r.ID.Index) == len(t.Partitions):
		t.Partitions = append(t.Partitions, partition)
	case t.Partition(r.ID.Index) != nil:
		t.Partitions[r.ID.Index] = partition
	default:
		return fmt.Errorf("topic %q has %d partitions, so partition %d cannot be next", t.Name, len(t.Partitions), r.ID.Index)
	}
	return nil
}

func (r ProducerIDsRecord) apply(b *builder) error {
	if r.Next < b.nextProducerID {
		return fmt.Errorf("the next producer id cannot fall from %d to %d", b.nextProducerID, r.Next)
	}
	b.nextProducerID = r.Next
	return nil
}
