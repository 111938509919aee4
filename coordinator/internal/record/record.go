// Package record reads and writes __consumer_offsets in Apache Kafka's format,
// so that tools such as Burrow and kafka-dump-log understand the topic.
//
// A key starts with its type, and a value with its version, each an int16.
package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// MaxString is the most bytes that a string in a record can hold. Encoders do
// not check it; whoever accepts a string from a client must.
const MaxString = math.MaxInt16

// Type says what a key names.
type Type int16

// The types of key.
const (
	LegacyOffset Type = 0 // laid out as Offset
	Offset       Type = 1
	ClassicGroup Type = 2
)

// TypeOf returns the type of a key.
func TypeOf(key []byte) (Type, error) {
	if len(key) < 2 {
		return 0, errors.New("a record's key is too short to have a type")
	}
	return Type(binary.BigEndian.Uint16(key)), nil
}

// newestVersion is the same for offset and group values.
const newestVersion = 4

func checkVersion(version int16) error {
	if version < 0 || version > newestVersion {
		return fmt.Errorf("a record's value has the unknown version %d", version)
	}
	return nil
}

// GroupKey encodes the key of a classic group.
func GroupKey(group string) []byte {
	key := kmsg.GroupMetadataKey{Version: int16(ClassicGroup), Group: group}
	return key.AppendTo(nil)
}

// ReadGroupKey returns the id in a classic group's key.
func ReadGroupKey(data []byte) (string, error) {
	var key kmsg.GroupMetadataKey
	err := key.ReadFrom(data)
	return key.Group, err
}

// GroupValue encodes a classic group in the version that Kafka 4.4 writes.
func GroupValue(value kmsg.GroupMetadataValue) []byte {
	value.Version = 3
	return value.AppendTo(nil)
}

// ReadGroupValue decodes a classic group. The result aliases data.
func ReadGroupValue(data []byte) (kmsg.GroupMetadataValue, error) {
	var value kmsg.GroupMetadataValue
	if err := value.ReadFrom(data); err != nil {
		return value, err
	}
	if value.Version == 0 {
		for i := range value.Members {
			value.Members[i].RebalanceTimeoutMillis = value.Members[i].SessionTimeoutMillis
		}
	}
	return value, checkVersion(value.Version)
}
