// Package shape counts what a request holds before kmsg decodes it. A few bytes of a request
// can become a struct, a map and a part of the answer, so its size says little about its cost.
//
// kmsg has no schemas at run time. The layout of each API and version is learnt once, by
// encoding samples.
package shape

import (
	"reflect"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type kind uint8

const (
	fixed kind = iota
	text
	blob
	array
	record
	optional // a record that may be null
)

// field is the layout of one value on the wire.
type field struct {
	kind  kind
	size  int     // of a fixed value
	parts []field // a record's fields, an array's element, or what is optional
}

// Counter counts items. The zero value is ready, and safe for concurrent use.
type Counter struct {
	layouts sync.Map // from versionedKey to *layout
}

type versionedKey struct{ key, version int16 }

type layout struct {
	body     field
	flexible bool
}

// Count returns how many array elements, tags and pieces of long strings decoding will make,
// or a number above limit.
// rest is what wire.ParseRequestHeader left. ok is false if it ends too early. An API or
// version that kmsg does not know has no items.
func (c *Counter) Count(key, version int16, rest []byte, limit int) (items int, ok bool) {
	l := c.layout(key, version)
	if l == nil {
		return 0, true
	}
	w := walker{Reader: kbin.Reader{Src: rest}, flexible: l.flexible, limit: limit}
	w.tags() // the header's
	w.walk(&l.body)
	return w.items, w.Ok()
}

func (c *Counter) layout(key, version int16) *layout {
	if l, ok := c.layouts.Load(versionedKey{key, version}); ok {
		return l.(*layout)
	}
	sample := kmsg.RequestForKey(key)
	if sample == nil || version < 0 || version > sample.MaxVersion() {
		return nil
	}
	sample.SetVersion(version)
	l := &layout{probe{sample}.record(reflect.ValueOf(sample).Elem(), "Version"), sample.IsFlexible()}
	c.layouts.Store(versionedKey{key, version}, l)
	return l
}

// textPerItem is how many bytes of a string count as an item. Unlike byte fields, strings are
// copied, and then echoed in an answer whose buffer grows step by step.
const textPerItem = 64

type walker struct {
	kbin.Reader
	flexible     bool
	items, limit int
}

func (w *walker) going() bool { return w.items <= w.limit && w.Ok() }

func (w *walker) walk(f *field) {
	switch f.kind {
	case fixed:
		w.Span(f.size)
	case text:
		w.items += len(w.Span(w.length(text))) / textPerItem
	case blob:
		w.Span(w.length(blob))
	case array:
		for n := w.length(array); n > 0 && w.going(); n-- {
			w.items++
			w.walk(&f.parts[0])
		}
	case optional:
		if w.Int8() != -1 {
			w.walk(&f.parts[0])
		}
	case record:
		for i := 0; i < len(f.parts) && w.going(); i++ {
			w.walk(&f.parts[i])
		}
		w.tags()
	}
}

// length reads null as 0, and numbers exactly as kmsg does.
func (w *walker) length(k kind) int {
	switch {
	case w.flexible && k == array:
		return max(int(int32(w.Uvarint())-1), 0)
	case w.flexible:
		return max(int(w.Uvarint())-1, 0)
	case k == text:
		return max(int(w.Int16()), 0)
	default:
		return max(int(w.Int32()), 0)
	}
}

// shortTag holds any known tag of a fixed size.
const shortTag = 32

func (w *walker) tags() {
	if !w.flexible || !w.going() {
		return
	}
	for n := w.Uvarint(); n > 0 && w.going(); n-- {
		w.Uvarint()
		size := len(w.Span(int(w.Uvarint())))
		// A long tag may be a struct with arrays and tags of its own.
		w.items += 1 + max(size-shortTag, 0)/2
	}
}
