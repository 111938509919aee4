package record

import "github.com/twmb/franz-go/pkg/kbin"

// Kind is a kind of group whose assignment the broker computes.
type Kind int8

// The kinds.
const (
	Consumer Kind = iota
	Share
)

// Part is one of the records that make up such a group.
type Part int8

// The parts. Those up to CurrentPart exist for each member.
const (
	ProfilePart Part = iota
	TargetPart
	CurrentPart
	EpochPart
	TargetEpochPart
	SharedTopicsPart // only in share groups
)

// rosterTypes leaves out type 16, in which Kafka caches the topics that match a pattern.
var rosterTypes = [...][]Type{
	Consumer: {ProfilePart: 5, TargetPart: 7, CurrentPart: 8, EpochPart: 3, TargetEpochPart: 6},
	Share:    {ProfilePart: 10, TargetPart: 13, CurrentPart: 14, EpochPart: 11, TargetEpochPart: 12, SharedTopicsPart: 15},
}

// RosterKey names a record of a consumer or share group.
type RosterKey struct {
	Kind   Kind
	Part   Part
	Group  string
	Member string
}

// Encode returns the stored key.
func (k RosterKey) Encode() []byte {
	key := kbin.AppendString(kbin.AppendInt16(nil, int16(rosterTypes[k.Kind][k.Part])), k.Group)
	if k.Part <= CurrentPart {
		key = kbin.AppendString(key, k.Member)
	}
	return key
}

// ReadRosterKey decodes a key, if it is of such a record.
func ReadRosterKey(data []byte) (key RosterKey, ok bool, err error) {
	r := kbin.Reader{Src: data}
	stored := Type(r.Int16())
	for kind, types := range rosterTypes {
		for part, t := range types {
			if t != stored {
				continue
			}
			key = RosterKey{Kind: Kind(kind), Part: Part(part), Group: r.String()}
			if key.Part <= CurrentPart {
				key.Member = r.String()
			}
			return key, true, r.Complete()
		}
	}
	return key, false, nil
}
