package coordinator

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/wire"
)

// FuzzReplay loads two stored records of any type. They may be refused, but must not panic.
func FuzzReplay(f *testing.F) {
	group := record.GroupValue(kmsg.GroupMetadataValue{ProtocolType: "consumer", Members: []kmsg.GroupMetadataValueMember{{MemberID: "m"}}})
	f.Add(record.GroupKey("g"), group, record.AppendOffsetKey(nil, "g", record.Partition{}), record.AppendOffsetValue(nil, new(record.Commit)), true)
	for _, kind := range []record.Kind{record.Consumer, record.Share} {
		key := func(part record.Part) record.RosterKey {
			return record.RosterKey{Kind: kind, Part: part, Group: "g", Member: "m"}
		}
		epoch := key(record.EpochPart)
		f.Add(key(record.ProfilePart).Encode(), new(record.Profile).Encode(kind), key(record.CurrentPart).Encode(), new(record.Current).Encode(kind), false)
		f.Add(epoch.Encode(), record.Epoch{}.Encode(epoch), key(record.TargetPart).Encode(), record.EncodeTarget(nil), false)
	}
	topics := record.RosterKey{Kind: record.Share, Part: record.SharedTopicsPart, Group: "g"}.Encode()
	f.Add(topics, record.EncodeSharedTopics(make([]record.SharedTopic, 2)), topics, []byte{}, false)

	r := newRig(f, 1)
	f.Fuzz(func(_ *testing.T, key1, value1, key2, value2 []byte, transactional bool) {
		if len(value2) == 0 {
			value2 = nil // a tombstone
		}
		var b wire.BatchBuilder
		b.SetProducer(1, 0, 0, transactional)
		b.Add(0, key1, value1)
		b.Add(0, key2, value2)
		m := &machine{coordinator: r.Coordinator, loading: newLoading()}
		if m.Replay(b.Build()) == nil {
			_ = m.Replay(wire.NewMarkerBatch(1, 0, wire.Marker{Commit: true}, 0))
		}
	})
}
