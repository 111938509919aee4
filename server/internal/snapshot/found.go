package snapshot

import (
	"crypto/rand"
	"slices"

	"github.com/klamm-broker/klamm/internal/metadata"
)

// founding returns the image to form the restored cluster with. It is the snapshot's,
// but for what must not go back in time: leader epochs, producer ids, transactional
// ids and the brokers' addresses.
//
// All replicas are about to be equal, so it has them in sync, and the brokers
// registered for their next run. That start then needs no election.
func (s *Snapshot) founding(present *metadata.Image, firstEpoch int32) (*metadata.Image, error) {
	records, err := metadata.DecodeRecords(s.Image.Snapshot())
	if err != nil {
		return nil, err
	}
	if old := s.Image.Topic(metadata.TransactionsTopic); old != nil {
		records = append(records, metadata.RemoveTopicRecord{ID: old.ID})
	}
	if kept := present.Topic(metadata.TransactionsTopic); kept != nil {
		records = append(records, metadata.TopicRecord{Name: kept.Name, ID: kept.ID, Configs: kept.Configs})
		for i, p := range kept.Partitions {
			records = append(records, metadata.PartitionRecord{ID: metadata.PartitionID{TopicID: kept.ID, Index: int32(i)}, Partition: *p})
		}
	}
	for i, r := range records {
		if r, ok := r.(metadata.PartitionRecord); ok {
			r.Partition = inSync(r.Partition, firstEpoch)
			records[i] = r
		}
	}
	records = slices.DeleteFunc(records, func(r metadata.Record) bool {
		_, isBroker := r.(metadata.BrokerRecord)
		return isBroker
	})
	for _, b := range present.Brokers() {
		next := metadata.Broker{ID: b.ID, Epoch: b.Epoch + 1, Endpoints: b.Endpoints, Rack: b.Rack, Folders: b.Folders}
		rand.Read(next.Incarnation[:])
		records = append(records, metadata.BrokerRecord{Broker: next})
	}
	records = append(records, metadata.ProducerIDsRecord{Next: max(s.Image.NextProducerID(), present.NextProducerID())})
	return metadata.Empty().Apply(1, records)
}

// inSync also completes a reassignment.
func inSync(p metadata.Partition, epoch int32) metadata.Partition {
	replicas := slices.DeleteFunc(slices.Clone(p.Replicas), func(id int32) bool { return slices.Contains(p.Removing, id) })
	if !slices.Contains(replicas, p.Leader) {
		p.Leader = replicas[0]
	}
	return metadata.Partition{Leader: p.Leader, LeaderEpoch: epoch, Replicas: replicas, ISR: replicas}
}
