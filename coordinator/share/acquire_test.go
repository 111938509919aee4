package share

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/coordinator/share/internal/window"
	"github.com/klamm-broker/klamm/log"
	"github.com/klamm-broker/klamm/wire"
)

type memoryFile struct{ *bytes.Reader }

func (memoryFile) OSFile() *os.File { return nil }
func (memoryFile) Release()         {}

// batchAt has two records, and is transactional unless producerID is -1.
func batchAt(offset, producerID int64, valueSize int) wire.Batch {
	var builder wire.BatchBuilder
	if producerID >= 0 {
		builder.SetProducer(producerID, 0, 0, true)
	}
	builder.Add(0, nil, make([]byte, valueSize))
	builder.Add(0, nil, nil)
	b := builder.Build()
	b.SetBaseOffset(offset)
	return b
}

func markerAt(offset, producerID int64, commit bool) wire.Batch {
	b := wire.NewMarkerBatch(producerID, 0, wire.Marker{Commit: commit}, 0)
	b.SetBaseOffset(offset)
	return b
}

// offerAll returns the offsets acquired, the bytes to send, and the window.
func offerAll(aborted []wire.AbortedTransaction, batches ...wire.Batch) (offsets []int64, sent []byte, w *window.Window, err error) {
	data := slices.Concat(batches...)
	w = window.New(window.Progress{})
	w.Limits = window.Limits{Deliveries: 5, InFlight: 2000}
	g := window.Grant{Member: "a", Wanted: 1000}
	held, err := offer(w, &g, log.Slice{Records: wire.FileRange{File: memoryFile{bytes.NewReader(data)}, Length: int64(len(data))}, Aborted: aborted}, 0)
	for _, s := range g.Spans {
		for offset := s.First; offset <= s.Last; offset++ {
			offsets = append(offsets, offset)
		}
	}
	return offsets, data[held.Offset:][:held.Length], w, err
}

func TestMarkersGapsAndAbortedRecordsAreNotDelivered(t *testing.T) {
	batches := []wire.Batch{
		batchAt(5, 1, 0), // aborted, after a gap
		batchAt(7, 2, 0),
		markerAt(9, 1, false),
		batchAt(10, 1, 0), // the same producer, committed
		markerAt(12, 1, true),
		batchAt(20, -1, 0),
		batchAt(22, 1, 0), // aborted again
		markerAt(24, 2, true),
	}
	offsets, sent, w, err := offerAll([]wire.AbortedTransaction{{ProducerID: 1, FirstOffset: 5}, {ProducerID: 1, FirstOffset: 22}}, batches...)
	if want := []int64{7, 8, 10, 11, 20, 21}; err != nil || !slices.Equal(offsets, want) {
		t.Fatalf("acquired %v with error %v, want %v", offsets, err, want)
	}
	if !bytes.Equal(sent, slices.Concat(batches[1:6]...)) {
		t.Error("the range does not run from the first acquired batch to the last")
	}
	if next, _ := w.Next(); next != 25 {
		t.Errorf("offset %d is next, want 25", next)
	}
}

func TestHeadersAreFoundAcrossChunks(t *testing.T) {
	for size := headerChunk - 3*wire.BatchHeaderSize; size < headerChunk; size++ {
		if offsets, _, _, err := offerAll(nil, batchAt(0, -1, size), batchAt(2, -1, size), batchAt(4, -1, 0)); err != nil || len(offsets) != 6 {
			t.Fatalf("with values of %d bytes, acquired %v with error %v", size, offsets, err)
		}
	}
}

func TestDeliveryStopsAtADamagedBatch(t *testing.T) {
	whole := batchAt(0, -1, 0)
	offsets, sent, _, err := offerAll(nil, whole, batchAt(2, -1, 100)[:80])
	if !errors.Is(err, kerr.CorruptMessage) || len(offsets) != 2 || !bytes.Equal(sent, whole) {
		t.Fatalf("acquired %v in %d bytes, with error %v", offsets, len(sent), err)
	}
}
