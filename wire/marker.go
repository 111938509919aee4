package wire

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Marker ends a producer's transaction on one partition.
type Marker struct {
	Commit           bool
	CoordinatorEpoch int32
}

// A marker's key is a version and a type; its value is a version and the coordinator's epoch.
const (
	markerKeySize   = 4
	markerValueSize = 6
	markerAbort     = 0
	markerCommit    = 1
)

// NewMarkerBatch returns the control batch that holds m.
func NewMarkerBatch(producerID int64, producerEpoch int16, m Marker, timestamp int64) Batch {
	var key [markerKeySize]byte
	var value [markerValueSize]byte
	if m.Commit {
		binary.BigEndian.PutUint16(key[2:], markerCommit)
	}
	binary.BigEndian.PutUint32(value[2:], uint32(m.CoordinatorEpoch))

	var builder BatchBuilder
	builder.SetProducer(producerID, producerEpoch, -1, true)
	builder.Add(timestamp, key[:], value[:])
	b := builder.Build()
	b.setAttributes(b.attributes() | attrControl)
	b.seal()
	return b
}

// Marker reads the marker of a control batch. It fails if compaction has emptied the batch.
func (b Batch) Marker() (Marker, error) {
	if !b.IsControl() {
		return Marker{}, Errorf(kerr.InvalidRecord, "the batch is not a control batch")
	}
	for r, err := range b.Records() {
		if err != nil {
			return Marker{}, err
		}
		if len(r.Key) < markerKeySize || len(r.Value) < markerValueSize {
			return Marker{}, Errorf(kerr.InvalidRecord, "the control record is too short for a transaction marker")
		}
		kind := binary.BigEndian.Uint16(r.Key[2:])
		if kind != markerAbort && kind != markerCommit {
			return Marker{}, Errorf(kerr.InvalidRecord, "control record type %d is not a transaction marker", kind)
		}
		return Marker{Commit: kind == markerCommit, CoordinatorEpoch: int32(binary.BigEndian.Uint32(r.Value[2:]))}, nil
	}
	return Marker{}, Errorf(kerr.InvalidRecord, "the control batch is empty")
}
