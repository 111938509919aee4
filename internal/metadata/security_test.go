package metadata

import (
	"bytes"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

// securityKinds has a distinct value in every field.
func securityKinds() []Record {
	acl, user := ACL{2, 3, "n", "p", "h", 4, 5}, ScramID{"u", ScramSHA512}
	return []Record{
		ACLRecord{acl}, RemoveACLRecord{acl},
		ScramRecord{user, ScramCredential{[]byte{1}, []byte{2}, []byte{3}, 4096}}, RemoveScramRecord{user},
		TokenRecord{Token{"i", "o", "q", []string{"r"}, 1, 2, 3}}, RemoveTokenRecord{"i"},
		QuotaRecord{QuotaEntity{User: QuotaName{QuotaNamed, "u"}, ClientID: QuotaName{Kind: QuotaDefault}}, map[string]float64{"k": 1.5}},
		placementsRecord{1, 2},
	}
}

// Data folders hold these bytes, so they must stay readable.
const securityKindsStored = "1018000406026e02700268080a1a000406026e02700268080a1c0002750402010202020380401e0002750420" +
	"000269026f02710202720204062200026924000402750200000002026b80808080808080f87f26000204"

func TestTheStoredFormOfSecurityRecordsDoesNotChange(t *testing.T) {
	data := EncodeRecords(securityKinds())
	if got := hex.EncodeToString(data); got != securityKindsStored {
		t.Errorf("encoded as %s", got)
	}
	if got, err := DecodeRecords(data); err != nil || !reflect.DeepEqual(got, securityKinds()) {
		t.Errorf("decoded as %+v, %v", got, err)
	}
}

// Whatever is read as a snapshot must give an image that can be stored again.
func FuzzSnapshot(f *testing.F) {
	f.Add(EncodeRecords(everyKind()))
	f.Add(EncodeRecords(securityKinds()))
	f.Add(EncodeRecords(append(topicRecords("t", idOf(1), 2), FeatureRecord{GroupVersion, 1}, GroupConfigRecord{"g", map[string]string{"k": "v"}})))
	f.Fuzz(func(t *testing.T, data []byte) {
		image, err := FromSnapshot(1, data)
		if err != nil {
			return
		}
		again, err := FromSnapshot(1, image.Snapshot())
		if err != nil || !bytes.Equal(again.Snapshot(), image.Snapshot()) {
			t.Errorf("the snapshot %x does not come back: %v", image.Snapshot(), err)
		}
	})
}

func TestTreeActsAsASortedMapAndKeepsItsOldVersions(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var current *tree[tokenID, int]
	model := map[tokenID]int{}
	for step := range 2000 {
		old, oldModel, key := current, maps.Clone(model), tokenID(fmt.Sprint(r.IntN(60)))
		if r.IntN(3) == 0 {
			current = current.without(key)
			delete(model, key)
		} else {
			current, model[key] = current.with(key, step), step
		}
		var keys []tokenID
		for key := range current.all() {
			keys = append(keys, key)
		}
		value, _ := current.get(key)
		if value != model[key] || current.len() != len(model) || !slices.IsSorted(keys) ||
			!maps.Equal(maps.Collect(current.all()), model) || !maps.Equal(maps.Collect(old.all()), oldModel) {
			t.Fatalf("step %d: got %v, want %v", step, maps.Collect(current.all()), model)
		}
	}
}

func TestAddingAnACLCopiesFewOfManyAndNoOtherSet(t *testing.T) {
	records := []Record{QuotaRecord{Values: map[string]float64{"k": 1}}}
	for i := range 20_000 {
		records = append(records, ACLRecord{ACL{Name: fmt.Sprintf("%05d", i)}})
	}
	im := apply(t, Empty(), records...)
	added := ACLRecord{ACL{Name: "10000x"}}
	if copies := testing.AllocsPerRun(10, func() { apply(t, im, added) }); copies > 200 {
		t.Errorf("one ACL took %.0f allocations", copies)
	}
	if next := apply(t, im, added); next.Quotas() != im.Quotas() || next.ACLs() == im.ACLs() {
		t.Error("the pointers do not tell what changed")
	}
}

// The example of RFC 7677, whose last message holds the server's signature.
func TestScramKeysGiveThePublishedSignature(t *testing.T) {
	const (
		salt    = "W22ZaJ0SNY7soEsUEjb6gQ=="
		nonce   = "r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0"
		message = "n=user,r=rOprNGfwEbeRWgbNEkqO," + nonce + ",s=" + salt + ",i=4096,c=biws," + nonce
	)
	rawSalt, _ := base64.StdEncoding.DecodeString(salt)
	salted, err := pbkdf2.Key(sha256.New, "pencil", rawSalt, 4096, sha256.Size)
	if err != nil {
		t.Fatal(err)
	}
	signature := sign(sha256.New, NewScramCredential(ScramSHA256, rawSalt, salted, 4096).ServerKey, message)
	if got := base64.StdEncoding.EncodeToString(signature); got != "6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=" {
		t.Errorf("got %s", got)
	}
}

func TestPlacementsCountNewReplicasAndNeverFall(t *testing.T) {
	place := func(leader int32, replicas ...int32) Record {
		return PartitionRecord{PartitionID{idOf(1), 0}, Partition{Leader: leader, Replicas: replicas}}
	}
	im := apply(t, Empty(), TopicRecord{Name: "t", ID: idOf(1)},
		place(1, 1, 2), place(2, 1, 2), place(2, 2, 3), place(2, 2, 1), RemoveTopicRecord{idOf(1)})
	if got := []int64{im.Placements(1), im.Placements(2), im.Placements(3)}; !slices.Equal(got, []int64{2, 1, 1}) {
		t.Errorf("got %v", got)
	}
}
