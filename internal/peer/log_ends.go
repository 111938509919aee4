package peer

import "github.com/twmb/franz-go/pkg/kmsg"

// LogEndsRequest asks a leader for high watermarks, to compute lag from. Unlike
// ListOffsets it opens no log, and needs no permission on the topics.
type LogEndsRequest struct {
	versioned
	Partitions []PartitionID
}

// PartitionID names a partition of one incarnation of a topic.
type PartitionID struct {
	TopicID [16]byte
	Index   int32
}

// LogEndsResponse has an offset for each partition asked, or -1 where none is at hand.
type LogEndsResponse struct {
	versioned
	ErrorCode int16
	Offsets   []int64
}

func (m *LogEndsRequest) fields(c *codec) {
	list(c, &m.Partitions, func(id *PartitionID, c *codec) {
		c.uuid(&id.TopicID)
		c.int32(&id.Index)
	})
}

func (m *LogEndsResponse) fields(c *codec) {
	c.int16(&m.ErrorCode)
	list(c, &m.Offsets, func(offset *int64, c *codec) { c.int64(offset) })
}

func (*LogEndsRequest) Key() int16                   { return keyLogEnds }
func (m *LogEndsRequest) AppendTo(dst []byte) []byte { return encode(dst, m.fields) }
func (m *LogEndsRequest) ReadFrom(src []byte) error  { return decode(src, m.fields) }
func (*LogEndsRequest) ResponseKind() kmsg.Response  { return new(LogEndsResponse) }

func (*LogEndsResponse) Key() int16                   { return keyLogEnds }
func (m *LogEndsResponse) AppendTo(dst []byte) []byte { return encode(dst, m.fields) }
func (m *LogEndsResponse) ReadFrom(src []byte) error  { return decode(src, m.fields) }
func (*LogEndsResponse) RequestKind() kmsg.Request    { return new(LogEndsRequest) }
