package wire

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

type countedMemory struct{ limit, held int64 }

func (m *countedMemory) ReserveInflating(bytes int64) (func(), error) {
	if m.held+bytes > m.limit {
		return nil, errors.New("no room")
	}
	m.held += bytes
	return func() { m.held -= bytes }, nil
}

func TestTheBatchesOfARequestShareOneLimit(t *testing.T) {
	data := encodeRecords(wordy(3, 40)...)
	for _, codec := range []Codec{CodecGzip, CodecSnappy, CodecLZ4, CodecZstd} {
		memory, rules := &countedMemory{limit: 64 << 20}, openRules()
		admit := func() int16 {
			_, err := Admit(rawBatch(codec, 3, compress(codec, data)), rules)
			return ErrorCode(err)
		}
		rules.Inflation = &Inflation{Memory: memory, spent: maxRequestInflated - int64(len(data))*3/2}
		tooLarge := kerr.MessageTooLarge.Code
		if got := [3]int16{admit(), admit(), admit()}; got != [3]int16{0, tooLarge, tooLarge} || rules.Inflation.Refusal() == nil || memory.held != 0 {
			t.Errorf("%v: codes %v, and %d bytes are still held", codec, got, memory.held)
		}
		if rules.Inflation = (&Inflation{Memory: &countedMemory{limit: 1}}); admit() != tooLarge {
			t.Errorf("%v: inflated without memory", codec)
		}
	}
}
