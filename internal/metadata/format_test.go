package metadata

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// everyKind has a distinct value in every field.
func everyKind() []Record {
	return []Record{
		ClusterRecord{"c"},
		BrokerRecord{Broker{
			ID: 1, Epoch: 2, RegisteredAt: 3, Incarnation: idOf(4), Fenced: true, Rack: new("r"),
			Folders: [][16]byte{idOf(5)}, Endpoints: []Endpoint{{"L", "h", 9092, 6}},
		}},
		RemoveBrokerRecord{1},
		BrokerConfigRecord{ClusterDefault, map[string]string{"b": "2", "a": ""}},
		TopicRecord{"t", idOf(7), map[string]string{"k": "v"}},
		TopicConfigRecord{idOf(7), nil},
		PartitionRecord{PartitionID{idOf(7), 8}, Partition{
			NoLeader, 9, 10, []int32{1, 2}, []int32{3}, []int32{4}, []int32{5}, []int32{6}, []int32{7}, []int32{8},
		}},
		RemoveTopicRecord{idOf(7)},
		ProducerIDsRecord{1 << 40},
		GroupConfigRecord{"g", map[string]string{"k": "v"}},
		FeatureRecord{"f", 3},
	}
}

// Data folders hold these bytes, so they must stay readable.
const everyKindStored = "16020002630400020406010400000000000000000000000000000200020105000000000000000000000000000002024c" +
	"0268888e010c02027206000208000104026100026202320a0002740107000000000000000000000000000002026b0276" +
	"0c0001070000000000000000000000000000001000010700000000000000000000000000001001121404020402060208" +
	"020a020c020e02100e00010700000000000000000000000000001200808080808040" + "1400026702026b0276" + "1600026606"

func TestTheStoredFormDoesNotChange(t *testing.T) {
	if got := hex.EncodeToString(EncodeRecords(everyKind())); got != everyKindStored {
		t.Errorf("encoded as %s", got)
	}
	data, err := hex.DecodeString(everyKindStored)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := DecodeRecords(data); err != nil || !reflect.DeepEqual(got, everyKind()) {
		t.Errorf("decoded as %+v, %v", got, err)
	}
}

func TestUnknownAndDamagedRecordsAreErrors(t *testing.T) {
	numbers := func(values ...int64) []byte {
		var e encoder
		for _, v := range values {
			e.int(v)
		}
		return e.data
	}
	for want, data := range map[string][]byte{
		"record kind 99 is unknown":             numbers(1, 99, 0),
		"version 1 of record kind 9 is unknown": numbers(1, int64(kindProducerIDs), 1, 0),
		"damaged":                               numbers(1 << 50),
		"1 bytes follow":                        numbers(0, 0),
	} {
		if _, err := DecodeRecords(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
	whole := EncodeRecords(everyKind())
	for n := range whole {
		if _, err := DecodeRecords(whole[:n]); err == nil {
			t.Errorf("the first %d bytes were accepted", n)
		}
	}
}

// randomRecord returns a record that fits im.
func randomRecord(r *rand.Rand, im *Image) Record {
	ids := func() []int32 { return slices.Clone([][]int32{nil, {r.Int32()}, {0, r.Int32N(9)}}[r.IntN(3)]) }
	configs := []map[string]string{nil, {"a": fmt.Sprint(r.Int()), "é": ""}}[r.IntN(2)]
	n, broker := r.IntN(40), r.Int32N(4)
	t := im.TopicByID(idOf(n))
	acl, user := ACL{Name: fmt.Sprint(n)}, ScramID{fmt.Sprint(n), int8(broker)}
	switch choice := r.IntN(16); {
	case choice >= 12:
		return []Record{
			ACLRecord{acl}, RemoveACLRecord{acl}, RemoveScramRecord{user}, RemoveTokenRecord{user.User},
			ScramRecord{user, NewScramCredential(ScramSHA256, []byte("salt"), []byte("password"), r.Int())},
			TokenRecord{Token{ID: user.User, Renewers: []string{"User:r"}, ExpiresAt: r.Int64()}},
			QuotaRecord{QuotaEntity{User: QuotaNameOf(&user.User)}, []map[string]float64{{}, {"k": r.Float64()}}[r.IntN(2)]},
		}[r.IntN(7)]
	case choice == 0 && im.Broker(broker) != nil:
		return RemoveBrokerRecord{broker}
	case choice <= 1:
		return BrokerRecord{Broker{ID: broker, Epoch: r.Int64(), ShuttingDown: n%2 == 0, Rack: []*string{nil, new("")}[r.IntN(2)]}}
	case choice == 2:
		return BrokerConfigRecord{broker - 1, configs}
	case choice == 3:
		return ProducerIDsRecord{im.NextProducerID() + 1000}
	case choice == 6:
		return GroupConfigRecord{fmt.Sprint("g", broker), configs}
	case t == nil:
		return TopicRecord{fmt.Sprint("t", r.Int()), idOf(n), configs}
	case choice == 4:
		return RemoveTopicRecord{t.ID}
	case choice == 5:
		return TopicConfigRecord{t.ID, configs}
	}
	index := r.Int32N(int32(len(t.Partitions)) + 1)
	return PartitionRecord{PartitionID{t.ID, index}, Partition{broker - 1, r.Int32(), r.Int32(), ids(), ids(), ids(), ids(), ids(), ids(), ids()}}
}

// contents is all that an image shows through its methods.
func contents(im *Image) []any {
	all := []any{im.Index(), im.ClusterID(), im.NextProducerID(), slices.Collect(slices.Values(im.Brokers()))}
	for id := ClusterDefault; id < 4; id++ {
		all = append(all, im.Broker(id), im.BrokerConfigs(id), im.Placements(id))
	}
	all = append(all, slices.Collect(im.ACLs().All()), maps.Collect(im.ScramCredentials()), slices.Collect(im.Tokens()), maps.Collect(im.Quotas().All()))
	for _, id := range im.ConfiguredGroups() {
		all = append(all, id, im.GroupConfigs(id))
	}
	for t := range im.Topics() {
		all = append(all, t, im.Topic(t.Name), im.TopicByID(t.ID))
	}
	return all
}

func TestRandomHistoriesRoundTripAndLeaveOldImagesAlone(t *testing.T) {
	for seed := range uint64(30) {
		r := rand.New(rand.NewPCG(seed, 0))
		im := apply(t, Empty(), ClusterRecord{"c"})
		for range 40 {
			before, snapshot := im, im.Snapshot()
			var batch []Record
			for scratch := im; len(batch) < 8; {
				batch = append(batch, randomRecord(r, scratch))
				scratch = apply(t, scratch, batch[len(batch)-1])
			}
			decoded, err := DecodeRecords(EncodeRecords(batch))
			if err != nil || !reflect.DeepEqual(decoded, batch) {
				t.Fatalf("seed %d: %+v came back as %+v, %v", seed, batch, decoded, err)
			}
			im = apply(t, im, decoded...)
			if !bytes.Equal(before.Snapshot(), snapshot) {
				t.Fatalf("seed %d: an old image changed", seed)
			}
			restored, err := FromSnapshot(im.Index(), im.Snapshot())
			if err != nil || !reflect.DeepEqual(contents(restored), contents(im)) {
				t.Fatalf("seed %d: the snapshot differs, %v", seed, err)
			}
			checkChanges(t, before, im)
		}
	}
}

func checkChanges(t *testing.T, before, after *Image) {
	t.Helper()
	got, want := make(map[[2]*Topic]int), make(map[[2]*Topic]int)
	for old, current := range after.ChangedTopics(before) {
		got[[2]*Topic{old, current}]++
	}
	for n := range 40 {
		if old, current := before.TopicByID(idOf(n)), after.TopicByID(idOf(n)); old != current {
			want[[2]*Topic{old, current}] = 1
		}
	}
	if !maps.Equal(got, want) {
		t.Fatalf("changed topics %v, want %v", got, want)
	}
	for id := ClusterDefault; id < 4; id++ {
		if !after.ConfigsChanged(before) && !maps.Equal(before.BrokerConfigs(id), after.BrokerConfigs(id)) {
			t.Fatalf("the settings of %d changed unnoticed", id)
		}
	}
}
