// Package recordjson gives a record one JSON form, which loses nothing: null
// stays apart from empty, binary data stays whole, and headers keep their order
// and their repeats.
package recordjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// maxTimestamp is the last that kgo, which counts in nanoseconds, sends unchanged.
const maxTimestamp = math.MaxInt64 / int64(time.Millisecond)

// Record is the JSON form. Input needs only the value.
type Record struct {
	Topic     string   `json:"topic,omitempty"`
	Partition *int32   `json:"partition,omitempty"`
	Offset    *int64   `json:"offset,omitempty"`
	Timestamp *int64   `json:"timestamp,omitempty"` // milliseconds since 1970
	Key       Bytes    `json:"key"`
	Value     Bytes    `json:"value"`
	Headers   []Header `json:"headers"`
}

// Header is one header of a record.
type Header struct {
	Key   Bytes `json:"key"`
	Value Bytes `json:"value"`
}

// From describes a record that was read or written. It shares the record's bytes.
func From(r *kgo.Record) Record {
	headers := make([]Header, len(r.Headers))
	for i, h := range r.Headers {
		headers[i] = Header{append(Bytes{}, h.Key...), h.Value}
	}
	return Record{r.Topic, new(r.Partition), new(r.Offset), new(r.Timestamp.UnixMilli()), r.Key, r.Value, headers}
}

// Kgo returns a record to produce. Its partition is -1 if r names none.
func (r Record) Kgo() *kgo.Record {
	record := &kgo.Record{Topic: r.Topic, Partition: -1, Key: r.Key, Value: r.Value}
	if r.Partition != nil {
		record.Partition = *r.Partition
	}
	if r.Timestamp != nil {
		record.Timestamp = time.UnixMilli(*r.Timestamp)
	}
	for _, h := range r.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: string(h.Key), Value: h.Value})
	}
	return record
}

// Parse reads one record. It refuses unknown fields, and a missing value, which
// would delete a key of a compacted topic by mistake.
func Parse(text []byte) (Record, error) {
	var given struct {
		Record
		Value json.RawMessage `json:"value"`
	}
	if err := decode(text, &given); err != nil {
		return Record{}, reword(err)
	}
	if given.Value == nil {
		return Record{}, errors.New(`the field "value" is missing; write "value":null for a tombstone`)
	}
	if t := given.Timestamp; t != nil && (*t > maxTimestamp || *t < -maxTimestamp) {
		return Record{}, fmt.Errorf(`the "timestamp" %d is not in the years 1678 to 2261; it counts milliseconds since 1970`, *t)
	}
	for _, h := range given.Headers {
		if h.Key == nil {
			return Record{}, errors.New(`a header has no "key"`)
		}
	}
	err := given.Record.Value.UnmarshalJSON(given.Value)
	return given.Record, err
}

func decode[T any](text []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("more follows the JSON object")
	}
	return nil
}

// reword keeps Go's type names out of an error.
func reword(err error) error {
	wrong, isWrong := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case isWrong && wrong.Field == "":
		return fmt.Errorf("expected a JSON object, not a JSON %s", wrong.Value)
	case isWrong:
		return fmt.Errorf(`a JSON %s does not fit; a record is {"key":"k","value":"v","headers":[{"key":"h","value":"x"}],"timestamp":MILLISECONDS}`, wrong.Value)
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return errors.New("the JSON object is not complete; each must be on one line")
	}
	return err
}
