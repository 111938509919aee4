package log

import (
	"encoding/hex"
	"reflect"
	"strings"
	"testing"
)

// Every later release must read these bytes, so a test here is never made to fit the code.

func TestSegmentsAndIndexesAreInKafkasFormat(t *testing.T) {
	bubble(t, nil, func(f *fixture) {
		var want []byte
		for i := range int64(5) {
			b := anonymous.batchAt(1000+i, strings.Repeat("x", 25), "")
			f.add(b)
			want = append(want, b...)
		}
		f.stop()
		same(f.t, "batch size", len(want), 500)
		same(f.t, "log", f.file(testFolder+"/00000000000000000000.log"), want)
		same(f.t, "offset index", f.file(testFolder+"/00000000000000000000.index"), []byte{0, 0, 0, 5, 0, 0, 0, 200, 0, 0, 0, 9, 0, 0, 1, 144})
		same(f.t, "time index", f.file(testFolder+"/00000000000000000000.timeindex"),
			[]byte{0, 0, 0, 0, 0, 0, 3, 234, 0, 0, 0, 5, 0, 0, 0, 0, 0, 0, 3, 236, 0, 0, 0, 9})
		same(f.t, "identity", string(f.file(testFolder+"/partition.metadata")), "version: 0\ntopic_id: AQAAAAAAAAAAAAAAAAAAAA")
	})
}

func TestTheCatalogKeepsItsFormat(t *testing.T) {
	id := ID{Topic: "orders", TopicID: [16]byte{1, 15: 0xab}, Partition: 12}
	all := marks{created: 1, start: 2, highWatermark: 3, recoveryPoint: point{4, 5}, cleanedTo: 6, nextRemoval: removal{7, 8}}
	for line, want := range map[string]entry{
		"orders 12 010000000000000000000000000000ab here 1 2 3 4 5 6 7 8 1df23bca\n": {here, all},
		"orders 12 010000000000000000000000000000ab elsewhere 9f4f2c19\n":            {place: elsewhere},
		"orders 12 010000000000000000000000000000ab gone c358efe0\n":                 {place: gone},
	} {
		same(t, "the line", string(appendLine(nil, id, want)), line)
		if gotID, got, valid := parseLine([]byte(line)); !valid || gotID != id || got != want {
			t.Errorf("%q reads as %+v, %+v, valid: %t", line, gotID, got, valid)
		}
	}
}

func TestAStateKeepsItsFormat(t *testing.T) {
	const stored = "01" + // the version
		"020406080a0c0e1012" + // the extent
		"14161a" + // the lengths of the aborted, offset and time indexes
		"1c" + "021c1e" + // the last epoch, and one epoch's start
		"022001" + // one open transaction
		"0222" + "2426282a2c20" + // one producer
		"022e30323436" + // its one batch
		"290a5912" // CRC-32
	s := &segment{extent: extent{
		base: 1, end: 2, size: 3, firstTimestamp: 4, maxTimestamp: 5, maxTimestampAt: 6, indexedTime: 7, unindexedBytes: 8, lastAborted: 9,
	}}
	s.bind(nil, "")
	s.aborted.stored, s.offsets.stored, s.times.stored = 10, 11, 13
	g := ledger{
		lastEpoch: 14, epochs: epochList{{epoch: 14, offset: 15}}, unstable: []transaction{{first: 16, marker: noOffset}},
		producers: map[int64]*producer{17: {
			epoch: 18, coordinatorEpoch: 19, lastTimestamp: 20, lastSeen: 21, lastOffset: 22, transactionFirst: 16,
			batches: []producedBatch{{firstSequence: 23, lastSequence: 24, baseOffset: 25, lastOffset: 26, maxTimestamp: 27}},
		}},
	}
	data := encodeState(s, g)
	same(t, "the bytes", hex.EncodeToString(data), stored)
	if got, valid := decodeState(data); !valid || !reflect.DeepEqual(got, state{s.extent, [3]int{10, 11, 13}, g}) {
		t.Errorf("they read as %+v, valid: %t", got, valid)
	}
}
