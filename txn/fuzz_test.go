package txn

import (
	"bytes"
	"testing"
)

// FuzzRecord demands that a state which was read can be stored and read again.
func FuzzRecord(f *testing.F) {
	for level := range int16(2) {
		f.Add(encodeKey("id"), state{status: completeAbort, partitions: []Partition{{"t", 1}, {"u", 0}}}.encode(level))
	}
	f.Fuzz(func(t *testing.T, key, value []byte) {
		_, _, _ = decodeKey(key)
		s, err := decodeState(value)
		if err != nil {
			return
		}
		stored := s.encode(taggedValue)
		if again, err := decodeState(stored); err != nil || !bytes.Equal(again.encode(taggedValue), stored) {
			t.Fatalf("%+v reads back as %+v, %v", s, again, err)
		}
	})
}
