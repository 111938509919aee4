package metadata

import (
	"fmt"
	"maps"
	"slices"
)

// A batch is a count and that many records. A record is its kind, the version
// of its layout, and its fields. A release that changes a kind's fields writes
// a higher version of that kind and goes on reading the older ones. Nothing
// unknown is skipped: a node that ignored a record would serve a wrong image.
const firstVersion = 0

// EncodeRecords returns the stored form of a batch. Equal batches give equal bytes.
func EncodeRecords(records []Record) []byte {
	var e encoder
	putList(&e, records, func(r Record) {
		e.int(int64(r.kind()))
		e.int(firstVersion)
		r.encode(&e)
	})
	return e.data
}

// DecodeRecords reads what EncodeRecords wrote. The records do not alias data.
func DecodeRecords(data []byte) ([]Record, error) {
	d := decoder{data: data}
	records := getList(&d, d.record)
	if len(d.data) > 0 {
		d.fail(fmt.Errorf("%d bytes follow the last record", len(d.data)))
	}
	if d.err != nil {
		return nil, fmt.Errorf("reading metadata records: %w", d.err)
	}
	return records, nil
}

// Snapshot returns the whole image, but for its index, as one batch.
func (im *Image) Snapshot() []byte {
	records := []Record{ClusterRecord{im.clusterID}, ProducerIDsRecord{im.nextProducerID}}
	for _, name := range slices.Sorted(maps.Keys(im.features)) {
		records = append(records, FeatureRecord{name, im.features[name]})
	}
	for _, b := range im.brokers {
		records = append(records, BrokerRecord{*b})
	}
	for _, id := range slices.Sorted(maps.Keys(im.allConfigs())) {
		records = append(records, BrokerConfigRecord{id, im.BrokerConfigs(id)})
	}
	for _, id := range im.ConfiguredGroups() {
		records = append(records, GroupConfigRecord{id, im.GroupConfigs(id)})
	}
	for t := range im.Topics() {
		records = append(records, TopicRecord{t.Name, t.ID, t.Configs})
		for i, p := range t.Partitions {
			records = append(records, PartitionRecord{PartitionID{t.ID, int32(i)}, *p})
		}
	}
	for _, id := range slices.Sorted(maps.Keys(im.placements)) {
		records = append(records, placementsRecord{id, im.placements[id]})
	}
	return EncodeRecords(im.appendSecurity(records))
}

func (im *Image) appendSecurity(records []Record) []Record {
	for a := range im.ACLs().All() {
		records = append(records, ACLRecord{a})
	}
	for id, credential := range im.ScramCredentials() {
		records = append(records, ScramRecord{id, credential})
	}
	for t := range im.Tokens() {
		records = append(records, TokenRecord{*t})
	}
	for entity, values := range im.Quotas().All() {
		records = append(records, QuotaRecord{entity, values})
	}
	return records
}

// FromSnapshot rebuilds the image whose Snapshot and Index are given.
func FromSnapshot(index uint64, data []byte) (*Image, error) {
	records, err := DecodeRecords(data)
	if err != nil {
		return nil, err
	}
	return Empty().Apply(index, records)
}

func (d *decoder) record() Record {
	k, version := kind(d.int()), d.int()
	if version != firstVersion {
		d.fail(fmt.Errorf("version %d of record kind %d is unknown; a newer Klamm may have written it", version, k))
	}
	switch k {
	case kindCluster:
		return ClusterRecord{d.string()}
	case kindBroker:
		return d.broker()
	case kindRemoveBroker:
		return RemoveBrokerRecord{d.int32()}
	case kindBrokerConfig:
		return BrokerConfigRecord{d.int32(), d.configs()}
	case kindGroupConfig:
		return GroupConfigRecord{d.string(), d.configs()}
	case kindTopic:
		return TopicRecord{d.string(), d.id(), d.configs()}
	case kindTopicConfig:
		return TopicConfigRecord{d.id(), d.configs()}
	case kindRemoveTopic:
		return RemoveTopicRecord{d.id()}
	case kindPartition:
		return d.partition()
	case kindProducerIDs:
		return ProducerIDsRecord{d.int()}
	case kindFeature:
		return FeatureRecord{d.string(), int16(d.int())}
	case kindACL:
		return ACLRecord{d.acl()}
	case kindRemoveACL:
		return RemoveACLRecord{d.acl()}
	case kindScram:
		return d.scram()
	case kindRemoveScram:
		return RemoveScramRecord{d.scramID()}
	case kindToken:
		return d.token()
	case kindRemoveToken:
		return RemoveTokenRecord{d.string()}
	case kindQuota:
		return d.quota()
	case kindPlacements:
		return placementsRecord{d.int32(), d.int()}
	}
	d.fail(fmt.Errorf("record kind %d is unknown; a newer Klamm may have written it", k))
	return nil
}

func (r ClusterRecord) encode(e *encoder)      { e.string(r.ID) }
func (r RemoveBrokerRecord) encode(e *encoder) { e.int32(r.ID) }
func (r RemoveTopicRecord) encode(e *encoder)  { e.id(r.ID) }
func (r ProducerIDsRecord) encode(e *encoder)  { e.int(r.Next) }

func (r BrokerConfigRecord) encode(e *encoder) {
	e.int32(r.BrokerID)
	e.configs(r.Configs)
}

func (r GroupConfigRecord) encode(e *encoder) {
	e.string(r.Group)
	e.configs(r.Configs)
}

func (r TopicRecord) encode(e *encoder) {
	e.string(r.Name)
	e.id(r.ID)
	e.configs(r.Configs)
}

func (r TopicConfigRecord) encode(e *encoder) {
	e.id(r.TopicID)
	e.configs(r.Configs)
}

func (r BrokerRecord) encode(e *encoder) {
	b := r.Broker
	e.int32(b.ID)
	e.int(b.Epoch)
	e.int(int64(b.RegisteredAt))
	e.id(b.Incarnation)
	e.bool(b.Fenced)
	e.bool(b.ShuttingDown)
	putList(e, b.Folders, e.id)
	putList(e, b.Endpoints, func(p Endpoint) {
		e.string(p.Listener)
		e.string(p.Host)
		e.int32(p.Port)
		e.int(int64(p.Protocol))
	})
	e.bool(b.Rack != nil)
	if b.Rack != nil {
		e.string(*b.Rack)
	}
}

func (d *decoder) broker() BrokerRecord {
	b := Broker{
		ID:           d.int32(),
		Epoch:        d.int(),
		RegisteredAt: uint64(d.int()),
		Incarnation:  d.id(),
		Fenced:       d.bool(),
		ShuttingDown: d.bool(),
		Folders:      getList(d, d.id),
		Endpoints: getList(d, func() Endpoint {
			return Endpoint{d.string(), d.string(), d.int32(), int16(d.int())}
		}),
	}
	if d.bool() {
		b.Rack = new(d.string())
	}
	return BrokerRecord{b}
}

// lists gives a partition's replica lists in their stored order.
func (p *Partition) lists() [7]*[]int32 {
	return [...]*[]int32{&p.Replicas, &p.ISR, &p.ELR, &p.LastKnownELR, &p.Adding, &p.Removing, &p.Offline}
}

func (r PartitionRecord) encode(e *encoder) {
	e.id(r.ID.TopicID)
	e.int32(r.ID.Index)
	e.int32(r.Partition.Leader)
	e.int32(r.Partition.LeaderEpoch)
	e.int32(r.Partition.PartitionEpoch)
	for _, list := range r.Partition.lists() {
		putList(e, *list, e.int32)
	}
}

func (d *decoder) partition() PartitionRecord {
	r := PartitionRecord{
		ID:        PartitionID{d.id(), d.int32()},
		Partition: Partition{Leader: d.int32(), LeaderEpoch: d.int32(), PartitionEpoch: d.int32()},
	}
	for _, list := range r.Partition.lists() {
		*list = getList(d, d.int32)
	}
	return r
}
