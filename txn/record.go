package txn

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/order"
)

// Records are in Apache Kafka's format, so that its tools can read the topic.
const (
	keyType = 0
	// taggedValue is the version of a value from transaction.version 1 on.
	taggedValue = 1
	// previousEpochTag is Klamm's own. Kafka keeps that epoch in memory alone, and
	// so fences a producer that repeats InitProducerId after a failover.
	previousEpochTag = 10000
)

func encodeKey(id string) []byte {
	key := kmsg.TxnMetadataKey{Version: keyType, TransactionalID: id}
	return key.AppendTo(nil)
}

// decodeKey reports known as false for another type of key, which Kafka skips too.
func decodeKey(data []byte) (id string, known bool, err error) {
	if len(data) < 2 {
		return "", false, errors.New("a record's key is too short to have a type")
	}
	if binary.BigEndian.Uint16(data) != keyType {
		return "", false, nil
	}
	var key kmsg.TxnMetadataKey
	err = key.ReadFrom(data)
	return key.TransactionalID, true, err
}

// encode returns the value of a record at a level of transaction.version.
func (s state) encode(level int16) []byte {
	value := kmsg.TxnMetadataValue{
		Version:                  min(level, taggedValue),
		ProducerID:               s.ID,
		ProducerEpoch:            s.Epoch,
		TimeoutMillis:            s.timeout,
		State:                    s.status,
		LastUpdateTimestamp:      s.updatedAt,
		StartTimestamp:           s.startedAt,
		PreviousProducerID:       s.previous.ID,
		NextProducerID:           s.nextID,
		NextProducerEpoch:        noEpoch,
		ClientTransactionVersion: s.version,
	}
	if s.version >= raisingVersion {
		value.Version = taggedValue // a client may follow it whatever the level
	}
	if s.status != empty {
		value.Topics = []kmsg.TxnMetadataValueTopic{}
	}
	for topic, indexes := range byTopic(s.partitions) {
		value.Topics = append(value.Topics, kmsg.TxnMetadataValueTopic{Topic: topic, Partitions: indexes})
	}
	if s.previous.Epoch != noEpoch {
		value.UnknownTags.Set(previousEpochTag, binary.BigEndian.AppendUint16(nil, uint16(s.previous.Epoch)))
	}
	return value.AppendTo(nil)
}

func decodeState(data []byte) (state, error) {
	var value kmsg.TxnMetadataValue
	if err := value.ReadFrom(data); err != nil {
		return state{}, err
	}
	if value.Version < 0 || value.Version > taggedValue || value.State < empty || value.State > completeAbort {
		return state{}, fmt.Errorf("a record's value has version %d and state %d, one of which is unknown", value.Version, value.State)
	}
	s := state{
		Producer:  Producer{value.ProducerID, value.ProducerEpoch},
		previous:  Producer{value.PreviousProducerID, noEpoch},
		nextID:    value.NextProducerID,
		status:    value.State,
		timeout:   value.TimeoutMillis,
		startedAt: value.StartTimestamp,
		updatedAt: value.LastUpdateTimestamp,
		version:   value.ClientTransactionVersion,
	}
	value.UnknownTags.Each(func(tag uint32, field []byte) {
		if tag == previousEpochTag && len(field) == 2 {
			s.previous.Epoch = int16(binary.BigEndian.Uint16(field))
		}
	})
	for _, t := range value.Topics {
		for _, index := range t.Partitions {
			s.partitions = append(s.partitions, Partition{t.Topic, index})
		}
	}
	order.Sort(s.partitions, Partition.compare)
	return s, nil
}
