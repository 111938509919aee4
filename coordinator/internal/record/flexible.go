package record

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
)

// A writer builds a value in Kafka's flexible encoding. All such values here
// are of version 0, and have no tagged field but number 0.
type writer struct{ data []byte }

func newWriter() *writer { return &writer{kbin.AppendInt16(nil, 0)} }

func (w *writer) int8(v int8)     { w.data = kbin.AppendInt8(w.data, v) }
func (w *writer) int32(v int32)   { w.data = kbin.AppendInt32(w.data, v) }
func (w *writer) int64(v int64)   { w.data = kbin.AppendInt64(w.data, v) }
func (w *writer) id(v [16]byte)   { w.data = kbin.AppendUuid(w.data, v) }
func (w *writer) string(v string) { w.data = kbin.AppendCompactString(w.data, v) }

// optional writes "" as null.
func (w *writer) optional(v string) {
	w.data = kbin.AppendCompactNullableString(w.data, Nullable(v))
}

// end closes a struct.
func (w *writer) end() []byte {
	w.data = append(w.data, 0)
	return w.data
}

// endTagged closes a struct with its tagged field, if that is to be present.
func (w *writer) endTagged(present bool, field func(*writer)) []byte {
	if !present {
		return w.end()
	}
	var tagged writer
	field(&tagged)
	w.data = append(kbin.AppendUvarint(append(w.data, 1, 0), uint32(len(tagged.data))), tagged.data...)
	return w.data
}

func writeList[T any](w *writer, list []T, item func(T)) {
	w.data = kbin.AppendCompactArrayLen(w.data, len(list))
	for _, v := range list {
		item(v)
	}
}

// Nullable returns nil for "".
func Nullable(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

// OrEmpty returns "" for nil.
func OrEmpty(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

type reader struct{ kbin.Reader }

// read decodes a value with fields, which must close its struct.
func read[T any](data []byte, fields func(*reader, *T)) (value T, err error) {
	r := reader{kbin.Reader{Src: data}}
	if version := r.Int16(); version != 0 {
		return value, fmt.Errorf("a record's value has the unknown version %d", version)
	}
	fields(&r, &value)
	return value, r.Complete()
}

func (r *reader) optional() string { return OrEmpty(r.CompactNullableString()) }

func (r *reader) each(item func()) {
	for n := r.CompactArrayLen(); n > 0 && r.Ok(); n-- {
		item()
	}
}

func readList[T any](r *reader, item func() T) (list []T) {
	r.each(func() { list = append(list, item()) })
	return list
}

// end closes a struct. It gives its tagged field to field, which may be nil.
func (r *reader) end(field func(*reader)) {
	for n := r.Uvarint(); n > 0 && r.Ok(); n-- {
		number := r.Uvarint()
		tagged := reader{kbin.Reader{Src: r.Span(int(r.Uvarint()))}}
		if number != 0 || field == nil {
			continue
		}
		if field(&tagged); !tagged.Ok() {
			r.Reader = tagged.Reader
		}
	}
}
