package control

import (
	"encoding/hex"
	"reflect"
	"testing"

	"github.com/klamm-broker/klamm/internal/metadata"
)

func TestTheStoredFormOfAnEntryDoesNotChange(t *testing.T) {
	const stored = "01" + "07000000000000000000000000000000" + "0000000109" + "0202000263"
	e := entry{request: [16]byte{7}, response: []byte{9}, records: []metadata.Record{metadata.ClusterRecord{ID: "c"}}}
	if got := hex.EncodeToString(e.encode()); got != stored {
		t.Errorf("encoded as %s", got)
	}
	if got, err := decodeEntry(e.encode()); err != nil || !reflect.DeepEqual(got, e) {
		t.Errorf("decoded as %+v, %v", got, err)
	}
}
