package metadata

import "maps"

// GroupVersion is the feature whose level 1 allows consumer groups (KIP-848).
const GroupVersion = "group.version"

// ShareVersion is the feature whose level 1 allows share groups (KIP-932).
const ShareVersion = "share.version"

// TransactionVersion is the feature whose level 1 adds tagged fields to the records
// of transactions, and whose level 2 is the protocol of KIP-890.
const TransactionVersion = "transaction.version"

// Feature is a behaviour that a whole cluster takes up, level by level. At level 0
// it is off. A new cluster starts at MaxLevel.
type Feature struct {
	Name     string
	MaxLevel int16
}

// Features returns those that this release supports, by name.
func Features() []Feature {
	return []Feature{
		{GroupVersion, 1},
		{ShareVersion, 1},
		{TransactionVersion, 2},
	}
}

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

func (r FeatureRecord) apply(b *builder) error {
	levels := make(map[string]int16, len(b.features)+1)
	maps.Copy(levels, b.features)
	levels[r.Name] = r.Level
	b.features = levels
	return nil
}
