package record

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The bytes in these tests are what Apache Kafka 4.4.0 writes for the same input.

func unhex(t *testing.T, s string) []byte {
	t.Helper()
	data, err := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func wantBytes(t *testing.T, got []byte, want string) {
	t.Helper()
	if string(got) != string(unhex(t, want)) {
		t.Errorf("got %x, want %s", got, want)
	}
}

func TestKeys(t *testing.T) {
	wantBytes(t, AppendOffsetKey(nil, "s", Partition{"t", 1}), "0001 000173 000174 00000001")
	wantBytes(t, GroupKey("st"), "0002 00027374")
}

func TestOffsetValues(t *testing.T) {
	const id = "5dbe178f1d924bc6a480640fe143bcdf"
	for encoded, commit := range map[string]Commit{
		"0004 0000000000000006 fffffffb 026d 000001a2ad23b642 010010" + id: {
			Offset: 6, LeaderEpoch: -5, Metadata: "m", CommittedAt: 0x1a2ad23b642, ExpiresAt: NoExpiry, TopicID: [16]byte(unhex(t, id)),
		},
		"0001 0000000000000005 0000 000001a2ad23b597 000001a2ad253c37": {
			Offset: 5, LeaderEpoch: -1, CommittedAt: 0x1a2ad23b597, ExpiresAt: 0x1a2ad253c37,
		},
	} {
		wantBytes(t, AppendOffsetValue(nil, &commit), encoded)
		if got, err := ReadOffsetValue(unhex(t, encoded)); got != commit || err != nil {
			t.Errorf("read %+v, %v; want %+v", got, err, commit)
		}
	}
}

func TestGroupValue(t *testing.T) {
	value := kmsg.GroupMetadataValue{ProtocolType: "consumer", Generation: 2, CurrentStateTimestamp: 0x1a2ad23b712}
	wantBytes(t, GroupValue(value), "0003 0008636f6e73756d6572 00000002 ffff ffff 000001a2ad23b712 00000000")
}

func TestUnreadableValuesAreErrors(t *testing.T) {
	if _, err := ReadOffsetValue((&kmsg.OffsetCommitValue{Version: 5}).AppendTo(nil)); err == nil {
		t.Error("read an offset of an unknown version")
	}
	if _, err := ReadGroupValue((&kmsg.GroupMetadataValue{Version: 5}).AppendTo(nil)); err == nil {
		t.Error("read a group of an unknown version")
	}
	if _, err := ReadOffsetValue([]byte{0, 4, 0}); err == nil {
		t.Error("read an offset that is cut short")
	}
}
