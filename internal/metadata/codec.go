package metadata

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
)

var errDamaged = errors.New("a record is cut short or damaged")

// An encoder writes numbers as zigzag varints, ids as their 16 bytes, and
// strings, lists and maps after a count.
type encoder struct{ data []byte }

func (e *encoder) int(v int64)    { e.data = binary.AppendVarint(e.data, v) }
func (e *encoder) int32(v int32)  { e.int(int64(v)) }
func (e *encoder) id(id [16]byte) { e.data = append(e.data, id[:]...) }

func (e *encoder) bool(v bool) {
	if v {
		e.int(1)
	} else {
		e.int(0)
	}
}

func (e *encoder) string(s string) {
	e.int(int64(len(s)))
	e.data = append(e.data, s...)
}

func (e *encoder) configs(configs map[string]string) {
	putList(e, slices.Sorted(maps.Keys(configs)), func(name string) {
		e.string(name)
		e.string(configs[name])
	})
}

func putList[T any](e *encoder, list []T, put func(T)) {
	e.int(int64(len(list)))
	for _, item := range list {
		put(item)
	}
}

// A decoder keeps its first error and returns zero values from then on.
// Empty lists and maps come back nil.
type decoder struct {
	data []byte
	err  error
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
	d.data = nil
}

func (d *decoder) int() int64 {
	v, n := binary.Varint(d.data)
	if n <= 0 {
		d.fail(errDamaged)
		return 0
	}
	d.data = d.data[n:]
	return v
}

func (d *decoder) int32() int32 { return int32(d.int()) }
func (d *decoder) bool() bool   { return d.int() != 0 }

// count reads a number of items. Each takes a byte at least, which bounds
// what damaged input can make the caller allocate.
func (d *decoder) count() int {
	n := d.int()
	if n < 0 || n > int64(len(d.data)) {
		d.fail(errDamaged)
		return 0
	}
	return int(n)
}

func (d *decoder) string() string {
	n := d.count()
	s := string(d.data[:n])
	d.data = d.data[n:]
	return s
}

func (d *decoder) id() (id [16]byte) {
	if len(d.data) < len(id) {
		d.fail(errDamaged)
	}
	d.data = d.data[copy(id[:], d.data):]
	return id
}

func (d *decoder) configs() map[string]string {
	n := d.count()
	if n == 0 {
		return nil
	}
	configs := make(map[string]string)
	for range n {
		name := d.string()
		configs[name] = d.string()
	}
	return configs
}

func getList[T any](d *decoder, get func() T) []T {
	n := d.count()
	list := slices.Grow([]T(nil), n)
	for i := 0; i < n && d.err == nil; i++ {
		list = append(list, get())
	}
	return list
}
