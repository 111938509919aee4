package peer

import (
	"github.com/twmb/franz-go/pkg/kbin"
)

// versioned gives a message its version. Each of Klamm's own messages has only
// version 0, and plain headers.
type versioned struct{ version int16 }

func (*versioned) MaxVersion() int16         { return 0 }
func (v *versioned) SetVersion(number int16) { v.version = number }
func (v *versioned) GetVersion() int16       { return v.version }
func (*versioned) IsFlexible() bool          { return false }

// A codec either writes or reads the fields shown to it, so that one list of a
// message's fields serves both directions.
type codec struct {
	out []byte
	in  *kbin.Reader // nil when writing
}

func encode(dst []byte, fields func(*codec)) []byte {
	c := codec{out: dst}
	fields(&c)
	return c.out
}

func decode(src []byte, fields func(*codec)) error {
	c := codec{in: &kbin.Reader{Src: src}}
	fields(&c)
	return c.in.Complete()
}

func field[T any](c *codec, v *T, write func([]byte, T) []byte, read func(*kbin.Reader) T) {
	if c.in != nil {
		*v = read(c.in)
	} else {
		c.out = write(c.out, *v)
	}
}

func (c *codec) bool(v *bool)     { field(c, v, kbin.AppendBool, (*kbin.Reader).Bool) }
func (c *codec) int16(v *int16)   { field(c, v, kbin.AppendInt16, (*kbin.Reader).Int16) }
func (c *codec) int32(v *int32)   { field(c, v, kbin.AppendInt32, (*kbin.Reader).Int32) }
func (c *codec) int64(v *int64)   { field(c, v, kbin.AppendInt64, (*kbin.Reader).Int64) }
func (c *codec) uuid(v *[16]byte) { field(c, v, kbin.AppendUuid, (*kbin.Reader).Uuid) }
func (c *codec) string(v *string) {
	field(c, v, kbin.AppendCompactString, (*kbin.Reader).CompactString)
}

// bytes reads a slice that aliases the source.
func (c *codec) bytes(v *[]byte) { field(c, v, kbin.AppendNullableBytes, (*kbin.Reader).NullableBytes) }

func (c *codec) uint64(v *uint64) {
	signed := int64(*v)
	c.int64(&signed)
	if c.in != nil {
		*v = uint64(signed)
	}
}

func (c *codec) byteStrings(v *[][]byte) {
	list(c, v, func(item *[]byte, c *codec) { c.bytes(item) })
}

// list allocates only for elements that are there, whatever the count claims.
func list[T any](c *codec, items *[]T, fields func(*T, *codec)) {
	if c.in == nil {
		c.out = kbin.AppendArrayLen(c.out, len(*items))
		for i := range *items {
			fields(&(*items)[i], c)
		}
		return
	}
	*items = nil
	for left := c.in.ArrayLen(); left > 0 && c.in.Ok(); left-- {
		var item T
		fields(&item, c)
		*items = append(*items, item)
	}
}
