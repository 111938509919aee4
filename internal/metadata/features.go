package metadata

import (
	"fmt"
	"maps"
)

// GroupVersion is the feature whose level 1 allows consumer groups (KIP-848).
const GroupVersion = "group.version"

// ShareVersion is the feature whose level 1 allows share groups (KIP-932).
const ShareVersion = "share.version"

// TransactionVersion is the feature whose level 1 adds tagged fields to the records
// of transactions, and whose level 2 is the protocol of KIP-890.
const TransactionVersion = "transaction.version"

// kafkaMetadataLevel is the metadata.version of Kafka 4.4, by which tools tell
// what a cluster can do. Klamm's own records have versions of their own.
const kafkaMetadataLevel = 33

// Feature is a behaviour that a whole cluster takes up, level by level. At level 0
// it is off. A new cluster starts at MaxLevel.
type Feature struct {
	Name               string
	MinLevel, MaxLevel int16
}

// Features returns those that this release supports, by name. Some have one level
// only, as Klamm has no other way to work.
func Features() []Feature {
	return []Feature{
		{"eligible.leader.replicas.version", 1, 1},
		{GroupVersion, 0, 1},
		{"kraft.version", 1, 1}, // voters can be added and removed
		{"metadata.version", kafkaMetadataLevel, kafkaMetadataLevel},
		{ShareVersion, 0, 1},
		{TransactionVersion, 0, 2},
	}
}

// Level returns the feature's finalized level, which is never below its minimum.
func (f Feature) Level(im *Image) int16 { return max(f.MinLevel, im.Feature(f.Name)) }

// FeatureRecord finalizes a feature at a level.
type FeatureRecord struct {
	Name  string
	Level int16
}

// Feature returns the finalized level of a feature.
func (im *Image) Feature(name string) int16 { return im.features[name] }

func (FeatureRecord) kind() kind { return kindFeature }

func (r FeatureRecord) encode(e *encoder) {
	e.string(r.Name)
	e.int(int64(r.Level))
}

// apply refuses a level that this release lacks: the cluster may then store what it cannot read.
func (r FeatureRecord) apply(b *builder) error {
	var highest int16
	for _, f := range Features() {
		if f.Name == r.Name {
			highest = f.MaxLevel
		}
	}
	if r.Level > highest {
		return fmt.Errorf("the cluster has %s at level %d, which needs a newer Klamm; this one goes up to %d", r.Name, r.Level, highest)
	}
	levels := make(map[string]int16, len(b.features)+1)
	maps.Copy(levels, b.features)
	levels[r.Name] = r.Level
	b.features = levels
	return nil
}
