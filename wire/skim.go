package wire

// outline is what admission needs to know of a record.
type outline struct {
	size           int
	timestampDelta int64
	offsetDelta    int64
	nullKey        bool
}

// outline reads the next record without holding it.
func (c *cursor) outline(o *outline) {
	if n := skim(c.window[c.pos:], o); n > 0 {
		c.pos += n
		return
	}
	var r Record
	size := c.recordSize()
	c.readRecord(&r, size)
	*o = outline{size: size, timestampDelta: r.Timestamp, offsetDelta: r.Offset, nullKey: r.Key == nil}
}

// skim is the fast path of outline, which runs for every produced record. It returns the
// length of the record that data starts with. It returns 0 for a record that is cut short,
// damaged or merely unusual, and leaves the judgement to readRecord.
func skim(data []byte, o *outline) int {
	size, at := shortVarint(data, 0)
	end := at + size
	if size <= 0 || end > len(data) {
		return 0
	}
	data = data[:end]
	timestampDelta, at := shortVarint(data, at+1)
	offsetDelta, at := shortVarint(data, at)
	keySize, at := shortVarint(data, at)
	valueSize, at := shortVarint(data, at+max(keySize, 0))
	headers, at := shortVarint(data, at+max(valueSize, 0))
	for ; headers > 0 && at < end; headers-- {
		var size int
		if size, at = shortVarint(data, at); size < 0 {
			return 0
		}
		size, at = shortVarint(data, at+size)
		at += max(size, 0)
	}
	if headers != 0 || at != end {
		return 0
	}
	o.size, o.timestampDelta, o.offsetDelta, o.nullKey = size, int64(timestampDelta), int64(offsetDelta), keySize < 0
	return end
}

// shortVarint reads a zigzag number of up to 4 bytes at data[at]. If there is none, next
// is past the end of data, where every later call fails too. It is small enough to inline.
func shortVarint(data []byte, at int) (value, next int) {
	for shift := 0; shift < 28 && at < len(data); shift += 7 {
		b := data[at]
		at++
		value |= int(b&0x7f) << (shift & 31)
		if b < 0x80 {
			return value>>1 ^ -(value & 1), at
		}
	}
	return 0, len(data) + 1
}
