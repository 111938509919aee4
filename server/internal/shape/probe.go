package shape

import (
	"bytes"
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// probe learns a layout by changing one field of a sample at a time. A field that the
// version lacks leaves the encoding alone, and a tagged one brings its tag with it.
type probe struct{ sample kmsg.Request }

func (p probe) encode() []byte { return p.sample.AppendTo(nil) }

// record learns the fields of v, a struct in the sample, except the one named skip.
func (p probe) record(v reflect.Value, skip string) field {
	r := field{kind: record}
	for i := range v.NumField() {
		if name := v.Type().Field(i).Name; name == skip || name == "UnknownTags" {
			continue
		}
		if f, present := p.field(v.Field(i)); present {
			r.parts = append(r.parts, f)
		}
	}
	return r
}

func (p probe) field(v reflect.Value) (f field, present bool) {
	original := reflect.New(v.Type()).Elem()
	original.Set(v)
	defer v.Set(original)

	switch k := v.Kind(); {
	case k == reflect.Struct:
		f = p.record(v, "")
		return f, len(f.parts) > 0
	case k == reflect.Pointer && v.Type().Elem().Kind() == reflect.Struct:
		v.Set(reflect.New(v.Type().Elem()))
		inner, present := p.field(v.Elem())
		return field{kind: optional, parts: []field{inner}}, present
	case k == reflect.String, k == reflect.Pointer, k == reflect.Slice:
		var sizes [3]int
		for n := range sizes {
			resize(v, n)
			sizes[n] = len(p.encode())
		}
		if step := sizes[1] - sizes[0]; step <= 0 || step != sizes[2]-sizes[1] {
			return field{}, false
		}
		return p.layoutOf(v), true
	default:
		before := p.encode()
		change(v)
		after := p.encode()
		return p.layoutOf(v), len(before) == len(after) && !bytes.Equal(before, after)
	}
}

// layoutOf describes a value that is on the wire. An array must not be empty.
func (p probe) layoutOf(v reflect.Value) field {
	switch t := v.Type(); {
	case t.Kind() == reflect.Struct:
		return p.record(v, "")
	case t.Kind() == reflect.String, t.Kind() == reflect.Pointer:
		return field{kind: text}
	case t.Kind() != reflect.Slice:
		return field{kind: fixed, size: int(t.Size())}
	case t.Elem().Kind() == reflect.Uint8:
		return field{kind: blob}
	default:
		return field{kind: array, parts: []field{p.layoutOf(v.Index(0))}}
	}
}

// resize gives a string or an array n elements. With none it is null, as a tagged one is by default.
func resize(v reflect.Value, n int) {
	if v.SetZero(); n == 0 {
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		resize(v.Elem(), n)
	case reflect.String:
		v.SetString("xx"[:n])
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		for i := range n {
			if element, ok := v.Index(i).Addr().Interface().(interface{ Default() }); ok {
				element.Default()
			}
		}
	}
}

func change(v reflect.Value) {
	switch {
	case v.CanInt():
		v.SetInt(v.Int() ^ 1)
	case v.CanUint():
		v.SetUint(v.Uint() ^ 1)
	case v.CanFloat():
		v.SetFloat(v.Float() + 1)
	case v.Kind() == reflect.Bool:
		v.SetBool(!v.Bool())
	case v.Kind() == reflect.Array:
		change(v.Index(0))
	}
}
